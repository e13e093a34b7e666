//! Probes, which report calls and locking to a tool such as a tracer.
//!
//! A probe costs nothing while it is off, because no ordinary handler tests for it. Turning it on
//! replaces the handlers of the affected instructions with those in this file.
//!
//! A method's *entry* is the pre-decoded instruction at which its calls start. A method is
//! *prepared*, and gets its real entry, on its first call (see `entry.rs`).

use vm_dex::{Kind, Op};
use vm_heap::ObjRef;

use super::code::{A, Code, Insn, NO_OPERAND};
use super::handlers::{call, object};
use super::machine::{Handler, Machine, handler};
use super::native::call_native;
use crate::runtime::{CallStep, Env, Probes, Result, Thrown};

/// The entry of every prepared method while calls are probed.
pub(crate) static PROBED: Insn = Insn::new(handler!(|m| m.slow(enter)), [0; 4]);

/// Tells the listening tools that the running method has reached `step`.
fn report(m: Machine, env: Env, step: CallStep) {
    env.vm().notify(|sink| sink.call(env, m.method(), step));
}

/// Reports that the method has been entered, and then starts its code or runs its native.
fn enter(m: Machine, env: Env) -> Result<Machine> {
    report(m, env, CallStep::Entered);
    let method = m.method();
    if method.native().is_none() {
        // SAFETY: the frame has not run yet, and has the size that the translated code needs.
        return Ok(unsafe { m.at(m.code().at(0)) });
    }
    // SAFETY: the frame was pushed for this native, and `Machine::slow` has recorded it as the top
    // of the thread's stack.
    let bits = unsafe { call_native(env.thread(), method, m.fp) };
    if env.exception().is_some() {
        return Err(Thrown::pending());
    }
    Ok(leave(m, env, method.return_shorty().kind(), bits))
}

/// Reports that the method returns, and gives the bits of its result to the caller.
fn leave(m: Machine, env: Env, result: Option<Kind>, bits: u64) -> Machine {
    report(m, env, CallStep::Returned);
    if result == Some(Kind::Wide) {
        call::after_return(m, bits as i64)
    } else {
        call::after_return(m, bits as i32)
    }
}

/// Returns the probed handler for `op` if `on` is set, and otherwise the ordinary one. Returns
/// `None` if none of `probes` concerns `op`.
fn handler_for(op: Op, probes: Probes, on: bool) -> Option<Handler> {
    let calls = probes.contains(Probes::CALLS);
    let locks = probes.contains(Probes::LOCKS);
    let (usual, probed) = match op {
        Op::ReturnVoid if calls => (
            call::return_void(),
            handler!(|m| m.slow(|m, env| Ok(leave(m, env, None, 0)))),
        ),
        Op::Return(Kind::Wide) if calls => (
            call::returning::<i64>(NO_OPERAND),
            handler!(|m| m.slow(|m, env| Ok(leave(
                m,
                env,
                Some(Kind::Wide),
                m.get::<i64>(A) as u64
            )))),
        ),
        Op::Return(_) if calls => (
            call::returning::<Option<ObjRef>>(NO_OPERAND),
            handler!(|m| m.slow(|m, env| Ok(leave(
                m,
                env,
                Some(Kind::Single),
                m.get::<i32>(A) as u64
            )))),
        ),
        Op::MonitorEnter if locks => (object::monitor_enter(), handler!(|m| m.slow(object::lock))),
        Op::MonitorExit if locks => (object::monitor_exit(), handler!(|m| m.slow(object::unlock))),
        _ => return None,
    };
    Some(if on { probed } else { usual })
}

impl Code {
    /// Turns `probes` on or off in this code. This relies on the translator never fusing a return
    /// or a monitor instruction with another instruction.
    pub(super) fn switch_probes(&self, probes: Probes, on: bool) {
        if !probes.intersects(Probes::CALLS | Probes::LOCKS) {
            return;
        }
        for (pc, instruction) in self.item.instructions().flatten() {
            if let Some(handler) = handler_for(instruction.op(), probes, on) {
                // Each check that the verifier has left for run time has a slot, and those slots
                // come before the instruction's own.
                let checks = self.deferred.iter().filter(|check| check.pc == pc).count();
                // SAFETY: this is the instruction's own slot. Its ordinary handler and its probed
                // handler both read no register but `A`, and no accumulator.
                unsafe { self.insns[self.slot_at(pc) + checks].set_handler(handler) };
            }
        }
    }
}
