//! Root maps (also called stack maps or GC maps): the registers of an interpreter frame that the
//! garbage collector must treat as roots at each instruction.
//!
//! Registers carry no tags at run time, so the collector cannot tell a reference from a number by
//! looking at it. The map for an instruction is the intersection of two sets: the registers that
//! are live ([`Liveness`]), and those that hold a reference on every path ([`Kinds`]).
//!
//! The maps are sound for verified code. A register in the map holds null or an object, whichever
//! path was taken. A register can be outside the map for three reasons. It may never be read again.
//! It may hold a number or the constant null. Or it may hold a reference on some paths and
//! something else on others. In the last case, the verifier has proved that the code never uses it
//! as an object.
//!
//! ```text
//! const-string v0, "a"
//! const-string v1, "b"
//! const/4 v2, 1
//! invoke-static {v1, v2}, f   # Roots before: v0 and v1. Roots during the call: only v0.
//! return-object v0
//! ```

use vm_dex::{CodeItem, Dex, DexPc, Flow, MethodIdx};

use crate::deferred::Deferred;
use crate::error::Result;
use crate::graph::FlowGraph;
use crate::kinds::{Kinds, RegKind};
use crate::liveness::Liveness;
use crate::operands;
use crate::reg_set::{RegSet, RegSetTable, assign, keep_only};

/// The root maps of all instructions of one method.
#[derive(Clone, Debug)]
pub struct RootMaps {
    /// The pc of the instruction that each row of the tables belongs to, in ascending order.
    pcs: Box<[DexPc]>,
    /// The roots before each instruction.
    before: RegSetTable,
    /// The roots while the callee of an invoke runs. For any other instruction, the row is the same
    /// as in `before`.
    during_call: RegSetTable,
}

impl RootMaps {
    /// Computes the maps of a method without loading any class. Fails only on code that would not
    /// verify.
    pub fn compute(
        dex: &Dex<'_>,
        method: MethodIdx,
        is_static: bool,
        code: &CodeItem<'_>,
    ) -> Result<RootMaps> {
        RootMaps::compute_with(dex, method, is_static, code, &[])
    }

    /// Computes the maps of a method, given the checks that the verifier deferred to run time. Some
    /// of those checks make their instruction always throw. The code after such an instruction is
    /// unverified, and must not influence the kinds of the registers.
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

        // Remove from the live sets every register that is not a reference. `references` is the set
        // of the registers that hold one before the current instruction.
        let mut references = vec![0; before.row(0).len()];
        for block in graph.blocks() {
            // An unreachable block has no kinds, and gets no roots.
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

                // Bring `line` and `references` forward to the next instruction.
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

    /// Returns the registers that hold live references before the instruction at `pc`, including
    /// those that only its exception handlers read.
    pub fn before(&self, pc: DexPc) -> RegSet<'_> {
        self.lookup(&self.before, pc)
    }

    /// Returns the roots while the callee of the invoke at `pc` runs. An argument that the caller
    /// never reads again is left out, so that it stays alive only as long as the callee needs it.
    pub fn during_call(&self, pc: DexPc) -> RegSet<'_> {
        self.lookup(&self.during_call, pc)
    }

    /// Returns the row of `table` that belongs to the instruction at `pc`.
    fn lookup<'a>(&self, table: &'a RegSetTable, pc: DexPc) -> RegSet<'a> {
        let row = self.pcs.binary_search(&pc);
        debug_assert!(row.is_ok(), "no instruction starts at {pc:#06x}");
        row.map_or_else(|_| RegSet::default(), |row| RegSet(table.row(row)))
    }
}
