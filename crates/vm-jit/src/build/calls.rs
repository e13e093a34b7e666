//! Translates calls: finds the callee, and then inlines it or calls it.
//!
//! A virtual or interface call is *devirtualised* where possible. If the receiver's class is known,
//! so is the callee. Otherwise the builder guesses from the classes that the interpreter's inline
//! cache has seen, and tests the guess in the code:
//!
//! ```text
//! shape.area()    =>    guard class_of(shape) == Circle; (the body of Circle.area)
//! ```
//!
//! A *guard* is a test that deoptimises if it fails. If a call's guard has failed before, other
//! receivers get an ordinary call instead of a deoptimisation. No guess depends on which classes
//! are loaded, so loading a class never invalidates code.

use smallvec::SmallVec;
use vm_dex::{Access, BinOp, Instruction, Kind, Num};
use vm_interp::abi::{Callee, Receivers};
use vm_interp::api::{ClassRef, Method, Probes};

use super::{Builder, Reachable};
use crate::ir::{Args, Block, Cc, DeoptReason, Id, Op, Place, RuntimeCall, Value};
use crate::trap_history::TrapRecord;

/// The most receiver classes that a call tests for. A call that has seen more goes through the
/// vtable or the interface table.
const MAX_RECEIVER_CLASSES: usize = 3;

/// A devirtualised call branches on its receiver, and each branch is an *arm*. This holds the arm's
/// last block, which has no terminator yet, and the value that the call returns in that arm.
type Arm = (Block, Option<Value>);

