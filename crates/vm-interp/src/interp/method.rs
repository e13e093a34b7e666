//! The interpreter's view of a method's entry, translated code and native function, which the
//! method's record keeps as untyped pointers. Only this file writes them.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::code::{Code, Insn};
use super::entry::{FIRST_CALL, first_frame_bytes};
use super::probe::PROBED;
use crate::meta::Method;
use crate::runtime::RawNative;
use crate::thread::Ip;

impl Method {
    /// The translated code, once the method has been called.
    #[inline]
    pub fn code(&self) -> Option<&'static Code> {
        // SAFETY: `install_code` leaked it.
        unsafe { self.code.load(Acquire).cast::<Code>().as_ref() }
    }

    /// Where a call goes, and how many bytes of registers its frame needs.
    #[inline(always)]
    pub(crate) fn entry(&self) -> (Ip, usize) {
        (
            Ip::to(self.entry.load(Acquire).cast()),
            self.frame_bytes.load(Relaxed) as usize,
        )
    }

    /// Of threads that translate at once, the first one wins.
    pub(crate) fn install_code(&self, code: Code) -> &'static Code {
        let new = Box::into_raw(Box::new(code));
        if self
            .code
            .compare_exchange(std::ptr::null_mut(), new.cast(), AcqRel, Acquire)
            .is_err()
        {
            // SAFETY: nobody else has seen it.
            drop(unsafe { Box::from_raw(new) });
        }
        self.code().expect("one of them was installed")
    }

    pub(crate) fn set_entry(&self, entry: &'static Insn, frame_bytes: u32) {
        self.frame_bytes.store(frame_bytes, Relaxed);
        self.entry
            .store(std::ptr::from_ref(entry).cast_mut().cast(), Release);
    }

    /// Changes the entry for one that suits the same frame, unless calls are being probed.
    pub(crate) fn redirect(&self, entry: &'static Insn) {
        let entry = std::ptr::from_ref(entry).cast_mut().cast();
        let _ = self.entry.fetch_update(Release, Relaxed, |old| {
            (!std::ptr::eq(old.cast(), &PROBED)).then_some(entry)
        });
    }

    pub(crate) fn set_native(&self, native: RawNative, stub: &'static Insn) {
        self.native.store(native as *mut (), Release);
        self.tiering.compiled.store(0, Release);
        self.set_entry(stub, 4 * self.argument_slots() as u32);
    }

    /// The function that runs for this method, if one has been bound.
    #[inline]
    pub fn native(&self) -> Option<RawNative> {
        // SAFETY: the pointer is null, or `set_native` made it of a `RawNative`.
        unsafe { std::mem::transmute::<*mut (), Option<RawNative>>(self.native.load(Acquire)) }
    }

    /// Makes the next call bind or translate the method anew.
    ///
    /// # Safety
    /// No thread may be running the method, or be about to.
    pub(crate) unsafe fn unprepare(&self) {
        self.code.store(std::ptr::null_mut(), Release);
        self.native.store(std::ptr::null_mut(), Release);
        self.tiering.compiled.store(0, Release);
        self.set_entry(&FIRST_CALL, first_frame_bytes());
    }
}
