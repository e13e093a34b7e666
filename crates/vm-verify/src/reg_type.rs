//! The types that the verifier infers for registers, and how two types merge where paths meet.
//!
//! The types form a lattice, and merging is its *join*: the result allows only the uses that both
//! inputs allow, which is what makes it sound. Dex constants carry no type, so one constant may be
//! usable as several types. Merging it with one of those types gives that type. For example, `Zero`
//! merges with `Float` into `Float`, and with a reference into that reference. `Int` and `Float`
//! have no use in common and merge into `Conflict`, the top of the lattice.
//!
//! [`crate::references`] describes how two reference types merge. A *shorty* is the letter that
//! stands for a primitive type in a descriptor, such as `Z` for `boolean` and `J` for `long`.

use vm_dex::DexPc;

use crate::references::RefId;

/// What the verifier knows about the value in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegType {
    /// The register has not been written.
    Undefined,
    /// The register has incompatible types on different paths. It may be moved, but not used.
    Conflict,
    /// The constant 0, which may be used as an int, a float or null.
    Zero,
    /// Any other 32-bit constant, which may be used as an int or a float.
    Constant(IntRange),
    /// An int, boolean, byte, char or short. As in ART, these are interchangeable, and only
    /// `return` checks the range.
    Int(IntRange),
    Float,
    /// The first register of a 64-bit value.
    Low(Wide),
    /// The second register of a 64-bit value.
    High(Wide),
    /// The result of an `aget-object` whose array is known to be null. That load always throws, but
    /// the code after it is still verified, so the result may be used as any reference type. Unlike
    /// `Zero`, it may not be used as a number.
    Null,
    /// Null, or an object whose constructor has run.
    Reference(RefId),
    /// The result of the `new-instance` at this pc, before its constructor has run.
    Unconstructed(DexPc),
    /// `this` in a constructor that has not yet called another constructor.
    UnconstructedThis,
}

/// The type of a 64-bit value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wide {
    /// A constant, which may be used as a long or a double.
    Constant,
    Long,
    Double,
}

/// The range of an int, expressed as the set of the narrower types that can hold it. Each `IN_*`
/// constant is the bit for one such type. For example, the constant 200 has the bits of `short` and
/// `char`. The fewer bits are set, the wider the range is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IntRange(u8);

impl IntRange {
    const IN_BOOLEAN: u8 = 1;
    const IN_BYTE: u8 = 2;
    const IN_SHORT: u8 = 4;
    const IN_CHAR: u8 = 8;

    pub const BOOLEAN: IntRange =
        IntRange(IntRange::IN_BOOLEAN | IntRange::IN_BYTE | IntRange::IN_SHORT | IntRange::IN_CHAR);
    const BYTE: IntRange = IntRange(IntRange::IN_BYTE | IntRange::IN_SHORT);
    const SHORT: IntRange = IntRange(IntRange::IN_SHORT);
    const CHAR: IntRange = IntRange(IntRange::IN_CHAR);
    const INT: IntRange = IntRange(0);

    /// Returns the range of the primitive type with this shorty.
    fn of_type(shorty: u8) -> IntRange {
        match shorty {
            b'Z' => IntRange::BOOLEAN,
            b'B' => IntRange::BYTE,
            b'S' => IntRange::SHORT,
            b'C' => IntRange::CHAR,
            _ => IntRange::INT,
        }
    }

    /// Returns the range of a constant: the set of the types narrower than `int` that can hold
    /// `value`.
    pub fn of_constant(value: i64) -> IntRange {
        let bit = |bit, fits| if fits { bit } else { 0 };
        IntRange(
            bit(IntRange::IN_BOOLEAN, matches!(value, 0 | 1))
                | bit(IntRange::IN_BYTE, i8::try_from(value).is_ok())
                | bit(IntRange::IN_SHORT, i16::try_from(value).is_ok())
                | bit(IntRange::IN_CHAR, u16::try_from(value).is_ok()),
        )
    }

