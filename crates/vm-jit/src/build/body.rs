//! Gathers what the builder needs to know about one method: its control flow, liveness and register
//! kinds from the verifier's analyses, and its profile from the interpreter.
//!
//! The interpreter *links* an instruction that names a class, member or string when it first runs
//! it: it resolves the name and caches the result. An instruction that needs a link and has none
//! has therefore never run.

use std::ops::Range;

use vm_dex::{CodeItem, DexPc, Handler, Op, Reg};
use vm_interp::abi::{Link, needs_link};
use vm_interp::api::{Method, Vm};
use vm_verify::{FlowGraph, Kinds, Liveness, Node, RegKind, RegSet};

/// The length of the longest method that is compiled, in code units. Compile time grows faster than
/// the length, and a longer method is nearly always the initialiser of a table.
const LONGEST_METHOD: u32 = 20_000;
/// The most registers that a compiled method may have. The builder copies all registers for each
/// edge.
const MAX_REGISTERS: u16 = 1024;

/// A method's code and its analyses. A *node* is the index of an instruction in `graph`.
pub struct Body {
    pub method: &'static Method,
    pub item: CodeItem<'static>,
    pub graph: FlowGraph,
    /// What each node was linked to. It is `None` if the instruction has never run, or has nothing
    /// to link.
    links: Vec<Option<Link>>,
    /// For each node, the registers that are live before it and after it, as two ranges of
    /// `registers`.
    live: Vec<[Range<u32>; 2]>,
    /// The storage for the lists in `live`.
    registers: Vec<Reg>,
    /// For each block, the registers that are live and usable at its [`Body::entry`].
    inputs: Vec<Vec<(Reg, RegKind)>>,
    /// Whether the method has a `monitor-enter`.
    pub has_monitors: bool,
    /// Whether [`Body::catches_errors`] holds for any node.
    pub has_error_handlers: bool,
}

impl Body {
    /// Analyses a method. Returns `None` if it cannot be compiled: it is native, the interpreter
    /// has not prepared its code, it is too large, or it has an instruction that is safe only after
    /// a check that the interpreter makes at run time.
    pub fn of(vm: &'static Vm, method: &'static Method) -> Option<Body> {
        let code = method
            .code()
            .filter(|code| method.native().is_none() && !code.has_deferred_checks())?;
        let item = code.item();
        if item.bytecode.len() > LONGEST_METHOD || item.registers > MAX_REGISTERS {
            return None;
        }

        let graph = FlowGraph::build(&item).ok()?;
        let kinds =
            Kinds::compute(method.dex(), method.index(), method.is_static(), &graph).ok()?;

        let liveness = Liveness::compute(&graph);
        let mut registers = Vec::new();
        let mut list = |set: RegSet| {
            let start = registers.len() as u32;
            registers.extend(set.iter());
            start..registers.len() as u32
        };
        let live = graph
            .nodes()
            .iter()
            .map(|node| [liveness.before(node.pc), liveness.after(node.pc)].map(&mut list));
        let live = live.collect();
        let inputs = (0..graph.blocks().len())
            .map(|block| block_inputs(&graph, &kinds, &liveness, block))
            .collect();

        let mut links = code.links(vm, method);
        let links = graph
            .nodes()
            .iter()
            .map(|node| links.remove(&node.pc))
            .collect();

        let has_monitors = graph
            .nodes()
            .iter()
            .any(|node| node.instruction.op() == Op::MonitorEnter);
        let has_error_handlers = graph
            .nodes()
            .iter()
            .any(|node| catches_errors(method, graph.handlers(node)));

        Some(Body {
            method,
            item,
            graph,
            links,
            live,
            registers,
            inputs,
            has_monitors,
            has_error_handlers,
        })
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.graph.nodes()[index]
    }

    pub fn nodes_of(&self, block: usize) -> Range<usize> {
        self.graph.blocks()[block].nodes.clone()
    }

    /// Returns the block's first node, skipping a `move-exception`. The builder performs that move
    /// on the edge to the handler.
    pub fn entry(&self, block: usize) -> usize {
        entry(&self.graph, block)
    }

    pub fn link(&self, node: usize) -> Option<&Link> {
        self.links[node].as_ref()
    }

