//! The interpreter's intrinsics: handlers that do the work of a small, hot method of the class
//! library in place of a call to it, so that no frame is needed.
//!
//! Each handler covers only the common case, and neither throws nor allocates. In any other case it
//! *declines*: it changes nothing, and makes the real call. Exceptions and stack traces thus come
//! from the method's own code. The instruction keeps the operands of an ordinary call.

mod numbers;
mod text;
mod unsafe_access;

use vm_heap::ObjRef;

use super::call::{self, Target};
use crate::interp::code::A;
use crate::interp::machine::{Handler, LoopControl, Machine, RegisterValue, handler};
use crate::meta::Method;
use crate::tiering::intrinsic::Intrinsic;

type Reference = Option<ObjRef>;

/// The largest number of argument registers that a call can list one by one. A call with more
/// arguments names only the first of a range of consecutive registers.
const MAX_LISTED: usize = 5;

/// The current call, which has `COUNT` argument registers, counting the receiver.
#[derive(Clone, Copy)]
struct Call<const COUNT: usize>(Machine);

impl<const COUNT: usize> Call<COUNT> {
    /// Returns the argument that starts at this position among the argument registers. A `long` or
    /// a `double` takes two positions.
    #[inline(always)]
    fn get<T: RegisterValue>(self, position: usize) -> T {
        let m = self.0;
        let register = match position {
            _ if COUNT > MAX_LISTED => m.operand(A) as isize + position as isize,
            4 => m.advance().operand(A) as isize,
            _ => m.operand(position as u8) as isize,
        };
        // SAFETY: the verifier has matched the call's registers with the method's signature.
        unsafe { m.register(register) }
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

/// A type that an intrinsic can return.
trait Outcome {
    /// Stores the value as the call's result, and continues with the next instruction.
    fn deliver(self, m: Machine) -> LoopControl;
}

/// Implements [`Outcome`] for each type, given the function that converts it to a register's value.
macro_rules! outcomes {
    ($($type:ty: $register:expr),* $(,)?) => {$(
        impl Outcome for $type {
            #[inline(always)]
            fn deliver(self, m: Machine) -> LoopControl {
                call::deliver(m, $register(self))
            }
        }
    )*};
}

// The handler after a call expects the result in the integer accumulator (the machine register that
// caches the last result), so even a double is delivered as its bits.
outcomes! {
    i32: i32::from,
    u32: u32::cast_signed,
    bool: i32::from,
    i64: i64::from,
    f64: |value: f64| value.to_bits() as i64,
    ObjRef: Some,
    Reference: std::convert::identity,
}

impl Outcome for () {
    #[inline(always)]
    fn deliver(self, m: Machine) -> LoopControl {
        m.advance().next()
    }
}

/// Returns a handler that runs `body` in place of a call with `COUNT` argument registers. `body`
/// declines by returning `None`.
fn intrinsic<const COUNT: usize, T: Outcome>(
    body: impl Fn(Call<COUNT>) -> Option<T> + Copy,
) -> Handler {
    handler!(|m| match body(Call(m)) {
        Some(outcome) => outcome.deliver(m),
        // SAFETY: the instruction still has the operands of an ordinary call of its callee.
        None => unsafe { m.jump(handler_for_declined::<COUNT>(m)) },
    })
}

/// Returns the handler that makes the real call.
#[inline(always)]
fn handler_for_declined<const COUNT: usize>(m: Machine) -> Handler {
    let callee = m.method_operand();
    let target = if callee.is_static() {
        Target::Static
    } else {
        Target::Direct
    };
    call::invoke(target, COUNT)
}

/// Makes a handler from the number of argument registers and a closure, as in
/// `intrinsic!(2, |call| ...)`. The closure is always inlined into the handler.
macro_rules! intrinsic_of {
    ($count:literal, |$call:ident| $body:expr) => {
        $crate::interp::handlers::intrinsic::intrinsic::<$count, _>(
            #[inline(always)]
            move |$call| $body,
        )
    };
}

use intrinsic_of as intrinsic;

impl Method {
    /// Returns whether the interpreter mostly runs this method as an intrinsic, without a frame.
    /// The interpreter finds hot methods by sampling the running frame, so such a method gets few
    /// samples, however often it is called.
    pub fn is_frameless(&self) -> bool {
        find(self).is_some()
    }
}

/// Returns the handler that replaces a call whose callee is always `method`. Returns `None` if the
/// interpreter has no intrinsic for the method.
pub fn find(method: &Method) -> Option<Handler> {
    Some(match Intrinsic::of(method)? {
        Intrinsic::Math(op, num) => numbers::math(op, num)?,
        Intrinsic::MultiplyHigh => numbers::multiply_high(),
        Intrinsic::IntBits(op) => numbers::int_bits(op),
        Intrinsic::LongBits(op) => numbers::long_bits(op),
        Intrinsic::ReinterpretSingle => intrinsic!(1, |call| Some(call.int(0))),
        Intrinsic::ReinterpretWide => intrinsic!(2, |call| Some(call.long(0))),
        Intrinsic::DoubleToLongBits => intrinsic!(2, |call| {
            if call.double(0).is_nan() {
                return None;
            }
            Some(call.long(0))
        }),

        Intrinsic::GetClass => intrinsic!(1, |call| {
            let object = call.object(0)?;
            // SAFETY: the object has just been read from its register.
            unsafe { call.0.class_of(object) }.existing_mirror()
        }),
        Intrinsic::CurrentThread => intrinsic!(0, |call| call.0.thread().peer()),
        // There is nothing to do: the call instruction alone keeps its argument live up to here.
        Intrinsic::ReachabilityFence => intrinsic!(1, |_call| Some(())),

        Intrinsic::RequireNonNull => intrinsic!(1, |call| call.object(0)),
        Intrinsic::RequireNonNullWithMessage => intrinsic!(2, |call| call.object(0)),
        Intrinsic::CheckIndex => intrinsic!(2, |call| checked_index(call.int(0), call.int(1))),
        Intrinsic::CheckIndexWithFormatter => {
            intrinsic!(3, |call| checked_index(call.int(0), call.int(1)))
        }

        Intrinsic::String(op) => text::string(op),
        Intrinsic::StringBuilder(op) => text::builder(op),
        Intrinsic::Unsafe(access) => unsafe_access::handler_for(access)?,

        // The interpreter leaves these to the method's own code.
        Intrinsic::StrictMath(..)
        | Intrinsic::Transcendental(_)
        | Intrinsic::IdentityHashCode
        | Intrinsic::ArrayCopy
        | Intrinsic::OnSpinWait
        | Intrinsic::FullFence
        | Intrinsic::PartialFence => return None,
    })
}

/// Returns `index` if it is within `0..length`.
#[inline(always)]
fn checked_index(index: i32, length: i32) -> Option<i32> {
    (0..length).contains(&index).then_some(index)
}
