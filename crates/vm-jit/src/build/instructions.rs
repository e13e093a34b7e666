//! Translates each dex instruction into instructions of the graph, with the checks that Java
//! requires.
//!
//! The interpreter *links* an instruction that names a class, member or string when it first runs
//! it, by resolving the name to a [`Link`]. A *node* is the index of a dex instruction.
//!
//! Field accesses, calls and branches are passed on to the modules `fields`, `calls` and `blocks`.

use vm_dex::{Access, BinOp, Cond, Instruction, Kind, Num, Op as DexOp};
use vm_heap::SizeClass;
use vm_interp::abi::Link;
use vm_interp::api::ClassRef;

use super::{Builder, Reachable, Unreachable};
use crate::ir::{Cc, DeoptReason, Fault, Id, Op, Place, RuntimeCall, Value};
use crate::optimize::fold::LONG_COMPARE;
use crate::runtime::leaves;

/// Returns the condition code for a dex comparison, which is always signed.
fn signed(cond: Cond) -> Cc {
    match cond {
        Cond::Eq => Cc::Equal,
        Cond::Ne => Cc::NotEqual,
        Cond::Lt => Cc::SignedLessThan,
        Cond::Ge => Cc::SignedGreaterThanOrEqual,
        Cond::Gt => Cc::SignedGreaterThan,
        Cond::Le => Cc::SignedLessThanOrEqual,
    }
}

