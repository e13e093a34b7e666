//! The order in which a method's blocks are translated, and which of them are translated twice.
//!
//! Copying is easy before there is any SSA to repair, so two changes to loops are made here:
//! - *Rotation.* A loop that tests at its top gets a copy of the test at its bottom, and so one branch an iteration.
//! - *Peeling for OSR.* Code that starts inside nested loops finishes the present iteration of each in a copy, so that
//!   every loop that goes round is entered at its header.

use cranelift_codegen::entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use vm_dex::{DexPc, Op};
use vm_verify::Node;

use super::body::Body;
use crate::feedback::{Feedback, Lesson};
use crate::flow::{Flow, Loop};

/// The longest test that is copied.
const LONGEST_TEST: usize = 6;
/// The deepest nest of loops that is peeled, since each level may copy the whole nest. A deeper one is entered in the
/// middle, which makes its graph irreducible.
const DEEPEST_PEELING: usize = 8;

/// One copy of a dex block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Step(u32);
entity_impl!(Step);

struct StepData {
    block: usize,
    successors: Vec<Step>,
}

pub struct Plan {
    steps: PrimaryMap<Step, StepData>,
    pub flow: Flow<Step>,
    /// By node: whether the way to its handlers is compiled.
    handled: Vec<bool>,
    /// How many instructions will be translated, before any inlining.
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance {
    block: DexBlock,
    /// How many of the loops around the OSR entry have been entered at their headers.
    layer: usize,
    is_bottom_test: bool,
}

/// A dex block's index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DexBlock(u32);
entity_impl!(DexBlock);

impl Plan {
    pub fn new(body: &Body, loop_pc: Option<DexPc>, feedback: &Feedback) -> Plan {
        let catches =
            |node: &Node| feedback.has(body.method, Lesson::catches_at(&body.item, node.pc));
        let nodes = body.graph.nodes().iter();
        let handled: Vec<bool> = nodes
            .map(|node| !body.graph.handlers(node).is_empty() && catches(node))
            .collect();
        let edges: Vec<_> = (0..body.graph.blocks().len())
            .map(|block| successors(body, block, &handled))
            .collect();
        let start = DexBlock::new(loop_pc.map_or(0, |pc| body.graph.block_at(pc)));
        let whole = Flow::compute(DexBlock(0), |block| &edges[block.index()]);
        let mut around: Vec<&Loop<DexBlock>> = whole
            .loops
            .iter()
            .filter(|it| loop_pc.is_some() && whole.contains(it, start))
            .collect();
        if around.len() > DEEPEST_PEELING {
            around.clear();
        }
        let layer_for =
            |block: DexBlock, layer: usize| match around.iter().position(|it| it.header == block) {
                Some(depth) => layer.max(depth + 1),
                None if around
                    .last()
                    .is_some_and(|outermost| whole.contains(outermost, block)) =>
                {
                    layer
                }
                None => around.len(),
            };

        // The interpreter rotates loops too, so it may well stand where the rotated loop has its header.
        let follows_test = |it: &&Loop<DexBlock>| {
            tests_at_top(body, &whole, it, &edges) && edges[it.header.index()].contains(&start)
        };
        let first_layer = layer_for(start, usize::from(around.first().is_some_and(follows_test)));
        let mut copies = vec![Instance {
            block: start,
            layer: first_layer,
            is_bottom_test: false,
        }];
        let mut numbers = FxHashMap::from_iter([(copies[0], Step(0))]);
        let mut steps = PrimaryMap::new();
        while let Some(&from) = copies.get(steps.len()) {
            let successors = edges[from.block.index()].iter().map(|&block| {
                let layer = layer_for(block, from.layer);
                let goes_round =
                    |it: &Loop<DexBlock>| layer == from.layer && it.latches.contains(&from.block);
                let repeated = whole
                    .is_reached(block)
                    .then(|| whole.loop_at(block))
                    .flatten()
                    .filter(|it| goes_round(it));
                let is_bottom_test =
                    repeated.is_some_and(|it| tests_at_top(body, &whole, it, &edges));
                let copy = Instance {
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
            flow: Flow::compute(Step(0), |step| &steps[step].successors),
            steps,
            handled,
            size,
        }
    }

    pub fn block(&self, step: Step) -> usize {
        self.steps[step].block
    }

    pub fn has_handlers(&self, node: usize) -> bool {
        self.handled[node]
    }

    /// The copy of `block` that an edge from `from` leads to.
    pub fn follow(&self, from: Step, block: usize) -> Step {
        let found = self.steps[from]
            .successors
            .iter()
            .find(|&&next| self.block(next) == block);
        *found.expect("the plan has every edge that the builder takes")
    }
}

/// The edges that can be taken without running an instruction for the first time, or a handler that has been idle.
fn successors(body: &Body, block: usize, handled: &[bool]) -> Vec<DexBlock> {
    let ran = body.nodes_that_ran(block);
    let mut targets: Vec<DexBlock> = Vec::new();
    if ran == body.nodes_of(block) {
        // The next block in the code first, for the compiler put the usual case there.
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

fn tests_at_top(
    body: &Body,
    flow: &Flow<DexBlock>,
    around: &Loop<DexBlock>,
    edges: &[Vec<DexBlock>],
) -> bool {
    let header = around.header;
    let mut ops = body
        .nodes_of(header.index())
        .map(|node| body.node(node).instruction.op());
    let is_short =
        ops.len() <= LONGEST_TEST && ops.all(|op| !matches!(op, Op::Invoke(_) | Op::MoveException));
    let [first, second] = edges[header.index()][..] else {
        return false;
    };
    let inside = if flow.contains(around, first) {
        first
    } else {
        second
    };
    is_short
        && matches!(body.last_op(header.index()), Op::If(_) | Op::IfZero(_))
        && flow.contains(around, first) != flow.contains(around, second)
        // It becomes the header, and must not be one already.
        && !flow.starts_cycle(inside)
}
