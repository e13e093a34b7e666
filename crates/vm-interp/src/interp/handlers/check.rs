//! Slots that no dex instruction stands for.

use crate::interp::code::A;
use crate::interp::machine::{Handler, handler};

/// A check of `A` that verification put off. The 32-bit operand is its number.
pub fn deferred() -> Handler {
    handler!(|m| m.slow(|m, env| {
        if let Some(object) = m.object(A) {
            m.method().verify_deferred(env, &m.code().deferred[m.ip.word() as usize], m.handle(env, object))?;
        }
        Ok(m.advance())
    }))
}

/// Follows the last instruction. Verified code never gets here.
pub fn unreachable() -> Handler {
    handler!(|m| m.slow(|m, env| Err(m.method().reject(env, "execution ran off the end of the code"))))
}
