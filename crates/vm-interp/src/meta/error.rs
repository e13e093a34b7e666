//! The reasons why a class cannot be built. The runtime turns each into a Java error.

use crate::meta::ClassRef;

/// Why a class definition cannot be linked.
pub(crate) enum LinkError {
    /// The definition breaks the rule of the dex format that the text names.
    Malformed(String),
    /// The metadata arena is nearly full.
    TooManyClasses,
    /// The vtable would need more than 65,536 entries.
    TooManyMethods,
    /// The method with the name `overrider` overrides a final method of `owner`.
    OverridesFinal { overrider: String, owner: ClassRef },
}
