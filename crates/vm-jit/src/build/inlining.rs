//! Which calls are inlined. Sizes count the dex instructions that have run.

use std::rc::Rc;

use vm_dex::{Kind, Op as DexOp};
use vm_interp::Method;
use vm_interp::compiler::{MAX_REBUILT_BYTES, Rebuilt};

use super::body::Body;
use super::plan::Plan;
use super::{Analysed, Builder, Frame, Live};
use crate::ir::{Id, Op, Value};

/// No larger than the call that it replaces.
const TRIVIAL: usize = 8;
/// For a method that the interpreter has not sampled.
const SMALL: usize = 20;
const HOT: usize = 60;
/// For a hot method that is called in a loop, or is given an object whose class is known.
const PROMISING: usize = 140;
/// What one compilation may translate. Calls outside loops stop at half, to leave room for those inside.
const BUDGET: usize = 900;
const DEEPEST: usize = 14;
/// How many copies of a recursive method may be nested.
const RECURSION: usize = 2;

impl Builder<'_> {
    /// The callee's code, if a call with these arguments should be inlined here.
    pub(super) fn worth_inlining(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Option<Analysed> {
        let copies = self
            .frames
            .iter()
            .filter(|frame| frame.body.method == method)
            .count();
        let in_loop = self
            .frames
            .iter()
            .any(|frame| frame.plan.flow.loop_depth(frame.step) > 0);
        let room = if in_loop { BUDGET } else { BUDGET / 2 }.saturating_sub(self.size);
        let is_known =
            |&argument: &Value| matches!(self.graph[self.source(argument)].op, Op::New(_));
        let limit = if self.is_throwing() {
            TRIVIAL
        } else if self
            .frames
            .iter()
            .map(|frame| frame.body.method)
            .chain([method])
            .any(Method::is_frameless)
        {
            HOT
        } else if method.samples() == 0 {
            SMALL
        } else if copies == 0 && (in_loop || arguments.iter().any(is_known)) {
            PROMISING
        } else {
            HOT
        };
        let limit = limit.min(room).max(TRIVIAL);
        // Analysing a method takes time, and one this long has seldom run so few of its instructions.
        let is_huge = method.code()?.item().bytecode.len() as usize > 8 * limit;
        if self.depth() == DEEPEST || copies == RECURSION || is_huge || self.size > 2 * BUDGET {
            return None;
        }
        let outer_bytes: usize = self
            .frames
            .iter()
            .map(|frame| Rebuilt::bytes_for(frame.body.item.registers))
            .sum();
        if outer_bytes + Rebuilt::bytes_for(method.code()?.item().registers) > MAX_REBUILT_BYTES {
            return None;
        }
        let (vm, feedback) = (self.vm, self.feedback);
        let analyse = || {
            let body = Body::of(vm, method)?;
            let plan = Plan::new(&body, None, feedback);
            Some((Rc::new(body), Rc::new(plan)))
        };
        let (body, plan) = self
            .bodies
            .entry(Id(method))
            .or_insert_with(analyse)
            .clone()?;
        (plan.size <= limit && !body.is_unreached(0)).then_some((body, plan))
    }

    /// Whether the code here is on its way to a `throw`.
    fn is_throwing(&self) -> bool {
        self.frames
            .iter()
            .any(|frame: &Frame| frame.body.last_op(frame.plan.block(frame.step)) == DexOp::Throw)
    }

    pub(super) fn inline(
        &mut self,
        (body, plan): Analysed,
        arguments: &[Value],
    ) -> Live<Option<Value>> {
        let kind = Kind::of(body.method.return_letter());
        self.push_frame(body, plan);
        self.set_arguments(arguments);
        self.translate_frame();
        let returns = self.frames.pop().expect("it was pushed above").returns;
        self.join_results(&returns, kind)
    }
}
