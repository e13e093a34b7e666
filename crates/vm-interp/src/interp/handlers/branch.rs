//! Branches and switches. The 32-bit operand is the distance to the target. A backward branch ticks.

use vm_dex::Cond;

use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Flow, Handler, Machine, handler};

/// What a conditional branch compares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// `A` with `B`.
    Registers,
    /// `A` with zero.
    Zero,
    /// The first register of `A` with the literal `B`, which it also loads into the second: a fused `const`.
    Constant,
    /// The first register of `A`, after adding the literal `B` to it, with the second: the end of a counted loop.
    Counter,
}

#[inline(always)]
fn take<const BACKWARD: bool>(m: Machine) -> Flow {
    let m = m.at(m.ip.target());
    if BACKWARD { m.tick() } else { m.dispatch() }
}

#[inline(always)]
fn take_if<const BACKWARD: bool>(m: Machine, taken: bool) -> Flow {
    if taken {
        // Keeps this a branch, with a dispatch on each side: a conditional move would hide it from the predictor.
        std::hint::black_box(());
        return take::<BACKWARD>(m);
    }
    m.next()
}

#[inline(always)]
fn literal(m: Machine) -> i32 {
    (m.ip.operand(B) as i16).into()
}

fn testing<const BACKWARD: bool>(
    of: Comparison,
    acc: Operand,
    holds: impl Fn(i32, i32) -> bool + Copy,
) -> Handler {
    match of {
        Comparison::Registers => handler!(acc, [A, B], |m| take_if::<BACKWARD>(
            m,
            holds(m.get(A), m.get(B))
        )),
        Comparison::Zero => handler!(acc, [A], |m| take_if::<BACKWARD>(m, holds(m.get(A), 0))),
        Comparison::Constant => handler!(acc, [A], |m| {
            let (compared, loaded) = m.ip.register_pair(A);
            let (value, constant) = (m.get_as(A, compared), literal(m));
            m.fp.set(loaded, constant);
            take_if::<BACKWARD>(m, holds(value, constant))
        }),
        Comparison::Counter => handler!(|m| {
            let (counter, bound) = m.ip.register_pair(A);
            let value = m.fp.get::<i32>(counter).wrapping_add(literal(m));
            m.fp.set(counter, value);
            take_if::<BACKWARD>(m, holds(value, m.fp.get(bound)))
        }),
    }
}

fn directed<const BACKWARD: bool>(cond: Cond, of: Comparison, acc: Operand) -> Handler {
    match cond {
        Cond::Eq => testing::<BACKWARD>(of, acc, |a, b| a == b),
        Cond::Ne => testing::<BACKWARD>(of, acc, |a, b| a != b),
        Cond::Lt => testing::<BACKWARD>(of, acc, |a, b| a < b),
        Cond::Ge => testing::<BACKWARD>(of, acc, |a, b| a >= b),
        Cond::Gt => testing::<BACKWARD>(of, acc, |a, b| a > b),
        Cond::Le => testing::<BACKWARD>(of, acc, |a, b| a <= b),
    }
}

pub fn conditional(cond: Cond, of: Comparison, backward: bool, accumulated: Operand) -> Handler {
    if backward {
        directed::<true>(cond, of, accumulated)
    } else {
        directed::<false>(cond, of, accumulated)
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

/// Switches on `A`, among `B` cases. The target is a table: the first key, then each case's distance.
pub fn packed_switch(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| {
        let table = m.ip.target();
        let case = m.get::<i32>(A).wrapping_sub(table.table(0)) as u32;
        if case < m.ip.operand(B).into() {
            take_case(m, table.table(1 + case as usize))
        } else {
            m.next()
        }
    })
}

/// Switches on `A`, among `B` cases. The target is a table of keys, ascending, each followed by its distance.
pub fn sparse_switch() -> Handler {
    handler!(|m| {
        let (table, value) = (m.ip.target(), m.get::<i32>(A));
        let (mut low, mut high) = (0, usize::from(m.ip.operand(B)));
        while low < high {
            let middle = (low + high) / 2;
            match table.table(2 * middle) {
                key if key == value => return take_case(m, table.table(2 * middle + 1)),
                key if key < value => low = middle + 1,
                _ => high = middle,
            }
        }
        m.next()
    })
}

#[inline(always)]
fn take_case(m: Machine, distance: i32) -> Flow {
    let m = m.at(m.ip.displaced(distance));
    if distance <= 0 {
        m.tick()
    } else {
        m.dispatch()
    }
}
