//! Which registers may still be read, at each instruction.

use vm_dex::DexPc;

use crate::dataflow::Worklist;
use crate::graph::{FlowGraph, Node};
use crate::operands;
use crate::reg_set::{RegSet, Table, add_all, assign};

/// Both halves of a wide value count as live, and so does what a handler reads.
#[derive(Clone, Debug)]
pub struct Liveness<'g> {
    graph: &'g FlowGraph,
    /// A row for each node.
    pub(crate) before: Table,
    /// A row for each node.
    pub(crate) after: Table,
}

impl<'g> Liveness<'g> {
    pub fn compute(graph: &'g FlowGraph) -> Liveness<'g> {
        let table = Table::new(graph.nodes().len(), graph.registers());
        let mut liveness = Liveness {
            graph,
            before: table.clone(),
            after: table,
        };
        let edges = edges_by_target(graph);

        // Liveness flows backwards, so the worklist numbers the blocks from the end.
        let last = graph.blocks().len() - 1;
        let mut worklist = Worklist::new(last + 1);
        (0..=last).for_each(|number| worklist.push(number));
        let mut live = vec![0; liveness.before.row(0).len()];
        while let Some(number) = worklist.pop() {
            let block = last - number;
            if liveness.update(block, &mut live) {
                let incoming = edges[edges.partition_point(|edge| edge.0 < block)..].iter();
                incoming
                    .take_while(|edge| edge.0 == block)
                    .for_each(|edge| worklist.push(last - edge.1));
            }
        }
        liveness
    }

    /// What the instruction at `pc`, or a later one, may read. Empty if no instruction starts there.
    pub fn before(&self, pc: DexPc) -> RegSet<'_> {
        self.graph
            .node_index(pc)
            .map_or_else(RegSet::default, |node| RegSet(self.before.row(node)))
    }

    /// What may be read once the instruction at `pc` has completed or thrown.
    pub fn after(&self, pc: DexPc) -> RegSet<'_> {
        self.graph
            .node_index(pc)
            .map_or_else(RegSet::default, |node| RegSet(self.after.row(node)))
    }

    /// Recomputes the rows of a block, and returns whether the first changed.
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
            operands::written(&node.instruction).for_each(|register| assign(live, register, false));
            operands::for_each_read(&node.instruction, |register| assign(live, register, true));
            // An instruction that throws writes nothing, so a handler may read its result's old value.
            for handler in handler_blocks(graph, node) {
                let in_handler = self.before.row(graph.blocks()[handler].nodes.start);
                add_all(live, in_handler);
                add_all(self.after.row_mut(index), in_handler);
            }
            changed = self.before.row(index) != live;
            self.before.row_mut(index).copy_from_slice(live);
        }
        changed
    }
}

fn handler_blocks(graph: &FlowGraph, node: &Node) -> impl Iterator<Item = usize> {
    graph
        .handlers(node)
        .iter()
        .map(|handler| graph.block_at(handler.target))
}

/// Each edge between blocks as (target, source), sorted.
fn edges_by_target(graph: &FlowGraph) -> Vec<(usize, usize)> {
    let mut edges = Vec::new();
    for (source, block) in graph.blocks().iter().enumerate() {
        edges.extend(
            graph
                .successors(block)
                .iter()
                .map(|&target| (target as usize, source)),
        );
        let mut previous_list = 0;
        for node in graph.nodes()[block.nodes.clone()]
            .iter()
            .filter(|node| node.handlers != 0)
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
