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
    Constant(Range),
    /// As in ART, a boolean, byte, char or short is an int too. Only `return` looks at the range.
    Int(Range),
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

/// The narrow types that can hold a value, with a bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range(u8);

impl Range {
    const IN_BOOLEAN: u8 = 1;
    const IN_BYTE: u8 = 2;
    const IN_SHORT: u8 = 4;
    const IN_CHAR: u8 = 8;

    pub const BOOLEAN: Range =
        Range(Range::IN_BOOLEAN | Range::IN_BYTE | Range::IN_SHORT | Range::IN_CHAR);
    const BYTE: Range = Range(Range::IN_BYTE | Range::IN_SHORT);
    const SHORT: Range = Range(Range::IN_SHORT);
    const CHAR: Range = Range(Range::IN_CHAR);
    const INT: Range = Range(0);

    fn of_type(letter: u8) -> Range {
        match letter {
            b'Z' => Range::BOOLEAN,
            b'B' => Range::BYTE,
            b'S' => Range::SHORT,
            b'C' => Range::CHAR,
            _ => Range::INT,
        }
    }

    pub fn of_constant(value: i64) -> Range {
        let bit = |bit, fits| if fits { bit } else { 0 };
        Range(
            bit(Range::IN_BOOLEAN, matches!(value, 0 | 1))
                | bit(Range::IN_BYTE, i8::try_from(value).is_ok())
                | bit(Range::IN_SHORT, i16::try_from(value).is_ok())
                | bit(Range::IN_CHAR, u16::try_from(value).is_ok()),
        )
    }

    /// The range of a value that lies in either of two.
    fn merge(self, other: Range) -> Range {
        Range(self.0 & other.0)
    }

    fn lies_in(self, other: Range) -> bool {
        self.merge(other) == other
    }

    /// The range of the narrowest type that holds this one.
    fn widened_to_type(self) -> Range {
        let types = [Range::BOOLEAN, Range::BYTE, Range::SHORT, Range::CHAR];
        types
            .into_iter()
            .find(|&ty| self.lies_in(ty))
            .unwrap_or(Range::INT)
    }

    /// Names the type with this range, for messages.
    pub fn describe(self) -> &'static str {
        match self {
            Range::BOOLEAN => "a boolean",
            Range::BYTE => "a byte",
            Range::SHORT => "a short",
            Range::CHAR => "a char",
            _ => "an int",
        }
    }
}

impl RegType {
    pub const INT: RegType = RegType::Int(Range::INT);

    /// The type of a primitive's first register, from its descriptor.
    pub fn primitive(letter: u8) -> RegType {
        match letter {
            b'F' => RegType::Float,
            b'J' => RegType::Low(Wide::Long),
            b'D' => RegType::Low(Wide::Double),
            _ => RegType::Int(Range::of_type(letter)),
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self, RegType::Zero | RegType::Constant(_) | RegType::Int(_))
    }

    /// Whether a method may return this int as the primitive type `letter`. ART takes any `int` for a narrower type,
    /// and a `byte` for a `boolean`, but no other type or constant that is too wide.
    pub fn can_be_returned_as(self, letter: u8) -> bool {
        match self {
            RegType::INT => true,
            RegType::Int(Range::BYTE) if letter == b'Z' => true,
            RegType::Int(range) | RegType::Constant(range) => range.lies_in(Range::of_type(letter)),
            _ => true,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, RegType::Zero | RegType::Constant(_) | RegType::Float)
    }

    pub fn is_null(self) -> bool {
        matches!(self, RegType::Zero | RegType::Null)
    }

    /// Null, or an object whose constructor has run.
    pub fn is_constructed(self) -> bool {
        self.is_null() || matches!(self, RegType::Reference(_))
    }

    pub fn is_reference(self) -> bool {
        self.is_constructed()
            || matches!(self, RegType::Unconstructed(_) | RegType::UnconstructedThis)
    }

    /// Joins two types that differ.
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
