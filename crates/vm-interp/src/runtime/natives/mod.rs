//! The registry of native methods and intrinsics. A method is bound on its first call.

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

/// What the interpreter calls to run a native method.
pub type RawNative = for<'f> fn(Env<'f>, Arguments<'f>) -> Result<Returned<'f>>;

/// Is asked about every method before its first call, ahead of the tables: for JNI, and for stubs.
pub type Binder = dyn Fn(Env, &'static Method) -> Result<Option<RawNative>> + Sync;

/// The types of a Rust function: its result, unless it never returns, and the arguments it takes.
pub type NativeTypes = (Option<Shorty>, &'static [Shorty]);

/// One entry of a table that [`natives!`](crate::api::natives) makes.
pub struct Native {
    pub name: &'static str,
    /// Empty for any signature.
    pub signature: &'static str,
    function: RawNative,
    types: fn() -> NativeTypes,
}

pub struct ClassNatives {
    pub descriptor: &'static str,
    pub natives: &'static [Native],
}

/// A `&'static [ClassNatives]`, for [`Natives::register`]:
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
/// A signature is needed only to tell overloads apart. After the `Env`, a function takes the receiver, unless the
/// method is static, and the parameters; it may leave out the last ones. [`FromArgument`] and [`IntoReturn`] have the
/// types. A method that has code can be listed too: the function then runs in its place.
#[doc(hidden)]
#[macro_export]
macro_rules! __natives {
    ($($class:literal { $($name:literal $($signature:literal)? => $function:expr),* $(,)? })*) => {
        &[$($crate::api::ClassNatives {
            descriptor: concat!("L", $class, ";"),
            natives: &[$({
                let function: $crate::api::RawNative = |env, arguments| {
                    let function = $function;
                    // SAFETY: the registry binds this only to a method that has its types.
                    unsafe { $crate::api::NativeFn::call(function, env, arguments) }
                };
                let types: fn() -> _ = || $crate::api::NativeFn::types(&$function);
                // SAFETY: the function and the types come from the same expression.
                unsafe { $crate::api::Native::new($name, concat!($($signature)?), function, types) }
            }),*],
        }),*]
    };
}

/// Several crates may each have natives of one class.
type Tables = SmallVec<[&'static [Native]; 1]>;

#[derive(Default)]
pub struct Natives {
    by_class: RwLock<FxHashMap<&'static [u8], Tables>>,
    binders: RwLock<Vec<&'static Binder>>,
}

impl Natives {
    /// Tables apply to the library's classes only.
    pub fn register(&self, classes: &'static [ClassNatives]) {
        let mut by_class = self.by_class.write();
        for class in classes {
            by_class
                .entry(class.descriptor.as_bytes())
                .or_default()
                .push(class.natives);
        }
    }

    pub fn add_binder(&self, binder: &'static Binder) {
        self.binders.write().push(binder);
    }

    /// The entry of the tables for `method`.
    pub fn registered(&self, method: &Method) -> Option<&'static Native> {
        let by_class = self.by_class.read();
        let tables = by_class
            .get(method.class().descriptor().as_bytes())
            .filter(|_| method.class().is_boot())?;
        let name = method.name();
        tables.iter().copied().flatten().find(|native| {
            name == native.name
                && (native.signature.is_empty()
                    || method.matches(Selector::text(native.name, native.signature)))
        })
    }

    pub(crate) fn find(&self, env: Env, method: &'static Method) -> Result<Option<RawNative>> {
        // A binder may run Java code, so the lock cannot be held.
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

    /// Whether the function's types are the method's.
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
