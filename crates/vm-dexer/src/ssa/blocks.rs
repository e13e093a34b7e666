//! Cuts stack code into blocks, and finds the locals that each needs.

use std::ops::Range;

use smallvec::SmallVec;
use vm_dex::write::Text;

use super::BlockId;
use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::stack::{Body, Insn, Label, Slot};

/// What an edge to a handler costs in all later steps.
const STEPS_PER_CATCH: usize = 48;

#[derive(Default)]
pub struct Span {
    /// Empty for the entry, and for the landing that takes the exception before a handler's own code.
    pub insns: Range<usize>,
    pub is_landing: bool,
    pub successors: SmallVec<[BlockId; 2]>,
    pub catches: Vec<(Option<Text>, BlockId)>,
    /// Whether an edge comes from a block that is later in the order.
    pub is_loop_header: bool,
}

pub struct Outline {
    pub spans: Vec<Span>,
    /// The reachable spans, in reverse postorder.
    pub order: Vec<BlockId>,
    /// The span that starts at each instruction, where one does.
    starts: Vec<BlockId>,
    /// For each span, a row of bits: the locals that are read before they are written.
    live: Vec<u64>,
    row: usize,
}

impl Outline {
    pub fn new(body: &Body, slots: usize, budget: &mut Budget) -> Result<Outline> {
        let mut outline = Outline {
            spans: Vec::new(),
            order: Vec::new(),
            starts: Vec::new(),
            live: Vec::new(),
            row: slots.div_ceil(64),
        };
        outline.cut(body);
        outline.explore(body, budget)?;
        outline.find_live_locals(body, budget)?;
        Ok(outline)
    }

    pub fn at(&self, label: Label) -> BlockId {
        self.starts[label as usize]
    }

    pub fn live_locals(&self, span: BlockId) -> impl Iterator<Item = Slot> {
        (0..)
            .step_by(64)
            .zip(&self.live[span * self.row..][..self.row])
            .flat_map(|(first, &word): (Slot, _)| {
                let rests =
                    std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
                rests
                    .take_while(|&rest| rest != 0)
                    .map(move |rest| first + rest.trailing_zeros())
            })
    }

    fn cut(&mut self, body: &Body) {
        let count = body.insns.len();
        let (mut is_start, mut is_handler, mut opened) = (
            vec![false; count + 1],
            vec![false; count + 1],
            vec![0; count + 1],
        );
        for handler in &body.handlers {
            is_handler[handler.target as usize] = true;
            opened[handler.start as usize] += 1;
            opened[handler.end as usize] -= 1;
        }
        is_start[0] = true;
        let mut covering: i32 = 0;
        for (at, insn) in body.insns.iter().enumerate() {
            covering += opened[at];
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
                    is_landing: true,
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

    /// Connects the spans that can run, depth first.
    fn explore(&mut self, body: &Body, budget: &mut Budget) -> Result<()> {
        let (mut is_seen, mut is_done) =
            (vec![false; self.spans.len()], vec![false; self.spans.len()]);
        self.connect(body, 0, budget)?;
        let mut path = vec![(0, 0)];
        while let Some((span, taken)) = path.last_mut() {
            let Some(&successor) = self.spans[*span].successors.get(*taken) else {
                is_done[*span] = true;
                self.order.push(*span);
                path.pop();
                continue;
            };
            *taken += 1;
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
                if catches.iter().all(|(class, _)| *class != handler.class) {
                    catches.push((handler.class.clone(), self.at(handler.target) - 1));
                }
                if handler.class.is_none() {
                    break;
                }
            }
        }
        successors.extend(catches.iter().map(|&(_, landing)| landing));
        let falls_into_unwind = last.is_some_and(Insn::can_continue)
            && matches!(body.insns.get(insns.end), Some(Insn::Unwind));
        if successors.contains(&self.spans.len()) || falls_into_unwind {
            return Err(Error::verify("execution falls off the end of the code"));
        }
        (self.spans[span].successors, self.spans[span].catches) = (successors, catches);
        Ok(())
    }

    fn find_live_locals(&mut self, body: &Body, budget: &mut Budget) -> Result<()> {
        budget.spend(2 * self.spans.len() * self.row)?;
        self.live = vec![0; self.spans.len() * self.row];
        let mut live = vec![0; self.row];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in self.order.iter().rev() {
                let span = &self.spans[id];
                budget.spend((span.insns.len() + span.successors.len() * self.row) / 4 + 1)?;
                live.fill(0);
                for successor in &span.successors {
                    live.iter_mut()
                        .zip(&self.live[successor * self.row..])
                        .for_each(|(word, other)| *word |= other);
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
                let row = &mut self.live[id * self.row..][..self.row];
                changed |= span.is_loop_header && *row != *live;
                row.copy_from_slice(&live);
            }
        }
        Ok(())
    }
}