impl Builder<'_> {
    /// Translates an invoke instruction that the interpreter has resolved to `callee`, and returns
    /// its result if it has one.
    pub(super) fn invoke(
        &mut self,
        instruction: &Instruction,
        callee: &Callee,
    ) -> Reachable<Option<Value>> {
        if self.may_be_traced {
            self.speculate_no_trace()?;
        }

        match *callee {
            Callee::Nothing => Ok(None),
            Callee::Exact(method) => {
                let arguments = self.arguments(instruction, method.argument_kinds());
                if method.is_static() {
                    self.ensure_initialized(method.class());
                } else {
                    self.check_not_null(arguments[0])?;
                }
                self.call_exact(method, &arguments)
            }
            Callee::Selected(declared, ref receivers) => {
                let arguments = self.arguments(instruction, declared.argument_kinds());
                self.call_selected(declared, receivers, &arguments)
            }
            Callee::Variable(site, guard, _) if self.may_speculate_on_receiver() => {
                self.access_variable(site, &self.arguments(instruction, guard.argument_kinds()))
            }
            Callee::WithAppendix(method, appendix) | Callee::Variable(_, method, appendix) => {
                let mut arguments = self.arguments(instruction, method.argument_kinds());
                arguments.push(self.graph.object(appendix));
                self.call_exact(method, &arguments)
            }
            Callee::Handle(call, layout) => self.call_handle(instruction, call, layout),
        }
    }

    /// Emits a guard that deoptimises if the program is recording a *method trace*, a log of every
    /// call. The interpreter then makes the call and logs it.
    fn speculate_no_trace(&mut self) -> Reachable {
        let zero = self.graph.int(0);
        let address = self
            .graph
            .constant(self.vm.probes_address() as i64, Kind::Wide);
        let probes = self.load(Place::Raw(Access::Boolean), &[zero, address], false);
        let mask = self.graph.int(Probes::CALLS.bits().into());
        let traced = self.binary(BinOp::And, Num::Int, probes, mask);
        self.speculate(Cc::Equal, traced, zero, DeoptReason::Traced)
    }

    /// Returns the values in the instruction's argument registers, given the kinds of the
    /// arguments. A wide argument takes two registers.
    pub(super) fn arguments(
        &self,
        instruction: &Instruction,
        kinds: impl Iterator<Item = Kind>,
    ) -> Args {
        let mut arguments = Args::new();
        let mut position = 0;
        for kind in kinds {
            let Some(register) = instruction.args.get(position) else {
                break;
            };
            arguments.push(self.get(register));
            position += usize::from(kind.width());
        }
        arguments
    }

    /// Translates a call of a known method as an intrinsic, by inlining, or as a real call. The
    /// receiver, if there is one, must already have been checked for null.
    pub(super) fn call_exact(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Reachable<Option<Value>> {
        if let Some(result) = self.intrinsic(method, arguments) {
            return result;
        }

        let result = match self.worth_inlining(method, arguments) {
            Some(code) => self.inline(code, arguments)?,
            None => self.call_directly(method, arguments),
        };
        if let Some(result) = result {
            let return_type = method.dex().proto(method.proto()).return_type;
            self.declare(result, method.unit().resolved_type(return_type));
        }
        Ok(result)
    }

    /// Emits a real call of a known method.
    pub(super) fn call_directly(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Option<Value> {
        let address = self.graph.method(method);
        self.call(address, arguments, method.return_shorty().kind())
    }

    /// Emits a real call of the method whose address is the value `method`.
    pub(super) fn call(
        &mut self,
        method: Value,
        arguments: &[Value],
        result: Option<Kind>,
    ) -> Option<Value> {
        let call = self.append_throwing(
            Op::Call,
            &[&[method], arguments].concat(),
            result,
            RuntimeCall::Rethrow,
        );
        result.map(|_| call)
    }

    /// Translates a virtual or interface call of the method `declared`. `seen` has the receiver
    /// classes that the interpreter has recorded for the call.
    pub(super) fn call_selected(
        &mut self,
        declared: &'static Method,
        seen: &Receivers,
        arguments: &[Value],
    ) -> Reachable<Option<Value>> {
        let receiver = arguments[0];
        if let Some(method) = self
            .graph
            .exact_class(receiver)
            .and_then(|class| class.selection(declared))
        {
            return self.call_exact(method, arguments);
        }

        // `seen` mixes the receivers from all callers of the method that contains this call. Prefer
        // a guess about this particular receiver, if the builder has one.
        let mut may_deoptimize = self.may_speculate_on_receiver();
        let classes: SmallVec<[ClassRef; 4]> = match self.likely_class(receiver) {
            Some(class) if class.selection(declared).is_some() => [class][..].into(),
            _ => {
                // A *megamorphic* call has seen too many classes, and the interpreter has stopped
                // recording them. A guard on the recorded ones would probably fail.
                may_deoptimize &= !seen.is_megamorphic();
                let mut counted = seen.classes.clone();
                counted.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
                counted.into_iter().map(|(class, _)| class).collect()
            }
        };

        // Pair each expected class with its implementation. If some class has no implementation,
        // leave the list empty, so that the call gets an ordinary dispatch.
        let targets: Option<Vec<_>> = classes
            .iter()
            .map(|&class| Some((class, class.selection(declared)?)))
            .collect();
        let targets = targets.unwrap_or_default();

        let is_shared = targets.len() > 1 && targets.iter().all(|other| other.1 == targets[0].1);
        let is_monomorphic = targets.len() == 1 && may_deoptimize;
        let arms = if is_shared && self.is_inlined(targets[0].1, arguments) {
            // Several classes share one implementation. Testing for the method, and not for each
            // class, needs only one inlined copy of it.
            self.test_method(declared, targets[0].1, arguments, may_deoptimize)?
        } else if is_monomorphic || self.is_worth_testing(&targets, arguments) {
            // A guard on a single class pays even without inlining, because the call becomes direct
            // and the code after it knows the class.
            self.test_classes(declared, &targets, arguments, may_deoptimize)
        } else {
            // Tests would gain nothing over looking the method up in the receiver's class.
            Vec::from_iter(self.arm(|this| this.dispatch(declared, arguments)))
        };
        self.join_results(&arms, declared.return_shorty().kind())
    }

    /// Returns whether a test for each of these receiver classes pays: they must be few, and at
    /// least one of their methods must be inlined.
    fn is_worth_testing(
        &mut self,
        targets: &[(ClassRef, &'static Method)],
        arguments: &[Value],
    ) -> bool {
        targets.len() <= MAX_RECEIVER_CLASSES
            && targets
                .iter()
                .any(|&(_, method)| self.is_inlined(method, arguments))
    }

    /// Returns whether the current call may deoptimise for an unexpected receiver. It may unless
    /// earlier compiled code has already deoptimised here for that reason.
    fn may_speculate_on_receiver(&self) -> bool {
        !self.trap_history.has(
            self.frame().body.method,
            TrapRecord::UnexpectedReceiver(self.point(self.depth()).pc),
        )
    }

    /// Returns the class that the object probably has. Code that relies on this guess must test
    /// the object's class at run time.
    fn likely_class(&self, object: Value) -> Option<ClassRef> {
        let source = self.source(object);
        self.graph
            .exact_class(source)
            .or_else(|| self.likely_classes.get(&source).copied())
    }

    /// Records `class`, the declared type of `value`, as the guess for the value's class, but only
    /// if that type has no subtypes.
    pub(super) fn declare(&mut self, value: Value, class: Option<ClassRef>) {
        if let Some(class) = class
            && class.has_no_subtypes()
            && self.graph.is_reference(value)
        {
            self.likely_classes.insert(self.source(value), class);
        }
    }

    /// Returns whether a call of the method with these arguments would be inlined here.
    fn is_inlined(&mut self, method: &'static Method, arguments: &[Value]) -> bool {
        self.worth_inlining(method, arguments).is_some()
    }

    /// Runs `build`, which emits one [`Arm`] starting in the current block. Returns `None` if the
    /// emitted code always throws or deoptimises, so that the arm never reaches the code after the
    /// call.
    fn arm(&mut self, build: impl FnOnce(&mut Self) -> Reachable<Option<Value>>) -> Option<Arm> {
        build(self).ok().map(|result| (self.block, result))
    }

    /// Tests the receiver for each class in turn, and calls or inlines that class's method. Any
    /// other receiver, and null, deoptimises if `may_deoptimize` is set, and otherwise gets an
    /// ordinary dispatch.
    fn test_classes(
        &mut self,
        declared: &'static Method,
        targets: &[(ClassRef, &'static Method)],
        arguments: &[Value],
        may_deoptimize: bool,
    ) -> Vec<Arm> {
        let receiver = self.source(arguments[0]);
        let found = self.int(Op::ClassOf, &arguments[..1]);
        let mut arms = Vec::new();
        for (index, &(class, method)) in targets.iter().enumerate() {
            let expected = self.graph.class_id(class);
            let earlier_guess = self.likely_classes.insert(receiver, class);
            let mut otherwise = None;
            arms.extend(self.arm(|this| {
                if may_deoptimize && index == targets.len() - 1 {
                    this.speculate(Cc::Equal, found, expected, DeoptReason::Receiver)?;
                } else {
                    otherwise = Some(this.fork(Cc::Equal, found, expected));
                }
                this.call_exact(method, arguments)
            }));
            // `class` was noted above as the receiver's likely class, for the code in this arm. If
            // this is the only arm and any other class deoptimises, the note also holds after the
            // call. Otherwise remove it, unless the same note was there before.
            if (targets.len() > 1 || !may_deoptimize) && earlier_guess != Some(class) {
                self.likely_classes.remove(&receiver);
            }
            let Some(otherwise) = otherwise else {
                return arms;
            };
            self.block = otherwise;
        }

        arms.extend(self.arm(|this| this.dispatch(declared, arguments)));
        arms
    }

    /// Looks up the receiver's method and compares it with `method`, which is then inlined. One
    /// such test covers all the classes that share the implementation.
    fn test_method(
        &mut self,
        declared: &'static Method,
        method: &'static Method,
        arguments: &[Value],
        may_deoptimize: bool,
    ) -> Reachable<Vec<Arm>> {
        let found = self.select(declared, arguments[0])?;
        let expected = self.graph.method(method);
        if may_deoptimize {
            self.speculate(Cc::Equal, found, expected, DeoptReason::Receiver)?;
            return Ok(self
                .arm(|this| this.call_exact(method, arguments))
                .into_iter()
                .collect());
        }

        let otherwise = self.fork(Cc::Equal, found, expected);
        let inlined = self.arm(|this| this.call_exact(method, arguments));
        self.block = otherwise;
        let result = self.call(found, arguments, declared.return_shorty().kind());
        Ok(inlined.into_iter().chain([(self.block, result)]).collect())
    }

    /// Emits an ordinary virtual or interface call.
    fn dispatch(
        &mut self,
        declared: &'static Method,
        arguments: &[Value],
    ) -> Reachable<Option<Value>> {
        let method = self.select(declared, arguments[0])?;
        Ok(self.call(method, arguments, declared.return_shorty().kind()))
    }

    /// Checks the receiver for null, and looks up the address of its implementation of `declared`.
    fn select(&mut self, declared: &'static Method, receiver: Value) -> Reachable<Value> {
        self.check_not_null(receiver)?;
        let class = self.int(Op::ClassOf, &[receiver]);
        Ok(match declared.vtable_index() {
            Some(index) => self.compute(Op::VirtualMethod(index as u32), &[class], Kind::Wide),
            None => {
                let op = Op::InterfaceMethod(Id(declared));
                let runtime_call = RuntimeCall::Select(Id(declared));
                self.append_seldom_throwing(op, &[class], Some(Kind::Wide), runtime_call)
            }
        })
    }
}
