//! Moves and constants.

use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Handler, ValueType, Word, handler};

pub fn copy(read: ValueType, accumulated: Operand) -> Handler {
    match read {
        ValueType::Single => copy_of::<i32>(accumulated),
        ValueType::Long => copy_of::<i64>(accumulated),
        ValueType::Double => copy_of::<f64>(accumulated),
    }
}

fn copy_of<T: Word>(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| m.set(A, m.get::<T>(B)).next())
}

/// Loads the 32-bit operand. A linked `const-string` or `const-class` is this too, since objects do not move.
pub fn constant() -> Handler {
    handler!(|m| m.set(A, m.ip.word() as i32).next())
}

/// Loads the 32-bit operand, sign-extended.
pub fn short_wide_constant() -> Handler {
    handler!(|m| m.set(A, i64::from(m.ip.word() as i32)).next())
}

/// Loads 64 bits from a second slot.
pub fn wide_constant() -> Handler {
    handler!(|m| m.set(A, m.ip.plus(1).cache() as i64).advance().next())
}
