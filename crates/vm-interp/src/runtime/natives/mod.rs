//! The registry of *natives*: Rust functions that implement Java methods.
//!
//! A native usually implements a method that is declared `native`, but it can also replace a method
//! that has bytecode. On a method's first call the VM *binds* it, which means that it looks here
//! for a function to run. It asks each [`Binder`] first, and then searches the registered tables by
//! class, name and signature.

mod arguments;
mod convert;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::Shorty;

use crate::meta::{Method, Selector};
use crate::runtime::{Env, Result, errors};

pub use self::arguments::{Arguments, Returned};
pub use self::convert::{FromArgument, IntoReturn, NativeFn};

/// A native as the interpreter calls it, with its arguments still in registers.
pub type RawNative = for<'f> fn(Env<'f>, Arguments<'f>) -> Result<Returned<'f>>;

/// A function that may supply the native for any method. It is asked before the method's first
/// call, ahead of the tables. JNI and stubbed methods are implemented in this way.
pub type Binder = dyn Fn(Env, &'static Method) -> Result<Option<RawNative>> + Sync;

/// The Java types that a Rust function's signature stands for: the result type, which is `None` if
/// the function always throws, and the parameter types.
pub type NativeTypes = (Option<Shorty>, &'static [Shorty]);

/// One entry of a table that [`natives!`](crate::api::natives) makes.
pub struct Native {
    pub name: &'static str,
    /// The method's signature, or an empty string to match any signature.
    pub signature: &'static str,
    function: RawNative,
    types: fn() -> NativeTypes,
}

/// A table of natives for the methods of one class.
pub struct ClassNatives {
    pub descriptor: &'static str,
    pub natives: &'static [Native],
}

/// Builds a `&'static [ClassNatives]` for [`Natives::register`]:
///
/// ```text
/// pub const NATIVES: &[ClassNatives] = natives! {
///     "java/lang/Object" {
///         "hashCode" => hash_code,
///         "wait" "(J)V" => wait,
///     }
/// };
/// fn wait(env: Env, this: Obj, millis: i64) -> Result<()> { ... }
/// ```
///
/// A signature is needed only to tell overloads apart. After the `Env`, a function takes the
/// receiver, unless the method is static, and then the parameters. It may leave out trailing
/// parameters. [`FromArgument`] and [`IntoReturn`] list the types that it can use. A method that
/// has bytecode can be listed too, and the function then runs in its place.
#[doc(hidden)]
#[macro_export]
macro_rules! __natives {
    ($($class:literal { $($name:literal $($signature:literal)? => $function:expr),* $(,)? })*) => {
        &[$($crate::api::ClassNatives {
            descriptor: concat!("L", $class, ";"),
            natives: &[$({
                let function: $crate::api::RawNative = |env, arguments| {
                    let function = $function;
                    // SAFETY: the registry binds the function only to a method of the same types.
                    unsafe { $crate::api::NativeFn::call(function, env, arguments) }
                };
                let types: fn() -> _ = || $crate::api::NativeFn::types(&$function);
                // SAFETY: the function and the types come from the same expression.
                unsafe { $crate::api::Native::new($name, concat!($($signature)?), function, types) }
            }),*],
        }),*]
    };
}

/// The tables for one class. There can be more than one, because several crates may implement
/// methods of the same class.
type Tables = SmallVec<[&'static [Native]; 1]>;

/// The natives and binders of one VM.
#[derive(Default)]
pub struct Natives {
    /// The tables, keyed by class descriptor.
    by_class: RwLock<FxHashMap<&'static [u8], Tables>>,
    binders: RwLock<Vec<&'static Binder>>,
}

impl Natives {
    /// Adds tables of natives. They apply only to classes of the class library, and never to a
    /// program's class of the same name.
    pub fn register(&self, classes: &'static [ClassNatives]) {
        let mut by_class = self.by_class.write();
        for class in classes {
            by_class
                .entry(class.descriptor.as_bytes())
                .or_default()
                .push(class.natives);
        }
    }

    /// Adds a binder, which is asked after those added earlier.
    pub fn add_binder(&self, binder: &'static Binder) {
        self.binders.write().push(binder);
    }

    /// Returns the entry for `method` in the registered tables, if there is one.
    pub fn registered(&self, method: &Method) -> Option<&'static Native> {
        if !method.class().is_boot() {
            return None;
        }
        let by_class = self.by_class.read();
        let tables = by_class.get(method.class().descriptor().as_bytes())?;
        let name = method.name();
        tables.iter().copied().flatten().find(|native| {
            name == native.name
                && (native.signature.is_empty()
                    || method.matches(Selector::text(native.name, native.signature)))
        })
    }

    /// Returns the function that implements `method`, if there is one. Throws
    /// `UnsatisfiedLinkError` if a table lists a function whose types differ from the method's.
    pub(crate) fn find(&self, env: Env, method: &'static Method) -> Result<Option<RawNative>> {
        // Copy the list, because a binder may run Java code and the lock must not be held then.
        let binders = self.binders.read().clone();
        for binder in binders {
            if let Some(function) = binder(env, method)? {
                return Ok(Some(function));
            }
        }
        match self.registered(method) {
            Some(native) if !native.suits(method) => Err(env.throw(
                errors::UNSATISFIED_LINK,
                format_args!("The implementation of {method} has other types"),
            )),
            native => Ok(native.map(|native| native.function)),
        }
    }
}

impl Native {
    /// Makes an entry, for the `natives!` macro.
    ///
    /// # Safety
    /// `function` must be sound to call for any method that has the types that `types` returns.
    #[doc(hidden)]
    pub const unsafe fn new(
        name: &'static str,
        signature: &'static str,
        function: RawNative,
        types: fn() -> NativeTypes,
    ) -> Native {
        Native {
            name,
            signature,
            function,
            types,
        }
    }

    /// Returns whether the function's result and parameters have the method's types. The function
    /// may leave out trailing parameters.
    pub fn suits(&self, method: &Method) -> bool {
        let (result, arguments) = (self.types)();
        let mut declared = method.argument_shorties();
        let returns_alike = result.is_none_or(|result| result == method.return_shorty());
        returns_alike
            && arguments
                .iter()
                .all(|&shorty| declared.next() == Some(shorty))
    }
}
