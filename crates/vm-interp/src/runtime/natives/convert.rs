//! From a call's registers to a Rust function's arguments, and back from its result.

use std::convert::Infallible;

use vm_dex::Shorty;
use vm_heap::ObjRef;

use super::NativeTypes;
use crate::meta::ClassRef;
use crate::runtime::{
    Arguments, Array, Element, Env, Obj, ObjArray, Result, Returned, Value, errors,
};

/// A type that a native's parameter can have: a primitive; [`Obj`], [`Array`], [`ObjArray`], `ClassRef` or
/// `String`, for which null is a `NullPointerException`; or an `Option` of one of those.
pub trait FromArgument<'e>: Sized {
    const SHORTY: Shorty;

    /// # Safety
    /// `bits` must be an argument of the running native, of a type with this shorty.
    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self>;

    /// Checks the argument again once the native has run. What this throws replaces the native's result.
    #[inline(always)]
    fn after_call(_env: Env<'e>, _bits: u64) -> Result<()> {
        Ok(())
    }
}

/// A type that a native can return: `()`, what [`FromArgument`] lists, or a `Result` of one of those.
///
/// # Safety
/// If the type stands for a reference, `into_return` must give null or an object that a handle of
/// the native keeps alive.
pub unsafe trait IntoReturn {
    const SHORTY: Shorty;
    /// False for the result of a native that always throws, and so suits any method.
    const RETURNS: bool = true;

    fn into_return(self, env: Env) -> Result<u64>;
}

// SAFETY: it gives no reference.
unsafe impl IntoReturn for Infallible {
    const SHORTY: Shorty = Shorty::Void;
    const RETURNS: bool = false;

    fn into_return(self, _: Env) -> Result<u64> {
        match self {}
    }
}

macro_rules! primitives {
    ($($type:ty, $shorty:expr, $accessor:ident;)*) => {$(
        impl<'e> FromArgument<'e> for $type {
            const SHORTY: Shorty = $shorty;

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<$type> {
                // SAFETY: it is no reference.
                Ok(unsafe { Value::from_bits(env, $shorty, bits) }.$accessor())
            }
        }

        // SAFETY: it gives no reference.
        unsafe impl IntoReturn for $type {
            const SHORTY: Shorty = $shorty;

            #[inline(always)]
            fn into_return(self, _: Env) -> Result<u64> {
                Ok(Value::from(self).bits())
            }
        }
    )*};
}

primitives! {
    bool, Shorty::Boolean, boolean;
    i8, Shorty::Byte, byte;
    u16, Shorty::Char, char;
    i16, Shorty::Short, short;
    i32, Shorty::Int, int;
    i64, Shorty::Long, long;
    f32, Shorty::Float, float;
    f64, Shorty::Double, double;
}

macro_rules! references {
    ($([$($generics:tt)*] $type:ty, |$object:ident| $from:expr, |$value:ident, $env:pat_param| $into:expr;)*) => {$(
        impl<'e, $($generics)*> FromArgument<'e> for Option<$type> {
            const SHORTY: Shorty = Shorty::Object;

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self> {
                let Some(raw) = ObjRef::from_bits(bits as u32) else { return Ok(None) };
                // SAFETY: the native's frame keeps its arguments alive.
                let $object = unsafe { env.borrow(raw) };
                $from.map(Some).ok_or_else(|| env.throw(errors::ILLEGAL_ARGUMENT, "argument type mismatch"))
            }
        }

        impl<'e, $($generics)*> FromArgument<'e> for $type {
            const SHORTY: Shorty = Shorty::Object;

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self> {
                // SAFETY: by the caller's contract.
                unsafe { Option::<Self>::from_argument(env, bits) }?.ok_or_else(|| env.throw_null_pointer())
            }
        }

        // SAFETY: a reference comes from a handle, which lives until the native returns.
        #[allow(unused_lifetimes, clippy::extra_unused_lifetimes, reason = "some of the types have the lifetime")]
        unsafe impl<'e, $($generics)*> IntoReturn for $type {
            const SHORTY: Shorty = Shorty::Object;

            #[inline(always)]
            fn into_return(self, env: Env) -> Result<u64> {
                let $env = env;
                let $value = self;
                let object = $into;
                assert!(object.belongs_to(env.vm()), "an object of another VM");
                Ok(object.raw().bits().into())
            }
        }

        // SAFETY: a reference comes from a handle, which lives until the native returns.
        #[allow(unused_lifetimes, clippy::extra_unused_lifetimes, reason = "some of the types have the lifetime")]
        unsafe impl<'e, $($generics)*> IntoReturn for Option<$type> {
            const SHORTY: Shorty = Shorty::Object;

            #[inline(always)]
            fn into_return(self, env: Env) -> Result<u64> {
                self.map_or(Ok(0), |value| value.into_return(env))
            }
        }
    )*};
}

