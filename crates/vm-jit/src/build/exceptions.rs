//! Checks, and the way from an exception to its handler.
//!
//! Most handlers never run. Until one has, the way to it is no part of the graph: the site just has the state with
//! which the interpreter can take the exception there.

use vm_dex::{Kind, Op as DexOp};

use super::{Builder, Dead, Live, write_register};
use crate::ir::{Action, Cc, Fault, Id, Inst, OnThrow, Op, Site, Value};
use crate::optimize::fold;

impl Builder<'_> {
    /// The innermost of the first `frames` frames that stands in a try.
    fn catching_frame(&self, frames: usize) -> Option<usize> {
        self.frames[..frames]
            .iter()
            .rposition(|frame| !frame.body.handlers(frame.node).is_empty())
    }

    fn has_compiled_handlers(&self, depth: usize) -> bool {
        let frame = &self.frames[depth];
        frame.plan.has_handlers(frame.node)
    }

    fn goes_to_compiled_handlers(&self) -> bool {
        self.catching_frame(self.frames.len())
            .is_some_and(|depth| self.has_compiled_handlers(depth))
    }

    /// `inst` with a site in the frame at `depth`, from which an exception leaves the compiled code.
    fn throwing_from(&mut self, depth: usize, inst: Inst, action: Action) -> Inst {
        let (mut on_throw, mut state) = (OnThrow::Propagate, Default::default());
        if let Some(catching) = self.catching_frame(depth + 1) {
            let frame = &self.frames[catching];
            let live = frame.body.live_in_handlers(frame.node);
            (on_throw, state) = (
                OnThrow::Interpret,
                self.state(catching, frame.node, &live, &frame.registers),
            );
        }
        let site = Site {
            point: self.point(depth),
            action,
            on_throw,
            registers: state.0,
        };
        Inst {
            site: Some(self.graph.sites.push(site)),
            state: state.1,
            ..inst
        }
    }

    /// Adds an instruction that throws so seldom that the interpreter may always handle it.
    pub(super) fn seldom_throwing(
        &mut self,
        op: Op,
        args: &[Value],
        kind: Option<Kind>,
        action: Action,
    ) -> Value {
        let inst = self.throwing_from(self.depth(), Inst::new(op, args, kind), action);
        self.append(inst)
    }

    /// Adds a call or a request.
    pub(super) fn throwing(
        &mut self,
        op: Op,
        args: &[Value],
        kind: Option<Kind>,
        action: Action,
    ) -> Value {
        if !self.goes_to_compiled_handlers() {
            return self.seldom_throwing(op, args, kind, action);
        }
        let (result, exception) = self.observed(Inst::new(op, args, kind), action);
        let null = self.graph.int(0);
        let threw = self.fork(Cc::Equal, exception, null);
        let normal = std::mem::replace(&mut self.block, threw);
        self.throw(exception);
        self.block = normal;
        result
    }

    /// Adds the instruction, and returns its result and its exception.
    fn observed(&mut self, inst: Inst, action: Action) -> (Value, Value) {
        let site = Site {
            point: self.point(self.depth()),
            action,
            on_throw: OnThrow::Continue,
            registers: Vec::new(),
        };
        let site = Some(self.graph.sites.push(site));
        let result = self.append(Inst { site, ..inst });
        (
            result,
            self.append(Inst::new(Op::Thrown, &[result], Some(Kind::Object))),
        )
    }

    /// Throws `fault`, which is about `operands`, unless `a cc b`.
    pub(super) fn check(
        &mut self,
        cc: Cc,
        a: Value,
        b: Value,
        fault: Fault,
        operands: &[Value],
    ) -> Live {
        let (cc, a, b) = fold::condition(&mut self.graph, cc, a, b);
        let (known, action) = (fold::decide(&self.graph, cc, a, b), Action::Fault(fault));
        if known == Some(true) {
            return Ok(());
        }
        if self.goes_to_compiled_handlers() {
            // What follows a check that is bound to fail is not translated: its constants may have the wrong types.
            let mut passed = None;
            if known.is_none() {
                let failed = self.fork(cc, a, b);
                passed = Some(std::mem::replace(&mut self.block, failed));
            }
            self.graph.blocks[self.block].cold = true;
            let (_, exception) = self.observed(Inst::new(Op::Request, operands, None), action);
            self.throw(exception);
            self.block = passed.ok_or(Dead)?;
        } else if known == Some(false) {
            self.seldom_throwing(Op::Leave, operands, None, action);
            return Err(Dead);
        } else {
            self.seldom_throwing(Op::Guard(cc), &[&[a, b], operands].concat(), None, action);
        }
        Ok(())
    }

    pub(super) fn check_not_null(&mut self, object: Value) -> Live {
        let null = self.graph.int(0);
        self.check(Cc::NotEqual, object, null, Fault::NullPointer, &[])
    }

    /// Closes the open block with the search for a handler.
    pub(super) fn throw(&mut self, exception: Value) {
        self.graph.blocks[self.block].cold = true;
        let mut frames = self.frames.len();
        let last = loop {
            let Some(depth) = self.catching_frame(frames) else {
                break 0;
            };
            match self
                .has_compiled_handlers(depth)
                .then(|| self.try_handlers(depth, exception))
            {
                Some(Err(Dead)) => return,
                Some(Ok(true)) => frames = depth,
                Some(Ok(false)) | None => break depth,
            }
        };
        let mut throw = Inst::new(Op::Throw, &[exception], None);
        throw = match self.catching_frame(frames) {
            Some(_) => self.throwing_from(last, throw, Action::Rethrow),
            None => Inst {
                site: self.at_plain_site(Op::Throw, Action::Rethrow).site,
                ..throw
            },
        };
        self.append(throw);
    }

    /// Sends the exception to each handler that it fits. Returns false at one whose class is still unresolved.
    fn try_handlers(&mut self, depth: usize, exception: Value) -> Live<bool> {
        let body = self.frames[depth].body.clone();
        for handler in body.handlers(self.frames[depth].node) {
            let mut next = None;
            if let Some(index) = handler.catch_type {
                let Some(class) = body.method.unit().resolved_type(index) else {
                    return Ok(false);
                };
                let (fits, zero) = (
                    self.int(Op::InstanceOf(Id(class)), &[exception]),
                    self.graph.int(0),
                );
                next = Some(self.fork(Cc::NotEqual, fits, zero));
            }
            let (first, mut registers) = (
                body.node(body.node_at(handler.target)),
                self.frames[depth].registers.clone(),
            );
            if first.instruction.op() == DexOp::MoveException {
                write_register(
                    &self.graph,
                    &mut registers,
                    first.instruction.a,
                    Some(exception),
                );
            }
            self.add_edge(depth, first.block as usize, registers);
            self.block = next.ok_or(Dead)?;
        }
        Ok(true)
    }
}
