//! Conversions that let an ordinary Rust function implement a Java method.
//!
//! [`FromArgument`] converts a register to a Rust parameter, and [`IntoReturn`] converts a Rust
//! result back. [`NativeFn`] combines them for each function of up to twelve parameters. Each
//! conversion names its *shorty*, the dex format's one-letter form of a type, so that the
//! function's types can be compared with the method's before the first call.

use std::convert::Infallible;

use vm_dex::Shorty;
use vm_heap::ObjRef;

use super::NativeTypes;
use crate::meta::ClassRef;
use crate::runtime::{
    Arguments, Array, Element, Env, Obj, ObjArray, Result, Returned, Value, errors,
};

/// A type that a parameter of a native method can have. It is a primitive, or a reference type, or
/// an `Option` of a reference type. The reference types are [`Obj`], [`Array`], [`ObjArray`],
/// `ClassRef` and `String`. Without the `Option`, a null argument throws `NullPointerException`.
pub trait FromArgument<'e>: Sized {
    const SHORTY: Shorty;

    /// Converts the bits of an argument.
    ///
    /// # Safety
    /// `bits` must be an argument of the running native, of a type with this shorty.
    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self>;

    /// Checks the argument again after the native method has run. An exception from here replaces
    /// the method's result.
    #[inline(always)]
    fn after_call(_env: Env<'e>, _bits: u64) -> Result<()> {
        Ok(())
    }
}

/// A type that a native can return: `()`, any type that [`FromArgument`] lists, or a `Result` of
/// one of those.
///
/// # Safety
/// If the type stands for a reference, `into_return` must give null or an object that a handle
/// keeps alive until the native method returns.
pub unsafe trait IntoReturn {
    const SHORTY: Shorty;
    /// Whether a function with this result can return at all. A function that always throws can
    /// implement a method of any return type.
    const RETURNS: bool = true;

    /// Converts the result to the bits of a register or a pair of registers.
    fn into_return(self, env: Env) -> Result<u64>;
}

// SAFETY: this type has no values, so `into_return` never returns a reference.
unsafe impl IntoReturn for Infallible {
    const SHORTY: Shorty = Shorty::Void;
    const RETURNS: bool = false;

    fn into_return(self, _: Env) -> Result<u64> {
        match self {}
    }
}

/// Implements both conversions for each primitive type.
macro_rules! primitives {
    ($($type:ty, $shorty:expr, $accessor:ident;)*) => {$(
        impl<'e> FromArgument<'e> for $type {
            const SHORTY: Shorty = $shorty;

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<$type> {
                // SAFETY: the type is primitive, so any bits are valid.
                Ok(unsafe { Value::from_bits(env, $shorty, bits) }.$accessor())
            }
        }

        // SAFETY: a primitive type does not stand for a reference.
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

/// Implements both conversions for each reference type and its `Option`. A row gives the type's
/// generic parameters, the type, how to get it from an object (`None` if the object has the wrong
/// class), and how to get an object from it.
macro_rules! references {
    ($([$($generics:tt)*] $type:ty, |$object:ident| $from:expr, |$value:ident, $env:pat_param| $into:expr;)*) => {$(
        impl<'e, $($generics)*> FromArgument<'e> for Option<$type> {
            const SHORTY: Shorty = Shorty::Object;

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self> {
                let Some(raw) = ObjRef::from_bits(bits as u32) else {
                    return Ok(None);
                };
                // SAFETY: the native's frame keeps its arguments alive.
                let $object = unsafe { env.borrow(raw) };
                match $from {
                    Some(value) => Ok(Some(value)),
                    None => Err(env.throw(errors::ILLEGAL_ARGUMENT, "argument type mismatch")),
                }
            }
        }

        impl<'e, $($generics)*> FromArgument<'e> for $type {
            const SHORTY: Shorty = Shorty::Object;

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self> {
                // SAFETY: the caller has promised that `bits` is a reference argument of the
                // running native method.
                let value = unsafe { Option::<Self>::from_argument(env, bits) }?;
                value.ok_or_else(|| env.throw_null_pointer())
            }
        }

        // SAFETY: a reference comes from a handle, which lives until the native returns.
        #[allow(clippy::extra_unused_lifetimes, unused_lifetimes, reason = "only some use `'e`")]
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
        #[allow(clippy::extra_unused_lifetimes, unused_lifetimes, reason = "only some use `'e`")]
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

/// Copies the text of a string. Returns `None` if the object is not a `String`.
fn text_of(object: Obj) -> Result<Option<String>> {
    if object.class() != object.env().well_known().string {
        return Ok(None);
    }
    Ok(Some(object.copyable_string()?.text()))
}

// SAFETY: `void` does not stand for a reference.
unsafe impl IntoReturn for () {
    const SHORTY: Shorty = Shorty::Void;

    #[inline(always)]
    fn into_return(self, _: Env) -> Result<u64> {
        Ok(0)
    }
}

// SAFETY: any reference comes from `T::into_return`, which makes the same promise.
unsafe impl<T: IntoReturn> IntoReturn for Result<T> {
    const SHORTY: Shorty = T::SHORTY;
    const RETURNS: bool = T::RETURNS;

    #[inline(always)]
    fn into_return(self, env: Env) -> Result<u64> {
        self?.into_return(env)
    }
}

/// A Rust function that can implement a method. `Parameters` is the tuple of its parameter types.
/// The trait needs it because Rust would otherwise reject the implementations for different numbers
/// of parameters as overlapping.
pub trait NativeFn<'e, Parameters> {
    /// Runs the function on the arguments, and checks the class of its result.
    ///
    /// # Safety
    /// The called method, `arguments.method()`, must have the types that [`NativeFn::types`]
    /// returns.
    unsafe fn call(self, env: Env<'e>, arguments: Arguments<'e>) -> Result<Returned<'e>>;

    /// Returns the types of the function's result and parameters.
    fn types(&self) -> NativeTypes;
}

/// Implements [`NativeFn`] for functions with the listed number of parameters, and with each
/// smaller number.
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
            unsafe fn call(
                self,
                env: Env<'e>,
                mut arguments: Arguments<'e>,
            ) -> Result<Returned<'e>> {
                // SAFETY: the caller has promised that the method's first arguments have these
                // types.
                $(let $parameter = unsafe { arguments.take($parameter::SHORTY) };)*
                // SAFETY: each value has just been taken from the arguments, with its parameter's
                // type.
                let result = self(env, $(unsafe { $parameter::from_argument(env, $parameter) }?),*)
                    .into_return(env);
                $($parameter::after_call(env, $parameter)?;)*

                let bits = result?;
                if Return::SHORTY == Shorty::Object
                    && let Some(object) = ObjRef::from_bits(bits as u32)
                {
                    // SAFETY: `IntoReturn` promises that a handle keeps the object alive.
                    unsafe { arguments.method().check_result(env, object) }?;
                }
                // SAFETY: the caller has promised that the method's result has this shorty, and
                // `check_result` has just checked the class of a reference.
                Ok(unsafe { Returned::from_bits(bits) })
            }

            fn types(&self) -> NativeTypes {
                let result = Return::RETURNS.then_some(Return::SHORTY);
                (result, const { &[$($parameter::SHORTY),*] })
            }
        }
    };
}

functions!(A B C D E F G H I J K L);
