//! The type rule of each instruction: what it requires of the registers that it reads, and the type
//! of the value that it writes.
//!
//! In each method, `line` holds the type of every register before the instruction, and `node` is
//! the instruction's index in the control-flow graph. `a`, `b` and `c` are its register operands,
//! from left to right, as in `add-int a, b, c`.

use vm_dex::{Cond, Instruction, Kind, MemberIdx, Mutf8, Num, Op, Reg, UnaryOp, descriptor};

use super::{RegisterLine, Verifier};
use crate::descriptors::THROWABLE;
use crate::error::Result;
use crate::references::Fit;
use crate::reg_type::{IntRange, RegType, Wide};
use crate::rules::Rules;

const STRING: &Mutf8 = Mutf8::new(b"Ljava/lang/String;");
const CLASS: &Mutf8 = Mutf8::new(b"Ljava/lang/Class;");
const METHOD_HANDLE: &Mutf8 = Mutf8::new(b"Ljava/lang/invoke/MethodHandle;");
const METHOD_TYPE: &Mutf8 = Mutf8::new(b"Ljava/lang/invoke/MethodType;");

/// Returns the shorty of a numeric type, which is the letter that stands for it in a descriptor.
const fn shorty_of(num: Num) -> u8 {
    match num {
        Num::Int => b'I',
        Num::Long => b'J',
        Num::Float => b'F',
        Num::Double => b'D',
    }
}

/// Returns whether the name of `class` marks it as an exception class of the class library. The
/// verifier assumes that such a class extends `Throwable`, which saves loading most of the classes
/// that handlers catch. A wrong guess is harmless: only a `Throwable` can be thrown, so a handler
/// for any other class never runs.
fn is_library_throwable(class: &Mutf8) -> bool {
    let name = class.as_bytes();
    name.starts_with(b"Ljava/") && (name.ends_with(b"Exception;") || name.ends_with(b"Error;"))
}

