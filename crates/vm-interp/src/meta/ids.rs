//! The 32-bit ids of classes and methods.
//!
//! An id is the offset of a record in the metadata arena. It fits in an object's header or an
//! instruction's operand, and finding the record takes one addition. Making an id from arbitrary
//! bits is safe, because the functions that turn an id into a record, `ClassRef::from_id` and
//! `Method::from_id`, are `unsafe`.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(u32);

        impl $name {
            /// The id that no record has.
            pub const NONE: $name = $name(0);

            #[inline(always)]
            pub const fn from_bits(bits: u32) -> $name {
                $name(bits)
            }

            /// Returns the id as a number, which is a multiple of 8.
            #[inline(always)]
            pub const fn bits(self) -> u32 {
                self.0
            }
        }
    )*};
}

ids! {
    /// Names a class of a VM. The header of each object holds the id of its class.
    ClassId;
    /// Names a method of a VM. It is unrelated to `vm_dex::MethodId`, an entry of a dex file.
    MethodId;
}
