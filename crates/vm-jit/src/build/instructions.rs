//! What each dex instruction becomes.

use vm_dex::{Access, BinOp, Cond, Instruction, Kind, Num, Op as DexOp};
use vm_heap::SizeClass;
use vm_interp::Class;
use vm_interp::compiler::Link;

use super::{Builder, Dead, Live};
use crate::ir::{Action, Cc, Exit, Fault, Id, Op, Place, Value};
use crate::optimize::fold::LONG_COMPARE;
use crate::runtime::leaves;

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
    pub(super) fn translate(&mut self, node: usize) -> Live {
        self.frame_mut().node = node;
        let body = self.frame().body.clone();
        let instruction = &body.node(node).instruction;
        let result = match body.link(node) {
            Some(link) => self.linked(instruction, link)?,
            None if body.never_ran(node) => self.exit(Exit::Unreached)?,
            None => self.plain(instruction)?,
        };
        match result {
            _ if matches!(
                instruction.op(),
                DexOp::Invoke(_)
                    | DexOp::InvokePolymorphic
                    | DexOp::InvokeCustom
                    | DexOp::FilledNewArray
            ) =>
            {
                self.frame_mut().result = result;
            }
            Some(value) => self.set(instruction.a, value),
            None => {}
        }
        Ok(())
    }

    /// An instruction that names no class and no member.
    fn plain(&mut self, instruction: &Instruction) -> Live<Option<Value>> {
        use DexOp::*;
        let (
            &Instruction {
                a, b, c, literal, ..
            },
            zero,
        ) = (instruction, self.graph.int(0));
        Ok(Some(match instruction.op() {
            Move(_) => {
                // What is moved may be unusable.
                self.set_maybe(
                    a,
                    self.frame().registers[usize::from(b)]
                        .filter(|&it| self.fits_move(instruction, it)),
                );
                return Ok(None);
            }
            MoveResult(_) => self
                .frame()
                .result
                .expect("verified code moves only a result that there is"),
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
            _ => return self.statement_of(instruction, zero).map(|()| None),
        }))
    }

    fn fits_move(&self, instruction: &Instruction, value: Value) -> bool {
        self.graph.is_wide(value) == (instruction.op() == DexOp::Move(Kind::Wide))
    }

    fn statement_of(&mut self, instruction: &Instruction, zero: Value) -> Live {
        use DexOp::*;
        let (&Instruction { a, b, c, .. }, body) = (instruction, self.frame().body.clone());
        let pc = body.node(self.frame().node).pc;
        let target = || body.graph.block_at(instruction.target(pc));
        match instruction.op() {
            Nop | MoveException => {}
            ReturnVoid => return self.finish(None),
            Return(_) => return self.finish(Some(self.get(a))),
            op @ (MonitorEnter | MonitorExit) => {
                self.check_not_null(self.get(a))?;
                let (op, action) = if op == MonitorEnter {
                    (Op::Lock, Action::Lock)
                } else {
                    (Op::Unlock, Action::Unlock)
                };
                // Only the runtime reports to the probes.
                let op = if self.vm.probes().contains(vm_interp::Probes::LOCKS) {
                    Op::Request
                } else {
                    op
                };
                self.seldom_throwing(op, &[self.get(a)], None, action);
            }
            FillArrayData => {
                self.check_not_null(self.get(a))?;
                self.throwing(Op::Request, &[self.get(a)], None, Action::FillArray);
            }
            ArrayPut(access) => {
                self.check_index(self.get(b), self.get(c))?;
                self.store_element(access, self.get(b), self.get(c), self.get(a))?;
            }
            Throw => {
                self.check_not_null(self.get(a))?;
                self.throw(self.get(a));
                return Err(Dead);
            }
            Goto => {
                self.go_to(target());
                return Err(Dead);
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

    fn linked(&mut self, instruction: &Instruction, link: &Link) -> Live<Option<Value>> {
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
                let (fits, zero) = (
                    self.int(Op::Castable(Id(class)), &[self.get(a)]),
                    self.graph.int(0),
                );
                return self
                    .check(
                        Cc::NotEqual,
                        fits,
                        zero,
                        Fault::Cast(Id(class)),
                        &[self.get(a)],
                    )
                    .map(|()| None);
            }
            DexOp::InstanceOf => self.int(Op::InstanceOf(Id(class)), &[self.get(b)]),
            DexOp::NewInstance => self.new_instance(class),
            DexOp::NewArray => self.new_array(class, self.get(b))?,
            DexOp::FilledNewArray => {
                let length = self.graph.int(instruction.args.len() as i32);
                let array = self.new_array(class, length)?;
                let holds_objects = class
                    .component()
                    .is_some_and(|element| !element.is_primitive());
                for (index, register) in (0..).zip(instruction.args.iter()) {
                    let (index, access) = (
                        self.graph.int(index),
                        if holds_objects {
                            Access::Object
                        } else {
                            Access::Single
                        },
                    );
                    self.store_element(access, array, index, self.get(register))?;
                }
                array
            }
            op => unreachable!("{op:?} names no class"),
        }))
    }

    fn finish(&mut self, result: Option<Value>) -> Live {
        if self.depth() == 0 {
            self.statement(Op::Return, result.as_slice());
        } else {
            let block = self.block;
            self.frame_mut().returns.push((block, result));
        }
        Err(Dead)
    }

    fn arithmetic(&mut self, op: BinOp, num: Num, a: Value, b: Value) -> Live<Value> {
        match (op, num) {
            (BinOp::Div | BinOp::Rem, Num::Int | Num::Long) => {
                let zero = self.graph.constant(0, num.kind());
                self.check(Cc::NotEqual, b, zero, Fault::DivideByZero, &[])?;
            }
            (BinOp::Rem, Num::Double) => {
                return Ok(self.compute(Op::Leaf(leaves::remainder()), &[a, b], Kind::Wide));
            }
            // A remainder is exact, so the wider type gives the same one.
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

    /// Null has length 0, so this checks for that too.
    fn check_index(&mut self, array: Value, index: Value) -> Live {
        let length = self.int(Op::Length, &[array]);
        self.check(
            Cc::UnsignedLessThan,
            index,
            length,
            Fault::Index,
            &[array, index],
        )
    }

    fn store_element(&mut self, access: Access, array: Value, index: Value, value: Value) -> Live {
        if access == Access::Object {
            let (fits, zero) = (self.int(Op::Storable, &[array, value]), self.graph.int(0));
            self.check(Cc::NotEqual, fits, zero, Fault::Store, &[array, value])?;
        }
        self.statement(Op::Store(Place::Element(access)), &[array, index, value]);
        Ok(())
    }

    pub(super) fn new_instance(&mut self, class: &'static Class) -> Value {
        self.ensure_initialized(class);
        let is_plain = SizeClass::of(class.shape().size() as usize).is_some()
            && !class.shape().is_finalizable();
        let op = if is_plain {
            Op::New(Id(class))
        } else {
            Op::Request
        };
        self.seldom_throwing(op, &[], Some(Kind::Object), Action::New(Id(class)))
    }

    pub(super) fn new_array(&mut self, class: &'static Class, length: Value) -> Live<Value> {
        let zero = self.graph.int(0);
        self.check(
            Cc::SignedGreaterThanOrEqual,
            length,
            zero,
            Fault::NegativeSize,
            &[length],
        )?;
        Ok(self.seldom_throwing(
            Op::NewArray(Id(class)),
            &[length],
            Some(Kind::Object),
            Action::NewArray(Id(class)),
        ))
    }

    /// Code can run while its class is being initialised, and be hot there.
    pub(super) fn ensure_initialized(&mut self, class: &'static Class) {
        // A static method runs only once that has finished, or on the thread that is doing it.
        let is_inside = |method: &vm_interp::Method| method.is_static() && method.class() == class;
        if !class.is_initialized() && !self.frames.iter().any(|frame| is_inside(frame.body.method))
        {
            self.throwing(Op::Request, &[], None, Action::Initialize(Id(class)));
        }
    }
}
