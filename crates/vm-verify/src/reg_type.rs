//! The types that the verifier gives to registers.

use vm_dex::DexPc;

use crate::references::RefId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegType {
    /// Never written.
    Undefined,
    /// Paths disagree. It may be moved, but not used.
    Conflict,
    /// The constant 0: an int, a float or null.
    Zero,
    /// Any other constant: an int or a float.
    Constant,
    /// As in ART, a boolean, byte, char or short is an int too.
    Int,
    Float,
    Low(Wide),
    High(Wide),
    /// An element of a null array: it fits any reference type.
    Null,
    Reference(RefId),
    /// The result of the `new-instance` at this pc, before its constructor has run.
    Unconstructed(DexPc),
    /// `this` in a constructor, before it has called another.
    UnconstructedThis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wide {
    /// A long or a double.
    Constant,
    Long,
    Double,
}

impl RegType {
    /// The type of a primitive's first register, from its descriptor.
    pub fn primitive(letter: u8) -> RegType {
        match letter {
            b'F' => RegType::Float,
            b'J' => RegType::Low(Wide::Long),
            b'D' => RegType::Low(Wide::Double),
            _ => RegType::Int,
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self, RegType::Zero | RegType::Constant | RegType::Int)
    }

    pub fn is_float(self) -> bool {
        matches!(self, RegType::Zero | RegType::Constant | RegType::Float)
    }

    pub fn is_null(self) -> bool {
        matches!(self, RegType::Zero | RegType::Null)
    }

    /// Null, or an object whose constructor has run.
    pub fn is_constructed(self) -> bool {
        self.is_null() || matches!(self, RegType::Reference(_))
    }

    pub fn is_reference(self) -> bool {
        self.is_constructed() || matches!(self, RegType::Unconstructed(_) | RegType::UnconstructedThis)
    }

    /// Joins two types that differ.
    pub fn merge(self, other: RegType, merge_references: impl FnOnce(RefId, RefId) -> RefId) -> RegType {
        use RegType::*;
        match (self, other) {
            (Reference(a), Reference(b)) => Reference(merge_references(a, b)),
            (Zero, ty @ (Constant | Int | Float | Null | Reference(_)))
            | (ty @ (Constant | Int | Float | Null | Reference(_)), Zero)
            | (Constant, ty @ (Int | Float))
            | (ty @ (Int | Float), Constant)
            | (Null, ty @ Reference(_))
            | (ty @ Reference(_), Null)
            | (Low(Wide::Constant), ty @ Low(_))
            | (ty @ Low(_), Low(Wide::Constant))
            | (High(Wide::Constant), ty @ High(_))
            | (ty @ High(_), High(Wide::Constant)) => ty,
            _ => Conflict,
        }
    }
}
