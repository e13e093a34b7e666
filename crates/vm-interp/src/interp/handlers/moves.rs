//! The handlers that copy a register or load a constant.
//!
//! `A`, `B` and `C` are the operands of the instruction. An argument called `accumulated` names the
//! operand whose value the handler can read from an accumulator, a register of the processor that
//! holds a copy of a recent result.

use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Handler, RegisterValue, ValueType, handler};

/// Copies register `B` to register `A`.
pub fn copy(value: ValueType, accumulated: Operand) -> Handler {
    match value {
        ValueType::Single => copy_of::<i32>(accumulated),
        ValueType::Long => copy_of::<i64>(accumulated),
        ValueType::Double => copy_of::<f64>(accumulated),
    }
}

fn copy_of<T: RegisterValue>(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| m.set(A, m.get::<T>(B)).next())
}

/// Loads the 32-bit operand into `A`. A `const-string` or `const-class` also uses this handler once
/// its object has been resolved, because the collector does not move objects.
pub fn constant() -> Handler {
    handler!(|m| m.set(A, m.long_operand() as i32).next())
}

/// Loads the 32-bit operand into the register pair that starts at `A`, extending the sign to 64
/// bits.
pub fn short_wide_constant() -> Handler {
    handler!(|m| m.set(A, i64::from(m.long_operand() as i32)).next())
}

/// Loads a 64-bit constant into the register pair that starts at `A`. The constant is too large for
/// the operands, so it is stored in the next slot (pre-decoded instruction).
pub fn wide_constant() -> Handler {
    handler!(|m| m.set(A, m.following_data() as i64).advance().next())
}
