//! The outer loop: calling into Java from the VM.

use super::code::{Insn, Ip};
use super::machine::{Flow, Machine, Saved, handler};
use crate::stack::{DISCARD_REGISTER, MAX_ARGUMENTS, Position};
use crate::{Env, Method, Result, Thread, Thrown};

/// What a method called by the VM returns to: the second slot of a call, then an instruction that ends the loop.
static RETURN_TO_VM: [Insn; 2] =
    [Insn::data(0, [0, DISCARD_REGISTER as u16, 0, 0]), Insn::new(handler!(|_m| Flow::Finished), [0; 4])];

/// Runs `method`, as it is and with no dispatch, and returns the bits of its result.
///
/// # Safety
/// `arguments` must be the method's, receiver included, as they lie in registers.
pub(crate) unsafe fn invoke(env: Env, method: &'static Method, arguments: &[u32]) -> Result<u64> {
    let thread = env.thread();
    let stack = &thread.stack;
    assert!(arguments.len() <= MAX_ARGUMENTS);
    debug_assert!(thread.exception.get().is_none(), "{method} called with an exception pending");

    let outer = stack.top.get();
    let boundary = outer.fp.callee(0);
    let (entry, frame_bytes) = method.entry();
    let frame = boundary.callee(frame_bytes);
    if !stack.has_room_for(frame) || !stack.has_native_room() {
        return Err(env.throw_stack_overflow());
    }
    boundary.set_header(None, outer.fp, outer.ip);
    for (index, &argument) in arguments.iter().enumerate() {
        boundary.outgoing(arguments.len()).set(index as isize, argument);
    }
    frame.set_header(Some(method), boundary, Ip::to(RETURN_TO_VM.as_ptr()));

    run(thread, Position { fp: frame, ip: entry });
    stack.top.set(outer);
    if thread.exception.get().is_some() { Err(Thrown::pending()) } else { Ok(boundary.header().discarded) }
}

fn run(thread: &Thread, position: Position) {
    let memory = thread.vm.memory();
    let mut next = Saved { handler: Some(position.ip.handler()), position, ..Saved::default() };
    while let Saved { handler: Some(handler), position: Position { fp, ip }, acc, float_acc } = next {
        // SAFETY: the first machine is at the entry of a frame just made; a handler saved each of the others.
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
    Ok(m)
}
