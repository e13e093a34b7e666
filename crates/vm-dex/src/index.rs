//! A type for each table of a dex file that is indexed.

macro_rules! indices {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )+};
}

indices!(
    StringIdx,
    TypeIdx,
    ProtoIdx,
    FieldIdx,
    MethodIdx,
    ClassDefIdx,
    CallSiteIdx,
    MethodHandleIdx
);

/// A register's number.
pub type Reg = u16;

/// A place in a method's code, counted in 16-bit code units.
pub type DexPc = u32;

/// Stands for an index that is absent, such as the superclass of `Object`.
pub const NO_INDEX: u32 = u32::MAX;
