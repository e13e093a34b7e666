//! Generates arbitrary control flow, such as an obfuscator writes: blocks that branch, switch and
//! throw to each other at random.
//!
//! Most such graphs are irreducible, which means that they have a cycle with several entries. The
//! code still always terminates, because an edge that leads backwards always goes to a *metered*
//! block, which decrements the *budget*, a register that limits how many metered blocks may run.
//! When the budget is used up, the block jumps to the code after the graph.

use vm_dex::write::Operand;

use super::statements::CAUGHT;
use super::{FIRST_COUNTER, Generator, Loop, UNUSABLE};
use crate::assembler::Label;
use crate::program::SHAPE;

const CONDITIONS: [&str; 6] = ["eq", "ne", "lt", "ge", "gt", "le"];

/// A block of a graph, as the target of edges.
#[derive(Clone, Copy)]
struct Block {
    start: Label,
    /// The label of a `move-exception` just before `start`, if the block has one. Only exception
    /// handlers may lead there.
    landing: Option<Label>,
    /// Whether the block decrements the budget. Only such a block may be the target of a back edge.
    is_metered: bool,
}

/// The graph that is being generated.
struct Graph {
    /// The blocks to which the current block may lead: the later blocks, and the metered ones.
    targets: Vec<Block>,
    /// The code after the graph.
    end: Label,
    /// A register that the blocks change and use as an index. The next register holds the budget.
    counter: u16,
}

impl Generator {
    /// Emits a graph of `size` blocks, or of two if `size` is less.
    pub(super) fn graph(&mut self, size: usize) {
        let counter = FIRST_COUNTER + 2 * self.loops.len() as u16;
        let budget = counter + 1;
        let mut blocks: Vec<Block> = (0..size.max(2)).map(|_| self.new_block()).collect();
        blocks[0].is_metered = true;
        let mut graph = Graph {
            targets: blocks.clone(),
            end: self.code.label(),
            counter,
        };

        let steps = self.pick(&[6, 20, 60]);
        self.code
            .emit("const/16", &[budget], Operand::Literal(steps));
        self.code.emit("const/4", &[counter], Operand::Literal(0));
        self.loops.push(Loop {
            counter,
            next: blocks[0].start,
            end: graph.end,
            locks: self.locks,
        });
        self.switch_to_any(&graph);
        for (index, block) in blocks.iter().enumerate() {
            if let Some(landing) = block.landing {
                self.code.emit("goto", &[], block.start.target());
                self.code.bind(landing);
                self.code.plain("move-exception", &[0]);
            }
            self.code.bind(block.start);
            if self.one_in(8) {
                self.code.plain("nop", &[]);
            }
            if block.is_metered {
                self.code
                    .emit("add-int/lit8", &[budget, budget], Operand::Literal(-1));
                self.code.emit("if-ltz", &[budget], graph.end.target());
            }
            graph.targets = blocks[..=index]
                .iter()
                .copied()
                .filter(|it| it.is_metered)
                .collect();
            graph.targets.extend(&blocks[index + 1..]);
            self.block_body(&graph);
        }
        self.go_to_any(&graph);
        self.loops.pop();
        self.code.bind(graph.end);
    }

    fn new_block(&mut self) -> Block {
        let landing = if self.one_in(4) {
            Some(self.code.label())
        } else {
            None
        };
        Block {
            start: self.code.label(),
            landing,
            is_metered: !self.one_in(3),
        }
    }

