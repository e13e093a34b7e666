//! The library's small, hot methods, done at the call site with no frame.
//!
//! Each does only the common case, and neither throws nor allocates. In any other case it changes nothing and the call
//! is made after all, so exceptions and stack traces are the library's own. The call's slots stay those of an exact
//! call.

mod text;
mod unsafe_access;

use vm_heap::ObjRef;

use super::call::{self, Target};
use crate::interp::code::A;
use crate::interp::machine::{Flow, Handler, Machine, Word, handler};
use crate::meta::Method;

type Reference = Option<ObjRef>;

/// A call with `COUNT` argument registers, the receiver's included.
#[derive(Clone, Copy)]
struct Call<const COUNT: usize>(Machine);

impl<const COUNT: usize> Call<COUNT> {
    /// The argument that starts at this position among the registers.
    #[inline(always)]
    fn get<T: Word>(self, position: usize) -> T {
        let Machine { ip, fp, .. } = self.0;
        fp.get(match position {
            _ if COUNT > 5 => ip.operand(A) as isize + position as isize,
            4 => ip.plus(1).operand(A) as isize,
            _ => ip.operand(position as u8) as isize,
        })
    }

    #[inline(always)]
    fn int(self, position: usize) -> i32 {
        self.get(position)
    }

    #[inline(always)]
    fn long(self, position: usize) -> i64 {
        self.get(position)
    }

    #[inline(always)]
    fn double(self, position: usize) -> f64 {
        self.get(position)
    }

    #[inline(always)]
    fn object(self, position: usize) -> Reference {
        self.get(position)
    }
}

/// What an intrinsic yields.
trait Outcome {
    /// Goes on after the call.
    fn deliver(self, m: Machine) -> Flow;
}

macro_rules! outcomes {
    ($($type:ty: $register:expr),* $(,)?) => {$(
        impl Outcome for $type {
            #[inline(always)]
            fn deliver(self, m: Machine) -> Flow {
                call::deliver(m, $register(self))
            }
        }
    )*};
}

// What follows a call expects its result in the general accumulator, even a double.
outcomes! {
    i32: i32::from, u32: u32::cast_signed, bool: i32::from, i64: i64::from, f64: |value: f64| value.to_bits() as i64,
    ObjRef: Some, Reference: std::convert::identity,
}

impl Outcome for () {
    #[inline(always)]
    fn deliver(self, m: Machine) -> Flow {
        m.advance().next()
    }
}

/// The handler that runs `body` on a call with `COUNT` argument registers, and makes the call if that yields `None`.
fn intrinsic<const COUNT: usize, T: Outcome>(
    body: impl Fn(Call<COUNT>) -> Option<T> + Copy,
) -> Handler {
    handler!(|m| match body(Call(m)) {
        Some(outcome) => outcome.deliver(m),
        None => m.jump(handler_for_declined::<COUNT>(m)),
    })
}

#[inline(always)]
fn handler_for_declined<const COUNT: usize>(m: Machine) -> Handler {
    call::invoke(
        if m.callee(m.ip.plus(1).method_id()).is_static() {
            Target::Static
        } else {
            Target::Direct
        },
        COUNT,
    )
}

/// `intrinsic!(2, |call| ...)`, where the number is that of the argument registers.
macro_rules! intrinsic_of {
    ($count:literal, |$call:ident| $body:expr) => {
        $crate::interp::handlers::intrinsic::intrinsic::<$count, _>(
            #[inline(always)]
            move |$call| $body,
        )
    };
}

use intrinsic_of as intrinsic;

/// The handler for an exact call of `method`, if it is an intrinsic.
pub fn find(method: &Method) -> Option<Handler> {
    let class = method
        .class()
        .is_boot()
        .then(|| method.class().descriptor().as_bytes())?;
    let member = || (method.name().as_bytes(), method.shorty());
    match class {
        b"Ljava/lang/Math;" => math(member()),
        b"Ljava/lang/Integer;"
        | b"Ljava/lang/Long;"
        | b"Ljava/lang/Float;"
        | b"Ljava/lang/Double;" => bits(member()),
        b"Ljava/lang/Object;" | b"Ljava/lang/Thread;" | b"Ljava/lang/ref/Reference;" => {
            objects(member())
        }
        b"Ljava/util/Objects;" | b"Ljdk/internal/util/Preconditions;" => checks(member()),
        b"Ljava/lang/String;" => text::string(member()),
        b"Ljava/lang/StringBuilder;" => text::builder(method),
        b"Ljdk/internal/misc/Unsafe;" => unsafe_access::find(member()),
        _ => None,
    }
}

