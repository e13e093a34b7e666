//! The dex format, in which Android programs are stored. This crate is internal to minidvm.
//!
//! A dex file holds many classes. The strings, types, fields and methods that the classes name are
//! listed once, in shared *tables of ids*. Everything else in the file refers to them by their
//! index in a table:
//!
//! ```text
//! header          the version, a checksum, and the place of each table
//! tables of ids   strings, types, prototypes (method signatures), fields, methods
//! class defs      one row for each class, which points to the class's data
//! data            the text of strings, lists of members, code, annotations, constants
//! map             the place and length of every section
//! ```
//!
//! [`Dex`] is the reader. It borrows the file's bytes and decodes an item only when it is asked
//! for it. Nothing in this crate runs code, and no file makes the reader panic.
//!
//! # Example
//!
//! ```
//! # fn list(bytes: &[u8]) -> vm_dex::Result<()> {
//! let dex = vm_dex::Dex::open(bytes)?;
//! dex.validate()?;
//! for (_, class) in dex.class_defs() {
//!     for method in dex.class_data(&class)?.methods() {
//!         println!("{}", dex.pretty_method(method.method));
//!     }
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # The modules, in a good order for reading
//!
//! | Subject | Modules |
//! |---|---|
//! | The header and the tables of ids | `header`, `section`, `index`, `dex` |
//! | Numbers, strings and type names | `cursor`, `mutf8`, [`descriptor`] |
//! | A class's members | `class_data`, `access_flags`, `code`, `debug_info` |
//! | The instruction set | `op`, `opcode`, `instruction`, `payload`, `bytecode` |
//! | Constants and metadata | `value`, `annotation`, `call_site` |
//! | Checking a file as Android does | `validate`, `error` |
//! | Printing a file, and making one | [`disassemble`], [`mod@write`] |
//! | Finding code in APKs, jars and folders | [`container`] |

#![forbid(unsafe_code)]

pub mod container;
pub mod write;

mod access_flags;
mod annotation;
mod bytecode;
mod call_site;
mod class_data;
mod code;
mod cursor;
mod debug_info;
pub mod descriptor;
mod dex;
pub mod disassemble;
mod error;
mod header;
mod index;
mod instruction;
mod mutf8;
mod op;
mod opcode;
mod payload;
mod section;
mod shorty;
mod validate;
mod value;

pub use access_flags::AccessFlags;
pub use annotation::{Annotation, Visibility};
pub use bytecode::{Bytecode, Instructions};
pub use call_site::{CallSite, MemberIdx, MethodHandle, MethodHandleKind};
pub use class_data::{ClassData, EncodedField, EncodedMethod};
pub use code::{CodeItem, Handler, TryItem};
pub use debug_info::{DebugEvent, DebugEvents};
pub use dex::{ClassDef, Dex, FieldId, MethodId, Proto, TypeList};
pub use error::{CodeError, CodeProblem, DexError, Result};
pub use index::*;
pub use instruction::{Args, Instruction};
pub use mutf8::{Mutf8, Mutf8Buf};
pub use op::*;
pub use opcode::{Flow, Format, IndexKind, Opcode};
pub use payload::*;
pub use shorty::Shorty;
pub use value::{EncodedAnnotation, EncodedValue};