references! {
    [] Obj<'e>, |object| Some(object), |object, _| object;
    [] ObjArray<'e>, |object| object.as_object_array(), |array, _| array.object();
    [T: Element] Array<'e, T>, |object| object.as_array(), |array, _| array.object();
    [] ClassRef, |object| object.as_class(), |class, env| class.mirror(env)?;
    [] String, |object| text_of(object)?, |text, env| env.string(&text)?;
}

/// Returns `None` for what is no `String`.
fn text_of(object: Obj) -> Result<Option<String>> {
    if object.class() != object.env().well_known().string {
        return Ok(None);
    }
    Ok(Some(object.copyable_string()?.text()))
}

// SAFETY: it gives no reference.
unsafe impl IntoReturn for () {
    const SHORTY: Shorty = Shorty::Void;

    #[inline(always)]
    fn into_return(self, _: Env) -> Result<u64> {
        Ok(0)
    }
}

// SAFETY: it gives no reference but those that `T` gives.
unsafe impl<T: IntoReturn> IntoReturn for Result<T> {
    const SHORTY: Shorty = T::SHORTY;
    const RETURNS: bool = T::RETURNS;

    #[inline(always)]
    fn into_return(self, env: Env) -> Result<u64> {
        self?.into_return(env)
    }
}

/// A Rust function that can implement a method. `Parameters` only keeps the implementations apart.
pub trait NativeFn<'e, Parameters> {
    /// Runs the function on the arguments, and checks the class of its result.
    ///
    /// # Safety
    /// The method that `arguments` are for must have the types that [`NativeFn::types`] returns.
    unsafe fn call(self, env: Env<'e>, arguments: Arguments<'e>) -> Result<Returned<'e>>;

    fn types(&self) -> NativeTypes;
}

macro_rules! functions {
    () => { functions!(@one); };
    ($first:ident $($rest:ident)*) => {
        functions!(@one $first $($rest)*);
        functions!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        impl<'e, Function, Return, $($parameter),*> NativeFn<'e, ($($parameter,)*)> for Function
        where
            Function: FnOnce(Env<'e>, $($parameter),*) -> Return,
            Return: IntoReturn,
            $($parameter: FromArgument<'e>,)*
        {
            #[inline(always)]
            #[allow(unused_mut, unused_variables, reason = "there may be no parameter")]
            #[allow(non_snake_case, reason = "an argument's bits are named after its type")]
            unsafe fn call(self, env: Env<'e>, mut arguments: Arguments<'e>) -> Result<Returned<'e>> {
                // SAFETY: the letters of the parameters are those of the first arguments.
                $(let $parameter = unsafe { arguments.take($parameter::SHORTY) };)*
                // SAFETY: as above.
                let result = self(env, $(unsafe { $parameter::from_argument(env, $parameter) }?),*).into_return(env);
                $($parameter::after_call(env, $parameter)?;)*

                let bits = result?;
                if Return::SHORTY == Shorty::Object && let Some(object) = ObjRef::from_bits(bits as u32) {
                    // SAFETY: `IntoReturn` promises that a handle keeps the object alive.
                    unsafe { arguments.method().check_result(env, object) }?;
                }
                // SAFETY: the caller checked the kind of the result, and its class has been checked.
                Ok(unsafe { Returned::from_bits(bits) })
            }

            fn types(&self) -> NativeTypes {
                (Return::RETURNS.then_some(Return::SHORTY), const { &[$($parameter::SHORTY),*] })
            }
        }
    };
}

functions!(A B C D E F G H I J K L);
