//! The registers of an interpreter frame that the collector must treat as roots.

use vm_dex::{CodeItem, Dex, DexPc, Flow, MethodIdx};

use crate::deferred::Deferred;
use crate::error::Result;
use crate::graph::FlowGraph;
use crate::kinds::{Kinds, RegKind};
use crate::liveness::Liveness;
use crate::operands;
use crate::reg_set::{RegSet, Table, assign, keep_only};

/// A register that is reported holds null or an object, on every path. One that is not is never used as an object
/// again, or holds the constant null.
#[derive(Clone, Debug)]
pub struct RootMaps {
    /// The pc of each row.
    pcs: Box<[DexPc]>,
    before: Table,
    during_call: Table,
}

impl RootMaps {
    /// Loads no class. It fails only on code that would not verify.
    pub fn compute(
        dex: &Dex<'_>,
        method: MethodIdx,
        is_static: bool,
        code: &CodeItem<'_>,
    ) -> Result<RootMaps> {
        RootMaps::compute_with(dex, method, is_static, code, &[])
    }

    /// Computes the maps of a method that verified with these checks deferred. Some of them end a path, and the code
    /// beyond, which is unverified, must have no say in the kinds of the registers.
    pub fn compute_with(
        dex: &Dex<'_>,
        method: MethodIdx,
        is_static: bool,
        code: &CodeItem<'_>,
        deferred: &[Deferred],
    ) -> Result<RootMaps> {
        let graph = FlowGraph::build_with(code, deferred)?;
        let kinds = Kinds::compute(dex, method, is_static, &graph)?;
        let Liveness {
            mut before,
            after: mut during_call,
            ..
        } = Liveness::compute(&graph);

        let mut references = vec![0; before.row(0).len()];
        for block in graph.blocks() {
            let entry = kinds.before(graph.nodes()[block.nodes.start].pc);
            let mut line = entry.unwrap_or_else(|| vec![RegKind::Unusable; graph.registers()]);
            for (register, &kind) in line.iter().enumerate() {
                assign(&mut references, register, kind == RegKind::Reference);
            }
            for row in block.nodes.clone() {
                let instruction = &graph.nodes()[row].instruction;
                keep_only(before.row_mut(row), &references);
                if instruction.opcode.flow().contains(Flow::INVOKE) {
                    keep_only(during_call.row_mut(row), &references);
                } else {
                    during_call.row_mut(row).copy_from_slice(before.row(row));
                }
                RegKind::apply(instruction, &mut line);
                for register in operands::written(instruction) {
                    assign(
                        &mut references,
                        register,
                        line[register] == RegKind::Reference,
                    );
                }
            }
        }
        Ok(RootMaps {
            pcs: graph.nodes().iter().map(|node| node.pc).collect(),
            before,
            during_call,
        })
    }

    /// The live references before the instruction at `pc`, those that only its handlers read included.
    pub fn before(&self, pc: DexPc) -> RegSet<'_> {
        self.lookup(&self.before, pc)
    }

    /// The same without the arguments that die in the invoke at `pc`: they are the callee's to keep, or to drop.
    pub fn during_call(&self, pc: DexPc) -> RegSet<'_> {
        self.lookup(&self.during_call, pc)
    }

    fn lookup<'a>(&self, table: &'a Table, pc: DexPc) -> RegSet<'a> {
        let row = self.pcs.binary_search(&pc);
        debug_assert!(row.is_ok(), "no instruction starts at {pc:#06x}");
        row.map_or_else(|_| RegSet::default(), |row| RegSet(table.row(row)))
    }
}
