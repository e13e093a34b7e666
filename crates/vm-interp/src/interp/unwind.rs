//! Unwinds the stack to the `catch` block for a pending exception.

use super::code::{Catch, Code};
use super::machine::{LoopControl, Machine};
use crate::meta::Method;
use crate::runtime::{CallStep, Env, Obj, Probes};
use crate::thread::Position;

/// Pops frames, starting at the recorded top of the thread's stack, until one catches the pending
/// exception. If a boundary frame (which marks a call from Rust into Java) comes first, the
/// exception stays pending for the Rust code that called into Java there.
#[inline(never)]
pub(super) fn to_handler(m: Machine, env: Env) -> LoopControl {
    let thread = env.thread();
    // Matching a `catch` block may load a class, which runs Java code. No exception may be pending
    // while Java code runs, so this one is held in a local variable meanwhile.
    let take_exception = || {
        env.take_exception()
            .expect("an error means a pending exception")
    };
    let mut exception = take_exception();
    // A `catch` block may lie before the instruction that throws. That makes a loop without a
    // backward branch, which would otherwise never reach a safepoint.
    thread.poll();

    let mut position = thread.stack.top.get();
    // SAFETY: `position` is always the top of this thread's stack, which is a live frame.
    while let Some(method) = unsafe { position.fp.header() }.method {
        if let Some(code) = method.code()
            && let Some(site) = code.site(position.ip)
            && let Some(catch) = code
                .catches(site.pc)
                .iter()
                .find(|catch| catches(env, method, catch, exception))
        {
            if let Some(register) = catch.register {
                // SAFETY: this is the verified register of the block's `move-exception`.
                unsafe { position.fp.set(register as isize, exception.raw()) };
            }
            let ip = code.at(catch.slot);
            // SAFETY: the frame is now the innermost, and the verifier has checked the block.
            let catching = unsafe { m.in_frame(Position { ip, ..position }) };
            return catching.resume();
        }

        // If the verifier could not prove the method's locking to be balanced, leaving the frame
        // with a lock held throws an exception that replaces this one.
        if method.code().is_some_and(Code::has_deferred_checks)
            && thread.counted_locks.leave_frame(env, position.fp).is_err()
        {
            exception = take_exception();
        }
        env.vm().notify_if(Probes::CALLS, |sink| {
            sink.call(env, method, CallStep::Unwound)
        });
        // SAFETY: the frame is still live.
        position = unsafe { position.fp.caller() };
        thread.stack.top.set(position);
    }
    let _ = env.rethrow(exception);
    LoopControl::Finished
}

/// Returns whether a `catch` block accepts `exception`. As on ART, a block for a class that cannot
/// be loaded catches nothing.
fn catches(env: Env, method: &Method, catch: &Catch, exception: Obj) -> bool {
    let Some(index) = catch.class else {
        return true;
    };
    match method.unit().resolve_type(env, index) {
        Ok(class) => exception.is_instance_of(class),
        Err(_) => {
            env.take_exception();
            false
        }
    }
}
