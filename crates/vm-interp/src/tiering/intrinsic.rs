//! The one table of intrinsics.
//!
//! An *intrinsic* is a method of the class library whose meaning the VM knows, so that a call of it
//! can be replaced by a few machine instructions. [`Intrinsic::of`] recognises such a method. The
//! interpreter and the compiler each match on the result, and each may leave an intrinsic to the
//! method's own code. For example, only the interpreter handles `String.charAt`, because the
//! compiler does as well by inlining it.

use vm_dex::{Num, Shorty};

use crate::meta::{Method, Selector};

/// A method of the class library that the interpreter or the compiler implements itself.
#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// A method of `Math`, with the type of its operands.
    Math(MathOp, Num),
    /// A method of `StrictMath`, with the type of its operands.
    StrictMath(MathOp, Num),
    /// `Math.multiplyHigh`
    MultiplyHigh,
    Transcendental(Transcendental),
    /// A method of `Integer`.
    IntBits(BitOp),
    /// A method of `Long`.
    LongBits(BitOp),
    /// `Float.floatToRawIntBits` and `intBitsToFloat`, which change no bit.
    ReinterpretSingle,
    /// `Double.doubleToRawLongBits` and `longBitsToDouble`, which change no bit.
    ReinterpretWide,
    /// `Double.doubleToLongBits`, which gives every NaN the same bits.
    DoubleToLongBits,
    /// `Object.getClass`
    GetClass,
    /// `Object.hashCode` and `System.identityHashCode`
    IdentityHashCode,
    /// `System.arraycopy`
    ArrayCopy,
    /// `Thread.currentThread`
    CurrentThread,
    /// `Thread.onSpinWait`
    OnSpinWait,
    /// `Reference.reachabilityFence`
    ReachabilityFence,
    /// `Objects.requireNonNull(object)`
    RequireNonNull,
    /// `Objects.requireNonNull(object, message)`
    RequireNonNullWithMessage,
    /// `Objects.checkIndex(index, length)`
    CheckIndex,
    /// `Preconditions.checkIndex(index, length, formatter)`
    CheckIndexWithFormatter,
    String(StringOp),
    StringBuilder(BuilderOp),
    /// `Unsafe.fullFence`
    FullFence,
    /// `Unsafe.loadFence`, `storeFence` and `storeStoreFence`
    PartialFence,
    Unsafe(UnsafeAccess),
}

/// A method that `Math` and `StrictMath` both have, with the same results.
#[derive(Clone, Copy)]
pub enum MathOp {
    Abs,
    Min,
    Max,
    Sqrt,
}

/// A transcendental function of `Math`.
#[derive(Clone, Copy)]
pub enum Transcendental {
    Sin,
    Cos,
    Tan,
    Exp,
    Log,
    Log10,
    Pow,
}

/// A method that `Integer` and `Long` both have.
#[derive(Clone, Copy)]
pub enum BitOp {
    BitCount,
    LeadingZeros,
    TrailingZeros,
    ReverseBytes,
    RotateLeft,
    RotateRight,
}

/// A method of `String`.
#[derive(Clone, Copy)]
pub enum StringOp {
    Length,
    IsEmpty,
    Coder,
    IsLatin1,
    CharAt,
    CheckIndex,
    HashCode,
    Equals,
}

/// A method of `StringBuilder`.
#[derive(Clone, Copy)]
pub enum BuilderOp {
    Length,
    CharAt,
    AppendChar,
    AppendString,
}

/// A method of `jdk.internal.misc.Unsafe` that accesses memory at an object and an offset. Its name
/// has three parts. For example, `getAndAddIntRelease` consists of `getAndAdd`, `Int` and
/// `Release`.
#[derive(Clone, Copy)]
pub struct UnsafeAccess {
    pub op: UnsafeOp,
    /// The type of the value in memory.
    pub ty: Shorty,
    pub suffix: UnsafeSuffix,
    /// Whether this is a deprecated alias, which has `Object` in its name in place of `Reference`.
    pub is_alias: bool,
}

/// The first part of the name of an [`UnsafeAccess`].
#[derive(Clone, Copy)]
pub enum UnsafeOp {
    Get,
    Put,
    GetAndAdd,
    GetAndSet,
    CompareAndExchange,
    CompareAndSet,
    WeakCompareAndSet,
}

/// The last part of the name of an [`UnsafeAccess`], which mostly gives its memory ordering.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnsafeSuffix {
    /// Without a suffix, a get or a put is plain, and any other access is volatile.
    Absent,
    Unaligned,
    Opaque,
    Acquire,
    Release,
    Volatile,
}

