//! The inlining heuristics, and the inlining itself.
//!
//! A callee is inlined if its size is within a limit that depends on how hot the callee is, on how
//! much the call is likely to gain, and on how much has been inlined already. A method's *size* is
//! the number of its dex instructions that the builder would translate, which leaves out code that
//! has never run.

use std::rc::Rc;

use vm_dex::Op as DexOp;
use vm_interp::abi::{DeoptimizedFrame, MAX_DEOPTIMIZED_BYTES};
use vm_interp::api::Method;

use super::body::Body;
use super::plan::Plan;
use super::{Analysed, Builder, Reachable};
use crate::ir::{Id, Op, Value};

/// The lowest size limit that any call gets. A callee of this size is *trivial*: its code is no
/// larger than the call that it replaces.
const TRIVIAL_SIZE: usize = 8;
/// The size limit for a callee that has no samples. The interpreter takes *samples* of the method
/// that it is running, in order to find hot methods.
const UNSAMPLED_SIZE: usize = 20;
/// The size limit for a *hot* callee, which here is any callee that has been sampled.
const HOT_SIZE: usize = 60;
/// The size limit for a hot callee that is called in a loop, or that is passed a new object.
/// Inlining may let escape analysis remove that object's allocation.
const PROMISING_SIZE: usize = 140;
/// The total size that one compilation may translate. Calls outside loops may use only half, to
/// leave room for calls inside loops. Trivial callees are inlined until twice the budget is spent.
const BUDGET: usize = 900;
/// The deepest nesting of inlined calls.
const MAX_DEPTH: usize = 14;
/// How many copies of a recursive method may be nested.
const MAX_RECURSIVE_COPIES: usize = 2;
/// A callee is not even analysed if its length in 16-bit code units exceeds the size limit
/// multiplied by this factor. Analysis takes time, and in such a long method the part that has run
/// seldom fits the limit.
const CODE_UNITS_PER_SIZE: usize = 8;

impl Builder<'_> {
    /// Returns the analysed callee if a call with these arguments should be inlined here.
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
        let limit = self.size_limit(method, arguments, copies > 0);
        let is_huge = method.code()?.item().bytecode.len() as usize > CODE_UNITS_PER_SIZE * limit;
        if self.depth() == MAX_DEPTH
            || copies == MAX_RECURSIVE_COPIES
            || is_huge
            || self.size > 2 * BUDGET
        {
            return None;
        }

        // A deoptimisation must be able to fit all its frames in the space that the interpreter
        // reserves on its stack.
        let outer_bytes: usize = self
            .frames
            .iter()
            .map(|frame| DeoptimizedFrame::bytes_for(frame.body.item.registers))
            .sum();
        if outer_bytes + DeoptimizedFrame::bytes_for(method.code()?.item().registers)
            > MAX_DEOPTIMIZED_BYTES
        {
            return None;
        }

        let vm = self.vm;
        let trap_history = self.trap_history;
        let analyse = || {
            let body = Body::of(vm, method)?;
            let plan = Plan::new(&body, None, trap_history);
            Some((Rc::new(body), Rc::new(plan)))
        };
        let (body, plan) = self
            .bodies
            .entry(Id(method))
            .or_insert_with(analyse)
            .clone()?;
        (plan.size <= limit && !body.is_unreached(0)).then_some((body, plan))
    }

    /// Returns the greatest size that the callee may have in order to be inlined here.
    fn size_limit(
        &self,
        method: &'static Method,
        arguments: &[Value],
        is_recursive: bool,
    ) -> usize {
        let in_loop = self
            .frames
            .iter()
            .any(|frame| frame.plan.flow.loop_depth(frame.step) > 0);
        // The interpreter mostly runs a *frameless* method as an intrinsic, without entering it.
        // Such a method and its callees therefore get few samples, however hot they are.
        let involves_frameless = method.is_frameless()
            || self
                .frames
                .iter()
                .any(|frame| frame.body.method.is_frameless());
        let is_new = |&argument: &Value| matches!(self.graph[self.source(argument)].op, Op::New(_));

        let limit = if self.is_throwing() {
            TRIVIAL_SIZE
        } else if involves_frameless {
            HOT_SIZE
        } else if method.samples() == 0 {
            UNSAMPLED_SIZE
        } else if !is_recursive && (in_loop || arguments.iter().any(is_new)) {
            PROMISING_SIZE
        } else {
            HOT_SIZE
        };

        let budget = if in_loop { BUDGET } else { BUDGET / 2 };
        limit
            .min(budget.saturating_sub(self.size))
            .max(TRIVIAL_SIZE)
    }

    /// Returns whether the current dex block of any frame ends in a `throw`. Such code seldom runs.
    fn is_throwing(&self) -> bool {
        self.frames
            .iter()
            .any(|frame| frame.body.last_op(frame.plan.block(frame.step)) == DexOp::Throw)
    }

    /// Translates the callee's body in place of a call, and returns its result if it has one.
    pub(super) fn inline(
        &mut self,
        (body, plan): Analysed,
        arguments: &[Value],
    ) -> Reachable<Option<Value>> {
        let kind = body.method.return_shorty().kind();
        self.push_frame(body, plan);
        self.set_arguments(arguments);
        self.translate_frame();
        let returns = self.frames.pop().expect("it was pushed above").returns;
        self.join_results(&returns, kind)
    }
}
