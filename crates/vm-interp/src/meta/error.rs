//! The reasons why a class cannot be built. The runtime turns each into a Java error.

use crate::meta::ClassRef;

/// The reasons why the record of a class cannot be built from its definition.
pub(crate) enum LinkError {
    /// The definition breaks a rule of the dex format. The string describes the fault.
    Malformed(String),
    /// The metadata arena is nearly full.
    TooManyClasses,
    /// The vtable would need more than 65,536 entries.
    TooManyMethods,
    /// The method with the name `overrider` overrides a final method of `owner`.
    OverridesFinal { overrider: String, owner: ClassRef },
}