impl Intrinsic {
    /// Returns the intrinsic that `method` is, if it is one.
    pub fn of(method: &Method) -> Option<Intrinsic> {
        if !method.class().is_boot() {
            return None;
        }

        // The interpreter calls this for every call instruction that has a fixed callee, and the
        // class alone rules out most callees. The method's name is therefore looked up only once
        // the class has matched.
        let name = || method.name().as_bytes();
        Some(match method.class().descriptor().as_bytes() {
            b"Ljava/lang/Math;" => match name() {
                b"multiplyHigh" => Intrinsic::MultiplyHigh,
                b"sin" => Intrinsic::Transcendental(Transcendental::Sin),
                b"cos" => Intrinsic::Transcendental(Transcendental::Cos),
                b"tan" => Intrinsic::Transcendental(Transcendental::Tan),
                b"exp" => Intrinsic::Transcendental(Transcendental::Exp),
                b"log" => Intrinsic::Transcendental(Transcendental::Log),
                b"log10" => Intrinsic::Transcendental(Transcendental::Log10),
                b"pow" => Intrinsic::Transcendental(Transcendental::Pow),
                name => Intrinsic::Math(math_op(name)?, result_type(method)),
            },
            b"Ljava/lang/StrictMath;" => {
                Intrinsic::StrictMath(math_op(name())?, result_type(method))
            }
            b"Ljava/lang/Integer;" => Intrinsic::IntBits(bit_op(name())?),
            b"Ljava/lang/Long;" => Intrinsic::LongBits(bit_op(name())?),
            b"Ljava/lang/Float;" => match name() {
                b"floatToRawIntBits" | b"intBitsToFloat" => Intrinsic::ReinterpretSingle,
                _ => return None,
            },
            b"Ljava/lang/Double;" => match name() {
                b"doubleToRawLongBits" | b"longBitsToDouble" => Intrinsic::ReinterpretWide,
                b"doubleToLongBits" => Intrinsic::DoubleToLongBits,
                _ => return None,
            },
            b"Ljava/lang/Object;" => match name() {
                b"getClass" => Intrinsic::GetClass,
                b"hashCode" => Intrinsic::IdentityHashCode,
                _ => return None,
            },
            b"Ljava/lang/System;" => match name() {
                b"identityHashCode" => Intrinsic::IdentityHashCode,
                b"arraycopy" => Intrinsic::ArrayCopy,
                _ => return None,
            },
            b"Ljava/lang/Thread;" => match name() {
                b"currentThread" => Intrinsic::CurrentThread,
                b"onSpinWait" => Intrinsic::OnSpinWait,
                _ => return None,
            },
            b"Ljava/lang/ref/Reference;" => match name() {
                b"reachabilityFence" => Intrinsic::ReachabilityFence,
                _ => return None,
            },
            b"Ljava/util/Objects;" | b"Ljdk/internal/util/Preconditions;" => {
                match (name(), method.shorty()) {
                    (b"requireNonNull", b"LL") => Intrinsic::RequireNonNull,
                    (b"requireNonNull", b"LLL") => Intrinsic::RequireNonNullWithMessage,
                    (b"checkIndex", b"III") => Intrinsic::CheckIndex,
                    (b"checkIndex", b"IIIL") => Intrinsic::CheckIndexWithFormatter,
                    _ => return None,
                }
            }
            b"Ljava/lang/String;" => Intrinsic::String(string_op(method)?),
            b"Ljava/lang/StringBuilder;" => Intrinsic::StringBuilder(builder_op(method)?),
            b"Ljdk/internal/misc/Unsafe;" => match name() {
                b"fullFence" => Intrinsic::FullFence,
                b"loadFence" | b"storeFence" | b"storeStoreFence" => Intrinsic::PartialFence,
                name => Intrinsic::Unsafe(unsafe_access(name, method.shorty())?),
            },
            _ => return None,
        })
    }
}

fn math_op(name: &[u8]) -> Option<MathOp> {
    Some(match name {
        b"abs" => MathOp::Abs,
        b"min" => MathOp::Min,
        b"max" => MathOp::Max,
        b"sqrt" => MathOp::Sqrt,
        _ => return None,
    })
}

/// Returns the type of the result of a [`MathOp`], which is also the type of its operands.
fn result_type(method: &Method) -> Num {
    match method.return_shorty() {
        Shorty::Int => Num::Int,
        Shorty::Long => Num::Long,
        Shorty::Float => Num::Float,
        _ => Num::Double,
    }
}

fn bit_op(name: &[u8]) -> Option<BitOp> {
    Some(match name {
        b"bitCount" => BitOp::BitCount,
        b"numberOfLeadingZeros" => BitOp::LeadingZeros,
        b"numberOfTrailingZeros" => BitOp::TrailingZeros,
        b"reverseBytes" => BitOp::ReverseBytes,
        b"rotateLeft" => BitOp::RotateLeft,
        b"rotateRight" => BitOp::RotateRight,
        _ => return None,
    })
}

