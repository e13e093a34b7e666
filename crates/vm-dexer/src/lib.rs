//! Converts Java class files to dex. Internal to minidvm.
//!
//! | Step | Module |
//! |---|---|
//! | Parse the class file | `classfile` |
//! | Convert its members, and its attributes to annotations | `class`, `attributes`, `annotations` |
//! | Decode a method to symbolic stack code, and inline its subroutines | `decode`, `stack` |
//! | Expand lambdas, concatenation, record methods and dynamic constants | `desugar` |
//! | Turn stack code into values, and simplify them | `ssa` |
//! | Give each value a register | `registers` |
//! | Choose the instructions | `emit` |
//!
//! A class converts alone, with no knowledge of others. Only kinds of values are checked, not their classes: the
//! output of an untrusted class file still needs the verifier.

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

/// Tells whether a method, named by the class that declares it, is private.
pub type PrivateMethods<'a> = &'a (dyn Fn(&MemberRef) -> bool + Sync);

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Lets a call of a nestmate's private method be `invoke-direct`, as ART demands. Without it such a call
    /// stays virtual, for the VM to resolve.
    pub is_private: Option<PrivateMethods<'a>>,
    /// Keeps `@CallerSensitive`, `@Hidden` and `@LambdaForm.Compiled` as flags that only minidvm knows, and hides
    /// the methods of lambda classes.
    pub vm_hints: bool,
    /// Removes `assert` statements, for code whose assertions can never be enabled.
    pub without_assertions: bool,
    /// Goes into the names of generated classes: `Host$$Lambda$<suffix><number>`.
    pub name_suffix: &'a str,
}

/// Converts one class file. The class itself comes first, then the classes of its lambdas.
pub fn convert_class(bytes: &[u8], options: &Options<'_>) -> Result<Vec<Class>, Error> {
    let file = classfile::ClassFile::parse(bytes)?;
    class::convert(&file, options, budget::Budget::new(bytes.len()))
        .map_err(|error| error.at(names::source_form(&file.descriptor)))
}
