//! Proves that a method uses *structured locking*: it releases its monitors in the reverse order of
//! taking them, and holds none when it returns. Such a method is called *balanced*. The interpreter
//! has to count the locks of any other method at run time.
//!
//! This is a forward data-flow analysis that simulates the stack of held monitors. It tracks the
//! depth of that stack and, for each register, the set of stack *levels* at which the register's
//! object is locked. Level 0 is the monitor that was taken first. A `monitor-exit` is correct if
//! its register is locked at the top level.
//!
//! Code often locks an object through one register and unlocks it through another, so the analysis
//! includes a simple must-alias analysis. Each register has an *origin*, and registers with the
//! same known origin hold the same object:
//!
//! ```text
//! move-object v0, v1    # v0 and v1 get the same origin.
//! monitor-enter v1      # Both are now locked at level 0.
//! monitor-exit v0       # Level 0 is the top, and v0 is locked at it.
//! ```
//!
//! The analysis is sound because a merge keeps only the facts that hold on both paths, and gives up
//! if the depths differ. A `move-object` in a loop may copy a different object in each iteration,
//! although it gives them all the same origin. That causes no false alias, because the origin does
//! not survive into the next iteration. At the loop's head, the state from the previous iteration
//! is merged with the state on entering the loop. No register has that origin on entering the loop,
//! so the merge makes the origin unknown.
//!
//! The analysis does not follow objects through fields, and gives up beyond 32 nested monitors,
//! because a set of levels is a 32-bit mask. Like ART, it assumes that `monitor-exit` never throws.

use vm_dex::{Dex, DexPc, Handler, Kind, Op, TypeIdx};

use crate::dataflow::{self, Analysis};
use crate::descriptors::THROWABLE;
use crate::error::{Result, VerifyError};
use crate::graph::{FlowGraph, Node};
use crate::operands;

type RegisterLine = dataflow::RegisterLine<LockState>;

/// What the analysis finds out about a method.
#[derive(Default)]
pub(crate) struct Locking {
    /// Whether the analysis failed to prove that the method is balanced.
    pub is_unbalanced: bool,
    /// An error for the first *unguarded* instruction that the analysis met: one that may throw
    /// while a monitor is held, and lies in a try range that has no catch-all handler. ART rejects
    /// a method that has such an instruction.
    pub unguarded: Option<VerifyError>,
}

/// The value of one slot of the *register line*, which is the analysis's state at one point in the
/// code. The line has a slot for each register, and after them one extra slot that holds the depth
/// of the monitor stack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LockState {
    /// The state of a register. Bit `n` of `levels` is set if the register's object is the one
    /// locked at level `n` of the monitor stack.
    Register { origin: Origin, levels: u32 },
    /// The number of monitors that are held. Only the extra slot has this value.
    Depth(u32),
    /// The value of the extra slot once the proof has failed on some path.
    Unbalanced,
}

/// Identifies the object in a register. Two registers with the same origin, other than `Unknown`,
/// hold the same object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Unknown,
    /// The value that the `move-object` at this pc copied.
    Copy(DexPc),
    /// The `Class` object that `const-class` loads for this type.
    Class(TypeIdx),
    Null,
}

/// The state of a register about which nothing is known.
const UNKNOWN: LockState = LockState::Register {
    origin: Origin::Unknown,
    levels: 0,
};

/// Analyses the locking of a method. Fails only if the data-flow solver rejects the method.
pub(crate) fn analyze(dex: &Dex<'_>, graph: &FlowGraph) -> Result<Locking> {
    let is_monitor_operation =
        |node: &Node| matches!(node.instruction.op(), Op::MonitorEnter | Op::MonitorExit);
    if !graph.nodes().iter().any(is_monitor_operation) {
        return Ok(Locking::default());
    }

    let graph = graph.without_handlers_of_unlocks();
    let mut entry = RegisterLine::new(graph.registers() + 1, UNKNOWN);
    entry.set(graph.registers(), LockState::Depth(0));
    let mut analysis = LockAnalysis {
        dex,
        graph: &graph,
        found: Locking::default(),
    };
    dataflow::solve(&graph, &mut analysis, entry)?;
    Ok(analysis.found)
}

/// The data-flow problem that [`analyze`] solves, and its findings so far.
struct LockAnalysis<'a> {
    dex: &'a Dex<'a>,
    graph: &'a FlowGraph,
    found: Locking,
}

