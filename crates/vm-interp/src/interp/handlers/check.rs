//! Slots that no dex instruction stands for.

use vm_dex::{Op, Reg};
use vm_heap::ObjRef;
use vm_verify::{Check, Deferred};

use crate::interp::machine::{Handler, Machine, handler};
use crate::runtime::{Env, Result};

/// A check that verification put off. The 32-bit operand is its number.
pub fn deferred() -> Handler {
    handler!(|m| m.slow(
        |m, env| make_check(m, env, &m.code().deferred[m.ip.word() as usize]).map(|()| m.advance())
    ))
}

fn make_check(m: Machine, env: Env, &Deferred { pc, ref check }: &Deferred) -> Result<()> {
    let instruction = m.code().instruction(pc);
    let object_in = |register: Reg| {
        m.fp.get::<Option<ObjRef>>(register as isize)
            .map(|object| m.handle(env, object))
    };
    match *check {
        Check::EndsPath | Check::NeverRuns => {
            Err(m.method().throw_unlinkable(env, pc, &instruction))
        }
        Check::Instance {
            register,
            ref expected,
        } => match object_in(register) {
            Some(object) => {
                m.method()
                    .check_instance(env, (pc, &instruction), (register, object), expected)
            }
            None => Ok(()),
        },
        Check::CountLocks => {
            let locks = &env.thread().counted_locks;
            // Null is left for the instruction itself to throw on.
            match instruction.op() {
                Op::MonitorEnter => {
                    if let Some(object) = object_in(instruction.a) {
                        locks.add(m.fp, object);
                    }
                    Ok(())
                }
                Op::MonitorExit => {
                    object_in(instruction.a).map_or(Ok(()), |object| locks.remove(m.fp, object))
                }
                _ => locks.leave_frame(env, m.fp),
            }
        }
        // `Code::catches` sees to this one.
        Check::BypassHandlers => Ok(()),
    }
}

/// Follows the last instruction. Verified code never gets here.
pub fn unreachable() -> Handler {
    handler!(|m| m.slow(|m, env| Err(m
        .method()
        .reject(env, "execution ran off the end of the code"))))
}
