//! The handlers for allocation, type tests, monitors and `throw`. Where an instruction names a
//! class, the 32-bit operand holds the id of that class.
//!
//! `A`, `B` and `C` are the operands of the instruction. An argument called `accumulated` names the
//! operand whose value the handler can read from an accumulator, a register of the processor that
//! holds a copy of a recent result.

use vm_heap::{ObjRef, SizeClass};

use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Handler, Machine, handler};
use crate::runtime::{Env, Obj, Result};
use crate::thread::lock_word::LockWord;

/// Allocates an instance from the thread's own allocation buffer. `B` is its size class.
pub fn new_small() -> Handler {
    handler!(|m| {
        let size = SizeClass::from_index(m.operand(B).into());
        let Some(object) = m.thread().mutator.try_allocate(size) else {
            return m.slow(allocate);
        };
        // SAFETY: the memory is newly allocated and has the size of an instance. The store writes
        // the class's id into its header.
        unsafe { m.memory.store(object, 0, m.long_operand()) };
        m.set(A, Some(object)).next()
    })
}

/// Allocates an instance that is too large for a size class, or that has a finalizer.
pub fn new_slowly() -> Handler {
    handler!(|m| m.slow(allocate))
}

fn allocate(m: Machine, env: Env) -> Result<Machine> {
    let object = env.allocate_uninitialized(m.class_operand())?;
    Ok(m.set(A, Some(object.raw())).advance())
}

/// Throws unless `A` is null or an instance of the class. The slow path decides the cases that the
/// quick subtype test cannot.
pub fn check_cast(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| {
        if let Some(object) = m.object(A) {
            // SAFETY: the object has just been read from its register.
            let class = unsafe { m.class_of(object) };
            if class.quick_subtype(m.class_operand()) != Some(true) {
                return m.slow(|m, env| {
                    non_null(m, env)?.check_cast(m.class_operand())?;
                    Ok(m.advance())
                });
            }
        }
        m.next()
    })
}

/// Sets `A` to 1 if `B` is an instance of the class, and to 0 otherwise.
pub fn instance_of(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| {
        let Some(object) = m.object(B) else {
            return m.set(A, 0).next();
        };
        // SAFETY: the object has just been read from its register.
        match unsafe { m.class_of(object) }.quick_subtype(m.class_operand()) {
            Some(answer) => m.set(A, i32::from(answer)).next(),
            None => m.slow(|m, _| {
                let answer = m.object(B).is_some_and(|object| {
                    // SAFETY: the object has just been read from its register.
                    unsafe { m.class_of(object) }.is_subtype_of(m.class_operand())
                });
                Ok(m.set(A, i32::from(answer)).advance())
            }),
        }
    })
}

/// Returns the lock word in the header of `object`.
///
/// # Safety
/// `object` must stay live for as long as the result is used.
#[inline(always)]
unsafe fn lock_word<'a>(m: Machine, object: ObjRef) -> LockWord<'a> {
    // SAFETY: the caller promises a live object, and every object has a lock word.
    LockWord(unsafe { m.memory.lock_word(object) })
}

/// Locks `A`. The fast path takes a thin lock (one that lives wholly in the object's header) if no
/// other thread holds it.
pub fn monitor_enter() -> Handler {
    handler!(|m| match m.object(A) {
        // SAFETY: the object stays in its register, which keeps it alive.
        Some(object) if unsafe { lock_word(m, object) }.try_enter(m.thread().id) => m.next(),
        _ => m.slow(lock),
    })
}

/// The slow path of `monitor-enter`, which may wait or throw.
pub fn lock(m: Machine, env: Env) -> Result<Machine> {
    non_null(m, env)?.lock();
    Ok(m.advance())
}

/// Unlocks `A`. The fast path releases a thin lock.
pub fn monitor_exit() -> Handler {
    handler!(|m| match m.object(A) {
        // SAFETY: the object stays in its register, which keeps it alive.
        Some(object) if unsafe { lock_word(m, object) }.try_exit(m.thread().id) => m.next(),
        _ => m.slow(unlock),
    })
}

/// The slow path of `monitor-exit`, which may wake another thread or throw.
pub fn unlock(m: Machine, env: Env) -> Result<Machine> {
    non_null(m, env)?.unlock()?;
    Ok(m.advance())
}

pub fn throw() -> Handler {
    handler!(|m| m.slow(|m, env| Err(env.rethrow(non_null(m, env)?))))
}

/// Returns the object in `A`, or throws a `NullPointerException`.
fn non_null<'e>(m: Machine, env: Env<'e>) -> Result<Obj<'e>> {
    m.handle_in(env, A)
        .ok_or_else(|| env.throw_null_pointer_at(m.method(), m.pc()))
}
