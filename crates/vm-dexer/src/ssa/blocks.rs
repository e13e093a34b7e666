//! Finds the basic blocks of a method's stack code (its decoded bytecode), their order, and the
//! local variables that are live in each. A block of stack code is called a *span* here, to tell it
//! from the SSA block that is built from it.
//!
//! A local is live at a point if some path from there reads it before writing it. Liveness is found
//! by the usual backward data-flow analysis, repeated until nothing changes. Where paths meet, SSA
//! construction merges only the live locals. This saves block parameters (phi functions), and
//! allows a dead local to hold, say, an int on one path and a reference on another.
//!
//! Two kinds of block have no stack code: the entry block, and a landing pad before each exception
//! handler. The landing pad fetches the exception and pushes it. It is a separate block because an
//! ordinary jump may also lead to the handler's code, and must not fetch an exception.

use std::ops::Range;

use smallvec::SmallVec;
use vm_dex::write::Text;

use super::BlockId;
use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::stack::{Body, Insn, Label, Slot};

/// The cost of one edge to a handler, in steps (the units of work that a [`Budget`] counts). It
/// covers the work of all later passes on that edge.
const STEPS_PER_CATCH: usize = 48;

/// One basic block, as a span of stack code. It has the same [`BlockId`] as the SSA block that is
/// built from it.
#[derive(Default)]
pub struct Span {
    /// The instructions of the block. The range is empty for the entry block and for a landing pad.
    pub insns: Range<usize>,
    pub is_landing_pad: bool,
    /// The blocks that can run next, including landing pads.
    pub successors: SmallVec<[BlockId; 2]>,
    /// The class and the landing pad of each handler that the last instruction can throw into.
    pub catches: Vec<(Option<Text>, BlockId)>,
    /// Whether the block is the target of a back edge, which is an edge from itself or from a block
    /// later in reverse postorder.
    pub is_loop_header: bool,
}

/// The control-flow graph of a method's stack code.
pub struct ControlFlow {
    pub spans: Vec<Span>,
    /// The reachable spans, in reverse postorder.
    pub order: Vec<BlockId>,
    /// The span that contains each instruction. One extra entry stands for the end of the code, and
    /// holds the number of spans, which is not a valid index.
    starts: Vec<BlockId>,
    /// One row of bits for each span, with a bit for each local that is live at the span's start.
    live: Vec<u64>,
    /// The length of a row of `live`, in `u64`s.
    row_words: usize,
}

/// Returns the positions of the bits that are set in `word`, lowest first.
fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        if word == 0 {
            return None;
        }
        let lowest = word.trailing_zeros();
        word &= word - 1;
        Some(lowest)
    })
}

impl ControlFlow {
    /// Analyses `body`, which uses `slots` locals.
    pub fn new(body: &Body, slots: usize, budget: &mut Budget) -> Result<ControlFlow> {
        let mut flow = ControlFlow {
            spans: Vec::new(),
            order: Vec::new(),
            starts: Vec::new(),
            live: Vec::new(),
            row_words: slots.div_ceil(64),
        };
        flow.split_into_spans(body);
        flow.explore(body, budget)?;
        flow.find_live_locals(body, budget)?;
        Ok(flow)
    }

    /// Returns the span that starts at a branch target.
    pub fn at(&self, label: Label) -> BlockId {
        self.starts[label as usize]
    }

    /// Returns the locals that are live at the start of `span`, in ascending order.
    pub fn live_locals(&self, span: BlockId) -> impl Iterator<Item = Slot> {
        let row = &self.live[span * self.row_words..][..self.row_words];
        (0..)
            .step_by(64)
            .zip(row)
            .flat_map(|(first, &word): (Slot, _)| set_bits(word).map(move |bit| first + bit))
    }

    /// Creates the spans. A span ends at a branch, before a branch target, and after an instruction
    /// that can throw while a handler covers it.
    fn split_into_spans(&mut self, body: &Body) {
        let count = body.insns.len();
        let mut is_start = vec![false; count + 1];
        let mut is_handler = vec![false; count + 1];
        // The change, at each instruction, in the number of handlers that cover the code.
        let mut cover_change = vec![0; count + 1];
        for handler in &body.handlers {
            is_handler[handler.target as usize] = true;
            cover_change[handler.start as usize] += 1;
            cover_change[handler.end as usize] -= 1;
        }

        is_start[0] = true;
        let mut covering: i32 = 0;
        for (at, insn) in body.insns.iter().enumerate() {
            covering += cover_change[at];
            is_start[at + 1] |= !insn.can_continue() || (covering > 0 && insn.can_throw());
            for target in insn.targets() {
                is_start[target as usize] = true;
                is_start[at + 1] = true;
            }
        }

        self.spans.push(Span::default());
        for at in 0..count {
            if is_handler[at] {
                self.spans.push(Span {
                    insns: at..at,
                    is_landing_pad: true,
                    ..Span::default()
                });
            }
            if is_start[at] || is_handler[at] {
                self.spans.push(Span {
                    insns: at..at,
                    ..Span::default()
                });
            }
            let current = self.spans.len() - 1;
            self.spans[current].insns.end += 1;
            self.starts.push(current);
        }
        self.starts.push(self.spans.len());
    }

