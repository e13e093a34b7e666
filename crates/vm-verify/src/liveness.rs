//! Live-variable analysis: finds the registers that may still be read at each instruction.
//!
//! A register is *live* at a point if some path from there reads it before writing it. This is the
//! classic backward data-flow analysis. The registers that are live before an instruction are those
//! live after it, minus those that it writes, plus those that it reads, plus those live at the
//! start of its exception handlers. The sets start empty and only grow, and blocks are revisited
//! until no set changes.
//!
//! The result is sound because the graph has an edge for every way that control can go, including
//! exceptions. It may report a register as live because of a path that never runs, but it never
//! reports a register as dead that will be read.
//!
//! ```text
//! const-string v0, "a"       # Live before: v1. v0 is about to be overwritten.
//! invoke-static {v0}, print  # Live before: v0 and v1.
//! return-object v1           # Live before: v1.
//! ```

use vm_dex::DexPc;

use crate::dataflow::Worklist;
use crate::graph::{FlowGraph, NO_HANDLERS, Node};
use crate::operands;
use crate::reg_set::{RegSet, RegSetTable, add_all, assign};

/// The live registers before and after each instruction of a method. Both registers of a wide value
/// count as live, and so do the registers that an exception handler reads.
#[derive(Clone, Debug)]
pub struct Liveness<'g> {
    graph: &'g FlowGraph,
    /// The registers that are live before each instruction. The rows are in the order of
    /// [`FlowGraph::nodes`].
    pub(crate) before: RegSetTable,
    /// The registers that are live after each instruction, in the same order.
    pub(crate) after: RegSetTable,
}

impl<'g> Liveness<'g> {
    /// Runs the analysis on a method's control-flow graph.
    pub fn compute(graph: &'g FlowGraph) -> Liveness<'g> {
        let table = RegSetTable::new(graph.nodes().len(), graph.registers());
        let mut liveness = Liveness {
            graph,
            before: table.clone(),
            after: table,
        };
        let edges = edges_by_target(graph);

        // Liveness flows backwards, so the worklist numbers the blocks from the last to the first.
        let last = graph.blocks().len() - 1;
        let mut worklist = Worklist::new(last + 1);
        for number in 0..=last {
            worklist.push(number);
        }
        let mut live = vec![0; liveness.before.row(0).len()];
        while let Some(number) = worklist.pop() {
            let block = last - number;
            if liveness.update(block, &mut live) {
                // The set at the block's start changed, so its predecessors need another visit.
                let first_edge = edges.partition_point(|&(target, _)| target < block);
                let incoming = edges[first_edge..]
                    .iter()
                    .take_while(|&&(target, _)| target == block);
                for &(_, source) in incoming {
                    worklist.push(last - source);
                }
            }
        }
        liveness
    }

    /// Returns the registers whose current values the instruction at `pc`, or a later one, may
    /// read. The set is empty if no instruction starts at `pc`.
    pub fn before(&self, pc: DexPc) -> RegSet<'_> {
        self.graph
            .node_index(pc)
            .map_or_else(RegSet::default, |node| RegSet(self.before.row(node)))
    }

    /// Returns the registers that may be read after the instruction at `pc` has completed or
    /// thrown.
    pub fn after(&self, pc: DexPc) -> RegSet<'_> {
        self.graph
            .node_index(pc)
            .map_or_else(RegSet::default, |node| RegSet(self.after.row(node)))
    }

    /// Recomputes the sets of one block from those of its successors, and returns whether the set
    /// at its start changed. `live` is scratch space for one set.
    fn update(&mut self, block: usize, live: &mut [u32]) -> bool {
        let graph = self.graph;
        let block = &graph.blocks()[block];
        live.fill(0);
        for &successor in graph.successors(block) {
            add_all(
                live,
                self.before
                    .row(graph.blocks()[successor as usize].nodes.start),
            );
        }

        let mut changed = false;
        for index in block.nodes.clone().rev() {
            let node = &graph.nodes()[index];
            self.after.row_mut(index).copy_from_slice(live);
            for register in operands::written(&node.instruction) {
                assign(live, register, false);
            }
            operands::for_each_read(&node.instruction, |register| assign(live, register, true));
            // An instruction that throws writes nothing, so a handler may read the old value of the
            // result register.
            for handler in handler_blocks(graph, node) {
                let in_handler = self.before.row(graph.blocks()[handler].nodes.start);
                add_all(live, in_handler);
                add_all(self.after.row_mut(index), in_handler);
            }
            // The loop runs backwards, so the last assignment, which is the one returned, is for
            // the block's first instruction.
            changed = self.before.row(index) != live;
            self.before.row_mut(index).copy_from_slice(live);
        }
        changed
    }
}

/// Iterates over the indices of the blocks that may catch an exception from `node`.
fn handler_blocks(graph: &FlowGraph, node: &Node) -> impl Iterator<Item = usize> {
    graph
        .handlers(node)
        .iter()
        .map(|handler| graph.block_at(handler.target))
}

/// Returns every edge between blocks, including exception edges, as a sorted list of (target,
/// source) pairs.
fn edges_by_target(graph: &FlowGraph) -> Vec<(usize, usize)> {
    let mut edges = Vec::new();
    for (source, block) in graph.blocks().iter().enumerate() {
        edges.extend(
            graph
                .successors(block)
                .iter()
                .map(|&target| (target as usize, source)),
        );

        // Neighbouring instructions usually share a list of handlers. The edges for a list are
        // added only when it differs from the previous one.
        let mut previous_list = NO_HANDLERS;
        for node in graph.nodes()[block.nodes.clone()]
            .iter()
            .filter(|node| node.handlers != NO_HANDLERS)
        {
            if std::mem::replace(&mut previous_list, node.handlers) != node.handlers {
                edges.extend(handler_blocks(graph, node).map(|target| (target, source)));
            }
        }
    }
    edges.sort_unstable();
    edges.dedup();
    edges
}
