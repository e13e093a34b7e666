//! Forward data-flow analysis by the iterative worklist algorithm (Kildall's algorithm).
//!
//! An [`Analysis`] gives each register an abstract value, such as a type. The values of all
//! registers at one point in the code form a *register line*. The solver keeps one line for the
//! start of each basic block. It takes a block from the worklist, applies the block's instructions
//! to a copy of that line, and merges the result into the line of each successor. A successor whose
//! line changed goes back on the worklist. When the worklist is empty, the lines are a *fixpoint*.
//!
//! The result is sound because a merged value describes both values that went into it, and at the
//! fixpoint every edge has been merged. A block's line is therefore true of the registers whichever
//! path led to the block. The solver terminates because merging only makes a value more general,
//! and each analysis allows only finitely many such steps. It does not evaluate conditions: it
//! assumes that every branch can go both ways.
//!
//! ```text
//!       const/4 v0, 0          # v0 is zero.
//! loop: if-eqz v1, end         # First visit: v0 is zero. Second visit: v0 is a reference.
//!       const-string v0, "a"
//!       goto loop              # Zero (null) merges with a reference, and `loop` is revisited.
//! end:  return-object v0
//! ```
//!
//! A *node* is one instruction of the [`FlowGraph`]. Type inference, the analysis of register kinds
//! and the analysis of locks all use this solver.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Index;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::error::{Result, reject};
use crate::graph::{Block, FlowGraph};

/// The number of registers in one chunk of a line. Nearly every method needs only one chunk.
const CHUNK_REGISTERS: usize = 32;

/// The units of work after which the solver rejects a method as too complex.
///
/// A crafted method can make the work cubic in its size, so time and memory need a bound. One unit
/// of work stands for a few nanoseconds of time, and for at most eight bytes of memory that stays
/// allocated. A loop of 60,000 instructions that changes 1,000 registers needs about a tenth of
/// this limit.
const MAX_WORK: usize = 1 << 26;
/// The units of work charged for applying one instruction. This weight and the next two are rough
/// estimates of relative cost.
const WORK_PER_INSTRUCTION: usize = 4;
/// The units of work charged for each pair of chunks that is merged. A chunk that both lines share
/// is skipped, and is not charged this amount.
const WORK_PER_MERGED_CHUNK: usize = 4;
/// When a merge has to copy a shared chunk, the charge is the chunk's size in bytes divided by this
/// number. That makes [`MAX_WORK`] a limit on memory too.
const BYTES_PER_WORK_UNIT: usize = 8;

/// An abstract value for each register of a method.
///
/// The values are stored in copy-on-write chunks. A clone of a line shares each chunk with the
/// original until one of them changes a register in that chunk. A block therefore costs memory and
/// merging time mainly for the registers that it changes.
#[derive(Clone, Debug)]
pub(crate) struct RegisterLine<T>(SmallVec<[Rc<[T; CHUNK_REGISTERS]>; 2]>);

impl<T: Copy + Eq> RegisterLine<T> {
    /// Creates a line in which every register has `value`.
    pub fn new(registers: usize, value: T) -> RegisterLine<T> {
        RegisterLine(SmallVec::from_elem(
            Rc::new([value; CHUNK_REGISTERS]),
            registers.div_ceil(CHUNK_REGISTERS),
        ))
    }

    /// Sets one register. A shared chunk is copied only if the value really changes.
    #[inline]
    pub fn set(&mut self, register: usize, value: T) {
        if self[register] != value {
            Rc::make_mut(&mut self.0[register / CHUNK_REGISTERS])[register % CHUNK_REGISTERS] =
                value;
        }
    }

    /// Gives the value `new` to every register that has the value `old`.
    pub fn replace_all(&mut self, old: T, new: T) {
        for chunk in self.0.iter_mut().filter(|chunk| chunk.contains(&old)) {
            for value in Rc::make_mut(chunk) {
                if *value == old {
                    *value = new;
                }
            }
        }
    }

    /// Merges `other` into this line, register by register, and adds the cost to `work`. Returns
    /// whether this line changed.
    fn merge(
        &mut self,
        other: &RegisterLine<T>,
        work: &mut usize,
        mut merge: impl FnMut(T, T) -> T,
    ) -> bool {
        let mut changed = false;
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            if Rc::ptr_eq(ours, theirs) {
                continue;
            }
            *work += WORK_PER_MERGED_CHUNK;

            let mut merged = **ours;
            for (value, &incoming) in merged.iter_mut().zip(&**theirs) {
                if *value != incoming {
                    *value = merge(*value, incoming);
                }
            }
            changed |= merged != **ours;

            if merged == **theirs {
                // Sharing the chunk lets the next merge of these lines skip it.
                *ours = Rc::clone(theirs);
            } else if merged != **ours {
                // If another line shares our chunk, `make_mut` below has to copy it.
                if Rc::strong_count(ours) > 1 {
                    *work += size_of::<[T; CHUNK_REGISTERS]>() / BYTES_PER_WORK_UNIT;
                }
                *Rc::make_mut(ours) = merged;
            }
        }
        changed
    }
}

impl<T> Index<usize> for RegisterLine<T> {
    type Output = T;

    #[inline]
    fn index(&self, register: usize) -> &T {
        &self.0[register / CHUNK_REGISTERS][register % CHUNK_REGISTERS]
    }
}

