//! The model of a class that the writer takes as its input.
//!
//! The model is *symbolic*: it refers to strings, types and members by their text and not by index,
//! and to places in code by label and not by offset. A member can therefore be moved from one class
//! to another unchanged. Every type is written as a descriptor, such as `Ljava/lang/String;`. A
//! class may list its members in any order.

use std::sync::Arc;

use super::Text;
use crate::{AccessFlags, MethodHandleKind, Opcode, Visibility};

/// A class or interface to be written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Class {
    pub descriptor: Text,
    pub flags: AccessFlags,
    pub superclass: Option<Text>,
    pub interfaces: Vec<Text>,
    pub source_file: Option<Text>,
    pub annotations: Vec<Annotation>,
    pub fields: Vec<Field>,
    pub methods: Vec<Method>,
}

/// A field that a class declares.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub name: Text,
    pub descriptor: Text,
    pub flags: AccessFlags,
    /// The value that a static field holds before its class's initialiser runs.
    pub value: Option<Value>,
    pub annotations: Vec<Annotation>,
}

/// A method that a class declares.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Method {
    pub name: Text,
    /// The method descriptor, as in a class file: `(ILjava/lang/String;)V`.
    pub descriptor: Text,
    pub flags: AccessFlags,
    /// The method's body, or `None` if it is abstract or native.
    pub code: Option<Code>,
    pub annotations: Vec<Annotation>,
    /// The annotations on each parameter.
    pub parameter_annotations: Vec<Vec<Annotation>>,
}

/// A place in a method's code, given as an index into [`Code::instructions`].
pub type Label = u32;

/// The body of a method.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Code {
    /// The number of registers in the method's frame.
    pub registers: u16,
    /// The number of registers that hold the arguments, which arrive in the frame's last registers.
    pub ins: u16,
    pub instructions: Vec<Instruction>,
    /// The try ranges, which must be in order and must not overlap.
    pub tries: Vec<Try>,
    /// Each place at which a source line starts, with that line's number, in the order of the code.
    pub lines: Vec<(Label, u32)>,
}

/// One instruction. The writer widens a branch whose target is too far away and a `const-string`
/// whose index is too large, so the caller may always use their shortest forms.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub opcode: Opcode,
    /// The registers, in the order in which dex assembly language (smali) writes them. For a
    /// `/range` form, which passes consecutive registers, only the first is given.
    pub registers: [u16; 5],
    /// The number of registers that an invoke or a `filled-new-array` passes.
    pub argument_words: u8,
    pub operand: Operand,
}

impl Instruction {
    /// Creates an instruction that names each of its registers. For a `/range` form, use
    /// [`Instruction::range`].
    ///
    /// # Panics
    ///
    /// Panics if there are more than five registers.
    pub fn new(opcode: Opcode, registers: &[u16], operand: Operand) -> Instruction {
        let mut padded = [0; 5];
        padded[..registers.len()].copy_from_slice(registers);
        Instruction {
            opcode,
            registers: padded,
            argument_words: registers.len() as u8,
            operand,
        }
    }

    /// Creates a `/range` instruction, which passes `argument_words` registers starting at `first`.
    pub fn range(opcode: Opcode, first: u16, argument_words: u8, operand: Operand) -> Instruction {
        Instruction {
            opcode,
            registers: [first, 0, 0, 0, 0],
            argument_words,
            operand,
        }
    }
}

/// The operand that an instruction has besides its registers.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Operand {
    #[default]
    None,
    /// A constant. Give the whole value even for a `/high16` form, which encodes only the top 16
    /// bits.
    Literal(i64),
    /// The target of a branch.
    Target(Label),
    /// The key and target of each case of a switch, in ascending order of key.
    Switch(Arc<[(i32, Label)]>),
    ArrayData(Arc<ArrayData>),
    String(Text),
    Type(Text),
    Field(Arc<MemberRef>),
    Method(Arc<MemberRef>),
    /// The two operands of an `invoke-polymorphic`. The first is a method that accepts any
    /// signature, such as `MethodHandle.invoke`. The second is the method descriptor of this call.
    Polymorphic(Arc<(MemberRef, Text)>),
    /// A method descriptor.
    Proto(Text),
    MethodHandle(Arc<MethodHandle>),
    /// A call site. Instructions that share the `Arc` share one call site in the file.
    CallSite(Arc<CallSite>),
}

/// The elements of a `fill-array-data`.
#[derive(Clone, Debug, PartialEq)]
pub struct ArrayData {
    /// The size of one element, in bytes.
    pub element_width: u16,
    /// The elements, each little-endian.
    pub bytes: Vec<u8>,
}

/// A range of instructions, and the handlers for the exceptions that they throw.
#[derive(Clone, Debug, PartialEq)]
pub struct Try {
    pub start: Label,
    /// The first instruction after the range.
    pub end: Label,
    /// The exception class and the handler of each `catch`, in the order in which they are tried.
    pub catches: Vec<(Text, Label)>,
    /// The handler for any exception that `catches` does not match.
    pub catch_all: Option<Label>,
}

/// A reference to a field or a method, by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemberRef {
    pub class: Text,
    pub name: Text,
    pub descriptor: Text,
}

impl MemberRef {
    pub fn new(
        class: impl Into<Text>,
        name: impl Into<Text>,
        descriptor: impl Into<Text>,
    ) -> MemberRef {
        MemberRef {
            class: class.into(),
            name: name.into(),
            descriptor: descriptor.into(),
        }
    }
}

/// A field or method, and the way in which a method handle uses it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MethodHandle {
    pub kind: MethodHandleKind,
    pub member: MemberRef,
}

/// The symbolic form of a [`crate::CallSite`]. It holds a bootstrap method and the values to pass
/// to it. The VM calls that method to choose the target of an `invoke-custom`.
#[derive(Clone, Debug, PartialEq)]
pub struct CallSite {
    pub bootstrap: MethodHandle,
    pub name: Text,
    pub descriptor: Text,
    pub arguments: Vec<Value>,
}

/// An annotation: its visibility, its type, and the name and value of each element.
#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    pub visibility: Visibility,
    pub descriptor: Text,
    pub elements: Vec<(Text, Value)>,
}

/// A constant in a static field, an annotation or a call site.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Char(u16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    String(Text),
    Type(Text),
    MethodType(Text),
    MethodHandle(Arc<MethodHandle>),
    Field(Arc<MemberRef>),
    Method(Arc<MemberRef>),
    /// An enum constant, named by the static field that holds it.
    Enum(Arc<MemberRef>),
    Array(Vec<Value>),
    /// A nested annotation: its type and elements.
    Annotation(Text, Vec<(Text, Value)>),
}
