//! Inlines the `jsr` subroutines that compilers before Java 6 made of `finally`.
//!
//! Each `jsr` gets a copy of its subroutine. A subroutine may also leave by a jump or an exception, so an instruction
//! belongs to the outermost caller that reaches it by itself.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use vm_dex::Kind;

use super::{Assembler, Body, Handler, Insn, Label};
use crate::budget::{Budget, STEPS_PER_INSN};
use crate::error::{Error, Result};

/// The method's own code, or one copy of a subroutine.
struct Inlined {
    /// The entry and the first label of each caller from the outermost, and then of this copy.
    chain: Vec<(Label, Label)>,
    /// Where `ret` goes.
    continuation: Option<Label>,
}

impl Body {
    pub fn without_subroutines(self, budget: &mut Budget) -> Result<Body> {
        if !self
            .insns
            .iter()
            .any(|insn| matches!(insn, Insn::Jsr(_) | Insn::Ret))
        {
            return Ok(self);
        }
        // A copy has two labels for each instruction and the end: one to jump to, one to bound a handler's range.
        let span = self.insns.len() + 1;
        let mut out = Assembler::default();
        let mut reach: FxHashMap<Label, Vec<bool>> = FxHashMap::default();
        let mut pending = vec![Inlined {
            chain: vec![(0, out.labels(2 * span))],
            continuation: None,
        }];
        while let Some(Inlined {
            chain,
            continuation,
        }) = pending.pop()
        {
            let (entry, base) = chain[chain.len() - 1];
            budget.spend(span * chain.len() + self.handlers.len() * STEPS_PER_INSN)?;
            if let Entry::Vacant(unseen) = reach.entry(entry) {
                unseen.insert(self.reach(entry, budget)?);
            }
            let owners: Vec<(&[bool], Label)> = chain
                .iter()
                .map(|(entry, base)| (&reach[entry][..], *base))
                .collect();
            let label = |at: Label| {
                owners
                    .iter()
                    .find(|owner| owner.0[at as usize])
                    .map(|owner| owner.1 + at)
            };
            let bound = |at: Label| base + span as Label + at;

            for (at, insn) in (0..).zip(&self.insns) {
                out.bind(bound(at));
                if label(at) != Some(base + at) {
                    continue;
                }
                budget.spend(STEPS_PER_INSN + insn.targets().count())?;
                out.bind(base + at);
                out.line = self.lines[at as usize];
                let missing = |problem: &str| Error::verify(problem.to_string());
                let next = label(at + 1).filter(|_| at as usize + 1 < self.insns.len());
                match *insn {
                    Insn::Jsr(target) if label(target).is_some() => {
                        return Err(missing("a subroutine is recursive"));
                    }
                    Insn::Jsr(target) => {
                        budget.spend(2 * span)?;
                        let first = out.labels(2 * span);
                        pending.push(Inlined {
                            chain: [&chain[..], &[(target, first)]].concat(),
                            continuation: next,
                        });
                        out.push(Insn::Const(Kind::Object, 0))
                            .push(Insn::Goto(first + target));
                    }
                    Insn::Ret => {
                        out.push(Insn::Goto(
                            continuation
                                .ok_or_else(|| missing("a `ret` has nowhere to return to"))?,
                        ));
                    }
                    _ => {
                        let mut copy = insn.clone();
                        copy.targets_mut()
                            .for_each(|target| *target = label(*target).unwrap_or(Label::MAX));
                        out.push(copy);
                        if insn.can_continue() && next != Some(base + at + 1) {
                            out.push(Insn::Goto(next.ok_or_else(|| {
                                missing("execution falls off the end of the code")
                            })?));
                        }
                    }
                }
            }
            out.bind(bound(self.insns.len() as Label));
            for handler in &self.handlers {
                let Some(target) = label(handler.target) else {
                    continue;
                };
                let (start, end) = (bound(handler.start), bound(handler.end));
                out.handle(Handler {
                    start,
                    end,
                    target,
                    class: handler.class.clone(),
                });
            }
        }
        out.finish()
    }

    /// What runs from `entry` on, stepping over calls of subroutines.
    fn reach(&self, entry: Label, budget: &mut Budget) -> Result<Vec<bool>> {
        let mut reached = vec![false; self.insns.len() + 1];
        let mut pending = vec![entry];
        while let Some(at) = pending.pop() {
            let Some(insn) = self
                .insns
                .get(at as usize)
                .filter(|_| !reached[at as usize])
            else {
                continue;
            };
            reached[at as usize] = true;
            budget.spend(1 + self.handlers.len())?;
            pending.extend(insn.can_continue().then_some(at + 1));
            pending.extend(insn.targets().filter(|_| !matches!(insn, Insn::Jsr(_))));
            let handlers = self
                .handlers
                .iter()
                .filter(|handler| (handler.start..handler.end).contains(&at));
            pending.extend(handlers.map(|handler| handler.target));
        }
        Ok(reached)
    }
}