/// The numbers of the blocks that are waiting to be visited.
///
/// The numbers are handed out in *sweeps*, each of which goes from the lowest waiting number to the
/// highest. If a number is added after the current sweep has passed it, as happens at a backward
/// branch, it waits for the next sweep. That sweep then deals with all backward branches together.
/// Going back immediately at each backward branch would visit the same blocks many times.
pub(crate) struct Worklist {
    /// The waiting entries as (sweep, number), smallest first.
    queue: BinaryHeap<Reverse<(u32, usize)>>,
    /// Whether each number is in the queue.
    pending: Vec<bool>,
    /// The entry that was handed out last, as (sweep, number). It starts at the end of sweep 0, so
    /// all the numbers that are added before the first `pop` belong to sweep 1.
    current: (u32, usize),
}

impl Worklist {
    /// Creates an empty worklist for the numbers below `count`.
    pub fn new(count: usize) -> Worklist {
        Worklist {
            queue: BinaryHeap::new(),
            pending: vec![false; count],
            current: (0, usize::MAX),
        }
    }

    /// Adds a number, unless it is already waiting.
    pub fn push(&mut self, number: usize) {
        if !std::mem::replace(&mut self.pending[number], true) {
            let (sweep, position) = self.current;
            self.queue
                .push(Reverse((sweep + u32::from(number <= position), number)));
        }
    }

    /// Removes and returns the next number, or returns `None` if no number is waiting.
    pub fn pop(&mut self) -> Option<usize> {
        self.current = self.queue.pop()?.0;
        self.pending[self.current.1] = false;
        Some(self.current.1)
    }
}

/// A forward data-flow problem that [`solve`] can solve.
pub(crate) trait Analysis {
    /// What the analysis knows about one register.
    type Value: Copy + Eq;

    /// Returns a value that describes both of two different values. Repeated merging must
    /// eventually stop changing the result, or the solver would not terminate.
    fn merge(&mut self, ours: Self::Value, theirs: Self::Value) -> Self::Value;

    /// Updates `line` with the effect of the instruction whose node index is `node`.
    fn step(&mut self, node: usize, line: &mut RegisterLine<Self::Value>) -> Result<()>;

    /// Lets the analysis check or refine one edge that leaves `block`. `edge` is a position in
    /// [`FlowGraph::successors`], and `line` is the line at the end of the block. Returns a more
    /// precise line that is true only on this edge, or `None` to pass on `line` unchanged.
    fn follow(
        &mut self,
        _block: &Block,
        _edge: usize,
        _line: &RegisterLine<Self::Value>,
    ) -> Result<Option<RegisterLine<Self::Value>>> {
        Ok(None)
    }
}

/// The register line at the start of each block, or `None` for a block that is never reached.
pub(crate) type Entries<T> = Vec<Option<RegisterLine<T>>>;

/// Runs `analysis` to its fixpoint, starting from the line `entry` at the method's first
/// instruction. Fails if the analysis rejects an instruction, if execution can run off the end of
/// the code, or if the work exceeds [`MAX_WORK`].
pub(crate) fn solve<A: Analysis>(
    graph: &FlowGraph,
    analysis: &mut A,
    entry: RegisterLine<A::Value>,
) -> Result<Entries<A::Value>> {
    let count = graph.blocks().len();
    let mut solver = Solver {
        entries: vec![None; count],
        worklist: Worklist::new(count),
        work: 0,
    };
    solver.flow_into(0, &entry, analysis)?;

    while let Some(index) = solver.worklist.pop() {
        let block = &graph.blocks()[index];
        let Some(mut line) = solver.entries[index].clone() else {
            continue;
        };

        solver.work += block.nodes.len() * WORK_PER_INSTRUCTION;
        for node in block.nodes.clone() {
            // An instruction that throws has no effect, so its exception handlers get the line as
            // it was before the instruction.
            for handler in graph.handlers(&graph.nodes()[node]) {
                solver.flow_into(graph.block_at(handler.target), &line, analysis)?;
            }
            analysis.step(node, &mut line)?;
        }

        if block.falls_off {
            reject!(
                graph.nodes()[block.nodes.end - 1].pc,
                "execution can run off the end of the instructions"
            );
        }
        for (edge, &successor) in graph.successors(block).iter().enumerate() {
            let refined = analysis.follow(block, edge, &line)?;
            solver.flow_into(
                successor as usize,
                refined.as_ref().unwrap_or(&line),
                analysis,
            )?;
        }
    }
    Ok(solver.entries)
}

/// The state of one run of [`solve`].
struct Solver<T> {
    entries: Entries<T>,
    worklist: Worklist,
    /// The units of work spent so far.
    work: usize,
}

impl<T: Copy + Eq> Solver<T> {
    /// Merges `line` into the line at the start of `block`, and adds the block to the worklist if
    /// its line changed.
    fn flow_into(
        &mut self,
        block: usize,
        line: &RegisterLine<T>,
        analysis: &mut impl Analysis<Value = T>,
    ) -> Result<()> {
        self.work += line.0.len();
        if self.work > MAX_WORK {
            reject!(0, "the method is too complex to verify");
        }

        let changed = match &mut self.entries[block] {
            Some(entry) => entry.merge(line, &mut self.work, |ours, theirs| {
                analysis.merge(ours, theirs)
            }),
            unreached => {
                *unreached = Some(line.clone());
                true
            }
        };
        if changed {
            self.worklist.push(block);
        }
        Ok(())
    }
}
