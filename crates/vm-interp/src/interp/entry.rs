//! A method's entry, as a state machine. This file makes all of its transitions.
//!
//! The *entry* is the slot (the pre-decoded instruction) at which a call of the method starts. A
//! caller pushes a frame and dispatches to the entry, and need not know which state the method is
//! in. In every state but one, the entry is a *stub*, a slot that many methods share.
//!
//! | State | Entry | What a call does |
//! | --- | --- | --- |
//! | first call | [`FIRST_CALL`] | prepares the method, and starts again |
//! | native | [`native_stub`] | runs the Rust function that is bound to the method |
//! | interpreted | the method's first slot | runs the translated code |
//! | hot | [`HOT`] | asks the compiler for code, and runs the best code there is |
//! | compiled | [`COMPILED`] | runs the compiled code |
//! | probed | [`PROBED`] | reports the call to a tool, then acts as native or interpreted |
//!
//! | From | To | When | Transition |
//! | --- | --- | --- | --- |
//! | first call | native, interpreted | the method is first called | `prepare` |
//! | first call | hot | the same, if the compiler needs no samples | `prepare` |
//! | first call | probed | the same, while calls are probed | `prepare` |
//! | any | native | a function is bound to it | `bind_native` |
//! | interpreted | hot | a loop in it is found to be hot | `mark_hot` |
//! | hot | interpreted, compiled | it is called | `enter_best_code` |
//! | interpreted, hot | compiled | the compiler delivers code | `set_compiled` |
//! | any but first call | probed | call probes are turned on | `switch_code_probes` |
//! | probed | native, interpreted | call probes are turned off | `switch_code_probes` |
//! | any | first call | a fork server compacts the heap | `unprepare` |
//!
//! To *prepare* a method is to find its Rust function, or else to verify its code and translate it
//! into slots. A Rust function is *bound* to a method if it runs whenever the method is called. A
//! *probe* is a hook that reports events to a tool such as a tracer. A *sample* records that the
//! interpreter was found running the method, and enough samples make the method *hot*.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use vm_dex::AccessFlags;

use super::code::{Code, Insn};
use super::compiled::{COMPILED, HOT};
use super::handlers::call::push_frame;
use super::machine::{Machine, handler};
use super::native::native_stub;
use super::probe::PROBED;
use super::translate::translate;
use crate::meta::Method;
use crate::runtime::{Env, Probes, RawNative, Result, errors};
use crate::thread::{Ip, MAX_ARGUMENTS};

/// The entry of every method until its first call.
pub(crate) static FIRST_CALL: Insn = Insn::new(handler!(|m| m.slow(first_call)), [0; 4]);

/// The number of bytes that a frame reserves for registers when a method is first called. This is
/// enough room for the arguments of any method, so that loading a class need not look at the
/// signatures of its methods.
pub(crate) const FIRST_FRAME_BYTES: u32 = 4 * MAX_ARGUMENTS as u32;

/// The interpreter keeps running a method of at most this many slots even when it has compiled
/// code, because running the slots takes less time than passing into compiled code.
const TINY_METHOD_SLOTS: usize = 5;

/// Prepares the method, and then makes the call again with a frame of the right size.
fn first_call(m: Machine, env: Env) -> Result<Machine> {
    let method = m.method();
    method.prepare(env)?;
    push_frame(m.in_caller(), method).ok_or_else(|| env.throw_stack_overflow())
}

/// The transitions between the states that the module's documentation lists.
impl Method {
    /// Makes the method ready to run. Binds the Rust function that is registered for it, if there
    /// is one, and otherwise verifies and translates its code. Does nothing a second time.
    pub fn prepare(&'static self, env: Env) -> Result<()> {
        if self.is_prepared() {
            return Ok(());
        }
        let unless_probed = |entry| {
            if env.vm().probes().contains(Probes::CALLS) {
                &PROBED
            } else {
                entry
            }
        };

        if let Some(native) = env.vm().natives.find(env, self)? {
            self.set_native(native, unless_probed(native_stub(self)));
            return Ok(());
        }
        if self.flags().contains(AccessFlags::NATIVE) {
            return Err(env.throw(
                errors::UNSATISFIED_LINK,
                format_args!("No implementation found for {self}"),
            ));
        }
        if self.is_abstract() {
            return Err(env.throw(
                errors::ABSTRACT_METHOD,
                format_args!("abstract method \"{self}\""),
            ));
        }

        let (item, deferred) = self.verify(env)?;
        let translated = translate(item, deferred).map_err(|error| self.reject(env, &error))?;
        translated.switch_probes(env.vm().probes(), true);
        let code = self.install_code(translated);

        let compiler = env.vm().compiler();
        let starts_hot = compiler.is_some_and(|compiler| compiler.hot_samples() == 0);
        let entry = if starts_hot { &HOT } else { &code.insns[0] };
        self.set_entry(unless_probed(entry), 4 * u32::from(code.item.registers));
        Ok(())
    }

    /// Makes calls of this method run `native`, in place of its code if it has any.
    pub fn bind_native(&self, native: RawNative) {
        self.set_native(native, native_stub(self));
    }

