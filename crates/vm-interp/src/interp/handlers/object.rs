//! Allocation, type tests, monitors and `throw`. Where there is a class, it is the 32-bit operand.

use vm_heap::{ObjRef, SizeClass};

use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Handler, Machine, handler};
use crate::runtime::{Env, Obj, Result};
use crate::thread::lock_word::LockWord;

/// `B` is the size class.
pub fn new_small() -> Handler {
    handler!(|m| {
        let size = SizeClass::from_index(m.ip.operand(B).into());
        let Some(object) = m.thread().mutator.try_allocate(size) else {
            return m.slow(allocate);
        };
        // SAFETY: the cell is new, and of the class's size.
        unsafe { m.memory.store(object, 0, m.ip.word()) };
        m.set(A, Some(object)).next()
    })
}

/// For an object that is large, or has a finalizer.
pub fn new_slowly() -> Handler {
    handler!(|m| m.slow(allocate))
}

fn allocate(m: Machine, env: Env) -> Result<Machine> {
    Ok(m.set(
        A,
        Some(env.allocate_uninitialized(m.class(m.ip.class_id()))?.raw()),
    )
    .advance())
}

pub fn check_cast(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| match m.object(A) {
        Some(object)
            if m.class_of(object).quick_subtype(m.class(m.ip.class_id())) != Some(true) =>
            m.slow(|m, env| {
                non_null(m, env)?.check_cast(m.class(m.ip.class_id()))?;
                Ok(m.advance())
            }),
        _ => m.next(),
    })
}

pub fn instance_of(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| {
        let Some(object) = m.object(B) else {
            return m.set(A, 0).next();
        };
        match m.class_of(object).quick_subtype(m.class(m.ip.class_id())) {
            Some(answer) => m.set(A, i32::from(answer)).next(),
            None => m.slow(|m, _| {
                let answer = m.object(B).is_some_and(|object| {
                    m.class_of(object).is_subtype_of(m.class(m.ip.class_id()))
                });
                Ok(m.set(A, i32::from(answer)).advance())
            }),
        }
    })
}

#[inline(always)]
fn lock_word<'a>(m: Machine, object: ObjRef) -> LockWord<'a> {
    // SAFETY: the object came from a register.
    LockWord(unsafe { m.memory.lock_word(object) })
}

pub fn monitor_enter() -> Handler {
    handler!(|m| match m.object(A) {
        Some(object) if lock_word(m, object).try_enter(m.thread().id) => m.next(),
        _ => m.slow(lock),
    })
}

pub fn lock(m: Machine, env: Env) -> Result<Machine> {
    non_null(m, env)?.lock();
    Ok(m.advance())
}

pub fn monitor_exit() -> Handler {
    handler!(|m| match m.object(A) {
        Some(object) if lock_word(m, object).try_exit(m.thread().id) => m.next(),
        _ => m.slow(unlock),
    })
}

pub fn unlock(m: Machine, env: Env) -> Result<Machine> {
    non_null(m, env)?.unlock()?;
    Ok(m.advance())
}

pub fn throw() -> Handler {
    handler!(|m| m.slow(|m, env| Err(env.rethrow(non_null(m, env)?))))
}

/// The object in `A`.
fn non_null<'e>(m: Machine, env: Env<'e>) -> Result<Obj<'e>> {
    m.object(A)
        .map(|object| m.handle(env, object))
        .ok_or_else(|| env.throw_null_pointer_at(m.method(), m.pc()))
}
