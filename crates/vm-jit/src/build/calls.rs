//! Calls: finding the callee, by proof or by a guarded guess, and then inlining it or calling it.

use smallvec::SmallVec;
use vm_dex::{Access, BinOp, Instruction, Kind, Num};
use vm_interp::compiler::Callee;
use vm_interp::{Class, Method, Probes, Receivers};

use super::{Builder, Live};
use crate::feedback::Lesson;
use crate::ir::{Action, Args, Block, Cc, Exit, Id, Op, Place, Value};

/// A call with more classes of receiver than this goes through the vtable or the interface's table.
const MOST_CLASSES: usize = 3;

/// An open block, and the result that it brings.
type Arm = (Block, Option<Value>);

impl Builder<'_> {
    pub(super) fn invoke(
        &mut self,
        instruction: &Instruction,
        callee: &Callee,
    ) -> Live<Option<Value>> {
        if self.may_be_traced {
            self.expect_no_trace()?;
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
            Callee::Variable(site, guard, _) if self.may_bet_on_receiver() => {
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

    /// Deoptimises if a method trace is running, so that the interpreter makes the call and reports it.
    fn expect_no_trace(&mut self) -> Live {
        let zero = self.graph.int(0);
        let address = self
            .graph
            .constant(self.vm.probes_address() as i64, Kind::Wide);
        let probes = self.load(Place::Raw(Access::Boolean), &[zero, address], false);
        let mask = self.graph.int(Probes::CALLS.bits().into());
        let traced = self.binary(BinOp::And, Num::Int, probes, mask);
        self.expect(Cc::Equal, traced, zero, Exit::Traced)
    }

    /// The values in the instruction's registers, which hold arguments of these kinds.
    pub(super) fn arguments(
        &self,
        instruction: &Instruction,
        kinds: impl Iterator<Item = Kind>,
    ) -> Args {
        let mut position = 0;
        let register = |kind: Kind| {
            position += usize::from(kind.width());
            instruction.args.get(position - usize::from(kind.width()))
        };
        kinds
            .map_while(register)
            .map(|register| self.get(register))
            .collect()
    }

    /// The receiver, if there is one, is not null.
    pub(super) fn call_exact(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Live<Option<Value>> {
        if let Some(result) = self.intrinsic(method, arguments) {
            return result;
        }
        let result = match self.worth_inlining(method, arguments) {
            Some(code) => self.inline(code, arguments)?,
            None => self.call_directly(method, arguments),
        };
        let returned = || {
            method
                .unit()
                .resolved_type(method.dex().proto(method.proto()).return_type)
        };
        Ok(result.inspect(|&result| self.declare(result, returned())))
    }

    pub(super) fn call_directly(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Option<Value> {
        let address = self.graph.method(method);
        self.call(address, arguments, Kind::of(method.return_letter()))
    }

    pub(super) fn call(
        &mut self,
        method: Value,
        arguments: &[Value],
        result: Option<Kind>,
    ) -> Option<Value> {
        let call = self.throwing(
            Op::Call,
            &[&[method], arguments].concat(),
            result,
            Action::Rethrow,
        );
        result.map(|_| call)
    }

    pub(super) fn call_selected(
        &mut self,
        declared: &'static Method,
        seen: &Receivers,
        arguments: &[Value],
    ) -> Live<Option<Value>> {
        let receiver = arguments[0];
        if let Some(method) = self
            .graph
            .exact_class(receiver)
            .and_then(|class| class.selection(declared))
        {
            return self.call_exact(method, arguments);
        }
        let may_exit = self.may_bet_on_receiver();
        let mut counted = seen.classes.clone();
        counted.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        // The site's record mixes all its callers, and this one may know better.
        let (classes, may_exit): (SmallVec<[_; 4]>, _) = match self.likely_class(receiver) {
            Some(class) if class.selection(declared).is_some() => ([class][..].into(), may_exit),
            _ => (
                counted.into_iter().map(|(class, _)| class).collect(),
                may_exit && !seen.is_megamorphic(),
            ),
        };
        let targets: Option<Vec<_>> = classes
            .iter()
            .map(|&class| Some((class, class.selection(declared)?)))
            .collect();
        let targets = targets.unwrap_or_default();

        let is_shared = targets.len() > 1 && targets.iter().all(|other| other.1 == targets[0].1);
        let arms = if is_shared && self.is_inlined(targets[0].1, arguments) {
            self.test_method(declared, targets[0].1, arguments, may_exit)?
        } else if targets.len() == 1 && may_exit
            || targets.len() <= MOST_CLASSES
                && targets.iter().any(|it| self.is_inlined(it.1, arguments))
        {
            self.test_classes(declared, &targets, arguments, may_exit)
        } else {
            self.arm(|this| this.dispatch(declared, arguments))
                .into_iter()
                .collect()
        };
        self.join_results(&arms, Kind::of(declared.return_letter()))
    }

    fn may_bet_on_receiver(&self) -> bool {
        !self.feedback.has(
            self.frame().body.method,
            Lesson::Receiver(self.point(self.depth()).pc),
        )
    }

    fn likely_class(&self, object: Value) -> Option<&'static Class> {
        let source = self.source(object);
        self.graph
            .exact_class(source)
            .or_else(|| self.likely.get(&source).copied())
    }

    /// Notes that `value` is declared to be of this type, which tells its class if there are no subtypes.
    pub(super) fn declare(&mut self, value: Value, class: Option<&'static Class>) {
        if let Some(class) =
            class.filter(|class| class.has_no_subtypes() && self.graph.is_reference(value))
        {
            self.likely.insert(self.source(value), class);
        }
    }

    fn is_inlined(&mut self, method: &'static Method, arguments: &[Value]) -> bool {
        self.worth_inlining(method, arguments).is_some()
    }

    fn arm(&mut self, build: impl FnOnce(&mut Self) -> Live<Option<Value>>) -> Option<Arm> {
        build(self).ok().map(|result| (self.block, result))
    }

    /// Tests for each class in turn. Any other receiver, and null, leaves the code if it may, or else gets a real call.
    fn test_classes(
        &mut self,
        declared: &'static Method,
        targets: &[(&'static Class, &'static Method)],
        arguments: &[Value],
        may_exit: bool,
    ) -> Vec<Arm> {
        let (receiver, found, mut arms) = (
            self.source(arguments[0]),
            self.int(Op::ClassOf, &arguments[..1]),
            Vec::new(),
        );
        for (index, &(class, method)) in targets.iter().enumerate() {
            let expected = self.graph.class_word(class);
            let guess = self.likely.insert(receiver, class);
            let mut otherwise = None;
            arms.extend(self.arm(|this| {
                if may_exit && index == targets.len() - 1 {
                    this.expect(Cc::Equal, found, expected, Exit::Receiver)?;
                } else {
                    otherwise = Some(this.fork(Cc::Equal, found, expected));
                }
                this.call_exact(method, arguments)
            }));
            // After a lone guard the class is certain, for all that follows.
            if (targets.len() > 1 || !may_exit) && guess != Some(class) {
                self.likely.remove(&receiver);
            }
            let Some(otherwise) = otherwise else {
                return arms;
            };
            self.block = otherwise;
        }
        arms.extend(self.arm(|this| this.dispatch(declared, arguments)));
        arms
    }

    /// For receivers of several classes that share one implementation.
    fn test_method(
        &mut self,
        declared: &'static Method,
        method: &'static Method,
        arguments: &[Value],
        may_exit: bool,
    ) -> Live<Vec<Arm>> {
        let (found, expected) = (
            self.select(declared, arguments[0])?,
            self.graph.method(method),
        );
        if may_exit {
            self.expect(Cc::Equal, found, expected, Exit::Receiver)?;
            return Ok(self
                .arm(|this| this.call_exact(method, arguments))
                .into_iter()
                .collect());
        }
        let otherwise = self.fork(Cc::Equal, found, expected);
        let inlined = self.arm(|this| this.call_exact(method, arguments));
        self.block = otherwise;
        let result = self.call(found, arguments, Kind::of(declared.return_letter()));
        Ok(inlined.into_iter().chain([(self.block, result)]).collect())
    }

    fn dispatch(&mut self, declared: &'static Method, arguments: &[Value]) -> Live<Option<Value>> {
        let method = self.select(declared, arguments[0])?;
        Ok(self.call(method, arguments, Kind::of(declared.return_letter())))
    }

    /// The address of the receiver's implementation of a method.
    fn select(&mut self, declared: &'static Method, receiver: Value) -> Live<Value> {
        self.check_not_null(receiver)?;
        let class = self.int(Op::ClassOf, &[receiver]);
        Ok(match declared.vtable_index() {
            Some(index) => self.compute(Op::VirtualMethod(index as u32), &[class], Kind::Wide),
            None => {
                let (op, action) = (
                    Op::InterfaceMethod(Id(declared)),
                    Action::Select(Id(declared)),
                );
                self.seldom_throwing(op, &[class], Some(Kind::Wide), action)
            }
        })
    }
}
