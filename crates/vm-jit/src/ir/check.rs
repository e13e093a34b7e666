//! The graph verifier, which runs between passes in builds with debug assertions. It checks these
//! rules for each reachable block:
//!
//! - The last instruction is the only terminator, and the block has as many successors as that
//!   terminator needs.
//! - Each edge is listed at both ends.
//! - There are no critical edges: a block with several successors is the only predecessor of each.
//! - A phi has one input for each predecessor, and each input has the phi's kind.
//! - Every operand is a constant, or its definition dominates its use. A phi's input counts as used
//!   at the end of the predecessor that it comes from.
//! - An instruction's deoptimisation state ([`Inst::state`](super::Inst::state)) has one value for
//!   each dex register that its [`Site`](super::Site) lists.
//! - Every cycle contains a safepoint poll.
//!
//! A pass may leave unreachable blocks and replaced instructions ([`Op::Alias`]) behind, which
//! `optimize/cleanup` removes.

use cranelift_codegen::entity::SecondaryMap;

use super::{Block, Graph, Op, Value};
use crate::flow::FlowAnalysis;

/// The result of a check. The error says which rule is broken, and where.
type Checked = Result<(), String>;

/// Returns the error that `complaint` makes, unless the rule `holds`.
fn require(holds: bool, complaint: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(complaint()) }
}

impl Graph {
    /// Panics, naming the pass that has just run, if the graph breaks a rule.
    pub fn check(&self, pass: &str) {
        if cfg!(debug_assertions)
            && let Err(complaint) = Checker::new(self).run()
        {
            tracing::error!("{self}");
            panic!("after {pass}, {complaint}");
        }
    }
}

struct Checker<'a> {
    graph: &'a Graph,
    flow: FlowAnalysis<Block>,
    /// For each value in a reachable block, that block and the value's position in it.
    places: SecondaryMap<Value, Option<(Block, usize)>>,
}

