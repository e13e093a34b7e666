//! Translates run-time checks, and the control flow from an exception to its handler.
//!
//! Most handlers never run, so a handler is compiled only after an exception has been thrown in its
//! try range. Until then, an instruction in that range deoptimises when it throws, and the
//! interpreter takes the exception to the handler. Once the handlers are compiled, each such
//! instruction is followed by an explicit test for an exception and a branch to them.
//!
//! A *frame* here is the compiled method, at depth 0, or a method inlined into it, which is one
//! deeper than its caller. An instruction's [`Site`] tells the runtime where in the dex code the
//! instruction is, and what to do if it throws.

use vm_dex::{Kind, Op as DexOp};

use super::{Builder, Reachable, Unreachable, write_register};
use crate::ir::{Cc, Fault, Id, Inst, OnThrow, Op, RuntimeCall, Site, Value};
use crate::optimize::fold;

impl Builder<'_> {
    /// Returns the depth of the innermost frame whose current instruction is in a try. Only the
    /// outermost `frames` frames are searched.
    fn catching_frame(&self, frames: usize) -> Option<usize> {
        self.frames[..frames]
            .iter()
            .rposition(|frame| !frame.body.handlers(frame.node).is_empty())
    }

    /// Returns whether the handlers for the current instruction of the frame at `depth` are
    /// compiled.
    fn has_compiled_handlers(&self, depth: usize) -> bool {
        let frame = &self.frames[depth];
        frame.plan.has_handlers(frame.node)
    }

    /// Returns whether an exception from the current instruction would first meet handlers that are
    /// compiled.
    fn goes_to_compiled_handlers(&self) -> bool {
        self.catching_frame(self.frames.len())
            .is_some_and(|depth| self.has_compiled_handlers(depth))
    }

    /// Gives `inst` a site in the frame at `depth`, for an exception that no compiled handler will
    /// catch. If that frame or one of its callers is in a try range, the exception causes a
    /// deoptimisation, and the interpreter finds the handler. Otherwise the compiled method returns
    /// the exception to its caller.
    fn throwing_inst_at(&mut self, depth: usize, inst: Inst, runtime_call: RuntimeCall) -> Inst {
        let mut site = Site {
            point: self.point(depth),
            runtime_call,
            on_throw: OnThrow::Propagate,
            registers: Vec::new(),
        };
        let mut state = Vec::new();
        if let Some(catching) = self.catching_frame(depth + 1) {
            let frame = &self.frames[catching];
            let live = frame.body.live_in_handlers(frame.node);
            site.on_throw = OnThrow::Deoptimize;
            (site.registers, state) = self.state(catching, frame.node, &live, &frame.registers);
        }
        Inst {
            site: Some(self.graph.sites.push(site)),
            state,
            ..inst
        }
    }

    /// Appends an instruction that throws so seldom that its exception is always left to the
    /// interpreter, even if the handlers are compiled.
    pub(super) fn append_seldom_throwing(
        &mut self,
        op: Op,
        args: &[Value],
        kind: Option<Kind>,
        runtime_call: RuntimeCall,
    ) -> Value {
        let inst = self.throwing_inst_at(self.depth(), Inst::new(op, args, kind), runtime_call);
        self.append(inst)
    }

    /// Appends a Java call or a runtime call, followed by the branch to its handlers if they are
    /// compiled.
    pub(super) fn append_throwing(
        &mut self,
        op: Op,
        args: &[Value],
        kind: Option<Kind>,
        runtime_call: RuntimeCall,
    ) -> Value {
        if !self.goes_to_compiled_handlers() {
            return self.append_seldom_throwing(op, args, kind, runtime_call);
        }

        let (result, exception) =
            self.append_observing_exception(Inst::new(op, args, kind), runtime_call);
        let null = self.graph.int(0);
        let threw = self.fork(Cc::Equal, exception, null);
        let normal = std::mem::replace(&mut self.block, threw);
        self.throw(exception);
        self.block = normal;
        result
    }

    /// Appends an instruction after which the code continues even if it throws. Returns its result
    /// and its exception, which is null if there was none.
    fn append_observing_exception(
        &mut self,
        inst: Inst,
        runtime_call: RuntimeCall,
    ) -> (Value, Value) {
        let site = Site {
            point: self.point(self.depth()),
            runtime_call,
            on_throw: OnThrow::Continue,
            registers: Vec::new(),
        };
        let site = Some(self.graph.sites.push(site));
        let result = self.append(Inst { site, ..inst });
        let exception = self.append(Inst::new(Op::Thrown, &[result], Some(Kind::Object)));
        (result, exception)
    }

    /// Emits a check that throws the exception for `fault` unless `a cc b`. The runtime makes the
    /// exception's message from `operands`.
    pub(super) fn check(
        &mut self,
        cc: Cc,
        a: Value,
        b: Value,
        fault: Fault,
        operands: &[Value],
    ) -> Reachable {
        let (cc, a, b) = fold::condition(&mut self.graph, cc, a, b);
        let known = fold::decide(&self.graph, cc, a, b);
        let runtime_call = RuntimeCall::Fault(fault);
        if known == Some(true) {
            return Ok(());
        }

        if self.goes_to_compiled_handlers() {
            // The code after a check that always fails is not translated, because its constants may
            // have the wrong types.
            let mut passed = None;
            if known.is_none() {
                let failed = self.fork(cc, a, b);
                passed = Some(std::mem::replace(&mut self.block, failed));
            }
            self.graph.blocks[self.block].cold = true;
            let (_, exception) = self.append_observing_exception(
                Inst::new(Op::CallRuntime, operands, None),
                runtime_call,
            );
            self.throw(exception);
            self.block = passed.ok_or(Unreachable)?;
        } else if known == Some(false) {
            self.append_seldom_throwing(Op::Trap, operands, None, runtime_call);
            return Err(Unreachable);
        } else {
            self.append_seldom_throwing(
                Op::Guard(cc),
                &[&[a, b], operands].concat(),
                None,
                runtime_call,
            );
        }
        Ok(())
    }

    pub(super) fn check_not_null(&mut self, object: Value) -> Reachable {
        let null = self.graph.int(0);
        self.check(Cc::NotEqual, object, null, Fault::NullPointer, &[])
    }

    /// Ends the current block by throwing `exception`. The exception is tested against the compiled
    /// handlers of each frame, from the innermost outwards, and leaves the compiled code if none of
    /// them catches it.
    pub(super) fn throw(&mut self, exception: Value) {
        self.graph.blocks[self.block].cold = true;

        // `frames` counts the frames that are still to be searched, and `last` is the depth at
        // which the compiled search ends.
        let mut frames = self.frames.len();
        let last = loop {
            let Some(depth) = self.catching_frame(frames) else {
                break 0;
            };
            if !self.has_compiled_handlers(depth) {
                break depth;
            }
            match self.try_handlers(depth, exception) {
                Err(Unreachable) => return,
                Ok(true) => frames = depth,
                Ok(false) => break depth,
            }
        };

        let mut throw = Inst::new(Op::Throw, &[exception], None);
        throw = match self.catching_frame(frames) {
            Some(_) => self.throwing_inst_at(last, throw, RuntimeCall::Rethrow),
            None => Inst {
                site: self
                    .inst_without_state(Op::Throw, RuntimeCall::Rethrow)
                    .site,
                ..throw
            },
        };
        self.append(throw);
    }

    /// Emits a type test and a branch for each handler of the frame at `depth`. Returns true if it
    /// tested them all, and false if it stopped at a handler whose class is unresolved. Returns
    /// `Unreachable` if it met a catch-all handler, which no exception gets past.
    fn try_handlers(&mut self, depth: usize, exception: Value) -> Reachable<bool> {
        let body = self.frames[depth].body.clone();
        for handler in body.handlers(self.frames[depth].node) {
            let mut next = None;
            if let Some(index) = handler.catch_type {
                let Some(class) = body.method.unit().resolved_type(index) else {
                    return Ok(false);
                };
                let fits = self.int(Op::InstanceOf(Id(class)), &[exception]);
                let zero = self.graph.int(0);
                next = Some(self.fork(Cc::NotEqual, fits, zero));
            }

            let first = body.node(body.node_at(handler.target));
            let mut registers = self.frames[depth].registers.clone();
            if first.instruction.op() == DexOp::MoveException {
                write_register(
                    &self.graph,
                    &mut registers,
                    first.instruction.a,
                    Some(exception),
                );
            }
            self.add_edge(depth, first.block as usize, registers);
            self.block = next.ok_or(Unreachable)?;
        }
        Ok(true)
    }
}