    /// Returns whether the instruction is known never to have run, because it needs a link and has
    /// none.
    pub fn never_ran(&self, node: usize) -> bool {
        self.links[node].is_none() && needs_link(self.node(node).instruction.op())
    }

    /// Returns whether the block is known never to have run, judging by its first instruction that
    /// needs a link.
    pub fn is_unreached(&self, block: usize) -> bool {
        let first = self
            .nodes_of(block)
            .find(|&node| needs_link(self.node(node).instruction.op()));
        first.is_some_and(|node| self.never_ran(node))
    }

    /// Returns the block's nodes up to, but not including, the first that has never run.
    pub fn nodes_that_ran(&self, block: usize) -> Range<usize> {
        let nodes = self.nodes_of(block);
        let end = nodes
            .clone()
            .find(|&node| self.never_ran(node))
            .unwrap_or(nodes.end);
        nodes.start..end
    }

    pub fn last_op(&self, block: usize) -> Op {
        self.node(self.nodes_of(block).end - 1).instruction.op()
    }

    pub fn live_before(&self, node: usize) -> &[Reg] {
        self.listed(&self.live[node][0])
    }

    /// Returns the registers that are live after the node, including those that its handlers read.
    pub fn live_after(&self, node: usize) -> &[Reg] {
        self.listed(&self.live[node][1])
    }

    /// Returns the registers that are live and usable at the block's [`Body::entry`], with their
    /// kinds.
    pub fn inputs(&self, block: usize) -> &[(Reg, RegKind)] {
        &self.inputs[block]
    }

    pub fn handlers(&self, node: usize) -> &[Handler] {
        self.graph.handlers(self.node(node))
    }

    /// Returns the registers that any handler of the node may read, in ascending order.
    pub fn live_in_handlers(&self, node: usize) -> Vec<Reg> {
        let handlers = self.handlers(node).iter();
        let mut live: Vec<Reg> = handlers
            .flat_map(|handler| self.live_before(self.node_at(handler.target)))
            .copied()
            .collect();
        live.sort_unstable();
        live.dedup();
        live
    }

    /// Returns whether an exception handler that covers the node may catch an `Error` that the VM
    /// throws, such as `OutOfMemoryError`.
    pub fn catches_errors(&self, node: usize) -> bool {
        catches_errors(self.method, self.handlers(node))
    }

    pub fn node_at(&self, pc: DexPc) -> usize {
        self.graph
            .node_index(pc)
            .expect("verified code branches to instructions")
    }

    fn listed(&self, range: &Range<u32>) -> &[Reg] {
        &self.registers[range.start as usize..range.end as usize]
    }
}

/// Lists the registers that are live and usable where a block starts. The list is empty for a block
/// that the verifier found unreachable.
fn block_inputs(
    graph: &FlowGraph,
    kinds: &Kinds,
    liveness: &Liveness,
    block: usize,
) -> Vec<(Reg, RegKind)> {
    let Some(node) = graph.nodes().get(entry(graph, block)) else {
        return Vec::new();
    };
    let Some(kinds) = kinds.before(node.pc) else {
        return Vec::new();
    };
    liveness
        .before(node.pc)
        .iter()
        .map(|register| (register, kinds[usize::from(register)]))
        .filter(|(_, kind)| !matches!(kind, RegKind::Unusable | RegKind::WideHigh))
        .collect()
}

/// Implements [`Body::entry`], which is also needed while the `Body` is being constructed.
fn entry(graph: &FlowGraph, block: usize) -> usize {
    let first = graph.blocks()[block].nodes.start;
    first + usize::from(graph.nodes()[first].instruction.op() == Op::MoveException)
}

/// Returns whether any of the handlers may catch an `Error` that the VM throws. A handler's class
/// may be unresolved, so this function looks only at the name. Every class that can catch such an
/// error is `Throwable` or has a name that ends in `Error`.
fn catches_errors(method: &Method, handlers: &[Handler]) -> bool {
    let is_above_errors =
        |name: &[u8]| name == b"Ljava/lang/Throwable;" || name.ends_with(b"Error;");
    handlers.iter().any(|handler| {
        handler
            .catch_type
            .is_none_or(|index| is_above_errors(method.dex().descriptor(index).as_bytes()))
    })
}
