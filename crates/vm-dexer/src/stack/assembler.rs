//! Builds stack code, the converter's own form of bytecode, one instruction at a time.
//!
//! A branch names its target by a label. [`Assembler::bind`] *binds* the label, which means that it
//! gives the label a position, and may do so after the branch has been appended.
//! [`Assembler::finish`] replaces each label by its position. Most methods return the assembler, so
//! that calls can be chained.

use std::sync::Arc;

use vm_dex::write::{MemberRef, Operand, Text, Value};
use vm_dex::{Access, InvokeKind, Kind, Op};

use super::{Body, Handler, Insn, Label, Slot};
use crate::error::{Error, Result};
use crate::names::{OBJECT, kind_of, wrapper};

/// The position of a label that has not been bound.
const UNBOUND: u32 = u32::MAX;

/// Stack code under construction.
#[derive(Default)]
pub struct Assembler {
    body: Body,
    /// The index of the instruction that each label is bound to.
    positions: Vec<u32>,
    /// The source line to record for the instructions that are appended from now on.
    pub line: u16,
    /// The first local that the method's own code does not use. When one bytecode instruction is
    /// expanded into several, the new instructions keep temporary values in this local and the
    /// following ones.
    pub first_temporary: Slot,
}

impl Assembler {
    /// Creates `count` consecutive labels, and returns the first.
    pub fn labels(&mut self, count: usize) -> Label {
        self.positions.resize(self.positions.len() + count, UNBOUND);
        (self.positions.len() - count) as Label
    }

    /// Binds `label` to the next instruction that is appended.
    pub fn bind(&mut self, label: Label) {
        self.positions[label as usize] = self.body.insns.len() as u32;
    }

    pub fn len(&self) -> usize {
        self.body.insns.len()
    }

    pub fn push(&mut self, insn: Insn) -> &mut Self {
        self.body.insns.push(insn);
        self.body.lines.push(self.line);
        self
    }

    pub fn add_handler(&mut self, handler: Handler) {
        self.body.handlers.push(handler);
    }

    /// Resolves the labels and returns the code. Fails if a label is not bound, which happens when
    /// bytecode branches into the middle of an instruction.
    pub fn finish(mut self) -> Result<Body> {
        let Body {
            insns, handlers, ..
        } = &mut self.body;
        let in_handlers = handlers.iter_mut().flat_map(
            |Handler {
                 start, end, target, ..
             }| [start, end, target],
        );
        for label in insns
            .iter_mut()
            .flat_map(Insn::targets_mut)
            .chain(in_handlers)
        {
            let position = self
                .positions
                .get(*label as usize)
                .filter(|&&position| position != UNBOUND);
            *label = *position
                .ok_or_else(|| Error::verify(format!("no instruction starts at offset {label}")))?;
        }
        Ok(self.body)
    }

    /// Appends an operation that names no type, member or constant.
    pub fn compute(&mut self, op: Op) -> &mut Self {
        self.push(Insn::Compute(op, Operand::None))
    }

    /// Appends an operation whose operand is a type.
    pub fn with_type(&mut self, op: Op, descriptor: impl Into<Text>) -> &mut Self {
        self.push(Insn::Compute(op, Operand::Type(descriptor.into())))
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.push(Insn::Const(Kind::Single, value.into()))
    }

    pub fn string(&mut self, text: &[u8]) -> &mut Self {
        self.constant(Value::String(Text::from_mutf8(text)))
    }

    /// Appends code that pushes `value`, which must be of a kind that a constant pool can hold.
    pub fn constant(&mut self, value: Value) -> &mut Self {
        self.push(match value {
            Value::Int(value) => Insn::Const(Kind::Single, value.into()),
            Value::Float(value) => Insn::Const(Kind::Single, (value.to_bits() as i32).into()),
            Value::Long(value) => Insn::Const(Kind::Wide, value),
            Value::Double(value) => Insn::Const(Kind::Wide, value.to_bits() as i64),
            Value::String(text) => Insn::Compute(Op::ConstString, Operand::String(text)),
            Value::Type(descriptor) => Insn::Compute(Op::ConstClass, Operand::Type(descriptor)),
            Value::MethodType(descriptor) => {
                Insn::Compute(Op::ConstMethodType, Operand::Proto(descriptor))
            }
            Value::MethodHandle(handle) => {
                Insn::Compute(Op::ConstMethodHandle, Operand::MethodHandle(handle))
            }
            other => unreachable!("no pool holds {other:?}"),
        })
    }