/// A method's name and shorty.
type Member<'a> = (&'a [u8], &'a [u8]);

fn math(member: Member) -> Option<Handler> {
    Some(match member {
        (b"min", b"III") => intrinsic!(2, |call| Some(call.int(0).min(call.int(1)))),
        (b"max", b"III") => intrinsic!(2, |call| Some(call.int(0).max(call.int(1)))),
        (b"min", b"JJJ") => intrinsic!(4, |call| Some(call.long(0).min(call.long(2)))),
        (b"max", b"JJJ") => intrinsic!(4, |call| Some(call.long(0).max(call.long(2)))),
        (b"abs", b"II") => intrinsic!(1, |call| Some(call.int(0).wrapping_abs())),
        (b"abs", b"JJ") => intrinsic!(2, |call| Some(call.long(0).wrapping_abs())),
        (b"abs", b"DD") => intrinsic!(2, |call| Some(call.double(0).abs())),
        (b"sqrt", b"DD") => intrinsic!(2, |call| Some(call.double(0).sqrt())),
        (b"multiplyHigh", b"JJJ") => {
            intrinsic!(4, |call| Some(
                ((i128::from(call.long(0)) * i128::from(call.long(2))) >> 64) as i64
            ))
        }
        _ => return None,
    })
}

fn bits(member: Member) -> Option<Handler> {
    Some(match member {
        (b"bitCount", b"II") => intrinsic!(1, |call| Some(call.int(0).count_ones())),
        (b"bitCount", b"IJ") => intrinsic!(2, |call| Some(call.long(0).count_ones())),
        (b"numberOfLeadingZeros", b"II") => intrinsic!(1, |call| Some(call.int(0).leading_zeros())),
        (b"numberOfLeadingZeros", b"IJ") => {
            intrinsic!(2, |call| Some(call.long(0).leading_zeros()))
        }
        (b"numberOfTrailingZeros", b"II") => {
            intrinsic!(1, |call| Some(call.int(0).trailing_zeros()))
        }
        (b"numberOfTrailingZeros", b"IJ") => {
            intrinsic!(2, |call| Some(call.long(0).trailing_zeros()))
        }
        (b"reverseBytes", b"II") => intrinsic!(1, |call| Some(call.int(0).swap_bytes())),
        (b"reverseBytes", b"JJ") => intrinsic!(2, |call| Some(call.long(0).swap_bytes())),
        (b"rotateLeft", b"III") => {
            intrinsic!(2, |call| Some(call.int(0).rotate_left(call.int(1) as u32)))
        }
        (b"rotateLeft", b"JJI") => {
            intrinsic!(3, |call| Some(call.long(0).rotate_left(call.int(2) as u32)))
        }
        (b"rotateRight", b"III") => {
            intrinsic!(2, |call| Some(call.int(0).rotate_right(call.int(1) as u32)))
        }
        (b"rotateRight", b"JJI") => intrinsic!(3, |call| Some(
            call.long(0).rotate_right(call.int(2) as u32)
        )),
        (b"floatToRawIntBits" | b"intBitsToFloat", _) => intrinsic!(1, |call| Some(call.int(0))),
        (b"doubleToRawLongBits" | b"longBitsToDouble", _) => {
            intrinsic!(2, |call| Some(call.long(0)))
        }
        (b"doubleToLongBits", _) => {
            intrinsic!(2, |call| (!call.double(0).is_nan()).then(|| call.long(0)))
        }
        _ => return None,
    })
}

fn objects((name, _): Member) -> Option<Handler> {
    Some(match name {
        b"getClass" => intrinsic!(1, |call| call.0.class_of(call.object(0)?).existing_mirror()),
        b"currentThread" => intrinsic!(0, |call| call.0.thread().peer()),
        // The call keeps its argument live up to here, whatever it does.
        b"reachabilityFence" => intrinsic!(1, |_call| Some(())),
        _ => return None,
    })
}

fn checks(member: Member) -> Option<Handler> {
    Some(match member {
        (b"requireNonNull", b"LL") => intrinsic!(1, |call| call.object(0)),
        (b"requireNonNull", b"LLL") => intrinsic!(2, |call| call.object(0)),
        (b"checkIndex", b"III") => intrinsic!(2, |call| checked_index(call.int(0), call.int(1))),
        (b"checkIndex", b"IIIL") => intrinsic!(3, |call| checked_index(call.int(0), call.int(1))),
        _ => return None,
    })
}

#[inline(always)]
fn checked_index(index: i32, length: i32) -> Option<i32> {
    (0..length).contains(&index).then_some(index)
}
