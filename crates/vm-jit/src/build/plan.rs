//! Plans the translation of a method: the order of its dex blocks, and which of them are translated
//! more than once.
//!
//! A *step* is one copy of a dex block, and a plan is a graph of steps. Copying a block is easy
//! before there is any SSA form to repair, so two loop transformations are made here. Both are
//! sound because a copy runs the same instructions as its original, and leads to copies of the same
//! successors.
//!
//! **Loop rotation** gives a loop that tests at its top a copy of the test at its bottom. An
//! iteration then takes one branch instead of two, and the body is known to run once the loop is
//! entered, so that code can be hoisted out of it.
//!
//! ```text
//! while (test) body;    =>    if (test) do body; while (test);
//! ```
//!
//! **Loop peeling** serves on-stack replacement (OSR), in which the compiled code starts in the
//! middle of a nest of loops. The rest of the current iteration of each loop runs in a copy, so
//! that every loop is entered only at its header and can be optimised.
//!
//! ```text
//! loop { a; ENTRY: b; }    =>    ENTRY: b; loop { a; b; }
//! ```

use cranelift_codegen::entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use vm_dex::{DexPc, Op};
use vm_verify::Node;

use super::body::Body;
use crate::flow::{FlowAnalysis, Loop};
use crate::trap_history::{TrapHistory, TrapRecord};

/// The most instructions that a loop's test may have in order to be copied.
const LONGEST_TEST: usize = 6;
/// The deepest nest of loops that is peeled. There is a limit because each level may copy the whole
/// nest. A deeper nest is entered in the middle, which makes its graph *irreducible*: it has a
/// cycle with several entries.
const DEEPEST_PEELING: usize = 8;

/// Names one copy of a dex block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Step(u32);
entity_impl!(Step);

/// The dex block that a step copies, and the steps that can follow it.
struct StepData {
    block: usize,
    successors: Vec<Step>,
}

/// The graph of steps for one method.
pub struct Plan {
    steps: PrimaryMap<Step, StepData>,
    /// The order, dominators and loops of the steps.
    pub flow: FlowAnalysis<Step>,
    /// For each node (dex instruction), whether its exception handlers are compiled.
    handled: Vec<bool>,
    /// How many instructions will be translated, before any inlining.
    pub size: usize,
}

/// The key that identifies one copy of a dex block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BlockCopy {
    block: DexBlock,
    /// The *layer* of the copy: how many of the loops around the OSR entry, counting from the
    /// innermost, have finished their peeled iteration. Each layer has its own copy of the code.
    layer: usize,
    /// Whether this is the copy of a loop's header that rotation puts at the bottom.
    is_bottom_test: bool,
}

/// A dex block's index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DexBlock(u32);
entity_impl!(DexBlock);

