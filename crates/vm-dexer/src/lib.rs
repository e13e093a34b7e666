//! Converts Java class files to dex. This crate is internal to minidvm.
//!
//! A class file holds code for a stack machine, and dex holds code for a register machine. The
//! converter is a small compiler from one to the other, and works in these steps:
//!
//! | Step | Module |
//! |---|---|
//! | Parse the class file | `classfile` |
//! | Convert members and attributes | `class`, `attributes`, `annotations` |
//! | Decode a method to symbolic stack code, and inline its subroutines | `decode`, `stack` |
//! | Expand lambdas, concatenation, record methods and dynamic constants | `desugar` |
//! | Turn stack code into static single assignment (SSA) form, and simplify it | `ssa` |
//! | Give each value a register | `registers` |
//! | Choose the instructions | `emit` |
//!
//! Each class is converted alone, with no knowledge of other classes. The converter checks the kind
//! of each value (32-bit, 64-bit or reference) but not its class, which means that the output for
//! an untrusted class file must still pass the verifier.

#![forbid(unsafe_code)]

mod annotations;
mod attributes;
mod budget;
mod class;
mod classfile;
mod decode;
mod desugar;
mod emit;
mod error;
mod method;
mod names;
mod opcodes;
mod registers;
mod ssa;
mod stack;

pub use error::{Error, ErrorKind};
use vm_dex::write::{Class, MemberRef};

/// A function that is given a method's class, name and descriptor, and returns whether that class
/// declares the method as private.
pub type PrivateMethods<'a> = &'a (dyn Fn(&MemberRef) -> bool + Sync);

/// The settings of a conversion.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Tells which methods of other classes are private. Nested classes may call each other's
    /// private methods, and Android's runtime demands `invoke-direct` for such a call. Without this
    /// function such a call stays virtual, and the VM resolves it.
    pub is_private: Option<PrivateMethods<'a>>,
    /// Whether to turn the annotations `@CallerSensitive`, `@Hidden` and `@LambdaForm.Compiled`
    /// into flags that only minidvm knows, and to hide generated methods from stack traces.
    pub vm_hints: bool,
    /// Whether to remove `assert` statements. This is for code whose assertions can never be
    /// enabled.
    pub without_assertions: bool,
    /// The text that goes before the number in a generated class's name:
    /// `Host$$Lambda$<suffix><number>`.
    pub name_suffix: &'a str,
}

/// Converts one class file. Returns the class itself, followed by the classes that were generated
/// for its lambdas and dynamic constants.
pub fn convert_class(bytes: &[u8], options: &Options<'_>) -> Result<Vec<Class>, Error> {
    let file = classfile::ClassFile::parse(bytes)?;
    class::convert(&file, options, budget::Budget::new(bytes.len()))
        .map_err(|error| error.at(names::source_form(&file.descriptor)))
}
