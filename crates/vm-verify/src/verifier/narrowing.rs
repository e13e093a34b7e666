//! ART's one concession to flow typing: where an `instance-of` has just held, its operand needs no cast.

use vm_dex::{Cond, Kind, Op};

use super::{Line, Verifier};
use crate::graph::{Block, Node};
use crate::references::Fit;
use crate::reg_type::RegType;

impl Verifier<'_, '_> {
    pub(super) fn narrow(&mut self, block: &Block, edge: usize, line: &Line) -> Option<Line> {
        let [
            earlier @ ..,
            Node {
                instruction: test, ..
            },
            Node {
                instruction: branch,
                ..
            },
        ] = &self.graph.nodes()[block.nodes.clone()]
        else {
            return None;
        };
        // Edge 0 is the branch, and edge 1 falls through.
        let held = matches!(
            (branch.op(), edge),
            (Op::IfZero(Cond::Ne), 0) | (Op::IfZero(Cond::Eq), 1)
        );
        if !held || test.op() != Op::InstanceOf || test.a != branch.a {
            return None;
        }
        // If the test overwrote its operand, that is an int now.
        let RegType::Reference(known) = line[test.b.into()] else {
            return None;
        };
        let tested = self.dex.descriptor(test.type_idx());
        if !self.references.is_known_class_or_array(tested)
            || self.references.fit(known, tested) == Fit::Yes
            || self.references.excludes(known, tested)
        {
            return None;
        }

        let (mut narrowed, ty) = (line.clone(), self.type_of(tested));
        narrowed.set(test.b.into(), ty);
        // The operand has only four bits, so it is often a copy that was made for the test.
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
