//! A method's code, with what the verifier's analyses and the interpreter know of it.

use std::ops::Range;

use vm_dex::{CodeItem, DexPc, Handler, Op, Reg};
use vm_interp::compiler::{Link, needs_link};
use vm_interp::{Method, Vm};
use vm_verify::{FlowGraph, Kinds, Liveness, Node, RegKind, RegSet};

/// In code units. Compiling takes more than linear time, and what is longer is nearly always a table's initialiser.
const LONGEST_METHOD: u32 = 20_000;
const MOST_REGISTERS: u16 = 1024;

pub struct Body {
    pub method: &'static Method,
    pub item: CodeItem<'static>,
    pub graph: FlowGraph,
    /// By node. `None` also for an instruction that has nothing to link.
    links: Vec<Option<Link>>,
    /// By node, ranges of `registers`: those that are live before it, and after.
    live: Vec<[Range<u32>; 2]>,
    registers: Vec<Reg>,
    /// By block: the registers that are live and usable at its [`Body::entry`].
    inputs: Vec<Vec<(Reg, RegKind)>>,
    pub has_monitors: bool,
    /// Whether [`Body::catches_errors`] holds for any node.
    pub has_error_handlers: bool,
}

impl Body {
    /// `None` if the method has no translated code, or too much, or code that is safe only with checks that the
    /// verifier left to the interpreter.
    pub fn of(vm: &'static Vm, method: &'static Method) -> Option<Body> {
        let code = method
            .code()
            .filter(|code| method.native().is_none() && !code.has_deferred_checks())?;
        let item = code.item();
        if item.bytecode.len() > LONGEST_METHOD || item.registers > MOST_REGISTERS {
            return None;
        }
        let graph = FlowGraph::build(&item).ok()?;
        let kinds =
            Kinds::compute(method.dex(), method.index(), method.is_static(), &graph).ok()?;
        let (liveness, mut registers) = (Liveness::compute(&graph), Vec::new());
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
        let inputs = (0..graph.blocks().len()).map(|block| {
            let Some(node) = graph.nodes().get(entry(&graph, block)) else {
                return Vec::new();
            };
            let Some(kinds) = kinds.before(node.pc) else {
                return Vec::new();
            };
            let live = liveness
                .before(node.pc)
                .iter()
                .map(|register| (register, kinds[usize::from(register)]));
            live.filter(|(_, kind)| !matches!(kind, RegKind::Unusable | RegKind::WideHigh))
                .collect()
        });
        let inputs = inputs.collect();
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

    /// The block's first node, not counting a `move-exception`: that is done on the way to a handler.
    pub fn entry(&self, block: usize) -> usize {
        entry(&self.graph, block)
    }

    pub fn link(&self, node: usize) -> Option<&Link> {
        self.links[node].as_ref()
    }

    /// Whether the instruction would have been linked, had it ever run.
    pub fn never_ran(&self, node: usize) -> bool {
        self.links[node].is_none() && needs_link(self.node(node).instruction.op())
    }

    pub fn is_unreached(&self, block: usize) -> bool {
        let first = self
            .nodes_of(block)
            .find(|&node| needs_link(self.node(node).instruction.op()));
        first.is_some_and(|node| self.never_ran(node))
    }

    /// The block's nodes, up to the first that never ran.
    pub fn nodes_that_ran(&self, block: usize) -> Range<usize> {
        let nodes = self.nodes_of(block);
        nodes.start
            ..nodes
                .clone()
                .find(|&node| self.never_ran(node))
                .unwrap_or(nodes.end)
    }

    pub fn last_op(&self, block: usize) -> Op {
        self.node(self.nodes_of(block).end - 1).instruction.op()
    }

    pub fn live_before(&self, node: usize) -> &[Reg] {
        self.listed(&self.live[node][0])
    }

    /// What the handlers read is among them.
    pub fn live_after(&self, node: usize) -> &[Reg] {
        self.listed(&self.live[node][1])
    }

    pub fn inputs(&self, block: usize) -> &[(Reg, RegKind)] {
        &self.inputs[block]
    }

    pub fn handlers(&self, node: usize) -> &[Handler] {
        self.graph.handlers(self.node(node))
    }

    /// The registers that any handler of the node may read, ascending.
    pub fn live_in_handlers(&self, node: usize) -> Vec<Reg> {
        let handlers = self.handlers(node).iter();
        let mut live: Vec<Reg> = handlers
            .flat_map(|it| self.live_before(self.node_at(it.target)))
            .copied()
            .collect();
        live.sort_unstable();
        live.dedup();
        live
    }

    /// Whether a handler of the node may catch an `Error` that the VM throws.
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

fn entry(graph: &FlowGraph, block: usize) -> usize {
    let first = graph.blocks()[block].nodes.start;
    first + usize::from(graph.nodes()[first].instruction.op() == Op::MoveException)
}

/// A handler's class may be unresolved, so this goes by its name. Every class above the VM's errors is `Throwable` or
/// has a name that ends in `Error`.
fn catches_errors(method: &Method, handlers: &[Handler]) -> bool {
    let is_above_errors =
        |name: &[u8]| name == b"Ljava/lang/Throwable;" || name.ends_with(b"Error;");
    handlers.iter().any(|it| {
        it.catch_type
            .is_none_or(|index| is_above_errors(method.dex().descriptor(index).as_bytes()))
    })
}