fn string_op(method: &Method) -> Option<StringOp> {
    Some(match method.name().as_bytes() {
        b"length" => StringOp::Length,
        b"isEmpty" => StringOp::IsEmpty,
        b"coder" => StringOp::Coder,
        b"isLatin1" => StringOp::IsLatin1,
        b"charAt" => StringOp::CharAt,
        b"checkIndex" if method.shorty() == b"VII" => StringOp::CheckIndex,
        b"hashCode" => StringOp::HashCode,
        b"equals" => StringOp::Equals,
        _ => return None,
    })
}

fn builder_op(method: &Method) -> Option<BuilderOp> {
    const APPEND_STRING: &str = "(Ljava/lang/String;)Ljava/lang/StringBuilder;";
    Some(match (method.name().as_bytes(), method.shorty()) {
        (b"length", _) => BuilderOp::Length,
        (b"charAt", _) => BuilderOp::CharAt,
        (b"append", b"LC") => BuilderOp::AppendChar,
        (b"append", b"LL") if method.matches(Selector::text("append", APPEND_STRING)) => {
            BuilderOp::AppendString
        }
        _ => return None,
    })
}

/// Splits the name of a method of `Unsafe` into its three parts. Returns `None` if the name does
/// not have that form. It also returns `None` unless the parameters are an object, an offset, and
/// exactly as many values as the operation needs.
fn unsafe_access(name: &[u8], shorty: &[u8]) -> Option<UnsafeAccess> {
    // The number in each row counts the arguments that follow the offset. `get` must come after the
    // longer prefixes that start with it.
    const PREFIXES: [(&[u8], (UnsafeOp, usize)); 7] = [
        (b"getAndAdd", (UnsafeOp::GetAndAdd, 1)),
        (b"getAndSet", (UnsafeOp::GetAndSet, 1)),
        (b"get", (UnsafeOp::Get, 0)),
        (b"put", (UnsafeOp::Put, 1)),
        (b"compareAndExchange", (UnsafeOp::CompareAndExchange, 2)),
        (b"compareAndSet", (UnsafeOp::CompareAndSet, 2)),
        (b"weakCompareAndSet", (UnsafeOp::WeakCompareAndSet, 2)),
    ];
    // The flag in each row is the value of `UnsafeAccess::is_alias`.
    const TYPES: [(&[u8], (Shorty, bool)); 10] = [
        (b"Int", (Shorty::Int, false)),
        (b"Long", (Shorty::Long, false)),
        (b"Reference", (Shorty::Object, false)),
        (b"Object", (Shorty::Object, true)),
        (b"Boolean", (Shorty::Boolean, false)),
        (b"Byte", (Shorty::Byte, false)),
        (b"Short", (Shorty::Short, false)),
        (b"Char", (Shorty::Char, false)),
        (b"Float", (Shorty::Float, false)),
        (b"Double", (Shorty::Double, false)),
    ];

    let ((op, value_count), rest) = split_prefix(name, &PREFIXES)?;
    let ((ty, is_alias), rest) = split_prefix(rest, &TYPES)?;
    let suffix = match rest {
        b"" => UnsafeSuffix::Absent,
        b"Unaligned" => UnsafeSuffix::Unaligned,
        b"Opaque" => UnsafeSuffix::Opaque,
        b"Acquire" => UnsafeSuffix::Acquire,
        b"Release" => UnsafeSuffix::Release,
        b"Volatile" => UnsafeSuffix::Volatile,
        _ => return None,
    };

    let values = shorty[1..].strip_prefix(b"LJ")?;
    if values.len() != value_count {
        return None;
    }
    Some(UnsafeAccess {
        op,
        ty,
        suffix,
        is_alias,
    })
}

/// Finds the first row of `table` whose key is a prefix of `name`. Returns the row's value and the
/// rest of the name.
fn split_prefix<'a, T: Copy>(name: &'a [u8], table: &[(&[u8], T)]) -> Option<(T, &'a [u8])> {
    table
        .iter()
        .find_map(|&(prefix, value)| Some((value, name.strip_prefix(prefix)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_an_unsafe_access_splits_into_its_three_parts() {
        let access = unsafe_access(b"getAndAddLongRelease", b"JLJJ").unwrap();
        assert!(matches!(access.op, UnsafeOp::GetAndAdd));
        assert!(access.ty == Shorty::Long && access.suffix == UnsafeSuffix::Release);
        assert!(!access.is_alias);
        assert!(unsafe_access(b"getObject", b"LLJ").unwrap().is_alias);
    }

    #[test]
    fn a_method_with_a_similar_name_or_other_parameters_is_no_unsafe_access() {
        // This overload takes a raw address.
        assert!(unsafe_access(b"getInt", b"IJ").is_none());
        // This overload also takes a byte order.
        assert!(unsafe_access(b"getIntUnaligned", b"ILJZ").is_none());
        assert!(unsafe_access(b"getAndBitwiseOrInt", b"ILJI").is_none());
        assert!(unsafe_access(b"putLongParts", b"VLJII").is_none());
    }
}
