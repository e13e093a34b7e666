//! The dex format: the opcode table, and a lazy reader over borrowed bytes. Internal to minidvm.
//!
//! Nothing here runs code, and no input makes it panic.

#![forbid(unsafe_code)]

pub mod container;
pub mod write;

mod access_flags;
mod annotation;
mod call_site;
mod class_data;
mod code;
mod cursor;
mod debug_info;
pub mod descriptor;
mod dex;
pub mod disassemble;
mod error;
mod index;
mod instruction;
mod mutf8;
mod op;
mod opcode;
mod payload;
mod section;
mod validate;
mod value;

pub use access_flags::AccessFlags;
pub use annotation::{Annotation, Visibility};
pub use call_site::{CallSite, MemberIdx, MethodHandle, MethodHandleKind};
pub use class_data::{ClassData, EncodedField, EncodedMethod};
pub use code::{CodeItem, Handler, TryItem};
pub use debug_info::{DebugEvent, DebugEvents};
pub use dex::{ClassDef, Dex, FieldId, MethodId, Proto, TypeList};
pub use error::{CodeError, CodeProblem, DexError, Result};
pub use index::*;
pub use instruction::{Args, Bytecode, Instruction, Instructions};
pub use mutf8::{Mutf8, Mutf8Buf};
pub use op::*;
pub use opcode::{Flow, Format, IndexKind, Opcode};
pub use payload::*;
pub use value::{EncodedAnnotation, EncodedValue};