impl LockState {
    fn origin(self) -> Origin {
        if let LockState::Register { origin, .. } = self {
            origin
        } else {
            Origin::Unknown
        }
    }

    fn levels(self) -> u32 {
        if let LockState::Register { levels, .. } = self {
            levels
        } else {
            0
        }
    }
}

impl LockAnalysis<'_> {
    /// Records an error if `node`, which runs while a monitor is held, has handlers but none that
    /// catches every exception.
    fn check_catch_all(&mut self, node: &Node) {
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

    /// Applies an instruction to the registers and returns the new depth of the monitor stack.
    /// Returns `None` if the instruction may break structured locking.
    fn apply(&self, node: &Node, line: &mut RegisterLine, depth: u32) -> Option<u32> {
        let instruction = &node.instruction;
        let a = usize::from(instruction.a);
        let fresh = |origin| LockState::Register { origin, levels: 0 };
        match instruction.op() {
            Op::MonitorEnter => return self.enter(line, a, depth),
            Op::MonitorExit => return self.exit(line, a, depth),
            Op::Return(_) | Op::ReturnVoid if depth > 0 => return None,
            Op::Move(Kind::Object) => {
                let source = usize::from(instruction.b);
                // A source without an origin gets one now, so that it and its copy can be
                // recognised as aliases.
                if line[source].origin() == Origin::Unknown {
                    line.set(
                        source,
                        LockState::Register {
                            origin: Origin::Copy(node.pc),
                            levels: line[source].levels(),
                        },
                    );
                }
                line.set(a, line[source]);
            }
            Op::ConstClass => line.set(a, fresh(Origin::Class(instruction.type_idx()))),
            Op::Const if instruction.literal == 0 => line.set(a, fresh(Origin::Null)),
            _ => {
                for register in operands::written(instruction) {
                    line.set(register, UNKNOWN);
                }
            }
        }
        Some(depth)
    }

    /// Simulates `monitor-enter`: pushes the object in the register `locked` on the monitor stack,
    /// and marks every alias of that register as locked at the new level. Returns the new depth, or
    /// `None` if the stack is too deep to track.
    fn enter(&self, line: &mut RegisterLine, locked: usize, depth: u32) -> Option<u32> {
        let level = 1_u32.checked_shl(depth)?;
        let origin = line[locked].origin();
        for register in 0..self.graph.registers() {
            let is_alias = origin != Origin::Unknown && line[register].origin() == origin;
            if register == locked || is_alias {
                line.set(
                    register,
                    LockState::Register {
                        origin,
                        levels: line[register].levels() | level,
                    },
                );
            }
        }
        Some(depth + 1)
    }

    /// Simulates `monitor-exit`: pops the top monitor and returns the new depth. Returns `None`
    /// unless the register `unlocked` is known to hold the object of that monitor.
    fn exit(&self, line: &mut RegisterLine, unlocked: usize, depth: u32) -> Option<u32> {
        let top = depth.checked_sub(1)?;
        let level = 1 << top;
        if line[unlocked].levels() & level == 0 {
            return None;
        }
        for register in 0..self.graph.registers() {
            let value = line[register];
            line.set(
                register,
                LockState::Register {
                    origin: value.origin(),
                    levels: value.levels() & !level,
                },
            );
        }
        Some(top)
    }
}

impl Analysis for LockAnalysis<'_> {
    type Value = LockState;

    fn merge(&mut self, ours: LockState, theirs: LockState) -> LockState {
        // The solver merges only values that differ. If `ours` is not a register's state, this is
        // the extra slot, and the two paths disagree about the depth.
        let LockState::Register { origin, levels } = ours else {
            return LockState::Unbalanced;
        };
        let origin = if origin == theirs.origin() {
            origin
        } else {
            Origin::Unknown
        };
        LockState::Register {
            origin,
            levels: levels & theirs.levels(),
        }
    }

    fn step(&mut self, node: usize, line: &mut RegisterLine) -> Result<()> {
        let node = &self.graph.nodes()[node];
        let depth_slot = self.graph.registers();
        // The depth after the instruction. It stays `None` if the proof fails here or has already
        // failed.
        let mut after = None;
        if let LockState::Depth(depth) = line[depth_slot] {
            if depth > 0 {
                self.check_catch_all(node);
            }
            after = self.apply(node, line, depth);
        }
        self.found.is_unbalanced |= after.is_none();
        line.set(
            depth_slot,
            after.map_or(LockState::Unbalanced, LockState::Depth),
        );
        Ok(())
    }
}