impl<'a> Verifier<'a, '_> {
    /// Checks the instruction at index `node` against the types in `line`. Returns the new type of
    /// its register `a`, or `None` if the instruction does not change that register.
    pub(super) fn execute(
        &mut self,
        node: usize,
        line: &mut RegisterLine,
    ) -> Result<Option<RegType>> {
        let instruction = self.instruction(node);
        let &Instruction { a, b, c, .. } = instruction;
        let dex = self.dex;
        let named_type = || dex.descriptor(instruction.type_idx());
        let field_type = || dex.descriptor(dex.field_id(instruction.field()).ty);
        // Turns the outcome of a check into the result for an instruction that writes no register.
        let no_result = |outcome: Result<()>| outcome.map(|()| None);
        Ok(Some(match instruction.op() {
            Op::Nop | Op::Goto => return Ok(None),
            // A register whose type differs between paths may be copied. The copy is just as
            // unusable.
            Op::Move(Kind::Single | Kind::Object) if line[b.into()] == RegType::Conflict => {
                RegType::Conflict
            }
            Op::Move(kind) => self.require_kind(line, b, kind)?,
            Op::MoveResult(kind) => self.move_result(node, kind)?,
            Op::MoveException => self.move_exception(node)?,
            Op::ReturnVoid => return no_result(self.check_return(line, None, a)),
            Op::Return(kind) => return no_result(self.check_return(line, Some(kind), a)),

            Op::Const if instruction.literal == 0 => RegType::Zero,
            Op::Const => RegType::Constant(IntRange::of_constant(instruction.literal)),
            Op::ConstWide => RegType::Low(Wide::Constant),
            Op::ConstString => self.type_of(STRING),
            Op::ConstClass => self.type_of(CLASS),
            Op::ConstMethodHandle => self.type_of(METHOD_HANDLE),
            Op::ConstMethodType => self.type_of(METHOD_TYPE),

            Op::MonitorEnter | Op::MonitorExit => {
                self.require_kind(line, a, Kind::Object)?;
                return Ok(None);
            }
            Op::CheckCast => {
                self.require_object(line, a)?;
                self.type_of(named_type())
            }
            Op::InstanceOf => {
                self.require_object(line, b)?;
                RegType::Int(IntRange::BOOLEAN)
            }
            // The pc identifies the new object until its constructor is called. In a loop, an
            // unconstructed object from an earlier iteration has the same pc, but cannot be
            // mistaken for the new one. No register has this type on entering the loop, so the
            // merge at the loop's head turns the older object's type into `Conflict`.
            Op::NewInstance => RegType::Unconstructed(self.pc),
            Op::Throw => return no_result(self.require_type(line, a, THROWABLE)),

            Op::ArrayLength => {
                self.require_array(line, b)?;
                RegType::INT
            }
            Op::NewArray => {
                self.require_primitive(line, b, b'I')?;
                self.type_of(named_type())
            }
            Op::FilledNewArray => {
                return no_result(self.filled_new_array(line, instruction, named_type()));
            }
            Op::FillArrayData => return no_result(self.fill_array(line, instruction)),
            Op::ArrayGet(access) => self.array_get(line, instruction, access)?,
            Op::ArrayPut(access) => return no_result(self.array_put(line, instruction, access)),

            Op::InstanceGet(_) => {
                self.require_holder(line, instruction)?;
                self.type_of(field_type())
            }
            Op::InstancePut(_) => {
                self.require_holder(line, instruction)?;
                return no_result(self.require_type(line, a, field_type()));
            }
            Op::StaticGet(_) => self.type_of(field_type()),
            Op::StaticPut(_) => return no_result(self.require_type(line, a, field_type())),
            Op::Invoke(_) | Op::InvokePolymorphic | Op::InvokeCustom => {
                return no_result(self.invoke(line, instruction));
            }

            Op::PackedSwitch | Op::SparseSwitch => {
                return no_result(self.require_primitive(line, a, b'I'));
            }
            Op::If(Cond::Eq | Cond::Ne) => return no_result(self.compare_for_equality(line, a, b)),
            Op::If(_) => {
                self.require_primitive(line, a, b'I')?;
                return no_result(self.require_primitive(line, b, b'I'));
            }
            Op::IfZero(Cond::Eq | Cond::Ne) => {
                return no_result(self.compare_for_equality(line, a, a));
            }
            Op::IfZero(_) => return no_result(self.require_primitive(line, a, b'I')),

            Op::Compare(num, _) => self.arithmetic(line, &[(b, num), (c, num)], Num::Int)?,
            Op::Unary(op, num) => {
                self.require_primitive(line, b, shorty_of(num))?;
                RegType::primitive(match op {
                    UnaryOp::ToByte => b'B',
                    UnaryOp::ToChar => b'C',
                    UnaryOp::ToShort => b'S',
                    UnaryOp::Neg | UnaryOp::Not => shorty_of(num),
                })
            }
            Op::Convert(from, to) => self.arithmetic(line, &[(b, from)], to)?,
            Op::Binary(op, num) if op.is_shift() => {
                self.arithmetic(line, &[(b, num), (c, Num::Int)], num)?
            }
            Op::Binary(_, num) => self.arithmetic(line, &[(b, num), (c, num)], num)?,
            Op::BinaryLit(_) => self.arithmetic(line, &[(b, Num::Int)], Num::Int)?,
        }))
    }

    /// Returns the type that the `move-exception` at index `node` receives: the merge of all
    /// classes that its handler catches.
    fn move_exception(&mut self, node: usize) -> Result<RegType> {
        let classes = match self.caught.get(&self.pc) {
            Some(classes) if self.graph.starts_block(node) => classes,
            _ => return Err(self.fault("no exception handler starts here")),
        };
        let mut caught = self.references.named(classes[0]);
        for &class in classes {
            let id = self.references.named(class);
            if !is_library_throwable(class) && self.references.fit(id, THROWABLE) == Fit::No {
                let class = descriptor::source_form(class);
                return Err(self.fault(format_args!(
                    "the handler catches {class}, which is no Throwable"
                )));
            }
            caught = self.references.merge(caught, id);
        }
        Ok(RegType::Reference(caught))
    }

    /// Requires each operand register to hold its numeric type, and returns the type of the result.
    fn arithmetic(
        &self,
        line: &RegisterLine,
        operands: &[(Reg, Num)],
        result: Num,
    ) -> Result<RegType> {
        for &(register, num) in operands {
            self.require_primitive(line, register, shorty_of(num))?;
        }
        Ok(RegType::primitive(shorty_of(result)))
    }

    /// Requires two ints or two references. The constant 0 may be compared with either.
    fn compare_for_equality(&self, line: &RegisterLine, a: Reg, b: Reg) -> Result<()> {
        let comparable = |ty: RegType| ty.is_int() || ty.is_reference();
        match self.require(line, a, "int or a reference", comparable)? {
            RegType::Zero | RegType::Null => self
                .require(line, b, "int or a reference", comparable)
                .map(drop),
            first if first.is_int() => self.require_primitive(line, b, b'I'),
            _ => self.require_kind(line, b, Kind::Object).map(drop),
        }
    }

    /// Checks a return instruction. `kind` is the kind of the value in `register`, or `None` for
    /// `return-void`.
    fn check_return(
        &mut self,
        line: &RegisterLine,
        kind: Option<Kind>,
        register: Reg,
    ) -> Result<()> {
        // A constructor must have called another constructor on every path to a return. `Conflict`
        // means that it has done so on only some paths.
        if matches!(
            line[self.this_slot()],
            RegType::UnconstructedThis | RegType::Conflict
        ) {
            return Err(
                self.fault("the constructor can return without having called another constructor")
            );
        }
        if kind != Kind::of(self.return_type.first()) {
            return Err(self.fault(format_args!(
                "the method returns {}",
                descriptor::source_form(self.return_type)
            )));
        }
        if kind.is_none() {
            return Ok(());
        }

        self.require_type(line, register, self.return_type)?;
        // A value may be out of range for the return type, such as a `short` that is returned as a
        // `byte`. The error is recorded instead of being reported at once, because the analysis may
        // visit this instruction again. By then a merge with another path may have made the value a
        // full `int`, which ART accepts. An error is reported only if it remains after the last
        // visit.
        if self.rules == Rules::ClassFile
            || line[register.into()].can_be_returned_as(self.return_type.first())
        {
            self.wide_returns.remove(&self.pc);
        } else {
            let expected = format!(
                "a value in the range of {}",
                descriptor::source_form(self.return_type)
            );
            self.wide_returns
                .insert(self.pc, self.mismatch(line, register, expected));
        }
        Ok(())
    }

    /// Checks the object whose field an `iget` or `iput` accesses.
    fn require_holder(&mut self, line: &RegisterLine, instruction: &Instruction) -> Result<()> {
        let holder = instruction.b;
        let field = MemberIdx::Field(instruction.field());
        if line[holder.into()] != RegType::UnconstructedThis {
            return self.require_receiver(line, holder, field);
        }

        // A constructor may use the fields of its own class before it calls the superclass's
        // constructor. Compilers set an inner class's reference to its outer instance that way.
        if self.own_member(field).is_some() {
            return Ok(());
        }
        // The field reference may name a subclass, and still resolve to a field of this class.
        let declaring_class = self.references.hierarchy.declaring_class(self.dex, field);
        if declaring_class.is_some_and(|class| *class == *self.class) {
            return Ok(());
        }

        let field = self.dex.pretty_field(instruction.field());
        let class = descriptor::source_form(self.class);
        let error = self.fault(format_args!(
            "v{holder} holds an unconstructed {class}, which does not declare {field}"
        ));
        match instruction.op() {
            // A read is still accepted if the field does not exist at all, but a write is not.
            Op::InstanceGet(_) => self.excuse_if_field_is_missing(line, holder, error),
            _ => Err(error),
        }
    }
}