impl Plan {
    /// Plans a whole method, or the rest of it from the OSR entry `osr_pc`.
    pub fn new(body: &Body, osr_pc: Option<DexPc>, trap_history: &TrapHistory) -> Plan {
        let catches = |node: &Node| {
            trap_history.has(body.method, TrapRecord::exception_at(&body.item, node.pc))
        };
        let nodes = body.graph.nodes().iter();
        let handled: Vec<bool> = nodes
            .map(|node| !body.graph.handlers(node).is_empty() && catches(node))
            .collect();
        let edges: Vec<_> = (0..body.graph.blocks().len())
            .map(|block| successors(body, block, &handled))
            .collect();
        let start = DexBlock::new(osr_pc.map_or(0, |pc| body.graph.block_at(pc)));
        let whole = FlowAnalysis::compute(DexBlock(0), |block| &edges[block.index()]);
        // List the loops that contain the OSR entry, innermost first.
        let mut peeled: Vec<&Loop<DexBlock>> = whole
            .loops
            .iter()
            .filter(|found| osr_pc.is_some() && whole.contains(found, start))
            .collect();
        if peeled.len() > DEEPEST_PEELING {
            peeled.clear();
        }

        // Returns the layer in which an edge from `layer` reaches `block`. Entering the header of a
        // peeled loop moves up a layer, and the code outside the nest exists only in the last
        // layer.
        let layer_for = |block: DexBlock, layer: usize| {
            if let Some(depth) = peeled.iter().position(|found| found.header == block) {
                return layer.max(depth + 1);
            }
            let is_in_nest = peeled
                .last()
                .is_some_and(|outermost| whole.contains(outermost, block));
            if is_in_nest { layer } else { peeled.len() }
        };

        // The interpreter rotates loops too, so the OSR entry is often the first block of the
        // loop's body, just after the test. Rotation makes that block the loop's header. The code
        // then enters the innermost loop at its header, and that loop needs no peeling.
        let starts_at_rotated_header = peeled.first().is_some_and(|innermost| {
            tests_at_top(body, &whole, innermost, &edges)
                && edges[innermost.header.index()].contains(&start)
        });
        let first_layer = layer_for(start, usize::from(starts_at_rotated_header));

        // Make a step for each copy that can be reached from the start, breadth first.
        let mut copies = vec![BlockCopy {
            block: start,
            layer: first_layer,
            is_bottom_test: false,
        }];
        let mut numbers = FxHashMap::from_iter([(copies[0], Step(0))]);
        let mut steps = PrimaryMap::new();
        while let Some(&from) = copies.get(steps.len()) {
            let successors = edges[from.block.index()].iter().map(|&block| {
                let layer = layer_for(block, from.layer);
                // A back edge to a test at the top of a loop leads to the copy at the bottom.
                let is_bottom_test = layer == from.layer
                    && whole.is_reached(block)
                    && whole.loop_at(block).is_some_and(|found| {
                        found.latches.contains(&from.block)
                            && tests_at_top(body, &whole, found, &edges)
                    });
                let copy = BlockCopy {
                    block,
                    layer,
                    is_bottom_test,
                };
                *numbers.entry(copy).or_insert_with(|| {
                    copies.push(copy);
                    Step::new(copies.len() - 1)
                })
            });
            steps.push(StepData {
                block: from.block.index(),
                successors: successors.collect(),
            });
        }

        let size = steps
            .values()
            .map(|step| body.nodes_that_ran(step.block).len())
            .sum();
        Plan {
            flow: FlowAnalysis::compute(Step(0), |step| &steps[step].successors),
            steps,
            handled,
            size,
        }
    }

    /// Returns the dex block that the step is a copy of.
    pub fn block(&self, step: Step) -> usize {
        self.steps[step].block
    }

    /// Returns whether the node's exception handlers are compiled.
    pub fn has_handlers(&self, node: usize) -> bool {
        self.handled[node]
    }

    /// Returns the copy of `block` that an edge from the step `from` leads to.
    pub fn follow(&self, from: Step, block: usize) -> Step {
        let found = self.steps[from]
            .successors
            .iter()
            .find(|&&next| self.block(next) == block);
        *found.expect("the plan has every edge that the builder takes")
    }
}

/// Returns the successors of a dex block that are compiled. A block with an instruction that has
/// never run deoptimises there, and has no successors but exception handlers. An instruction's
/// handlers count only if its entry in `handled` is true.
fn successors(body: &Body, block: usize, handled: &[bool]) -> Vec<DexBlock> {
    let ran = body.nodes_that_ran(block);
    let mut targets: Vec<DexBlock> = Vec::new();
    if ran == body.nodes_of(block) {
        // Put the fall-through block first, because the dex compiler places the usual case there.
        targets.extend(
            body.graph
                .successors(&body.graph.blocks()[block])
                .iter()
                .rev()
                .copied()
                .map(DexBlock),
        );
    }

    for handler in ran
        .filter(|&node| handled[node])
        .flat_map(|node| body.handlers(node))
    {
        let target = DexBlock::new(body.graph.block_at(handler.target));
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    targets
}

/// Returns whether the loop can be rotated: its header must be a short test without calls that
/// either enters the body or leaves the loop.
fn tests_at_top(
    body: &Body,
    flow: &FlowAnalysis<DexBlock>,
    natural_loop: &Loop<DexBlock>,
    edges: &[Vec<DexBlock>],
) -> bool {
    let header = natural_loop.header;
    let mut ops = body
        .nodes_of(header.index())
        .map(|node| body.node(node).instruction.op());
    let is_short =
        ops.len() <= LONGEST_TEST && ops.all(|op| !matches!(op, Op::Invoke(_) | Op::MoveException));
    let [first, second] = edges[header.index()][..] else {
        return false;
    };
    let inside = if flow.contains(natural_loop, first) {
        first
    } else {
        second
    };
    is_short
        && matches!(body.last_op(header.index()), Op::If(_) | Op::IfZero(_))
        && flow.contains(natural_loop, first) != flow.contains(natural_loop, second)
        // Rotation makes `inside` the loop's header, so it must not start another cycle.
        && !flow.starts_cycle(inside)
}
