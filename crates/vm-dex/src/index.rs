//! The numbers by which one part of a dex file refers to another.
//!
//! Each table has its own type of index, so that an index into one cannot be used with another by
//! mistake. An index has a meaning only in the file that it came from.

/// Defines an index type for each name.
macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident),+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// Returns the index as a `usize`, for indexing a slice.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )+};
}

indices!(
    /// An index into the table of strings.
    StringIdx,
    /// An index into the table of types.
    TypeIdx,
    /// An index into the table of prototypes, which are method signatures.
    ProtoIdx,
    /// An index into the table of field references.
    FieldIdx,
    /// An index into the table of method references.
    MethodIdx,
    /// An index into the table of class definitions.
    ClassDefIdx,
    /// An index into the table of call sites.
    CallSiteIdx,
    /// An index into the table of method handles.
    MethodHandleIdx
);

/// The number of a register in a method's frame: 3 for `v3`.
pub type Reg = u16;

/// A place in a method's code, counted in 16-bit code units.
pub type DexPc = u32;

/// The value that the file stores for an absent index, such as the superclass of `Object`.
pub const NO_INDEX: u32 = u32::MAX;
