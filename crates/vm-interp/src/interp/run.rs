//! The outer loop: calling into Java from the VM.

use super::code::Insn;
use super::machine::{Flow, Handler, Machine, handler};
use crate::meta::Method;
use crate::runtime::{CurrentThread, Env, Probes, Result, Thrown};
use crate::thread::{DISCARD_REGISTER, Fp, Ip, MAX_ARGUMENTS, Position, Saved};

/// What a method called by the VM returns to: the second slot of a call, then an instruction that ends the loop.
static RETURN_TO_VM: [Insn; 2] = [
    Insn::data(0, [0, DISCARD_REGISTER as u16, 0, 0]),
    Insn::new(handler!(|_m| Flow::Finished), [0; 4]),
];

/// A frame without a method, from which the VM calls Java code.
#[derive(Clone, Copy)]
pub(super) struct Boundary(Fp);

impl Boundary {
    #[inline(always)]
    pub fn below(outer: Position) -> Boundary {
        let boundary = outer.fp.callee(0);
        boundary.set_header(None, outer.fp, outer.ip);
        Boundary(boundary)
    }

    /// What its callee returns to.
    #[inline(always)]
    pub fn position(self) -> Position {
        Position {
            fp: self.0,
            ip: Ip::to(RETURN_TO_VM.as_ptr()),
        }
    }

    /// Returns the bits of its callee's result.
    #[inline(always)]
    pub fn leave(self, thread: &CurrentThread) -> u64 {
        thread.stack.top.set(self.0.caller());
        self.0.header().discarded
    }
}

/// Runs `method`, as it is and with no dispatch, and returns the bits of its result.
///
/// # Safety
/// `arguments` must be the method's, receiver included, as they lie in registers.
pub(crate) unsafe fn invoke(env: Env, method: &'static Method, arguments: &[u32]) -> Result<u64> {
    let thread = env.thread();
    assert!(arguments.len() <= MAX_ARGUMENTS);
    debug_assert!(
        thread.exception.get().is_none(),
        "{method} called with an exception pending"
    );
    let write = |first: Fp| {
        (0..)
            .zip(arguments)
            .for_each(|(index, &argument)| first.set(index, argument))
    };
    // SAFETY: by the contract.
    let result = unsafe { call(thread, method, arguments.len(), write) };
    if thread.exception.get().is_some() {
        Err(Thrown::pending())
    } else {
        Ok(result)
    }
}

/// As [`invoke`], but an exception is just left pending.
///
/// # Safety
/// `thread` must be the calling one, and `write_arguments` must put the method's in the `slots` registers it is given.
#[inline(always)]
pub(super) unsafe fn call(
    thread: &CurrentThread,
    method: &'static Method,
    slots: usize,
    write_arguments: impl FnOnce(Fp),
) -> u64 {
    let (boundary, (ip, frame_bytes)) = (Boundary::below(thread.stack.top.get()), method.entry());
    let (caller, fp) = (boundary.position(), boundary.0.callee(frame_bytes));
    if !thread.stack.has_room_for(fp) || !thread.stack.has_native_room() {
        // SAFETY: by the contract.
        let _ = unsafe { Env::enter(thread, |env| env.throw_stack_overflow()) };
        return 0;
    }
    write_arguments(caller.fp.outgoing(slots));
    fp.set_header(Some(method), caller.fp, caller.ip);
    run(
        thread,
        Saved {
            handler: handler!(|m| m.tick()) as *const (),
            position: Position { fp, ip },
            ..Saved::default()
        },
    );
    boundary.leave(thread)
}

#[inline(always)]
pub(super) fn run(thread: &CurrentThread, mut next: Saved) {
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
        // SAFETY: the first machine is in a frame just made; a handler saved each of the others.
        if unsafe { handler(ip, fp, memory, acc, thread, float_acc) } == Flow::Finished {
            break;
        }
        next = thread.saved.get();
    }
}

/// The interpreter's safepoint, at a method's entry or at the target of a backward branch.
pub(super) fn ticks_expired(m: Machine, env: Env) -> Result<Machine> {
    let thread = env.thread();
    thread.ticks.set(thread.vm.tick_period());
    thread.poll();
    let compiler = thread
        .vm
        .compiler()
        .filter(|_| !thread.vm.probes().contains(Probes::CALLS));
    compiler.map_or(Ok(m), |compiler| super::compiled::sample(m, env, compiler))
}