    /// Makes the next call of an interpreted method ask the compiler for code.
    pub(super) fn mark_hot(&self) {
        if self.compiled().is_none() && self.native().is_none() {
            self.redirect(&HOT);
        }
    }

    /// Records the method's compiled code, and sends further calls to it.
    ///
    /// # Safety
    /// `entry` must be the number by which the VM's compiler identifies code that it has compiled
    /// from this method.
    pub unsafe fn set_compiled(&self, entry: u32) {
        self.tiering.compiled.store(entry, Release);
        self.enter_best_code();
    }

    /// Sends calls to the compiled code if there is some and it is worth entering, and otherwise
    /// to the translated code.
    pub(super) fn enter_best_code(&self) {
        let Some(code) = self.code_in_use() else {
            return;
        };
        if self.compiled().is_some() && code.insns.len() > TINY_METHOD_SLOTS {
            self.redirect(&COMPILED);
        } else {
            self.redirect(&code.insns[0]);
        }
    }

    /// Turns `probes` on or off in the method's code and at its entry. All other threads must be
    /// suspended, so that none is between translating the method and setting its entry.
    pub(super) fn switch_code_probes(&self, probes: Probes, on: bool) {
        if let Some(code) = self.code() {
            code.switch_probes(probes, on);
        }
        if !probes.contains(Probes::CALLS) || !self.is_prepared() {
            return;
        }

        let unprobed = match self.code_in_use() {
            Some(code) => &code.insns[0],
            None => native_stub(self),
        };
        // Compiled callers go straight to a method's compiled code, and would bypass the probe. The
        // method gets its compiled code back when it is next found to be hot.
        self.tiering.compiled.store(0, Release);
        let (_, frame_bytes) = self.entry();
        self.set_entry(if on { &PROBED } else { unprobed }, frame_bytes as u32);
    }

    /// Makes the next call prepare the method again.
    ///
    /// # Safety
    /// No thread may be running the method, or be about to.
    pub(super) unsafe fn unprepare(&self) {
        self.code.store(std::ptr::null_mut(), Release);
        self.native.store(std::ptr::null_mut(), Release);
        self.tiering.compiled.store(0, Release);
        self.set_entry(&FIRST_CALL, FIRST_FRAME_BYTES);
    }
}

/// Access to the state. `Method` belongs to a lower layer that cannot name the interpreter's types,
/// and therefore keeps the state as untyped pointers.
impl Method {
    /// Returns the slot at which a call starts, and the size in bytes of the frame's registers.
    #[inline(always)]
    pub(crate) fn entry(&self) -> (Ip, usize) {
        let entry = Ip::to(self.entry.load(Acquire).cast());
        (entry, self.frame_bytes.load(Relaxed) as usize)
    }

    /// Returns the translated code, once the method has been prepared.
    #[inline]
    pub fn code(&self) -> Option<&'static Code> {
        // SAFETY: the pointer is null, or `install_code` made it by leaking a `Box<Code>`.
        unsafe { self.code.load(Acquire).cast::<Code>().as_ref() }
    }

    /// Returns the function that runs for this method, if one has been bound.
    #[inline]
    pub fn native(&self) -> Option<RawNative> {
        // SAFETY: the pointer is null, or `set_native` made it from a `RawNative`.
        unsafe { std::mem::transmute::<*mut (), Option<RawNative>>(self.native.load(Acquire)) }
    }

    fn is_prepared(&self) -> bool {
        let (entry, _) = self.entry();
        entry != Ip::to(&FIRST_CALL)
    }

    /// Returns the translated code, unless a bound function has replaced it.
    fn code_in_use(&self) -> Option<&'static Code> {
        let code = self.code()?;
        self.native().is_none().then_some(code)
    }

    /// Stores the method's translated code, and returns it. If several threads translate the method
    /// at once, all of them get the code of the first.
    fn install_code(&self, code: Code) -> &'static Code {
        let new = Box::into_raw(Box::new(code));
        let installed =
            self.code
                .compare_exchange(std::ptr::null_mut(), new.cast(), AcqRel, Acquire);
        if installed.is_err() {
            // SAFETY: the pointer came from a box just now, and no other thread has seen it.
            drop(unsafe { Box::from_raw(new) });
        }
        self.code().expect("one of them was installed")
    }

    /// Stores the frame's size before the entry, so that a caller which sees the new entry also
    /// sees the new size.
    fn set_entry(&self, entry: &'static Insn, frame_bytes: u32) {
        self.frame_bytes.store(frame_bytes, Relaxed);
        self.entry
            .store(std::ptr::from_ref(entry).cast_mut().cast(), Release);
    }

    /// Replaces the method's entry with `entry`, which must need the same size of frame. Does
    /// nothing if the method is in the probed state.
    fn redirect(&self, entry: &'static Insn) {
        let entry = std::ptr::from_ref(entry).cast_mut().cast();
        let _ = self.entry.fetch_update(Release, Relaxed, |old| {
            (!std::ptr::eq(old.cast(), &PROBED)).then_some(entry)
        });
    }

    fn set_native(&self, native: RawNative, stub: &'static Insn) {
        self.native.store(native as *mut (), Release);
        self.tiering.compiled.store(0, Release);
        self.set_entry(stub, 4 * self.argument_slots() as u32);
    }
}
