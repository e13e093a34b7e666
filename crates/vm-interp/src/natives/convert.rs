//! From a call's registers to a Rust function's arguments, and back from its result.

use std::convert::Infallible;

use vm_dex::Kind;
use vm_heap::ObjRef;

use crate::{Array, Class, Element, Env, Method, Obj, ObjArray, Result, Value, errors};

/// The arguments of a native call, as they lie in its frame, which keeps them alive.
#[derive(Clone, Copy)]
pub struct Arguments(*const u32);

impl Arguments {
    /// # Safety
    /// `first` must address the arguments of the method that this is passed along with, for as long as that runs.
    #[inline(always)]
    pub unsafe fn new(first: *const u32) -> Arguments {
        Arguments(first)
    }

    /// # Safety
    /// The next argument must exist, and have a type with this letter.
    #[inline(always)]
    unsafe fn take(&mut self, letter: u8) -> u64 {
        let is_wide = Kind::of(letter) == Some(Kind::Wide);
        let at = self.0;
        self.0 = at.wrapping_add(1 + usize::from(is_wide));
        // SAFETY: by the contract.
        unsafe {
            if is_wide {
                at.cast::<u64>().read_unaligned()
            } else {
                at.read().into()
            }
        }
    }

    /// Every argument, the receiver first. `method` is the one that came with them.
    pub fn values<'e>(
        mut self,
        env: Env<'e>,
        method: &'static Method,
    ) -> impl Iterator<Item = Value<'e>> {
        // SAFETY: the letters are those of the arguments, which the frame keeps alive.
        method
            .argument_letters()
            .map(move |letter| unsafe { Value::from_bits(env, letter, self.take(letter)) })
    }
}

/// A type that a native's parameter can have: a primitive; [`Obj`], [`Array`], [`ObjArray`], `&'static Class` or
/// `String`, for which null is a `NullPointerException`; or an `Option` of one of those.
pub trait FromArgument<'e>: Sized {
    const LETTER: u8;

    /// # Safety
    /// `bits` must be an argument of the running native, of a type with this letter.
    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self>;

    /// Checks the argument again once the native has run. What this throws replaces the native's result.
    #[inline(always)]
    fn after_call(_env: Env<'e>, _bits: u64) -> Result<()> {
        Ok(())
    }
}

/// A type that a native can return: `()`, what [`FromArgument`] lists, or a `Result` of one of those.
pub trait IntoReturn {
    const LETTER: u8;

    fn into_return(self, env: Env) -> Result<u64>;
}

/// In place of a result's letter, for a native that always throws and so suits any.
pub(super) const NEVER_RETURNS: u8 = b'!';

impl IntoReturn for Infallible {
    const LETTER: u8 = NEVER_RETURNS;

    fn into_return(self, _: Env) -> Result<u64> {
        match self {}
    }
}

macro_rules! primitives {
    ($($type:ty, $letter:literal, $accessor:ident;)*) => {$(
        impl<'e> FromArgument<'e> for $type {
            const LETTER: u8 = $letter;

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<$type> {
                // SAFETY: it is no reference.
                Ok(unsafe { Value::from_bits(env, $letter, bits) }.$accessor())
            }
        }

        impl IntoReturn for $type {
            const LETTER: u8 = $letter;

            #[inline(always)]
            fn into_return(self, _: Env) -> Result<u64> {
                Ok(Value::from(self).bits())
            }
        }
    )*};
}

primitives! {
    bool, b'Z', boolean;
    i8, b'B', byte;
    u16, b'C', char;
    i16, b'S', short;
    i32, b'I', int;
    i64, b'J', long;
    f32, b'F', float;
    f64, b'D', double;
}

macro_rules! references {
    ($([$($generics:tt)*] $type:ty, |$object:ident| $from:expr, |$value:ident, $env:pat_param| $into:expr;)*) => {$(
        impl<'e, $($generics)*> FromArgument<'e> for Option<$type> {
            const LETTER: u8 = b'L';

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self> {
                let Some(raw) = ObjRef::from_bits(bits as u32) else { return Ok(None) };
                // SAFETY: the native's frame keeps its arguments alive.
                let $object = unsafe { env.borrow(raw) };
                $from.map(Some).ok_or_else(|| env.throw(errors::ILLEGAL_ARGUMENT, "argument type mismatch"))
            }
        }

        impl<'e, $($generics)*> FromArgument<'e> for $type {
            const LETTER: u8 = b'L';

            #[inline(always)]
            unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Self> {
                // SAFETY: by the caller's contract.
                unsafe { Option::<Self>::from_argument(env, bits) }?.ok_or_else(|| env.throw_null_pointer())
            }
        }

        #[allow(unused_lifetimes, clippy::extra_unused_lifetimes, reason = "some of the types have the lifetime")]
        impl<'e, $($generics)*> IntoReturn for $type {
            const LETTER: u8 = b'L';

            #[inline(always)]
            fn into_return(self, $env: Env) -> Result<u64> {
                let $value = self;
                Ok($into.raw().bits().into())
            }
        }

        #[allow(unused_lifetimes, clippy::extra_unused_lifetimes, reason = "some of the types have the lifetime")]
        impl<'e, $($generics)*> IntoReturn for Option<$type> {
            const LETTER: u8 = b'L';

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
    [] &'static Class, |object| object.as_class(), |class, env| class.mirror(env)?;
    [] String, |object| text_of(object)?, |text, env| env.string(&text)?;
}

/// Returns `None` for what is no `String`.
fn text_of(object: Obj) -> Result<Option<String>> {
    if object.class() != object.env().known().string {
        return Ok(None);
    }
    Ok(Some(object.copyable_string()?.text()))
}

impl IntoReturn for () {
    const LETTER: u8 = b'V';

    #[inline(always)]
    fn into_return(self, _: Env) -> Result<u64> {
        Ok(0)
    }
}

impl<T: IntoReturn> IntoReturn for Result<T> {
    const LETTER: u8 = T::LETTER;

    #[inline(always)]
    fn into_return(self, env: Env) -> Result<u64> {
        self?.into_return(env)
    }
}

/// A Rust function that can implement a method. `Parameters` only keeps the implementations apart.
pub trait NativeFn<'e, Parameters> {
    /// The registry has checked [`NativeFn::letters`] against the method that `arguments` are for.
    fn call(self, env: Env<'e>, arguments: Arguments) -> Result<u64>;

    fn letters(&self) -> (u8, &'static [u8]);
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
            fn call(self, env: Env<'e>, mut arguments: Arguments) -> Result<u64> {
                // SAFETY: the letters of the parameters are those of the first arguments.
                $(let $parameter = unsafe { arguments.take($parameter::LETTER) };)*
                // SAFETY: as above.
                let result = self(env, $(unsafe { $parameter::from_argument(env, $parameter) }?),*).into_return(env);
                $($parameter::after_call(env, $parameter)?;)*
                result
            }

            fn letters(&self) -> (u8, &'static [u8]) {
                (Return::LETTER, const { &[$($parameter::LETTER),*] })
            }
        }
    };
}

functions!(A B C D E F G H I J K L);