    /// Returns the range of a value that lies in either `self` or `other`. A type can hold such a
    /// value only if it can hold both ranges, so the sets of types are intersected.
    fn merge(self, other: IntRange) -> IntRange {
        IntRange(self.0 & other.0)
    }

    /// Returns whether every value of this range also lies in `other`.
    fn lies_in(self, other: IntRange) -> bool {
        self.merge(other) == other
    }

    /// Returns the range of the narrowest Java type that contains this range.
    fn widened_to_type(self) -> IntRange {
        let types = [
            IntRange::BOOLEAN,
            IntRange::BYTE,
            IntRange::SHORT,
            IntRange::CHAR,
        ];
        types
            .into_iter()
            .find(|&ty| self.lies_in(ty))
            .unwrap_or(IntRange::INT)
    }

    /// Names the type that has this range, for an error message.
    pub fn describe(self) -> &'static str {
        match self {
            IntRange::BOOLEAN => "a boolean",
            IntRange::BYTE => "a byte",
            IntRange::SHORT => "a short",
            IntRange::CHAR => "a char",
            _ => "an int",
        }
    }
}

impl RegType {
    pub const INT: RegType = RegType::Int(IntRange::INT);

    /// Returns the register type for the primitive type with this shorty. For a `long` or a
    /// `double`, that is the type of the first register of the pair.
    pub fn primitive(shorty: u8) -> RegType {
        match shorty {
            b'F' => RegType::Float,
            b'J' => RegType::Low(Wide::Long),
            b'D' => RegType::Low(Wide::Double),
            _ => RegType::Int(IntRange::of_type(shorty)),
        }
    }

    /// Returns whether the value may be used as an int.
    pub fn is_int(self) -> bool {
        matches!(self, RegType::Zero | RegType::Constant(_) | RegType::Int(_))
    }

    /// Returns whether this value is in range for a method's return type, which `shorty` gives.
    /// Only the range of an int is tested here, so any other type passes. The caller has already
    /// checked that the value is otherwise of the right type.
    ///
    /// The range must normally lie within that of the return type. ART makes two exceptions: a full
    /// `int` may be returned as any narrower type, and a `byte` may be returned as a `boolean`.
    pub fn can_be_returned_as(self, shorty: u8) -> bool {
        match self {
            RegType::INT => true,
            RegType::Int(IntRange::BYTE) if shorty == b'Z' => true,
            RegType::Int(range) | RegType::Constant(range) => {
                range.lies_in(IntRange::of_type(shorty))
            }
            _ => true,
        }
    }

    /// Returns whether the value may be used as a float.
    pub fn is_float(self) -> bool {
        matches!(self, RegType::Zero | RegType::Constant(_) | RegType::Float)
    }

    pub fn is_null(self) -> bool {
        matches!(self, RegType::Zero | RegType::Null)
    }

    /// Returns whether the value is null or an object whose constructor has run.
    pub fn is_constructed(self) -> bool {
        self.is_null() || matches!(self, RegType::Reference(_))
    }

    /// Returns whether the value is null or an object, constructed or not.
    pub fn is_reference(self) -> bool {
        self.is_constructed()
            || matches!(self, RegType::Unconstructed(_) | RegType::UnconstructedThis)
    }

    /// Returns the join of two different types. `merge_references` joins two reference types.
    pub fn merge(
        self,
        other: RegType,
        merge_references: impl FnOnce(RefId, RefId) -> RefId,
    ) -> RegType {
        use RegType::*;
        match (self, other) {
            (Reference(a), Reference(b)) => Reference(merge_references(a, b)),
            (Constant(a), Constant(b)) => Constant(a.merge(b)),
            (Constant(a) | Int(a), Constant(b) | Int(b)) => Int(a.merge(b).widened_to_type()),
            // In each of these pairs, one side is a constant or null that can be used as the other
            // side's type `ty`, which is therefore the join.
            (Zero, ty @ (Constant(_) | Int(_) | Float | Null | Reference(_)))
            | (ty @ (Constant(_) | Int(_) | Float | Null | Reference(_)), Zero)
            | (Constant(_), ty @ Float)
            | (ty @ Float, Constant(_))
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
