//! The way into the interpreter: calls a Java method from Rust, and runs the outer loop.
//!
//! Handlers normally jump straight to one another. The *outer loop* starts the first handler, and
//! starts another whenever one returns to it, until the method that it was started for has
//! finished.

use super::code::Insn;
use super::machine::{Handler, LoopControl, Machine, handler};
use crate::meta::Method;
use crate::runtime::{CurrentThread, Env, Probes, Result, Thrown};
use crate::thread::{DISCARD_REGISTER, Fp, Ip, MAX_ARGUMENTS, Position, Saved};

/// The code to which a method returns if Rust has called it. A return expects to arrive at the
/// second slot (pre-decoded instruction) of a call, which names the register for the result. The
/// first slot here imitates such a slot, and makes the return write its result into the header of
/// the boundary frame. The slot after it ends the outer loop.
static RETURN_TO_VM: [Insn; 2] = [
    Insn::data(0, [0, DISCARD_REGISTER as u16, 0, 0]),
    Insn::new(handler!(|_m| LoopControl::Finished), [0; 4]),
];

/// A boundary frame: a frame without a method, which marks where Rust has called Java code. An
/// exception unwinds no further than this.
#[derive(Clone, Copy)]
pub(super) struct Boundary(Fp);

impl Boundary {
    /// Makes a boundary frame below `outer`.
    ///
    /// # Safety
    /// `outer` must be the top of the calling thread's stack.
    #[inline(always)]
    pub unsafe fn below(outer: Position) -> Boundary {
        let boundary = outer.fp.callee(0);
        // SAFETY: the stack has room for a boundary frame below any frame.
        unsafe { boundary.set_header(None, outer.fp, outer.ip) };
        Boundary(boundary)
    }

    /// Returns the position to which the boundary's callee returns.
    #[inline(always)]
    pub fn position(self) -> Position {
        Position {
            fp: self.0,
            ip: Ip::to(RETURN_TO_VM.as_ptr()),
        }
    }

    /// Pops the boundary frame, and returns the bits of its callee's result.
    ///
    /// # Safety
    /// The frame must be live on the stack of `thread`, and its callee must have finished.
    #[inline(always)]
    pub unsafe fn leave(self, thread: &CurrentThread) -> u64 {
        // SAFETY: the caller promises that the frame is live.
        unsafe {
            thread.stack.top.set(self.0.caller());
            self.0.header().discarded
        }
    }
}

/// Runs exactly `method`, without selecting an override, and returns the bits of its result.
///
/// # Safety
/// `arguments` must match the method's signature. They include the receiver, and a long or a double
/// takes two elements.
pub(crate) unsafe fn invoke(env: Env, method: &'static Method, arguments: &[u32]) -> Result<u64> {
    let thread = env.thread();
    assert!(arguments.len() <= MAX_ARGUMENTS);
    debug_assert!(
        thread.exception.get().is_none(),
        "{method} called with an exception pending"
    );
    let write = |first: Fp| {
        for (index, &argument) in arguments.iter().enumerate() {
            // SAFETY: `call` passes room for as many registers as there are arguments.
            unsafe { first.set(index as isize, argument) };
        }
    };
    // SAFETY: `write` writes the arguments, which the caller has matched with the method.
    let result = unsafe { call(thread, method, arguments.len(), write) };
    if thread.exception.get().is_some() {
        Err(Thrown::pending())
    } else {
        Ok(result)
    }
}

/// Runs `method` as [`invoke`] does, but returns no `Result`. If the method throws, the exception
/// is left pending on the thread, and the returned bits mean nothing.
///
/// # Safety
/// `thread` must be the calling thread. `write_arguments` is given the first of `slots` registers,
/// and must fill them with arguments that match the method's signature.
#[inline(always)]
pub(super) unsafe fn call(
    thread: &CurrentThread,
    method: &'static Method,
    slots: usize,
    write_arguments: impl FnOnce(Fp),
) -> u64 {
    // SAFETY: this is the top of the calling thread's stack.
    let boundary = unsafe { Boundary::below(thread.stack.top.get()) };
    let (ip, frame_bytes) = method.entry();
    let caller = boundary.position();
    let fp = caller.fp.callee(frame_bytes);
    if !thread.stack.has_room_for(fp) || !thread.stack.has_native_room() {
        // SAFETY: `thread` is the calling thread, and the top of its stack is unchanged.
        let _ = unsafe { Env::enter(thread, |env| env.throw_stack_overflow()) };
        return 0;
    }
    write_arguments(caller.fp.outgoing(slots));
    let start = Saved {
        handler: handler!(|m| m.tick()) as *const (),
        position: Position { fp, ip },
        ..Saved::default()
    };
    // SAFETY: the stack has room for the frame, which holds the arguments and points to the
    // method's entry. The loop ends when the method has returned or unwound to the boundary.
    unsafe {
        fp.set_header(Some(method), caller.fp, caller.ip);
        run(thread, start);
        boundary.leave(thread)
    }
}

/// The outer loop. Runs handlers, starting with `next`, until control reaches a boundary frame.
///
/// # Safety
/// `next` must hold a [`Handler`], and a state that meets the conditions that [`Machine`] lists.
#[inline(always)]
pub(super) unsafe fn run(thread: &CurrentThread, mut next: Saved) {
    let memory = thread.vm.memory();
    loop {
        let Saved {
            handler,
            position: Position { fp, ip },
            acc,
            float_acc,
        } = next;
        // SAFETY: each `Saved` that reaches this loop was given the address of a `Handler`.
        let handler = unsafe { std::mem::transmute::<*const (), Handler>(handler) };
        // SAFETY: the caller promises that the first state is that of a valid machine. Each later
        // one was saved from a machine, or by deoptimisation.
        if unsafe { handler(ip, fp, memory, acc, thread, float_acc) } == LoopControl::Finished {
            break;
        }
        next = thread.saved.get();
    }
}

/// The interpreter's safepoint. It runs when the thread has made a certain number of calls and
/// backward branches (*ticks*), stops the thread if another has asked for that, and counts a sample
/// towards compiling the running method. No sample is counted while a tool is tracing calls,
/// because compiled code does not report calls.
pub(super) fn ticks_expired(m: Machine, env: Env) -> Result<Machine> {
    let thread = env.thread();
    thread.ticks.set(thread.vm.tick_period());
    thread.poll();

    match thread.vm.compiler() {
        Some(compiler) if !thread.vm.probes().contains(Probes::CALLS) => {
            super::compiled::sample(m, env, compiler)
        }
        _ => Ok(m),
    }
}
