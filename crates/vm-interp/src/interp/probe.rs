//! The handlers that report calls and locks, and how they take the usual ones' places.

use vm_dex::{Kind, Op};
use vm_heap::ObjRef;

use super::code::{A, Code, Insn, NO_OPERAND};
use super::entry::{FIRST_CALL, call_native};
use super::handlers::{call, object};
use super::machine::{Handler, Machine, handler};
use crate::meta::Method;
use crate::runtime::{CallStep, Env, Probes, Result, Thrown};
use crate::thread::Ip;

/// The entry of every prepared method while calls are probed. [`Method::redirect`] leaves it in place.
pub(crate) static PROBED: Insn = Insn::new(handler!(|m| m.slow(enter)), [0; 4]);

fn report(m: Machine, env: Env, step: CallStep) {
    env.vm().notify(|sink| sink.call(env, m.method(), step));
}

fn enter(m: Machine, env: Env) -> Result<Machine> {
    report(m, env, CallStep::Entered);
    let method = m.method();
    if method.native().is_none() {
        return Ok(m.at(m.code().at(0)));
    }
    let bits = call_native(env.thread(), method, m.fp);
    if env.exception().is_some() {
        return Err(Thrown::pending());
    }
    Ok(leave(m, env, method.return_shorty().kind(), bits))
}

fn leave(m: Machine, env: Env, result: Option<Kind>, bits: u64) -> Machine {
    report(m, env, CallStep::Returned);
    if result == Some(Kind::Wide) {
        call::after_return(m, bits as i64)
    } else {
        call::after_return(m, bits as i32)
    }
}

/// The handler for `op` with its probe on or off, if it has one among `probes`.
fn handler_for(op: Op, probes: Probes, on: bool) -> Option<Handler> {
    let (calls, locks) = (
        probes.contains(Probes::CALLS),
        probes.contains(Probes::LOCKS),
    );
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
    /// Rests on the translator giving each return and each monitor instruction a slot of its own.
    pub(super) fn switch_probes(&self, probes: Probes, on: bool) {
        if !probes.intersects(Probes::CALLS | Probes::LOCKS) {
            return;
        }
        for (pc, instruction) in self.item.instructions().flatten() {
            if let Some(handler) = handler_for(instruction.op(), probes, on) {
                let checks = self.deferred.iter().filter(|check| check.pc == pc).count();
                self.at(self.slot_at(pc) + checks).set_handler(handler);
            }
        }
    }
}

impl Method {
    /// Threads are suspended, so none is between translating a method and giving it its entry.
    pub(super) fn switch_code_probes(&self, probes: Probes, on: bool) {
        if let Some(code) = self.code() {
            code.switch_probes(probes, on);
        }
        if probes.contains(Probes::CALLS) && self.entry().0 != Ip::to(&FIRST_CALL) {
            let usual = match self.code().filter(|_| self.native().is_none()) {
                Some(code) => &code.insns[0],
                None => self.native_stub(),
            };
            // Compiled code that is running must come to the entry too. The method gets its code back once it is hot.
            self.tiering
                .compiled
                .store(0, std::sync::atomic::Ordering::Release);
            self.set_entry(if on { &PROBED } else { usual }, self.entry().1 as u32);
        }
    }
}