    /// Emits a block's statements and its last branch. Up to two exception handlers cover this
    /// code, and each handler is itself a block of the graph.
    fn block_body(&mut self, graph: &Graph) {
        let outer_handlers = self.code.handlers.len();
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            let target = self.pick(&graph.targets);
            let class = self.pick(&CAUGHT);
            self.code
                .handlers
                .push((class, target.landing.unwrap_or(target.start)));
        }
        for _ in 0..self.random.u32(..3) {
            self.step(graph.counter);
        }
        self.end_block(graph);
        self.code.handlers.truncate(outer_handlers);
    }

    /// Emits one statement. Most are a single operation on variables, so that the optimiser can
    /// follow their values from block to block.
    fn step(&mut self, counter: u16) {
        let first = self.variable("I");
        let second = self.variable("I");
        let small = Operand::Literal(self.random.i64(-1..4));
        match self.random.u32(..16) {
            0 => self.code.emit("const/16", &[first], small),
            1 | 2 => self.code.emit("add-int/lit8", &[first, second], small),
            3 => {
                let name = self.pick(&["add-int", "xor-int", "div-int", "rem-int"]);
                self.code.plain(name, &[first, second, counter]);
            }
            4 | 5 => self.code.emit("add-int/lit8", &[counter, counter], small),
            6 => {
                let of = self.pick(&["I", "J", "[I", SHAPE]);
                let variable = self.variable(of);
                self.load_variable(of, variable);
            }
            7 | 8 => {
                let name = self.pick(&["aget", "aput"]);
                let array = self.variable("[I");
                let index = self.pick(&[counter, counter, second]);
                self.code.plain(name, &[first, array, index]);
            }
            9 => {
                let variable = self.variable(SHAPE);
                self.construct(SHAPE, 0);
                self.copy(SHAPE, variable, 0);
            }
            10 => {
                let of = self.pick(&["I", SHAPE]);
                let variable = self.variable(of);
                self.access_field(of, 6, false);
                self.copy(of, variable, 6);
            }
            11 => self.access_field("I", 6, true),
            // `spoil_register` has left an int in the register `UNUSABLE` on one path, and an
            // object on another. Choice 12 overwrites that register. Choice 13 copies from it,
            // which makes the register live even where it has no single type.
            12 => self.code.emit("add-int/lit8", &[UNUSABLE, first], small),
            13 => self.copy("I", UNUSABLE + 1, UNUSABLE),
            _ => {
                let size = self.pick(&[1, 1, 1, 2, 3]);
                self.statements(size);
            }
        }
    }

    /// Emits the end of a block: a jump, a switch, a conditional throw or branch, or nothing.
    /// Unless it is a jump, control can fall through to the next block.
    fn end_block(&mut self, graph: &Graph) {
        match self.random.u32(..12) {
            0 => {}
            1 => self.go_to_any(graph),
            2..4 => self.switch_to_any(graph),
            // Throw only if some handler covers the block, besides those that release locks.
            4 if self.code.handlers.len() > usize::from(self.locks) => {
                let stay = self.code.label();
                self.branch(stay, graph.counter);
                self.construct("Ljava/lang/IllegalStateException;", 0);
                self.code.plain("throw", &[0]);
                self.code.bind(stay);
            }
            _ => {
                let target = self.any_target(graph);
                self.branch(target, graph.counter);
                if self.random.bool() {
                    self.go_to_any(graph);
                }
            }
        }
    }

    /// Picks a block to which the current block may lead, or occasionally the graph's end.
    fn any_target(&mut self, graph: &Graph) -> Label {
        if self.one_in(32) {
            graph.end
        } else {
            self.pick(&graph.targets).start
        }
    }

    fn go_to_any(&mut self, graph: &Graph) {
        let target = self.any_target(graph);
        self.code.emit("goto", &[], target.target());
    }

    /// Emits a conditional branch to `target`. The same conditions occur often and some are
    /// constant, so that the compiler can decide them and remove edges.
    fn branch(&mut self, target: Label, counter: u16) {
        let condition = self.pick(&CONDITIONS);
        if self.one_in(8) {
            return self.maybe_go_to(target, 4);
        }
        self.small_int(0, counter);
        self.small_int(1, counter);
        self.code
            .emit(&format!("if-{condition}"), &[0, 1], target.target());
    }

    /// Emits a packed or sparse switch whose cases lead to random targets.
    fn switch_to_any(&mut self, graph: &Graph) {
        let stride = self.pick(&[1, 1, 3]);
        let cases: Vec<_> = (-1..self.random.i32(0..6))
            .map(|key| (key * stride, self.any_target(graph)))
            .collect();
        self.small_int(0, graph.counter);
        let name = if stride == 1 {
            "packed-switch"
        } else {
            "sparse-switch"
        };
        self.code.emit(name, &[0], Label::switch(cases.into_iter()));
    }

    /// Emits code that puts an int in register `to`. The int is usually small, so that it often
    /// equals a switch's key or another such int.
    fn small_int(&mut self, to: u16, counter: u16) {
        let budget = counter + 1;
        let constant = Operand::Literal(self.random.i64(0..4));
        match self.random.u32(..6) {
            0 | 1 => self.code.emit("const/4", &[to], constant),
            2 => self.copy("I", to, counter),
            3 => self
                .code
                .emit("and-int/lit8", &[to, budget], Operand::Literal(3)),
            _ => self.load_variable("I", to),
        }
    }

    /// Emits code that gives a register an int on one path and an object on another. The verifier
    /// still allows such a register to be moved, and the compiler must not take it for a reference.
    pub(super) fn spoil_register(&mut self) {
        let joined = self.code.label();
        let condition = self.variable("I");
        self.code.emit("const/16", &[UNUSABLE], Operand::Literal(1));
        self.code.emit("if-eqz", &[condition], joined.target());
        self.load_variable(SHAPE, UNUSABLE);
        self.code.bind(joined);
    }
}
