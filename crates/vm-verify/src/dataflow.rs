//! The fixpoint that the verifier and the analysis of kinds share.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Index;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::error::{Result, reject};
use crate::graph::{Block, FlowGraph};

/// Nearly every method's registers fit in one chunk.
const CHUNK: usize = 32;

/// Bounds the time and the memory of one fixpoint, which a small method can make cubic in its size. A unit takes a few
/// nanoseconds, and keeps at most eight bytes. 60,000 instructions that change 1,000 registers in a loop need about a
/// tenth of this.
const MAX_WORK: usize = 1 << 26;
const WORK_PER_INSTRUCTION: usize = 4;
const WORK_PER_MERGED_CHUNK: usize = 4;

/// A value for each register. Copies share the chunks in which they agree, so a block costs memory and merging time
/// for what it changes, and little for the rest.
#[derive(Clone, Debug)]
pub(crate) struct Line<T>(SmallVec<[Rc<[T; CHUNK]>; 2]>);

impl<T: Copy + Eq> Line<T> {
    pub fn new(registers: usize, value: T) -> Line<T> {
        Line(SmallVec::from_elem(
            Rc::new([value; CHUNK]),
            registers.div_ceil(CHUNK),
        ))
    }

    #[inline]
    pub fn set(&mut self, register: usize, value: T) {
        if self[register] != value {
            Rc::make_mut(&mut self.0[register / CHUNK])[register % CHUNK] = value;
        }
    }

    pub fn replace_all(&mut self, old: T, new: T) {
        for chunk in self.0.iter_mut().filter(|chunk| chunk.contains(&old)) {
            Rc::make_mut(chunk)
                .iter_mut()
                .filter(|value| **value == old)
                .for_each(|value| *value = new);
        }
    }

    /// Returns whether anything changed.
    fn merge(
        &mut self,
        other: &Line<T>,
        work: &mut usize,
        mut merge: impl FnMut(T, T) -> T,
    ) -> bool {
        let mut changed = false;
        for (ours, theirs) in self
            .0
            .iter_mut()
            .zip(&other.0)
            .filter(|(ours, theirs)| !Rc::ptr_eq(ours, theirs))
        {
            *work += WORK_PER_MERGED_CHUNK;
            let mut merged = **ours;
            for (value, &incoming) in merged
                .iter_mut()
                .zip(&**theirs)
                .filter(|(ours, theirs)| **ours != **theirs)
            {
                *value = merge(*value, incoming);
            }
            changed |= merged != **ours;
            if merged == **theirs {
                *ours = Rc::clone(theirs);
            } else if merged != **ours {
                *work += if Rc::strong_count(ours) > 1 {
                    size_of::<[T; CHUNK]>() / 8
                } else {
                    0
                };
                *Rc::make_mut(ours) = merged;
            }
        }
        changed
    }
}

impl<T> Index<usize> for Line<T> {
    type Output = T;

    #[inline]
    fn index(&self, register: usize) -> &T {
        &self.0[register / CHUNK][register % CHUNK]
    }
}

/// Hands out pending numbers in ascending sweeps, so that all the back edges of one sweep are served by the next.
pub(crate) struct Worklist {
    /// The sweep, and the number.
    queue: BinaryHeap<Reverse<(u32, usize)>>,
    pending: Vec<bool>,
    current: (u32, usize),
}

impl Worklist {
    pub fn new(count: usize) -> Worklist {
        Worklist {
            queue: BinaryHeap::new(),
            pending: vec![false; count],
            current: (0, usize::MAX),
        }
    }

    pub fn push(&mut self, number: usize) {
        if !std::mem::replace(&mut self.pending[number], true) {
            let (sweep, position) = self.current;
            self.queue
                .push(Reverse((sweep + u32::from(number <= position), number)));
        }
    }

    pub fn pop(&mut self) -> Option<usize> {
        self.current = self.queue.pop()?.0;
        self.pending[self.current.1] = false;
        Some(self.current.1)
    }
}

pub(crate) trait Analysis {
    type Value: Copy + Eq;

    /// Joins two values that differ. Repeated joins must come to rest.
    fn merge(&mut self, ours: Self::Value, theirs: Self::Value) -> Self::Value;

    /// Applies the node with this index.
    fn step(&mut self, node: usize, line: &mut Line<Self::Value>) -> Result<()>;

    /// Sees the edge from `block` to its successor number `edge`, and may say more about the registers on it.
    fn follow(
        &mut self,
        _block: &Block,
        _edge: usize,
        _line: &Line<Self::Value>,
    ) -> Result<Option<Line<Self::Value>>> {
        Ok(None)
    }
}

/// The registers at the start of each block; `None` for a block that is never reached.
pub(crate) type Entries<T> = Vec<Option<Line<T>>>;

pub(crate) fn solve<A: Analysis>(
    graph: &FlowGraph,
    analysis: &mut A,
    entry: Line<A::Value>,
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

struct Solver<T> {
    entries: Entries<T>,
    worklist: Worklist,
    work: usize,
}

impl<T: Copy + Eq> Solver<T> {
    fn flow_into(
        &mut self,
        block: usize,
        line: &Line<T>,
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
            unreached => unreached.replace(line.clone()).is_none(),
        };
        if changed {
            self.worklist.push(block);
        }
        Ok(())
    }
}
