//! The handlers that correspond to no dex instruction. When the translator turns a method into
//! *slots* (pre-decoded instructions), it adds extra slots that run these handlers.

use vm_dex::{Op, Reg};
use vm_heap::ObjRef;
use vm_verify::{Check, Deferred};

use crate::interp::machine::{Handler, Machine, handler};
use crate::runtime::{Env, Result};

/// Returns the handler that performs a deferred check. The verifier defers a check when it cannot
/// decide it before the instruction runs. The 32-bit operand is the index of the check in the
/// method's list of deferred checks.
pub fn deferred() -> Handler {
    handler!(|m| m.slow(|m, env| {
        make_check(m, env, &m.code().deferred[m.long_operand() as usize])?;
        Ok(m.advance())
    }))
}

/// Makes one deferred check on the current frame, and throws if it fails.
fn make_check(m: Machine, env: Env, &Deferred { pc, ref check }: &Deferred) -> Result<()> {
    let instruction = m.code().instruction(pc);
    let object_in = |register: Reg| {
        // SAFETY: the verifier defers checks only for registers that hold references.
        let object = unsafe { m.register::<Option<ObjRef>>(register as isize) };
        // SAFETY: the object has just been read from a register that the instruction uses.
        object.map(|object| unsafe { m.handle(env, object) })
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
        // The verifier could not prove that the method releases each lock that it takes, so the
        // thread counts the locks that this frame holds.
        Check::CountLocks => {
            let locks = &env.thread().counted_locks;
            // If the object is null, the monitor instruction itself throws.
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
                // The method is about to return, and must hold none of the counted locks.
                _ => locks.leave_frame(env, m.fp),
            }
        }
        // There is nothing to test here. This entry says that an exception from the instruction
        // must skip the method's own `catch` blocks, and `Code::catches` sees to that.
        Check::BypassHandlers => Ok(()),
    }
}

/// Throws a `VerifyError`. This slot follows the last instruction, and verified code never
/// reaches it.
pub fn unreachable() -> Handler {
    handler!(|m| m.slow(|m, env| {
        Err(m
            .method()
            .reject(env, "execution ran off the end of the code"))
    }))
}
