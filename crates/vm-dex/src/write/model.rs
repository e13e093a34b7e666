//! A class as the writer takes it: owned, and symbolic throughout, so that members move freely between classes.
//!
//! Every type is a descriptor, such as `Ljava/lang/String;`. Members may come in any order.

use std::sync::Arc;

use super::Text;
use crate::{AccessFlags, MethodHandleKind, Opcode, Visibility};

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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub name: Text,
    pub descriptor: Text,
    pub flags: AccessFlags,
    /// What a static field holds before its class is initialised.
    pub value: Option<Value>,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Method {
    pub name: Text,
    /// As in a class file: `(ILjava/lang/String;)V`.
    pub descriptor: Text,
    pub flags: AccessFlags,
    pub code: Option<Code>,
    pub annotations: Vec<Annotation>,
    pub parameter_annotations: Vec<Vec<Annotation>>,
}

/// A place in [`Code`]: an index into its instructions.
pub type Label = u32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Code {
    pub registers: u16,
    /// How many of the registers, the last ones, hold the arguments.
    pub ins: u16,
    pub instructions: Vec<Instruction>,
    /// In order, and disjoint.
    pub tries: Vec<Try>,
    /// The source line from each place on, in order.
    pub lines: Vec<(Label, u32)>,
}

/// The writer widens a branch or a `const-string` that does not reach, and lays out the payloads.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub opcode: Opcode,
    /// In the order that smali writes them. A `/range` form names only its first.
    pub registers: [u16; 5],
    /// How many registers a call or a `filled-new-array` passes.
    pub argument_words: u8,
    pub operand: Operand,
}

impl Instruction {
    /// Any instruction but a `/range` form.
    ///
    /// # Panics
    /// If there are more than five registers.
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

    pub fn range(opcode: Opcode, first: u16, argument_words: u8, operand: Operand) -> Instruction {
        Instruction {
            opcode,
            registers: [first, 0, 0, 0, 0],
            argument_words,
            operand,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Operand {
    #[default]
    None,
    /// The whole value, also for the `/high16` forms.
    Literal(i64),
    Target(Label),
    /// Cases by ascending key.
    Switch(Arc<[(i32, Label)]>),
    ArrayData(Arc<ArrayData>),
    String(Text),
    Type(Text),
    Field(Arc<MemberRef>),
    Method(Arc<MemberRef>),
    /// A signature-polymorphic method, and the descriptor of this call.
    Polymorphic(Arc<(MemberRef, Text)>),
    /// A method descriptor.
    Proto(Text),
    MethodHandle(Arc<MethodHandle>),
    /// Instructions that share the `Arc` share the call site.
    CallSite(Arc<CallSite>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ArrayData {
    pub element_width: u16,
    /// Little-endian.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Try {
    pub start: Label,
    /// Exclusive.
    pub end: Label,
    pub catches: Vec<(Text, Label)>,
    pub catch_all: Option<Label>,
}

/// A field or a method, by name.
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MethodHandle {
    pub kind: MethodHandleKind,
    pub member: MemberRef,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallSite {
    pub bootstrap: MethodHandle,
    pub name: Text,
    pub descriptor: Text,
    pub arguments: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    pub visibility: Visibility,
    pub descriptor: Text,
    pub elements: Vec<(Text, Value)>,
}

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
    Enum(Arc<MemberRef>),
    Array(Vec<Value>),
    /// A nested annotation: its type and elements.
    Annotation(Text, Vec<(Text, Value)>),
}
