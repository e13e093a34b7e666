//! What each instruction requires of its registers, and the type of its result.

use vm_dex::{
    Access, Cond, Instruction, Kind, MemberIdx, Mutf8, Num, Op, Reg, UnaryOp, descriptor,
};

use super::{Line, THROWABLE, Verifier};
use crate::Rules;
use crate::error::Result;
use crate::references::Fit;
use crate::reg_type::{Range, RegType, Wide};

const STRING: &Mutf8 = Mutf8::new(b"Ljava/lang/String;");
const CLASS: &Mutf8 = Mutf8::new(b"Ljava/lang/Class;");
const METHOD_HANDLE: &Mutf8 = Mutf8::new(b"Ljava/lang/invoke/MethodHandle;");
const METHOD_TYPE: &Mutf8 = Mutf8::new(b"Ljava/lang/invoke/MethodType;");

const fn letter(num: Num) -> u8 {
    match num {
        Num::Int => b'I',
        Num::Long => b'J',
        Num::Float => b'F',
        Num::Double => b'D',
    }
}

/// Tells by the name alone, which saves loading most of the classes that handlers catch. Safety does not rest on it.
fn is_library_throwable(class: &Mutf8) -> bool {
    let name = class.as_bytes();
    name.starts_with(b"Ljava/") && (name.ends_with(b"Exception;") || name.ends_with(b"Error;"))
}

