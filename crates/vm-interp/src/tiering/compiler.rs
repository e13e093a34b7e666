//! The seam for a compiler.
//!
//! Compiled code runs on the native stack. Where it is entered, the method's interpreted frame
//! stays behind as an *entry frame*. Whenever the code calls out, it first records its
//! [`LastJavaFrame`] in that frame. From there the compiler can walk the native frames that the
//! entry frame stands for.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use vm_dex::DexPc;

use crate::meta::Method;
use crate::runtime::{CurrentThread, Env, Frame, Result, Vm};

/// The most that the frames of one deoptimisation may take of the interpreter's stack. Compiled code is entered only
/// while so much is free. It holds a method with 1,024 registers, and as much again for inlined ones.
pub const MAX_DEOPTIMIZED_BYTES: usize = 8 << 10;

/// What compiled code returns, in two registers. At least one of them is 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Outcome {
    pub result: u64,
    pub exception: u64,
}

/// Runs the code with this entry, on the arguments in the thread's argument area.
pub type Enter = unsafe extern "C" fn(&CurrentThread, u64) -> Outcome;

/// Tells the compiler where its innermost frame is.
#[derive(Clone, Copy)]
pub struct LastJavaFrame(pub usize);

/// An *entry* is the compiler's name for a piece of code, and never 0.
///
/// # Safety
/// Code must do what the interpreter would, and `walk` must show every reference that it will use again.
pub unsafe trait Compiler: Any + Sync {
    /// How many samples make a method hot.
    fn hot_samples(&self) -> u32;

    /// A hot method is being called. Its code goes to [`Method::set_compiled`], now or later.
    fn hot_call(&'static self, env: Env, method: &'static Method);

    /// A sample of a hot method has fallen on the target of a backward branch. Returns the entry of code that finishes
    /// the method from there. Its one argument is the address of the frame's registers.
    fn hot_loop(&'static self, env: Env, method: &'static Method, pc: DexPc) -> Option<u32>;

    /// Whether more is compiled. What has been stays in use.
    fn set_enabled(&self, enabled: bool);

    fn enter(&self) -> Enter;

    /// Visits the frames that an entry frame stands for, innermost first.
    ///
    /// # Safety
    /// The last Java frame must be in an entry frame of the calling thread, or of one that is suspended.
    unsafe fn walk(
        &self,
        last_frame: LastJavaFrame,
        visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
    ) -> ControlFlow<()>;
}

impl Vm {
    /// With `sample_all`, every call and backward branch is a sample.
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

    /// The address of the byte that holds [`Vm::probes`], for compiled code to test.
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
    /// A result or the pending exception, as compiled code takes them.
    #[inline]
    pub fn outcome(self, result: Result<u64>) -> Outcome {
        self.thread().outcome(result.unwrap_or(0))
    }

    /// For code that has found the stack pointer past the limit, which may also mean that the thread is to stop.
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
    /// Takes the pending exception, if there is one.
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
