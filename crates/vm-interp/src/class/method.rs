//! Methods, and where a call of one goes.

use std::fmt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use vm_dex::{AccessFlags, CodeItem, Dex, DexPc, EncodedMethod, Kind, MethodIdx, Mutf8, ProtoIdx};
use vm_heap::Memory;

use super::Owner;
use crate::compiler::Tiering;
use crate::interp::{FIRST_CALL, Insn, Ip, PROBED, first_frame_bytes};
use crate::{Class, Code, DexUnit, Env, RawNative, Result};

/// The flags that only the library's methods may have.
const TRUSTED_FLAGS: AccessFlags = AccessFlags::CALLER_SENSITIVE
    .union(AccessFlags::HIDDEN)
    .union(AccessFlags::LAMBDA_FORM_COMPILED);

/// A record in the metadata arena.
#[repr(C)]
pub struct Method {
    /// Stored after `frame_bytes`. The first entry suits a frame of any size, so a caller never pairs them wrongly.
    entry: AtomicPtr<Insn>,
    frame_bytes: AtomicU32,
    flags: AccessFlags,
    pub(crate) tiering: Tiering,
    owner: Owner,
    code: AtomicPtr<Code>,
    native: AtomicPtr<()>,
    index: MethodIdx,
    code_offset: u32,
    pub(super) convention: AtomicU32,
    pub(super) word: u32,
    /// `None` for a direct method, and in an interface.
    pub(super) vtable_index: Option<u16>,
}

impl Method {
    pub(super) fn new(owner: Owner, encoded: &EncodedMethod, trusted: bool) -> Method {
        Method {
            entry: AtomicPtr::new(std::ptr::from_ref(&FIRST_CALL).cast_mut()),
            frame_bytes: AtomicU32::new(first_frame_bytes()),
            flags: if trusted {
                encoded.access
            } else {
                encoded.access - (TRUSTED_FLAGS - AccessFlags::HIDDEN)
            },
            owner,
            code: AtomicPtr::default(),
            native: AtomicPtr::default(),
            index: encoded.method,
            code_offset: encoded.code_offset,
            tiering: Tiering::default(),
            convention: AtomicU32::new(0),
            word: 0,
            vtable_index: None,
        }
    }