impl<'a> Verifier<'a, '_> {
    /// Checks the node with this index, and returns the new type of its register `a` if it has one.
    pub(super) fn execute(&mut self, node: usize, line: &mut Line) -> Result<Option<RegType>> {
        let instruction = self.instruction(node);
        let &Instruction { a, b, c, .. } = instruction;
        let dex = self.dex;
        let named_type = || dex.descriptor(instruction.type_idx());
        let field_type = || dex.descriptor(dex.field_id(instruction.field()).ty);
        let check = |outcome: Result<()>| outcome.map(|()| None);
        Ok(Some(match instruction.op() {
            Op::Nop | Op::Goto => return Ok(None),
            Op::Move(Kind::Single | Kind::Object) if line[b.into()] == RegType::Conflict => {
                RegType::Conflict
            }
            Op::Move(kind) => self.require_kind(line, b, kind)?,
            Op::MoveResult(kind) => self.move_result(node, kind)?,
            Op::MoveException => self.move_exception(node)?,
            Op::ReturnVoid => return check(self.leave(line, None, a)),
            Op::Return(kind) => return check(self.leave(line, Some(kind), a)),

            Op::Const if instruction.literal == 0 => RegType::Zero,
            Op::Const => RegType::Constant(Range::of_constant(instruction.literal)),
            Op::ConstWide => RegType::Low(Wide::Constant),
            Op::ConstString => self.type_of(STRING),
            Op::ConstClass => self.type_of(CLASS),
            Op::ConstMethodHandle => self.type_of(METHOD_HANDLE),
            Op::ConstMethodType => self.type_of(METHOD_TYPE),

            Op::MonitorEnter | Op::MonitorExit => {
                return self.require_kind(line, a, Kind::Object).map(|_| None);
            }
            Op::CheckCast => self
                .require_object(line, a)
                .map(|_| self.type_of(named_type()))?,
            Op::InstanceOf => self
                .require_object(line, b)
                .map(|_| RegType::Int(Range::BOOLEAN))?,
            // No register can hold this type already: on the way round a loop it met a path without it.
            Op::NewInstance => RegType::Unconstructed(self.pc),
            Op::Throw => return check(self.require_type(line, a, THROWABLE)),

            Op::ArrayLength => self.element_letter(line, b).map(|_| RegType::INT)?,
            Op::NewArray => self
                .require_primitive(line, b, b'I')
                .map(|()| self.type_of(named_type()))?,
            Op::FilledNewArray => {
                let element = descriptor::component(named_type()).unwrap_or_default();
                return check(
                    instruction
                        .args
                        .iter()
                        .try_for_each(|arg| self.require_type(line, arg, element)),
                );
            }
            Op::FillArrayData => return check(self.fill_array(line, instruction)),
            Op::ArrayGet(access) => self.array_get(line, instruction, access)?,
            Op::ArrayPut(access) => return check(self.array_put(line, instruction, access)),

            Op::InstanceGet(_) => self
                .require_holder(line, instruction)
                .map(|()| self.type_of(field_type()))?,
            Op::InstancePut(_) => {
                self.require_holder(line, instruction)?;
                return check(self.require_type(line, a, field_type()));
            }
            Op::StaticGet(_) => self.type_of(field_type()),
            Op::StaticPut(_) => return check(self.require_type(line, a, field_type())),
            Op::Invoke(_) | Op::InvokePolymorphic | Op::InvokeCustom => {
                return check(self.invoke(line, instruction));
            }

            Op::PackedSwitch | Op::SparseSwitch => {
                return check(self.require_primitive(line, a, b'I'));
            }
            Op::If(Cond::Eq | Cond::Ne) => return check(self.compare_for_equality(line, a, b)),
            Op::If(_) => {
                return self
                    .arithmetic(line, &[(a, Num::Int), (b, Num::Int)], Num::Int)
                    .map(|_| None);
            }
            Op::IfZero(Cond::Eq | Cond::Ne) => return check(self.compare_for_equality(line, a, a)),
            Op::IfZero(_) => return check(self.require_primitive(line, a, b'I')),

            Op::Compare(num, _) => self.arithmetic(line, &[(b, num), (c, num)], Num::Int)?,
            Op::Unary(op, num) => {
                self.require_primitive(line, b, letter(num))?;
                RegType::primitive(match op {
                    UnaryOp::ToByte => b'B',
                    UnaryOp::ToChar => b'C',
                    UnaryOp::ToShort => b'S',
                    UnaryOp::Neg | UnaryOp::Not => letter(num),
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

    fn move_exception(&mut self, node: usize) -> Result<RegType> {
        let Some(classes) = self
            .caught
            .get(&self.pc)
            .filter(|_| self.graph.starts_block(node))
        else {
            return Err(self.fault("no exception handler starts here"));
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

    fn arithmetic(&self, line: &Line, operands: &[(Reg, Num)], result: Num) -> Result<RegType> {
        operands
            .iter()
            .try_for_each(|&(register, num)| self.require_primitive(line, register, letter(num)))?;
        Ok(RegType::primitive(letter(result)))
    }

    fn compare_for_equality(&self, line: &Line, a: Reg, b: Reg) -> Result<()> {
        let comparable = |ty: RegType| ty.is_int() || ty.is_reference();
        match self.require(line, a, "int or a reference", comparable)? {
            RegType::Zero | RegType::Null => self
                .require(line, b, "int or a reference", comparable)
                .map(drop),
            first if first.is_int() => self.require_primitive(line, b, b'I'),
            _ => self.require_kind(line, b, Kind::Object).map(drop),
        }
    }

    fn leave(&mut self, line: &Line, kind: Option<Kind>, register: Reg) -> Result<()> {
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
        // Another path may yet widen the value to an int, which passes. So only the last visit counts.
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

    fn require_holder(&mut self, line: &Line, instruction: &Instruction) -> Result<()> {
        let holder = instruction.b;
        let field = MemberIdx::Field(instruction.field());
        if line[holder.into()] != RegType::UnconstructedThis {
            return self.require_receiver(line, holder, field);
        }
        // Compilers set a class's own fields, such as its outer instance, before they call the super constructor.
        if self.own_member(field).is_some()
            || self
                .references
                .hierarchy
                .declaring_class(self.dex, field)
                .is_some_and(|class| *class == *self.class)
        {
            return Ok(());
        }
        let field = self.dex.pretty_field(instruction.field());
        let class = descriptor::source_form(self.class);
        let error = self.fault(format_args!(
            "v{holder} holds an unconstructed {class}, which does not declare {field}"
        ));
        match instruction.op() {
            Op::InstanceGet(_) => self.unless_unlinkable(line, holder, error),
            _ => Err(error),
        }
    }

    /// The shorty letter of the array's elements. `None` if it is null, for then the instruction only throws.
    fn element_letter(&self, line: &Line, array: Reg) -> Result<Option<u8>> {
        match line[array.into()] {
            RegType::Zero | RegType::Null => return Ok(None),
            RegType::Reference(id) => self.references.element_letter(id),
            _ => None,
        }
        .map(Some)
        .ok_or_else(|| self.mismatch(line, array, "an array"))
    }

    fn array_access(
        &self,
        line: &Line,
        instruction: &Instruction,
        access: Access,
    ) -> Result<Option<u8>> {
        self.require_primitive(line, instruction.c, b'I')?;
        let element = self.element_letter(line, instruction.b)?;
        if element.is_none_or(|letter| Access::of(letter) == Some(access)) {
            return Ok(element);
        }
        let expected = match access {
            Access::Single => "int[] or float[]",
            Access::Wide => "long[] or double[]",
            Access::Object => "an array of references",
            Access::Boolean => "boolean[]",
            Access::Byte => "byte[]",
            Access::Char => "char[]",
            Access::Short => "short[]",
        };
        Err(self.mismatch(line, instruction.b, expected))
    }

    fn array_get(
        &mut self,
        line: &Line,
        instruction: &Instruction,
        access: Access,
    ) -> Result<RegType> {
        Ok(
            match (
                self.array_access(line, instruction, access)?,
                line[instruction.b.into()],
            ) {
                (Some(b'L'), RegType::Reference(array)) => {
                    RegType::Reference(self.references.component(array))
                }
                (Some(letter), _) => RegType::primitive(letter),
                (None, _) => match access.kind() {
                    Kind::Single => RegType::Constant(Range::BOOLEAN),
                    Kind::Wide => RegType::Low(Wide::Constant),
                    Kind::Object => RegType::Null,
                },
            },
        )
    }

    fn array_put(&mut self, line: &Line, instruction: &Instruction, access: Access) -> Result<()> {
        match self.array_access(line, instruction, access)? {
            _ if access == Access::Object => self.require_object(line, instruction.a).map(drop),
            Some(letter) => self.require_primitive(line, instruction.a, letter),
            None => self
                .require_kind(line, instruction.a, access.kind())
                .map(drop),
        }
    }

    fn fill_array(&self, line: &Line, instruction: &Instruction) -> Result<()> {
        let width = self
            .code
            .bytecode
            .array_data(instruction.target(self.pc))?
            .width;
        match (self.element_letter(line, instruction.a)?, width) {
            (None, _) | (Some(b'Z' | b'B'), 1) | (Some(b'C' | b'S'), 2) => Ok(()),
            (Some(b'I' | b'F'), 4) | (Some(b'J' | b'D'), 8) => Ok(()),
            _ => Err(self.mismatch(
                line,
                instruction.a,
                format_args!("an array of {width}-byte primitives"),
            )),
        }
    }
}
