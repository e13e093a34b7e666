//! The registry of native methods and intrinsics. A method is bound on its first call.

mod convert;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::convert::{Arguments, FromArgument, IntoReturn, NativeFn};
use crate::{Env, Method, Result, Selector, errors};

/// What the interpreter calls. It yields the bits of the result, as a register or a pair holds them.
pub type RawNative = fn(Env, &'static Method, Arguments) -> Result<u64>;

/// Is asked about every method before its first call, ahead of the tables: for JNI, and for stubs.
pub type Binder = dyn Fn(Env, &'static Method) -> Result<Option<RawNative>> + Sync;

pub struct Native {
    pub name: &'static str,
    /// Empty for any signature.
    pub signature: &'static str,
    pub function: RawNative,
    /// The shorty letters of the Rust function: its result, and the arguments that it takes.
    pub letters: fn() -> (u8, &'static [u8]),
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
#[macro_export]
macro_rules! natives {
    ($($class:literal { $($name:literal $($signature:literal)? => $function:expr),* $(,)? })*) => {
        &[$($crate::ClassNatives {
            descriptor: concat!("L", $class, ";"),
            natives: &[$($crate::Native {
                name: $name,
                signature: concat!($($signature)?),
                function: |env, _, arguments| $crate::NativeFn::call($function, env, arguments),
                letters: || $crate::NativeFn::letters(&$function),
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
    /// Whether the function's types are the method's.
    pub fn suits(&self, method: &Method) -> bool {
        let (result, arguments) = (self.letters)();
        let mut declared = method.argument_letters();
        let returns_alike = result == method.return_letter() || result == convert::NEVER_RETURNS;
        returns_alike
            && arguments
                .iter()
                .all(|&letter| declared.next() == Some(letter))
    }
}
