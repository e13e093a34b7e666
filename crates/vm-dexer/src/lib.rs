//! Converts Java class files to dex. Internal to minidvm.

#![forbid(unsafe_code)]

mod error;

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
    /// Goes into the names of generated classes: `Host$$Lambda$<suffix><number>`.
    pub name_suffix: &'a str,
}

/// Converts one class file. The class itself comes first, then the classes of its lambdas.
pub fn convert_class(_bytes: &[u8], _options: &Options<'_>) -> Result<Vec<Class>, Error> {
    Err(Error::unsupported("converting class files is not implemented"))
}