impl<'a> Checker<'a> {
    fn new(graph: &'a Graph) -> Checker<'a> {
        let flow = graph.flow();
        let mut places = SecondaryMap::with_capacity(graph.insts.len());
        for &block in &flow.order {
            for (position, value) in graph.values(block).enumerate() {
                places[value] = Some((block, position));
            }
        }
        Checker {
            graph,
            flow,
            places,
        }
    }

    fn run(&self) -> Checked {
        for &block in &self.flow.order {
            self.check_edges(block)?;
            for (position, value) in self.graph.values(block).enumerate() {
                self.check_value(value, block, position)?;
            }
        }
        self.check_polls()
    }

    /// Checks the block's terminator, and the edges that leave and enter the block.
    fn check_edges(&self, block: Block) -> Checked {
        let graph = self.graph;
        let data = &self.graph.blocks[block];
        let Some((&last, others)) = data.insts.split_last() else {
            return Err(format!("{block} is empty"));
        };
        let is_closed = match graph[last].op {
            Op::Jump => data.successors.len() == 1,
            Op::Branch(_) => data.successors.len() == 2,
            Op::Switch(_) => data.successors.len() >= 2,
            op => op.is_terminator() && data.successors.is_empty(),
        };
        require(is_closed, || {
            format!("the end of {block} does not suit its successors")
        })?;
        require(
            !others.iter().any(|&other| graph[other].op.is_terminator()),
            || format!("{block} ends twice"),
        )?;

        for &next in &data.successors {
            let incoming = &graph.blocks[next].predecessors;
            require(incoming.contains(&block), || {
                format!("{next} does not list the edge from {block}")
            })?;
            let is_critical = data.successors.len() > 1 && incoming.len() > 1;
            require(!is_critical, || {
                format!("the edge from {block} to {next} is critical")
            })?;
        }

        for &from in data
            .predecessors
            .iter()
            .filter(|&&from| self.flow.is_reached(from))
        {
            let is_listed = graph.blocks[from].successors.contains(&block);
            require(is_listed, || {
                format!("{from} does not list the edge to {block}")
            })?;
        }
        Ok(())
    }

    /// Checks the instruction's placement, its state and its operands.
    fn check_value(&self, value: Value, block: Block, position: usize) -> Checked {
        let inst = &self.graph[value];
        let is_placed = inst.block == block && self.places[value] == Some((block, position));
        require(is_placed, || {
            format!("{value} is listed in {block}, but also belongs elsewhere")
        })?;

        let registers = inst
            .site
            .map_or(0, |site| self.graph.sites[site].registers.len());
        require(inst.state.len() == registers, || {
            format!("the state of {value} does not suit its site")
        })?;

        match inst.op {
            Op::Alias => Ok(()),
            Op::Phi => self.check_phi(value, block),
            _ => inst
                .args
                .iter()
                .chain(&inst.state)
                .try_for_each(|&operand| self.check_use(value, operand, block, position)),
        }
    }

    fn check_phi(&self, phi: Value, block: Block) -> Checked {
        let graph = self.graph;
        let predecessors = &graph.blocks[block].predecessors;
        require(graph[phi].args.len() == predecessors.len(), || {
            format!("{phi} has not one input for each edge")
        })?;
        for (&input, &from) in graph[phi].args.iter().zip(predecessors) {
            if self.flow.is_reached(from) {
                self.check_use(phi, input, from, usize::MAX)?;
                let input = graph.resolve(input);
                // Null is the same constant as the int 0, so its kind is not that of a reference.
                let is_null = graph.is_reference(phi)
                    && graph.bits(input) == Some(0)
                    && !graph.is_wide(input);
                require(graph[input].kind == graph[phi].kind || is_null, || {
                    format!("{input} is unfit for {phi}")
                })?;
            }
        }
        Ok(())
    }

    /// Checks that `operand` is available at this position of `block`.
    fn check_use(&self, user: Value, operand: Value, block: Block, position: usize) -> Checked {
        let operand = self.graph.resolve(operand);
        let is_available = match (self.graph[operand].op, self.places[operand]) {
            (Op::Const(_), _) => true,
            // A virtual object is in no block. It is available if the values of its fields are.
            (Op::Virtual(_), _) => {
                return self.graph[operand]
                    .args
                    .iter()
                    .try_for_each(|&field| self.check_use(user, field, block, position));
            }
            (_, None) => false,
            (_, Some((home, defined))) if home == block => defined < position,
            (_, Some((home, _))) => self.flow.dominates(home, block),
        };
        require(is_available, || {
            format!("{operand} does not dominate its use by {user}")
        })
    }

    /// Checks that every cycle contains a safepoint poll. It ignores the edges that leave a block
    /// with a poll, and the remaining graph must then have no cycle. That is the case exactly if a
    /// topological sort removes all the remaining edges.
    fn check_polls(&self) -> Checked {
        let graph = self.graph;
        let polls = |block: Block| {
            graph.blocks[block]
                .insts
                .iter()
                .any(|&value| graph[value].op == Op::Poll)
        };
        let onward = |block: Block| {
            if polls(block) {
                &[]
            } else {
                &graph.blocks[block].successors[..]
            }
        };

        let mut incoming: SecondaryMap<Block, u32> = SecondaryMap::new();
        for &next in self.flow.order.iter().flat_map(|&block| onward(block)) {
            incoming[next] += 1;
        }
        let mut ready: Vec<Block> = self
            .flow
            .order
            .iter()
            .copied()
            .filter(|&block| incoming[block] == 0)
            .collect();

        while let Some(block) = ready.pop() {
            for &next in onward(block) {
                incoming[next] -= 1;
                if incoming[next] == 0 {
                    ready.push(next);
                }
            }
        }
        require(incoming.values().all(|&count| count == 0), || {
            "a cycle does not poll".into()
        })
    }
}