    pub fn dup(&mut self) -> &mut Self {
        self.push(Insn::Dup { words: 1, under: 0 })
    }

    pub fn load(&mut self, descriptor: &[u8], slot: Slot) -> &mut Self {
        self.push(Insn::Load(kind_of(descriptor), slot))
    }

    pub fn load_object(&mut self, slot: Slot) -> &mut Self {
        self.push(Insn::Load(Kind::Object, slot))
    }

    /// Appends code that pops values of these types, given deepest first, into temporary locals.
    /// Returns the local of each value. The next call reuses the same locals. Unlike in bytecode,
    /// one local is enough even for a long or a double.
    pub fn spill(&mut self, types: &[&[u8]]) -> Vec<Slot> {
        let slots: Vec<Slot> = (self.first_temporary..).take(types.len()).collect();
        for (ty, &slot) in types.iter().zip(&slots).rev() {
            self.push(Insn::Store(kind_of(ty), slot));
        }
        slots
    }

    /// Appends code that allocates an object and pushes it twice: once for its constructor call,
    /// and once as the result.
    pub fn allocate(&mut self, class: impl Into<Text>) -> &mut Self {
        self.with_type(Op::NewInstance, class).dup()
    }

    /// Appends a cast of the top value, unless the cast is to `Object`.
    pub fn cast(&mut self, descriptor: &[u8]) -> &mut Self {
        if descriptor == OBJECT.as_bytes() {
            self
        } else {
            self.with_type(Op::CheckCast, Text::from_mutf8(descriptor))
        }
    }

    /// Appends a field access. `op` is a variant such as `Op::StaticGet`, and the field's type
    /// chooses the [`Access`] to give it.
    pub fn field(&mut self, op: fn(Access) -> Op, field: impl Into<Arc<MemberRef>>) -> &mut Self {
        let field = field.into();
        let access = Access::of(field.descriptor[0]).expect("no field is void");
        self.push(Insn::Compute(op(access), Operand::Field(field)))
    }

    pub fn invoke(&mut self, kind: InvokeKind, method: impl Into<Arc<MemberRef>>) -> &mut Self {
        self.push(Insn::Compute(
            Op::Invoke(kind),
            Operand::Method(method.into()),
        ))
    }

    /// Appends a call of a method that is given by its class, name and descriptor.
    pub fn call(
        &mut self,
        kind: InvokeKind,
        class: &str,
        name: &str,
        descriptor: impl Into<Text>,
    ) -> &mut Self {
        self.invoke(kind, MemberRef::new(class, name, descriptor))
    }

    /// Appends the expansion of `multianewarray`, which dex lacks. The code pops `dimensions`
    /// lengths, one for each dimension to allocate, and pushes a new array of type `descriptor`.
    /// For example, `new int[a][b]` becomes `(int[][]) Array.newInstance(int.class, new int[] {a,
    /// b})`.
    pub fn new_multi_array(&mut self, descriptor: &Text, dimensions: usize) -> &mut Self {
        const NEW_INSTANCE: &str = "(Ljava/lang/Class;[I)Ljava/lang/Object;";
        let lengths = self.spill(&vec![b"I".as_slice(); dimensions]);
        // Push the class of the elements. A primitive type's class is in a field such as
        // `Integer.TYPE`.
        match &descriptor[dimensions..] {
            &[shorty] => {
                let wrapper = wrapper(shorty);
                self.field(
                    Op::StaticGet,
                    MemberRef::new(wrapper, "TYPE", "Ljava/lang/Class;"),
                )
            }
            element => self.constant(Value::Type(Text::from_mutf8(element))),
        };
        self.int(dimensions as i32).with_type(Op::NewArray, "[I");
        for (index, slot) in (0..).zip(lengths) {
            self.dup()
                .int(index)
                .load(b"I", slot)
                .compute(Op::ArrayPut(Access::Single));
        }
        self.call(
            InvokeKind::Static,
            "Ljava/lang/reflect/Array;",
            "newInstance",
            NEW_INSTANCE,
        )
        .cast(descriptor)
    }
}
