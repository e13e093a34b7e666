//! The interface between the VM and a just-in-time compiler.
//!
//! Compiled code runs on the native stack. Where the interpreter enters it, the method's
//! interpreted frame stays behind as an *entry frame*. Whenever compiled code calls the VM, it
//! first records its innermost frame, the [`LastJavaFrame`], in the entry frame. Starting there,
//! the compiler can walk the native frames that the entry frame stands for.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use vm_dex::DexPc;

use crate::meta::Method;
use crate::runtime::{CurrentThread, Env, Frame, Result, Vm};

/// The most bytes of the interpreter's stack that the frames of one deoptimisation may take.
/// Compiled code is entered only while this much is free. It is enough for a method with 1,024
/// registers, and as much again for the methods inlined into it.
pub const MAX_DEOPTIMIZED_BYTES: usize = 8 << 10;

/// What compiled code returns, in two registers of the processor. At least one of the two is 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Outcome {
    /// The bits of the method's result.
    pub result: u64,
    /// The reference to the exception that the method has thrown, or 0.
    pub exception: u64,
}

/// A function that runs compiled code. Its `u64` parameter is the code's *entry*, the number by
/// which the compiler identifies it. The code reads its arguments from the thread's array at
/// `abi::layout::THREAD_ARGUMENTS`.
pub type Enter = unsafe extern "C" fn(&CurrentThread, u64) -> Outcome;

/// Identifies the innermost frame of compiled code. Only the compiler interprets the value.
#[derive(Clone, Copy)]
pub struct LastJavaFrame(pub usize);

/// A compiler of hot methods. It identifies each piece of compiled code by a number, the code's
/// *entry*, which is never 0.
///
/// # Safety
/// Compiled code must do what the interpreter would do, and `walk` must report every reference that
/// the code will use again.
pub unsafe trait Compiler: Any + Sync {
    /// Returns how many samples make a method *hot*, that is, worth compiling. The interpreter
    /// counts a sample for the running method at intervals.
    fn hot_samples(&self) -> u32;

    /// Asks for code for a hot method that is being called. The compiler delivers it through
    /// [`Method::set_compiled`], during this call or later.
    fn hot_call(&'static self, env: Env, method: &'static Method);

    /// Asks for code for on-stack replacement, because the interpreter has been found at `pc`, the
    /// top of a loop in a hot method. Such code runs the method from that loop to its end. Returns
    /// the code's entry, or `None` if the code is not ready. That code's only argument is the
    /// address of the interpreted frame's registers.
    fn hot_loop(&'static self, env: Env, method: &'static Method, pc: DexPc) -> Option<u32>;

    /// Turns further compilation on or off. Code that has already been compiled stays in use.
    fn set_enabled(&self, enabled: bool);

    /// Returns the function through which the interpreter calls compiled code.
    fn enter(&self) -> Enter;

    /// Visits the compiled frames that an entry frame stands for, innermost first.
    ///
    /// # Safety
    /// `last_frame` must have been read from an entry frame of the calling thread, or of a
    /// suspended one.
    unsafe fn walk(
        &self,
        last_frame: LastJavaFrame,
        visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
    ) -> ControlFlow<()>;
}

impl Vm {
    /// Installs the compiler. With `sample_all`, every call and backward branch counts as a sample.
    ///
    /// # Panics
    /// Panics if the VM already has a compiler.
    pub fn set_compiler(&self, compiler: &'static dyn Compiler, sample_all: bool) {
        let holder = Box::into_raw(Box::new(compiler)).cast();
        let installed = self.compiler.compare_exchange(
            std::ptr::null_mut(),
            holder,
            Ordering::AcqRel,
            Ordering::Acquire,
        );
        assert!(installed.is_ok(), "a VM has one compiler");
        if sample_all {
            self.tick_period.store(1, Ordering::Relaxed);
        }
    }

    /// Returns the address of the byte that holds [`Vm::probes`], for compiled code to test.
    pub fn probes_address(&'static self) -> usize {
        self.watch.probes.as_ptr().addr()
    }

    #[inline]
    pub fn compiler(&self) -> Option<&'static dyn Compiler> {
        let holder = self
            .compiler
            .load(Ordering::Acquire)
            .cast::<&'static dyn Compiler>();
        // SAFETY: the pointer is null, or `set_compiler` made it by leaking a box of this type.
        unsafe { holder.as_ref() }.copied()
    }
}

impl Env<'_> {
    /// Converts a result, or the pending exception, to the form in which compiled code takes it.
    #[inline]
    pub fn outcome(self, result: Result<u64>) -> Outcome {
        self.thread().outcome(result.unwrap_or(0))
    }

    /// Runs when compiled code finds its stack pointer below the thread's stack limit. Either the
    /// stack is full, or the VM has raised the limit on purpose to make the thread stop here, at a
    /// safepoint.
    pub fn check_compiled_stack(self) -> Result<()> {
        self.thread().stack.lower_compiled_limit();
        self.thread().poll();
        if self.thread().stack.has_native_room() {
            Ok(())
        } else {
            Err(self.throw_stack_overflow())
        }
    }
}

impl CurrentThread {
    /// Takes the pending exception as the outcome, if there is one, and otherwise returns `result`.
    #[inline]
    pub(crate) fn outcome(&self, result: u64) -> Outcome {
        let Some(exception) = self.exception.get() else {
            return Outcome {
                result,
                exception: 0,
            };
        };
        self.exception.set(None);
        Outcome {
            result: 0,
            exception: exception.bits().into(),
        }
    }
}
