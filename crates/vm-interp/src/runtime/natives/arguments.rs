//! The arguments and the result of one call of a native method.

use std::marker::PhantomData;

use vm_dex::{Kind, Shorty};

use crate::meta::Method;
use crate::runtime::{Env, Result, Value};

/// A marker that ties a value to exactly one call. It makes the lifetime `'f` invariant, so that
/// the compiler can neither lengthen nor shorten it.
type OneCall<'f> = PhantomData<fn(&'f ()) -> &'f ()>;

/// The arguments of a native call, as they lie in its frame, which keeps them alive. They cannot
/// outlive the call:
///
/// ```compile_fail
/// use vm_interp::api::Arguments;
/// fn keep<'f>(arguments: Arguments<'f>) -> Arguments<'static> {
///     arguments
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Arguments<'f> {
    /// The address of the first argument that has not yet been taken.
    next: *const u32,
    method: &'static Method,
    call: OneCall<'f>,
}

/// The result of a native call, which is known to match the method's return type.
/// [`Arguments::returning`] makes one. Its lifetime keeps it from being used as the result of
/// another call:
///
/// ```compile_fail
/// use vm_interp::api::Returned;
/// fn pass_on<'outer: 'inner, 'inner>(result: Returned<'outer>) -> Returned<'inner> {
///     result
/// }
/// ```
pub struct Returned<'f>(u64, OneCall<'f>);

impl<'f> Returned<'f> {
    /// Makes a result without a check.
    ///
    /// # Safety
    /// `bits` must be a value of the method's result type, as a register or a pair holds it. An
    /// object must stay live until the native returns.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Returned<'f> {
        Returned(bits, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }
}

impl<'f> Arguments<'f> {
    /// Describes the arguments that start at `first`.
    ///
    /// # Safety
    /// `first` must address the arguments of a call of `method`, for as long as `'f` lasts.
    #[inline(always)]
    pub(crate) unsafe fn new(method: &'static Method, first: *const u32) -> Arguments<'f> {
        Arguments {
            next: first,
            method,
            call: PhantomData,
        }
    }

    /// Returns the method that has been called.
    #[inline(always)]
    pub fn method(self) -> &'static Method {
        self.method
    }

    /// Returns the bits of the next argument, and steps over it.
    ///
    /// # Safety
    /// The next argument must exist, and have the given type.
    #[inline(always)]
    pub(super) unsafe fn take(&mut self, shorty: Shorty) -> u64 {
        let is_wide = shorty.kind() == Some(Kind::Wide);
        let at = self.next;
        self.next = at.wrapping_add(1 + usize::from(is_wide));
        // SAFETY: the caller has promised that an argument of this width is there.
        unsafe {
            if is_wide {
                at.cast::<u64>().read_unaligned()
            } else {
                at.read().into()
            }
        }
    }

    /// Returns every argument, the receiver first.
    pub fn values(mut self, env: Env<'f>) -> impl Iterator<Item = Value<'f>> {
        // SAFETY: the types are those of the method's arguments, which the frame keeps alive.
        let read = move |shorty| unsafe { Value::from_bits(env, shorty, self.take(shorty)) };
        self.method.argument_shorties().map(read)
    }

    /// Makes `value` the result of this call. It throws `ClassCastException` if the method cannot
    /// return an object of that class.
    ///
    /// # Panics
    /// If the value is of another kind than the method's result.
    pub fn returning(self, env: Env<'f>, value: Value<'f>) -> Result<Returned<'f>> {
        let method = self.method;
        assert!(
            value.shorty().kind() == method.return_shorty().kind(),
            "{method} cannot return {value:?}"
        );
        if let Value::Object(Some(object)) = value {
            assert!(object.belongs_to(env.vm()), "an object of another VM");
            // SAFETY: the handle keeps the object alive.
            unsafe { method.check_result(env, object.raw()) }?;
        }
        Ok(Returned(value.bits(), PhantomData))
    }
}