    /// # Safety
    /// `word` must come from [`Method::word`].
    #[inline(always)]
    pub unsafe fn from_word(memory: Memory, word: u32) -> &'static Method {
        // SAFETY: by the contract.
        unsafe { &*memory.metadata(word).cast() }
    }

    /// Never 0, and a multiple of 8.
    #[inline]
    pub fn word(&self) -> u32 {
        self.word
    }

    #[inline]
    pub fn class(&self) -> &'static Class {
        self.owner.get()
    }

    pub fn unit(&self) -> &'static DexUnit {
        self.class()
            .unit()
            .expect("a class with members has a definition")
    }

    pub fn dex(&self) -> &'static Dex<'static> {
        self.unit().dex()
    }

    pub fn index(&self) -> MethodIdx {
        self.index
    }

    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    pub fn vtable_index(&self) -> Option<usize> {
        self.vtable_index.map(usize::from)
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags.is_static()
    }

    pub fn is_private(&self) -> bool {
        self.flags.contains(AccessFlags::PRIVATE)
    }

    pub fn is_abstract(&self) -> bool {
        self.flags.contains(AccessFlags::ABSTRACT)
    }

    pub fn is_native(&self) -> bool {
        self.flags.contains(AccessFlags::NATIVE)
    }

    /// Whether it is `<init>`.
    pub fn is_constructor(&self) -> bool {
        self.name() == "<init>"
    }

    /// Whether the receiver's class has a say in what a call runs.
    pub fn is_virtual(&self) -> bool {
        self.class()
            .virtual_methods()
            .as_ptr_range()
            .contains(&std::ptr::from_ref(self))
    }

    /// Whether a subclass may override it.
    pub fn is_overridable(&self) -> bool {
        self.is_virtual() && !self.flags.contains(AccessFlags::FINAL) && !self.class().is_final()
    }

    pub fn name(&self) -> &'static Mutf8 {
        self.dex().string(self.dex().method_id(self.index).name)
    }

    pub fn proto(&self) -> ProtoIdx {
        self.dex().method_id(self.index).proto
    }

    /// `(ILjava/lang/String;)V`
    pub fn signature(&self) -> String {
        self.dex().signature(self.proto())
    }

    /// A letter for the result, then one for each parameter.
    pub fn shorty(&self) -> &'static [u8] {
        self.dex().shorty(self.proto())
    }

    pub fn return_letter(&self) -> u8 {
        self.shorty().first().copied().unwrap_or(b'V')
    }

    /// The receiver's, if there is one, then the parameters'.
    pub fn argument_letters(&self) -> impl Iterator<Item = u8> + use<> {
        (!self.is_static())
            .then_some(b'L')
            .into_iter()
            .chain(self.shorty().iter().skip(1).copied())
    }

    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        self.argument_letters().filter_map(Kind::of)
    }

    /// How many registers the arguments take.
    pub fn argument_slots(&self) -> usize {
        self.argument_kinds()
            .map(|kind| usize::from(kind.width()))
            .sum()
    }

    pub fn return_type(&self, env: Env) -> Result<&'static Class> {
        self.unit()
            .resolve_type(env, self.dex().proto(self.proto()).return_type)
    }

    pub fn parameter_types(&self, env: Env) -> Result<Vec<&'static Class>> {
        self.unit()
            .resolve_types(env, self.dex().proto(self.proto()).parameters)
    }

    pub fn encoded(&self) -> EncodedMethod {
        EncodedMethod {
            method: self.index,
            access: self.flags,
            code_offset: self.code_offset,
        }
    }

    /// The dex code, verified or not.
    pub fn code_item(&self) -> Option<CodeItem<'static>> {
        self.dex().code(&self.encoded()).ok().flatten()
    }

    /// The source line: -2 in a native method, -1 if the method has no line numbers.
    pub fn line(&self, pc: DexPc) -> i32 {
        if self.is_native() {
            return -2;
        }
        self.code_item()
            .and_then(|item| self.dex().line_at(&item, pc))
            .map_or(-1, |line| line as i32)
    }

    /// The translated code, once the method has been called.
    #[inline]
    pub fn code(&self) -> Option<&'static Code> {
        // SAFETY: `install_code` leaked it.
        unsafe { self.code.load(Acquire).as_ref() }
    }

    /// Where a call goes, and how many bytes of registers its frame needs.
    #[inline(always)]
    pub(crate) fn entry(&self) -> (Ip, usize) {
        (
            Ip::to(self.entry.load(Acquire)),
            self.frame_bytes.load(Relaxed) as usize,
        )
    }

    /// Of threads that translate at once, the first one wins.
    pub(crate) fn install_code(&self, code: Code) -> &'static Code {
        let new = Box::into_raw(Box::new(code));
        if self
            .code
            .compare_exchange(std::ptr::null_mut(), new, AcqRel, Acquire)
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
            .store(std::ptr::from_ref(entry).cast_mut(), Release);
    }

    /// Changes the entry for one that suits the same frame, unless calls are being probed.
    pub(crate) fn redirect(&self, entry: &'static Insn) {
        let entry = std::ptr::from_ref(entry).cast_mut();
        let _ = self.entry.fetch_update(Release, Relaxed, |old| {
            (!std::ptr::eq(old, &PROBED)).then_some(entry)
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
    pub unsafe fn unprepare(&self) {
        self.code.store(std::ptr::null_mut(), Release);
        self.native.store(std::ptr::null_mut(), Release);
        self.tiering.compiled.store(0, Release);
        self.set_entry(&FIRST_CALL, first_frame_bytes());
    }
}

/// `void Main.f(int, java.lang.String)`
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dex().pretty_method(self.index))
    }
}
