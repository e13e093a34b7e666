//! Finding the handler of a pending exception.

use super::code::{Catch, Code};
use super::machine::{Flow, Machine};
use crate::meta::Method;
use crate::runtime::{CallStep, Env, Obj, Probes};
use crate::thread::Position;

/// Pops frames, from the published top, until one catches the pending exception or a boundary is reached.
#[inline(never)]
pub(super) fn to_handler(m: Machine, env: Env) -> Flow {
    let thread = env.thread();
    // Finding a handler may load a class, which runs Java code.
    let take_exception = || {
        env.take_exception()
            .expect("an error means a pending exception")
    };
    let mut exception = take_exception();
    // A handler may lie before the throw, which makes a loop with no backward branch.
    thread.poll();

    let mut position = thread.stack.top.get();
    while let Some(method) = position.fp.header().method {
        if let Some(code) = method.code()
            && let Some(site) = code.site(position.ip)
            && let Some(catch) = code
                .catches(site.pc)
                .iter()
                .find(|catch| catches(env, method, catch, exception))
        {
            if let Some(register) = catch.register {
                position.fp.set(register as isize, exception.raw());
            }
            let ip = code.at(catch.slot);
            return m
                .in_frame(Position { ip, ..position })
                .resume_with(ip.handler());
        }
        if method.code().is_some_and(Code::has_deferred_checks)
            && thread.counted_locks.leave_frame(env, position.fp).is_err()
        {
            exception = take_exception();
        }
        env.vm().notify_if(Probes::CALLS, |sink| {
            sink.call(env, method, CallStep::Unwound)
        });
        let header = position.fp.header();
        position = Position {
            fp: header.caller,
            ip: header.return_ip,
        };
        thread.stack.top.set(position);
    }
    let _ = env.rethrow(exception);
    Flow::Finished
}

/// As on ART, a handler for a class that cannot be loaded catches nothing.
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
