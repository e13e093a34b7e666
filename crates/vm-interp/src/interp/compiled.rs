//! Passes control between the interpreter and compiled code, in both directions.
//!
//! **Entry frames.** Interpreted frames lie on the interpreter's own stack, and compiled frames on
//! the native stack. When the interpreter enters compiled code, the frame that it has pushed for
//! the method stays behind as an *entry frame*, which stands for all the compiled frames that the
//! call goes on to make. Before compiled code calls out to the VM, it records its innermost frame,
//! the *last Java frame*, in the entry frame. A walk of the stack that meets an entry frame asks
//! the compiler to walk the compiled frames from there.
//!
//! **On-stack replacement.** A method that is called once and then loops would never reach compiled
//! code through its entry. When [`sample`] finds a hot method at the top of a loop, it asks the
//! compiler for code that starts at that loop. That code takes its values from the interpreted
//! frame, which becomes its entry frame, and runs the method to its end.
//!
//! **Deoptimisation.** Compiled code speculates, for example that a call has only one receiver
//! class. When a speculation fails, the code's frame is turned back into interpreted frames, one
//! for each inlined method, and the interpreter finishes them. `deoptimize.rs` builds those frames.
//!
//! The word *entry* has two more uses here. A method's entry is the slot (the pre-decoded
//! instruction) that runs first when the method is called. The entry of compiled code is the number
//! by which the compiler identifies that code. The *argument area* is an array in the thread,
//! through which arguments pass into and out of compiled code.

use std::cell::Cell;

use vm_heap::ObjRef;

use super::code::Insn;
use super::handlers::call::return_value;
use super::machine::{LoopControl, Machine, handler};
use super::native::{call_native, is_native_stub};
use crate::meta::Method;
use crate::runtime::{CurrentThread, Env, Result, Thrown};
use crate::thread::{DISCARD_REGISTER, Fp, Ip, Position};
use crate::tiering::{Compiler, LastJavaFrame, MAX_DEOPTIMIZED_BYTES, Outcome};

/// The entry of a method that has compiled code.
pub(super) static COMPILED: Insn = Insn::new(handler!(|m| call_compiled(m)), [0; 4]);
/// The entry of a method that has just become hot. The next call of the method asks the compiler
/// for code, and replaces this entry.
pub(super) static HOT: Insn = Insn::new(handler!(|m| m.slow(hot_call)), [0; 4]);
/// The slot to which the instruction pointer of every entry frame points. It is never run, and only
/// marks the frame as an entry frame.
pub(crate) static ENTRY_FRAME: Insn = Insn::data(0, [0; 4]);
/// The slot that performs on-stack replacement.
static REPLACE_ON_STACK: Insn = Insn::new(handler!(|m| replace_on_stack(m)), [0; 4]);

/// The value of [`Outcome::exception`] which says that deoptimised frames have replaced the entry
/// frame, and that the interpreter must continue from `Thread::saved`. No object has this address.
pub(super) const RESUMED: u64 = 1;

/// The index in the thread's argument area at which [`sample`] leaves the address of the compiled
/// loop for [`replace_on_stack`]. Index 0 is taken by that code's only argument.
const LOOP_ENTRY_ARGUMENT: usize = 1;

/// Counts a *sample*, which records that the interpreter was found running this method. The method
/// is at its start or at the target of a backward branch. Enough samples make it *hot*, and the
/// returned machine may then point to a slot that enters compiled code.
pub(super) fn sample(m: Machine, env: Env, compiler: &'static dyn Compiler) -> Result<Machine> {
    let method = m.method();
    let Some(code) = method.code() else {
        return Ok(m);
    };
    let Some(site) = code.site(m.ip) else {
        return Ok(m);
    };
    if method.add_sample() < compiler.hot_samples() {
        return Ok(m);
    }
    // A sample at pc 0 means that the method has just been called, unless a loop starts there. The
    // test uses the pc and not the slot number, because a `nop` has no slot, so a loop that starts
    // after a leading `nop` also starts at slot 0.
    if site.pc == 0 && !code.starts_with_loop {
        return hot_call(m, env);
    }

    method.mark_hot();
    if let Some(entry) = compiler.hot_loop(env, method, site.pc)
        && has_room(env.thread(), m.fp)
    {
        env.thread().arguments[LOOP_ENTRY_ARGUMENT].set(entry.into());
        // SAFETY: the code that the stub runs was compiled for this method's frame at this pc.
        return Ok(unsafe { m.at(Ip::to(&REPLACE_ON_STACK)) });
    }
    Ok(m)
}