impl Builder<'_> {
    /// Translates one instruction of the innermost frame, and stores its result.
    pub(super) fn translate(&mut self, node: usize) -> Reachable {
        self.frame_mut().node = node;
        let body = self.frame().body.clone();
        let instruction = &body.node(node).instruction;
        let result = match body.link(node) {
            Some(link) => self.translate_linked(instruction, link)?,
            None if body.never_ran(node) => self.deoptimize(DeoptReason::Unreached)?,
            None => self.translate_unlinked(instruction)?,
        };

        // These instructions leave their result for a following `move-result`. All others write
        // register A.
        let defers_result = matches!(
            instruction.op(),
            DexOp::Invoke(_)
                | DexOp::InvokePolymorphic
                | DexOp::InvokeCustom
                | DexOp::FilledNewArray
        );
        if defers_result {
            self.frame_mut().result = result;
        } else if let Some(value) = result {
            self.set(instruction.a, value);
        }
        Ok(())
    }

    /// Translates an instruction that needs no link, because it names no class, member or string.
    /// Returns its result if it has one.
    fn translate_unlinked(&mut self, instruction: &Instruction) -> Reachable<Option<Value>> {
        use DexOp::*;
        let &Instruction {
            a, b, c, literal, ..
        } = instruction;
        let zero = self.graph.int(0);
        Ok(Some(match instruction.op() {
            Move(_) => {
                // Verified code may move a register that holds nothing usable, or a value of the
                // wrong width. The destination then becomes unusable.
                let source = self.frame().registers[usize::from(b)];
                self.set_maybe(
                    a,
                    source.filter(|&value| self.fits_move(instruction, value)),
                );
                return Ok(None);
            }
            MoveResult(_) => self
                .frame()
                .result
                .expect("in verified code a move-result follows a result"),
            Const => self.graph.constant(literal, Kind::Single),
            ConstWide => self.graph.constant(literal, Kind::Wide),
            ArrayLength => {
                self.check_not_null(self.get(b))?;
                self.int(Op::Length, &[self.get(b)])
            }
            ArrayGet(access) => {
                self.check_index(self.get(b), self.get(c))?;
                self.compute(
                    Op::Load(Place::Element(access)),
                    &[self.get(b), self.get(c)],
                    access.kind(),
                )
            }
            Compare(Num::Long, _) => self.int(LONG_COMPARE, &[self.get(b), self.get(c)]),
            Compare(num, bias) => self.int(Op::Compare(num, bias), &[self.get(b), self.get(c)]),
            Unary(op, num) => self.compute(Op::Unary(op, num), &[self.get(b)], num.kind()),
            Convert(from, to) => self.compute(Op::Convert(from, to), &[self.get(b)], to.kind()),
            Binary(op, num) => self.arithmetic(op, num, self.get(b), self.get(c))?,
            BinaryLit(op) => {
                let literal = self.graph.constant(literal, Kind::Single);
                self.arithmetic(op, Num::Int, self.get(b), literal)?
            }
            _ => return self.translate_statement(instruction, zero).map(|()| None),
        }))
    }

    /// Returns whether the value has the width that this move instruction copies.
    fn fits_move(&self, instruction: &Instruction, value: Value) -> bool {
        self.graph.is_wide(value) == (instruction.op() == DexOp::Move(Kind::Wide))
    }

    /// Translates an instruction that needs no link and has no result.
    fn translate_statement(&mut self, instruction: &Instruction, zero: Value) -> Reachable {
        use DexOp::*;
        let &Instruction { a, b, c, .. } = instruction;
        let body = self.frame().body.clone();
        let pc = body.node(self.frame().node).pc;
        let target = || body.graph.block_at(instruction.target(pc));
        match instruction.op() {
            Nop | MoveException => {}
            ReturnVoid => return self.finish(None),
            Return(_) => return self.finish(Some(self.get(a))),
            op @ (MonitorEnter | MonitorExit) => {
                self.check_not_null(self.get(a))?;
                let (op, runtime_call) = if op == MonitorEnter {
                    (Op::Lock, RuntimeCall::Lock)
                } else {
                    (Op::Unlock, RuntimeCall::Unlock)
                };

                // *Probes* are the hooks through which diagnostic tools observe the VM. The inline
                // fast path does not call them, so the runtime does all locking while the lock
                // probes are on.
                let op = if self.vm.probes().contains(vm_interp::api::Probes::LOCKS) {
                    Op::CallRuntime
                } else {
                    op
                };
                self.append_seldom_throwing(op, &[self.get(a)], None, runtime_call);
            }
            FillArrayData => {
                self.check_not_null(self.get(a))?;
                self.append_throwing(
                    Op::CallRuntime,
                    &[self.get(a)],
                    None,
                    RuntimeCall::FillArray,
                );
            }
            ArrayPut(access) => {
                self.check_index(self.get(b), self.get(c))?;
                self.store_element(access, self.get(b), self.get(c), self.get(a))?;
            }
            Throw => {
                self.check_not_null(self.get(a))?;
                self.throw(self.get(a));
                return Err(Unreachable);
            }
            Goto => {
                self.go_to(target());
                return Err(Unreachable);
            }
            If(cond) => return self.branch(signed(cond), self.get(a), self.get(b), target()),
            IfZero(cond) => return self.branch(signed(cond), self.get(a), zero, target()),
            PackedSwitch | SparseSwitch => {
                let cases = body
                    .item
                    .bytecode
                    .switch(instruction.target(pc))
                    .expect("verified code")
                    .cases();
                let cases = cases.map(|(key, offset)| {
                    (key, body.graph.block_at(pc.wrapping_add_signed(offset)))
                });
                return self.switch(self.get(a), cases);
            }
            op => unreachable!("{op:?} has a result or a link"),
        }
        Ok(())
    }

    /// Translates an instruction that the interpreter has linked. Returns its result if it has one.
    fn translate_linked(
        &mut self,
        instruction: &Instruction,
        link: &Link,
    ) -> Reachable<Option<Value>> {
        let &Instruction { a, b, .. } = instruction;
        let class = match *link {
            Link::Constant(object) => return Ok(Some(self.graph.object(object))),
            Link::Field(field) => return self.access_field(instruction, field),
            Link::Call(ref callee) => return self.invoke(instruction, callee),
            Link::Class(class) => class,
        };
        Ok(Some(match instruction.op() {
            DexOp::CheckCast => {
                self.declare(self.get(a), Some(class));
                let fits = self.int(Op::Castable(Id(class)), &[self.get(a)]);
                let zero = self.graph.int(0);
                let fault = Fault::Cast(Id(class));
                self.check(Cc::NotEqual, fits, zero, fault, &[self.get(a)])?;
                return Ok(None);
            }
            DexOp::InstanceOf => self.int(Op::InstanceOf(Id(class)), &[self.get(b)]),
            DexOp::NewInstance => self.new_instance(class),
            DexOp::NewArray => self.new_array(class, self.get(b))?,
            DexOp::FilledNewArray => self.filled_new_array(instruction, class)?,
            op => unreachable!("{op:?} names no class"),
        }))
    }

    /// Allocates an array and fills it from the instruction's registers. Its elements are ints or
    /// references.
    fn filled_new_array(&mut self, instruction: &Instruction, class: ClassRef) -> Reachable<Value> {
        let length = self.graph.int(instruction.args.len() as i32);
        let array = self.new_array(class, length)?;
        let holds_objects = class
            .component()
            .is_some_and(|element| !element.is_primitive());
        let access = if holds_objects {
            Access::Object
        } else {
            Access::Single
        };
        for (index, register) in (0..).zip(instruction.args.iter()) {
            let index = self.graph.int(index);
            self.store_element(access, array, index, self.get(register))?;
        }
        Ok(array)
    }

    /// Translates a return. In an inlined method the block gets no terminator yet, because the
    /// builder later joins it to the code after the call.
    fn finish(&mut self, result: Option<Value>) -> Reachable {
        if self.depth() == 0 {
            self.statement(Op::Return, result.as_slice());
        } else {
            let block = self.block;
            self.frame_mut().returns.push((block, result));
        }
        Err(Unreachable)
    }

    /// Emits a binary operation. An integer division gets its check for zero, and a floating-point
    /// remainder becomes a call.
    fn arithmetic(&mut self, op: BinOp, num: Num, a: Value, b: Value) -> Reachable<Value> {
        match (op, num) {
            (BinOp::Div | BinOp::Rem, Num::Int | Num::Long) => {
                let zero = self.graph.constant(0, num.kind());
                self.check(Cc::NotEqual, b, zero, Fault::DivideByZero, &[])?;
            }
            (BinOp::Rem, Num::Double) => {
                return Ok(self.compute(Op::Leaf(leaves::remainder()), &[a, b], Kind::Wide));
            }
            // A remainder is exact, so computing it in doubles gives the same result.
            (BinOp::Rem, Num::Float) => {
                let [a, b] = [a, b].map(|value| {
                    self.compute(Op::Convert(Num::Float, Num::Double), &[value], Kind::Wide)
                });
                let remainder = self.arithmetic(op, Num::Double, a, b)?;
                return Ok(self.int(Op::Convert(Num::Double, Num::Float), &[remainder]));
            }
            _ => {}
        }
        Ok(self.binary(op, num, a, b))
    }

    /// Emits a bounds check. It also serves as the null check, because loading the length of null
    /// yields 0, which puts every index out of bounds.
    fn check_index(&mut self, array: Value, index: Value) -> Reachable {
        let length = self.int(Op::Length, &[array]);
        self.check(
            Cc::UnsignedLessThan,
            index,
            length,
            Fault::Index,
            &[array, index],
        )
    }

    /// Emits an array store, with its type check. The index must already have been checked.
    fn store_element(
        &mut self,
        access: Access,
        array: Value,
        index: Value,
        value: Value,
    ) -> Reachable {
        if access == Access::Object {
            let fits = self.int(Op::Storable, &[array, value]);
            let zero = self.graph.int(0);
            self.check(Cc::NotEqual, fits, zero, Fault::Store, &[array, value])?;
        }
        self.statement(Op::Store(Place::Element(access)), &[array, index, value]);
        Ok(())
    }

    /// Emits an allocation. Large and finalizable objects are always allocated by the runtime.
    pub(super) fn new_instance(&mut self, class: ClassRef) -> Value {
        self.ensure_initialized(class);
        let is_plain = SizeClass::of(class.shape().size() as usize).is_some()
            && !class.shape().is_finalizable();
        let op = if is_plain {
            Op::New(Id(class))
        } else {
            Op::CallRuntime
        };
        self.append_seldom_throwing(op, &[], Some(Kind::Object), RuntimeCall::New(Id(class)))
    }

    /// Emits the allocation of an array, after a check that its length is not negative.
    pub(super) fn new_array(&mut self, class: ClassRef, length: Value) -> Reachable<Value> {
        let zero = self.graph.int(0);
        self.check(
            Cc::SignedGreaterThanOrEqual,
            length,
            zero,
            Fault::NegativeSize,
            &[length],
        )?;
        Ok(self.append_seldom_throwing(
            Op::NewArray(Id(class)),
            &[length],
            Some(Kind::Object),
            RuntimeCall::NewArray(Id(class)),
        ))
    }

    /// Emits a call that initialises the class, unless that is known to be needless. A class can
    /// still be uninitialised at compile time, because code can become hot during its initialiser.
    pub(super) fn ensure_initialized(&mut self, class: ClassRef) {
        // A static method of the class runs only after initialisation has finished, or on the
        // thread that is performing it. Code in such a method, or inlined into it, therefore needs
        // no check.
        let is_inside =
            |method: &vm_interp::api::Method| method.is_static() && method.class() == class;
        if !class.is_initialized() && !self.frames.iter().any(|frame| is_inside(frame.body.method))
        {
            self.append_throwing(
                Op::CallRuntime,
                &[],
                None,
                RuntimeCall::Initialize(Id(class)),
            );
        }
    }
}
