//! Subroutine inlining: removes the `jsr` and `ret` instructions, which dex lacks.
//!
//! Compilers before Java 6 made a `finally` block into a subroutine. `jsr` pushes a return address
//! and jumps to the subroutine, and `ret` jumps back. Inlining gives each `jsr` its own copy of the
//! subroutine, in which `ret` is a plain jump. A null takes the place of the return address.
//!
//! ```text
//!    jsr S                push null; goto S1
//! A: jsr S       =>    A: push null; goto S2
//! B: return            B: return
//! S: body; ret        S1: body; goto A
//!                     S2: body; goto B
//! ```
//!
//! Subroutines cannot be recursive, so the copying ends. The pass assumes that a `ret` returns from
//! the subroutine that it belongs to, as compilers arrange, and does not track return addresses.
//!
//! Bytecode does not mark where a subroutine ends, and a subroutine may also leave by a jump or an
//! exception into its caller's code. Each instruction is therefore given an *owner*. The candidates
//! are the method's own code, each subroutine on the chain of calls from there, and finally the
//! copy that is being written. The owner is the first candidate that can reach the instruction
//! without following a `jsr`. A copy holds only the instructions that it owns.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use vm_dex::Kind;

use super::{Assembler, Body, Handler, Insn, Label};
use crate::budget::{Budget, STEPS_PER_INSN};
use crate::error::{Error, Result};

/// The method's own code, or one copy of a subroutine, that is waiting to be written.
struct Inlined {
    /// The chain of calls from the method's own code down to this copy. Each item holds the entry
    /// point in the original code, and the first of the labels reserved for that copy.
    chain: Vec<(Label, Label)>,
    /// The label after the `jsr` that called this copy, to which its `ret` jumps.
    continuation: Option<Label>,
}

impl Body {
    /// Returns the code with every subroutine inlined.
    pub fn without_subroutines(self, budget: &mut Budget) -> Result<Body> {
        if !self
            .insns
            .iter()
            .any(|insn| matches!(insn, Insn::Jsr(_) | Insn::Ret))
        {
            return Ok(self);
        }

        // Each copy reserves `2 * span` labels: two for each instruction, and two for the end of
        // the code. If `base` is the copy's first label, then `base + at` is the target for
        // branches to instruction `at`, and exists only if the copy owns that instruction. `base +
        // span + at` is used where a handler's range starts or ends at instruction `at`, and exists
        // in every copy.
        let span = self.insns.len() + 1;
        let mut out = Assembler::default();
        // The instructions that can be reached from each entry point.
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
                unseen.insert(self.reachable_from(entry, budget)?);
            }
            // For each call in the chain, outermost first, the instructions that it reaches and its
            // first label.
            let owners: Vec<(&[bool], Label)> = chain
                .iter()
                .map(|(entry, base)| (&reach[entry][..], *base))
                .collect();

            // Maps a position of the original code to its label in the copy that owns it.
            let label = |at: Label| {
                owners
                    .iter()
                    .find(|owner| owner.0[at as usize])
                    .map(|owner| owner.1 + at)
            };
            let bound = |at: Label| base + span as Label + at;

            for (at, insn) in (0..).zip(&self.insns) {
                out.bind(bound(at));

                // Skip an instruction that belongs to a caller, or that this copy never reaches.
                if label(at) != Some(base + at) {
                    continue;
                }
                budget.spend(STEPS_PER_INSN + insn.targets().count())?;
                out.bind(base + at);
                out.line = self.lines[at as usize];
                let next = if at as usize + 1 < self.insns.len() {
                    label(at + 1)
                } else {
                    None
                };
                match *insn {
                    // The target already belongs to this copy or to one of its callers.
                    Insn::Jsr(target) if label(target).is_some() => {
                        return Err(Error::verify("a subroutine is recursive"));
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
                        out.push(Insn::Goto(continuation.ok_or_else(|| {
                            Error::verify("a `ret` has nowhere to return to")
                        })?));
                    }
                    _ => {
                        let mut copy = insn.clone();
                        for target in copy.targets_mut() {
                            *target = label(*target).unwrap_or(Label::MAX);
                        }
                        out.push(copy);
                        // If a caller owns the next instruction, falling through becomes a jump to
                        // the caller's copy of it.
                        if insn.can_continue() && next != Some(base + at + 1) {
                            out.push(Insn::Goto(next.ok_or_else(|| {
                                Error::verify("execution falls off the end of the code")
                            })?));
                        }
                    }
                }
            }

            out.bind(bound(self.insns.len() as Label));
            // Repeat each exception handler so that it covers this copy's instructions. Skip a
            // handler whose code neither this copy nor its callers can reach.
            for handler in &self.handlers {
                let Some(target) = label(handler.target) else {
                    continue;
                };
                let start = bound(handler.start);
                let end = bound(handler.end);
                out.add_handler(Handler {
                    start,
                    end,
                    target,
                    class: handler.class.clone(),
                });
            }
        }
        out.finish()
    }

    /// Returns which instructions can run from `entry` onwards, when each `jsr` is stepped over.
    fn reachable_from(&self, entry: Label, budget: &mut Budget) -> Result<Vec<bool>> {
        let mut reached = vec![false; self.insns.len() + 1];
        let mut pending = vec![entry];
        while let Some(at) = pending.pop() {
            let Some(insn) = self.insns.get(at as usize) else {
                continue;
            };
            if reached[at as usize] {
                continue;
            }
            reached[at as usize] = true;
            budget.spend(1 + self.handlers.len())?;

            if insn.can_continue() {
                pending.push(at + 1);
            }
            if !matches!(insn, Insn::Jsr(_)) {
                pending.extend(insn.targets());
            }
            let handlers = self
                .handlers
                .iter()
                .filter(|handler| (handler.start..handler.end).contains(&at));
            pending.extend(handlers.map(|handler| handler.target));
        }
        Ok(reached)
    }
}