    /// Finds the reachable spans by depth-first search, and records their successors, their order
    /// and the loop headers.
    fn explore(&mut self, body: &Body, budget: &mut Budget) -> Result<()> {
        let mut is_seen = vec![false; self.spans.len()];
        let mut is_done = vec![false; self.spans.len()];
        self.connect(body, 0, budget)?;

        // Each item is a span on the current path, and the number of its successors that have been
        // visited.
        let mut path = vec![(0, 0)];
        while let Some((span, taken)) = path.last_mut() {
            let Some(&successor) = self.spans[*span].successors.get(*taken) else {
                is_done[*span] = true;
                self.order.push(*span);
                path.pop();
                continue;
            };
            *taken += 1;
            // A successor that has been seen but is not done is on the current path, so this edge
            // closes a loop.
            if std::mem::replace(&mut is_seen[successor], true) {
                self.spans[successor].is_loop_header |= !is_done[successor];
            } else {
                self.connect(body, successor, budget)?;
                path.push((successor, 0));
            }
        }
        self.order.reverse();
        Ok(())
    }

    /// Records the successors and the handlers of one span.
    fn connect(&mut self, body: &Body, span: BlockId, budget: &mut Budget) -> Result<()> {
        let insns = self.spans[span].insns.clone();
        let last = body.insns[insns.clone()].last();
        let mut successors: SmallVec<_> = last
            .into_iter()
            .flat_map(Insn::targets)
            .map(|to| self.at(to))
            .collect();
        if last.is_none_or(Insn::can_continue) {
            successors.push(self.starts[insns.end]);
        }

        let mut catches: Vec<(Option<Text>, BlockId)> = Vec::new();
        if !body.handlers.is_empty() && last.is_some_and(Insn::can_throw) {
            budget.spend(body.handlers.len() / 4)?;
            let at = insns.end as Label - 1;
            for handler in body
                .handlers
                .iter()
                .filter(|handler| (handler.start..handler.end).contains(&at))
            {
                budget.spend(STEPS_PER_CATCH + catches.len())?;

                // Only the first handler for a class can run. Its landing pad is the span just
                // before its code.
                if catches.iter().all(|(class, _)| *class != handler.class) {
                    catches.push((handler.class.clone(), self.at(handler.target) - 1));
                }
                if handler.class.is_none() {
                    break;
                }
            }
        }
        successors.extend(catches.iter().map(|&(_, landing)| landing));

        // A synchronized method ends in an added `Unwind`, which unlocks the monitor and rethrows
        // an exception. That instruction is not part of the method's own code, so running into it
        // also counts as falling off the end.
        let falls_into_unwind = last.is_some_and(Insn::can_continue)
            && matches!(body.insns.get(insns.end), Some(Insn::Unwind));
        if successors.contains(&self.spans.len()) || falls_into_unwind {
            return Err(Error::verify("execution falls off the end of the code"));
        }
        self.spans[span].successors = successors;
        self.spans[span].catches = catches;
        Ok(())
    }

    /// Computes `live`. Spans are visited in postorder, so each is visited after all its successors
    /// except loop headers. Only a change at a loop header therefore calls for another round.
    fn find_live_locals(&mut self, body: &Body, budget: &mut Budget) -> Result<()> {
        budget.spend(2 * self.spans.len() * self.row_words)?;
        self.live = vec![0; self.spans.len() * self.row_words];
        let mut live = vec![0; self.row_words];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in self.order.iter().rev() {
                let span = &self.spans[id];
                budget
                    .spend((span.insns.len() + span.successors.len() * self.row_words) / 4 + 1)?;
                live.fill(0);
                for successor in &span.successors {
                    for (word, other) in live
                        .iter_mut()
                        .zip(&self.live[successor * self.row_words..])
                    {
                        *word |= other;
                    }
                }
                for insn in body.insns[span.insns.clone()].iter().rev() {
                    match *insn {
                        Insn::Load(_, slot) | Insn::Increment(slot, _) => {
                            live[slot as usize / 64] |= 1 << (slot % 64)
                        }
                        Insn::Store(_, slot) => live[slot as usize / 64] &= !(1 << (slot % 64)),
                        _ => {}
                    }
                }

                let row = &mut self.live[id * self.row_words..][..self.row_words];
                changed |= span.is_loop_header && *row != *live;
                row.copy_from_slice(&live);
            }
        }
        Ok(())
    }
}
