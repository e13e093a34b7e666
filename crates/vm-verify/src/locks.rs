//! Proves that a method's locking is structured: it releases its monitors in the reverse order of taking them, and
//! holds none when it returns.
//!
//! The analysis follows the depth of the stack of monitors, and for each register the levels of that stack which hold
//! the register's object. Registers with the same *origin* hold the same object, so that this method is balanced:
//!
//! ```text
//! move-object v0, v1    # Both have the origin of v1.
//! monitor-enter v1      # Both are locked at level 0.
//! monitor-exit v0       # Level 0 is the top, and holds the object in v0.
//! ```
//!
//! An origin in a loop cannot stand for two objects: on the way round, it meets the path from the entry, where no
//! register has it. As in ART, `monitor-exit` is taken never to throw.

use vm_dex::{Dex, DexPc, Handler, Kind, Op, TypeIdx};

use crate::dataflow::{self, Analysis};
use crate::error::{Result, VerifyError};
use crate::graph::{FlowGraph, Node};
use crate::operands;
use crate::references::THROWABLE;

type Line = dataflow::Line<Value>;

/// What the analysis finds out about a method.
#[derive(Default)]
pub(crate) struct Locking {
    pub is_unbalanced: bool,
    /// The first instruction that may throw while a monitor is held, in a try that does not catch everything.
    pub unguarded: Option<VerifyError>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    /// Bit `n` of `levels` says that the object is the one at level `n` of the stack of monitors.
    Register { origin: Origin, levels: u32 },
    /// The number of monitors held, in the slot after the last register.
    Depth(u32),
    /// Takes the place of the depth once the locking is unbalanced.
    Unbalanced,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Unknown,
    /// The value that the `move-object` at this pc copied.
    Copy(DexPc),
    Class(TypeIdx),
    Null,
}

const UNKNOWN: Value = Value::Register {
    origin: Origin::Unknown,
    levels: 0,
};

pub(crate) fn analyze(dex: &Dex<'_>, graph: &FlowGraph) -> Result<Locking> {
    if !graph
        .nodes()
        .iter()
        .any(|node| matches!(node.instruction.op(), Op::MonitorEnter | Op::MonitorExit))
    {
        return Ok(Locking::default());
    }
    let graph = graph.without_handlers_of_unlocks();
    let mut entry = Line::new(graph.registers() + 1, UNKNOWN);
    entry.set(graph.registers(), Value::Depth(0));
    let mut flow = LockFlow {
        dex,
        graph: &graph,
        found: Locking::default(),
    };
    dataflow::solve(&graph, &mut flow, entry)?;
    Ok(flow.found)
}

struct LockFlow<'a> {
    dex: &'a Dex<'a>,
    graph: &'a FlowGraph,
    found: Locking,
}

impl Value {
    fn origin(self) -> Origin {
        if let Value::Register { origin, .. } = self {
            origin
        } else {
            Origin::Unknown
        }
    }

    fn levels(self) -> u32 {
        if let Value::Register { levels, .. } = self {
            levels
        } else {
            0
        }
    }
}

impl LockFlow<'_> {
    fn check_guard(&mut self, node: &Node) {
        let catches_all = |handler: &Handler| {
            handler
                .catch_type
                .is_none_or(|ty| self.dex.descriptor(ty) == THROWABLE)
        };
        let handlers = self.graph.handlers(node);
        if self.found.unguarded.is_none()
            && !handlers.is_empty()
            && !handlers.iter().any(catches_all)
        {
            let opcode = node.instruction.opcode;
            let message = format_args!("{opcode}: a monitor is held, but the try has no catch-all");
            self.found.unguarded = Some(VerifyError::new(node.pc, message));
        }
    }

    /// Applies an instruction to the registers, and returns the new depth. `None` if it breaks the structure.
    fn apply(&self, node: &Node, line: &mut Line, depth: u32) -> Option<u32> {
        let instruction = &node.instruction;
        let a = usize::from(instruction.a);
        let fresh = |origin| Value::Register { origin, levels: 0 };
        match instruction.op() {
            Op::MonitorEnter => return self.enter(line, a, depth),
            Op::MonitorExit => return self.exit(line, a, depth),
            Op::Return(_) | Op::ReturnVoid if depth > 0 => return None,
            Op::Move(Kind::Object) => {
                let source = usize::from(instruction.b);
                if line[source].origin() == Origin::Unknown {
                    line.set(
                        source,
                        Value::Register {
                            origin: Origin::Copy(node.pc),
                            levels: line[source].levels(),
                        },
                    );
                }
                line.set(a, line[source]);
            }
            Op::ConstClass => line.set(a, fresh(Origin::Class(instruction.type_idx()))),
            Op::Const if instruction.literal == 0 => line.set(a, fresh(Origin::Null)),
            _ => operands::written(instruction).for_each(|register| line.set(register, UNKNOWN)),
        }
        Some(depth)
    }

    fn enter(&self, line: &mut Line, locked: usize, depth: u32) -> Option<u32> {
        let level = 1_u32.checked_shl(depth)?;
        let origin = line[locked].origin();
        for register in 0..self.graph.registers() {
            if register == locked || origin != Origin::Unknown && line[register].origin() == origin
            {
                line.set(
                    register,
                    Value::Register {
                        origin,
                        levels: line[register].levels() | level,
                    },
                );
            }
        }
        Some(depth + 1)
    }

    fn exit(&self, line: &mut Line, unlocked: usize, depth: u32) -> Option<u32> {
        let top = depth.checked_sub(1)?;
        let level = 1 << top;
        if line[unlocked].levels() & level == 0 {
            return None;
        }
        for register in 0..self.graph.registers() {
            let value = line[register];
            line.set(
                register,
                Value::Register {
                    origin: value.origin(),
                    levels: value.levels() & !level,
                },
            );
        }
        Some(top)
    }
}

impl Analysis for LockFlow<'_> {
    type Value = Value;

    fn merge(&mut self, ours: Value, theirs: Value) -> Value {
        let Value::Register { origin, levels } = ours else {
            return Value::Unbalanced;
        };
        let origin = if origin == theirs.origin() {
            origin
        } else {
            Origin::Unknown
        };
        Value::Register {
            origin,
            levels: levels & theirs.levels(),
        }
    }

    fn step(&mut self, node: usize, line: &mut Line) -> Result<()> {
        let node = &self.graph.nodes()[node];
        let depth_slot = self.graph.registers();
        let mut after = None;
        if let Value::Depth(depth) = line[depth_slot] {
            if depth > 0 {
                self.check_guard(node);
            }
            after = self.apply(node, line, depth);
        }
        self.found.is_unbalanced |= after.is_none();
        line.set(depth_slot, after.map_or(Value::Unbalanced, Value::Depth));
        Ok(())
    }
}