/// Asks the compiler for code for a method that has just been entered, and starts the best code
/// that the method has.
fn hot_call(m: Machine, env: Env) -> Result<Machine> {
    let method = m.method();
    if let (None, Some(compiler)) = (method.compiled(), env.vm().compiler()) {
        compiler.hot_call(env, method);
    }
    method.enter_best_code();

    let start = if method.compiled().is_some() {
        Ip::to(&COMPILED)
    } else {
        m.code().at(0)
    };
    // SAFETY: the frame has not run yet, and both entries use a frame of the same size.
    Ok(unsafe { m.at(start) })
}

/// The handler of [`COMPILED`]. If the stacks are nearly full, it interprets the method instead,
/// because an interpreted call takes no native stack.
#[inline(always)]
fn call_compiled(m: Machine) -> LoopControl {
    match m.method().compiled() {
        // SAFETY: the frame was pushed for a call of this method, and `entry` is its compiled code.
        Some(entry) if has_room(m.thread(), m.fp) => unsafe {
            let is_wide = pass_arguments(m.thread(), m.method(), m.fp);
            run_compiled(m, entry.into(), is_wide)
        },
        // SAFETY: the frame has not run yet, and has the size that the translated code needs.
        _ => m.slow(|m, _| Ok(unsafe { m.at(m.code().at(0)) })),
    }
}

/// Returns whether both stacks have room to run compiled code below this entry frame. The
/// interpreter's stack must have room for the frames of any deoptimisation. A deoptimisation cannot
/// throw a `StackOverflowError` in place of building its frames, because those frames may have
/// `catch` blocks that must see the error.
#[inline(never)]
fn has_room(thread: &CurrentThread, entry_frame: Fp) -> bool {
    let deepest = entry_frame.callee(MAX_DEOPTIMIZED_BYTES);
    thread.stack.has_room_to_compile() && thread.stack.has_room_for(deepest)
}

/// Copies the arguments from the frame to the thread's argument area, where compiled code expects
/// them. Returns whether the method's result is a long or a double.
///
/// # Safety
/// `frame` must have just been pushed for a call of `method`.
#[inline(never)]
unsafe fn pass_arguments(thread: &CurrentThread, method: &Method, frame: Fp) -> bool {
    let convention = method.convention();
    // SAFETY: the frame is live.
    let mut register = unsafe { frame.caller() }.fp.outgoing(convention.slots());
    for (is_wide, argument) in convention.widths(method).zip(&thread.arguments) {
        // SAFETY: the caller's outgoing registers hold arguments of these widths.
        argument.set(unsafe {
            if is_wide {
                register.get(0)
            } else {
                register.get::<u32>(0).into()
            }
        });
        register = register.above(1 + usize::from(is_wide));
    }
    convention.returns_wide()
}

/// The handler of [`REPLACE_ON_STACK`], which makes compiled code finish the running method.
#[inline(always)]
fn replace_on_stack(m: Machine) -> LoopControl {
    let arguments = &m.thread().arguments;
    arguments[0].set(m.fp.register(0).addr() as u64);
    let entry = arguments[LOOP_ENTRY_ARGUMENT].get();
    // SAFETY: `sample` has stored at `LOOP_ENTRY_ARGUMENT` the entry of code whose only argument is
    // this frame.
    unsafe { run_compiled(m, entry, m.method().convention().returns_wide()) }
}

