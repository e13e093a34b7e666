//! The handlers for branches and switches.
//!
//! The 32-bit operand is the distance in bytes from the current slot (the pre-decoded instruction)
//! to the target. A backward branch counts a tick (see [`Machine::tick`]), so that every loop
//! reaches a safepoint.
//!
//! An argument called `accumulated` or `acc` names the operand whose value the handler can read
//! from an accumulator, a register of the processor that holds a copy of a recent result.

use vm_dex::Cond;

use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Handler, LoopControl, Machine, handler};

/// What a conditional branch compares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// Compares register `A` with register `B`.
    Registers,
    /// Compares register `A` with zero.
    Zero,
    /// A fused `const` and `if`. `A` holds two register numbers, one in each byte. The handler
    /// loads the literal `B` into the second register, and compares the first register with it.
    Constant,
    /// The fused end of a counted loop. `A` holds two register numbers, one in each byte. The
    /// handler adds the literal `B` to the first register, and compares the sum with the second.
    Counter,
}

/// Continues at the target of the branch.
#[inline(always)]
fn take<const BACKWARD: bool>(m: Machine) -> LoopControl {
    // SAFETY: the translator has put the distance to the target in a branch's 32-bit operand.
    let m = unsafe { m.branch_by(m.long_operand() as i32) };
    if BACKWARD { m.tick() } else { m.dispatch() }
}

#[inline(always)]
fn take_if<const BACKWARD: bool>(m: Machine, taken: bool) -> LoopControl {
    if taken {
        // This stops the optimiser from merging the two dispatches by means of a conditional move,
        // which would hide the condition from the processor's branch predictor.
        std::hint::black_box(());
        return take::<BACKWARD>(m);
    }
    m.next()
}

/// Returns operand `B` as a signed literal.
#[inline(always)]
fn literal(m: Machine) -> i32 {
    (m.operand(B) as i16).into()
}

/// Returns the handler that branches if `holds` is true of the two values that it compares.
fn testing<const BACKWARD: bool>(
    comparison: Comparison,
    acc: Operand,
    holds: impl Fn(i32, i32) -> bool + Copy,
) -> Handler {
    match comparison {
        Comparison::Registers => handler!(acc, [A, B], |m| take_if::<BACKWARD>(
            m,
            holds(m.get(A), m.get(B))
        )),
        Comparison::Zero => handler!(acc, [A], |m| take_if::<BACKWARD>(m, holds(m.get(A), 0))),
        Comparison::Constant => handler!(acc, [A], |m| {
            let (compared, loaded) = m.slot().register_pair(A);
            let constant = literal(m);
            // SAFETY: the verifier has checked that the `if` compares an int or a reference here.
            let value = unsafe { m.get_as(A, compared) };
            // SAFETY: this is the verified register of the `const`.
            unsafe { m.write_register(loaded, constant) };
            take_if::<BACKWARD>(m, holds(value, constant))
        }),
        Comparison::Counter => handler!(|m| {
            let (counter, bound) = m.slot().register_pair(A);
            // SAFETY: these are the verified registers of the increment and of the `if`.
            let (value, limit) = unsafe {
                let value = m.register::<i32>(counter).wrapping_add(literal(m));
                m.write_register(counter, value);
                (value, m.register(bound))
            };
            take_if::<BACKWARD>(m, holds(value, limit))
        }),
    }
}

/// Returns the handler for a conditional branch whose direction is a compile-time constant.
fn directed<const BACKWARD: bool>(cond: Cond, comparison: Comparison, acc: Operand) -> Handler {
    match cond {
        Cond::Eq => testing::<BACKWARD>(comparison, acc, |a, b| a == b),
        Cond::Ne => testing::<BACKWARD>(comparison, acc, |a, b| a != b),
        Cond::Lt => testing::<BACKWARD>(comparison, acc, |a, b| a < b),
        Cond::Ge => testing::<BACKWARD>(comparison, acc, |a, b| a >= b),
        Cond::Gt => testing::<BACKWARD>(comparison, acc, |a, b| a > b),
        Cond::Le => testing::<BACKWARD>(comparison, acc, |a, b| a <= b),
    }
}

/// Returns the handler for a conditional branch.
pub fn conditional(
    cond: Cond,
    comparison: Comparison,
    backward: bool,
    accumulated: Operand,
) -> Handler {
    if backward {
        directed::<true>(cond, comparison, accumulated)
    } else {
        directed::<false>(cond, comparison, accumulated)
    }
}

pub fn goto(backward: bool) -> Handler {
    if backward {
        handler!(|m| take::<true>(m))
    } else {
        handler!(|m| take::<false>(m))
    }
}

/// Adds the literal `B` to `A` and branches backward.
pub fn add_and_goto() -> Handler {
    handler!(|m| take::<true>(m.set(A, m.get::<i32>(A).wrapping_add(literal(m)))))
}

/// Switches on register `A`, among `B` consecutive keys. The 32-bit operand leads to a table that
/// holds the first key, and then the distance from the switch to each case.
pub fn packed_switch(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| {
        // SAFETY: the table of a packed switch starts with its first key.
        let first_key = unsafe { m.target().table(0) };
        let case = m.get::<i32>(A).wrapping_sub(first_key) as u32;
        if case < m.operand(B).into() {
            // SAFETY: the table has a distance for each of the `B` cases.
            unsafe { take_case(m, 1 + case as usize) }
        } else {
            m.next()
        }
    })
}

/// Switches on register `A`, by a binary search among `B` keys. The 32-bit operand leads to a table
/// of the keys in ascending order, each followed by the distance from the switch to its case.
pub fn sparse_switch() -> Handler {
    handler!(|m| {
        let table = m.target();
        let value = m.get::<i32>(A);
        let mut low = 0;
        let mut high = usize::from(m.operand(B));
        while low < high {
            let middle = (low + high) / 2;
            // SAFETY: `middle` is less than `B`, and the table has two entries for each case.
            match unsafe { table.table(2 * middle) } {
                // SAFETY: each of the `B` keys is followed by its distance.
                key if key == value => return unsafe { take_case(m, 2 * middle + 1) },
                key if key < value => low = middle + 1,
                _ => high = middle,
            }
        }
        m.next()
    })
}

/// Continues at the case whose distance from the switch is entry `index` of the switch's table.
///
/// # Safety
/// The current slot must be a switch, and that entry of its table must be a distance.
#[inline(always)]
unsafe fn take_case(m: Machine, index: usize) -> LoopControl {
    // SAFETY: the caller promises that the table has this entry.
    let distance = unsafe { m.target().table(index) };
    // SAFETY: the caller promises that the entry is the distance to one of this switch's cases.
    let m = unsafe { m.branch_by(distance) };
    if distance <= 0 {
        m.tick()
    } else {
        m.dispatch()
    }
}
