//! The slow paths that do nothing but throw. Each reads the operands again to find out what went
//! wrong, which saves the fast path from keeping them in registers of the processor.

use super::array::length_of;
use crate::interp::code::{B, C};
use crate::interp::machine::Machine;
use crate::runtime::{Env, Result};

pub fn null_pointer(m: Machine, env: Env) -> Result<Machine> {
    Err(env.throw_null_pointer_at(m.method(), m.pc()))
}

/// Throws because the array in `B` is null, or because the index in `C` is out of its bounds.
pub fn no_such_element(m: Machine, env: Env) -> Result<Machine> {
    let Some(array) = m.object(B) else {
        return null_pointer(m, env);
    };
    // SAFETY: the verifier has proved that register `B` holds an array or null.
    Err(env.throw_array_index(unsafe { length_of(m, array) } as usize, m.get(C)))
}

pub fn divide_by_zero(_: Machine, env: Env) -> Result<Machine> {
    Err(env.throw_divide_by_zero())
}

pub fn stack_overflow(_: Machine, env: Env) -> Result<Machine> {
    Err(env.throw_stack_overflow())
}