/// Turns the frame into an entry frame, runs compiled code, and continues in the caller.
///
/// # Safety
/// `entry` must be code for the frame's method, and the argument area must hold its arguments.
#[inline(always)]
unsafe fn run_compiled(m: Machine, entry: u64, is_wide: bool) -> LoopControl {
    // SAFETY: this machine only records `ENTRY_FRAME` as the top of the stack, and never runs that
    // slot.
    unsafe { m.at(Ip::to(&ENTRY_FRAME)) }.publish();
    // SAFETY: the caller promises that `entry` is compiled code for this method, and that the
    // argument area holds its arguments.
    let outcome = unsafe { enter(m.thread(), entry) };
    match outcome.exception {
        0 if is_wide => return_value(m, outcome.result as i64),
        0 => return_value(m, outcome.result as i32),
        RESUMED => LoopControl::Resume,
        exception => {
            let exception = ObjRef::from_bits(exception as u32);
            m.thread().exception.set(exception);
            m.in_caller().slow(|_, _| Err(Thrown::pending()))
        }
    }
}

/// Calls compiled code.
///
/// # Safety
/// `entry` must have come from the VM's compiler, and the argument area must hold its arguments.
#[inline(never)]
unsafe fn enter(thread: &CurrentThread, entry: u64) -> Outcome {
    // SAFETY: the entry came from the compiler, so there is one, and the arguments are in place.
    unsafe { thread.vm.compiler().unwrap_unchecked().enter()(thread, entry) }
}

impl CurrentThread {
    /// Records the innermost compiled frame in the entry frame, in the header field `discarded`. An
    /// interpreted frame uses that field for results that it ignores, and an entry frame has no
    /// other use for it.
    ///
    /// # Safety
    /// Compiled code must be what this thread last ran, and `last_frame` must be that code's frame.
    #[inline]
    pub unsafe fn set_last_java_frame(&self, last_frame: LastJavaFrame) {
        let entry_frame = self.stack.top.get().fp;
        // SAFETY: while compiled code runs, the top of the stack is its entry frame.
        unsafe { entry_frame.set(DISCARD_REGISTER.into(), last_frame.0) };
    }

    /// Runs a method that has no compiled code, on behalf of a compiled caller.
    ///
    /// # Safety
    /// The last Java frame must be set, and the argument area must hold the method's arguments.
    #[inline]
    pub unsafe fn call_from_compiled(&self, method: &'static Method) -> Outcome {
        let convention = method.convention();
        let write_arguments = |mut register: Fp| {
            for (is_wide, argument) in convention
                .widths(method)
                .zip(self.arguments.iter().map(Cell::get))
            {
                // SAFETY: the stack has room for the arguments of any call below any frame.
                unsafe {
                    if is_wide {
                        register.set(0, argument)
                    } else {
                        register.set(0, argument as u32)
                    }
                }
                register = register.above(1 + usize::from(is_wide));
            }
        };
        // SAFETY: the top of the stack is an entry frame that can be walked, and `write_arguments`
        // gives the new frame the method's arguments.
        let result = unsafe {
            match self.frame_for_native(method, convention.slots()) {
                Some(frame) => {
                    write_arguments(frame.fp);
                    self.stack.top.set(frame);
                    let bits = call_native(self, method, frame.fp);
                    self.stack.top.set(frame.fp.caller());
                    bits
                }
                None => super::run::call(self, method, convention.slots(), write_arguments),
            }
        };
        self.outcome(if convention.returns_wide() {
            result
        } else {
            u64::from(result as u32)
        })
    }

    /// Makes a frame for `method` directly below the entry frame, if it is a native and the stack
    /// has room. A native can be called directly. It needs neither the interpreter's outer loop nor
    /// the boundary frame that makes that loop stop.
    #[inline(always)]
    fn frame_for_native(&self, method: &'static Method, slots: usize) -> Option<Position> {
        let entry_frame = self.stack.top.get();
        let (ip, _) = method.entry();
        let fp = entry_frame.fp.callee(4 * slots);
        if !is_native_stub(ip) || !self.stack.has_room_for(fp) {
            return None;
        }
        // SAFETY: the frame lies below the top of the stack, and above its limit.
        unsafe { fp.set_header(Some(method), entry_frame.fp, entry_frame.ip) };
        Some(Position { fp, ip })
    }
}
