//! Type narrowing after `instance-of`. On the branch where the test has just succeeded, the tested
//! register has the tested type without a `check-cast`. This is the only case in which ART lets a
//! branch refine a type.
//!
//! ```text
//! instance-of v0, v1, String
//! if-eqz v0, other
//! invoke-virtual {v1}, String.length   # v1 is a String here.
//! ```
//!
//! It is sound because the test and the branch are adjacent in one block, so nothing can change the
//! register or bypass the test between them.

use vm_dex::{Cond, Kind, Op};

use super::{RegisterLine, Verifier};
use crate::graph::{Block, Node};
use crate::references::Fit;
use crate::reg_type::RegType;

impl Verifier<'_, '_> {
    /// Returns the narrowed register types for one edge that leaves `block`. `edge` is a position
    /// in the block's list of successors, and `line` holds the types at the end of the block.
    /// Returns `None` unless taking the edge implies that an `instance-of` has just succeeded.
    pub(super) fn narrow(
        &mut self,
        block: &Block,
        edge: usize,
        line: &RegisterLine,
    ) -> Option<RegisterLine> {
        let [earlier @ .., test, branch] = &self.graph.nodes()[block.nodes.clone()] else {
            return None;
        };
        let test = &test.instruction;
        let branch = &branch.instruction;
        // Edge 0 leads to the branch's target, and edge 1 falls through.
        let test_succeeded = matches!(
            (branch.op(), edge),
            (Op::IfZero(Cond::Ne), 0) | (Op::IfZero(Cond::Eq), 1)
        );
        // An `instance-of` writes its result to its register `a`, and tests the object in `b`. The
        // branch must be on that result.
        if !test_succeeded || test.op() != Op::InstanceOf || test.a != branch.a {
            return None;
        }

        // If the test wrote its result over its operand, the register is now an int and there is
        // nothing to narrow.
        let RegType::Reference(known) = line[test.b.into()] else {
            return None;
        };
        let tested = self.dex.descriptor(test.type_idx());
        // Narrow only to a class or array type that is more specific than the known type.
        if !self.references.is_known_class_or_array(tested)
            || self.references.fit(known, tested) == Fit::Yes
            || self.references.excludes(known, tested)
        {
            return None;
        }

        let ty = self.type_of(tested);
        let mut narrowed = line.clone();
        narrowed.set(test.b.into(), ty);
        // `instance-of` can name only v0 to v15, so its operand is often a copy that was made just
        // for the test. The source of that copy is narrowed too, unless the test's result has
        // overwritten it.
        if let Some(Node {
            instruction: copy, ..
        }) = earlier.last()
            && copy.op() == Op::Move(Kind::Object)
            && copy.a == test.b
            && copy.b != test.a
        {
            narrowed.set(copy.b.into(), ty);
        }
        Some(narrowed)
    }
}
