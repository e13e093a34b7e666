//! Finds the C function that implements a native method, and *binds* the method to it: records the
//! function for later calls.
//!
//! A function that was given to `RegisterNatives` comes first. Otherwise the function is looked up
//! in the loaded libraries by its *mangled name*, such as `Java_pkg_Main_run`.

use std::fmt::Write;
use std::num::NonZeroUsize;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use vm_dex::Mutf8;
use vm_interp::api::{ClassRef, Env, Method, Result, Vm, args, errors};

/// The address of a C function.
pub type Code = NonZeroUsize;

/// The C function of each native method that has been bound, keyed by the method's id.
#[derive(Default)]
pub struct Bindings(RwLock<FxHashMap<u32, Code>>);

impl Bindings {
    /// Returns the bindings of `vm`.
    pub fn of(vm: &Vm) -> &'static Bindings {
        vm.extension()
    }

    /// Binds `method` to `code`, in place of any earlier binding.
    ///
    /// # Safety
    /// `code` must be a C function with the signature that JNI prescribes for `method`.
    pub unsafe fn register(&self, method: &Method, code: Code) {
        self.0.write().insert(method.id().bits(), code);
    }

    /// Removes the bindings of all methods of `class`.
    pub fn forget(&self, class: ClassRef) {
        let mut bound = self.0.write();
        for method in class.methods() {
            bound.remove(&method.id().bits());
        }
    }

    /// Returns the function for `method`, and looks it up by name if the method is not yet bound.
    pub fn find(&self, env: Env, method: &'static Method) -> Result<Code> {
        if let Some(&code) = self.0.read().get(&method.id().bits()) {
            return Ok(code);
        }

        // The search runs Java code, during which another thread may bind the method first.
        let code = search(env, method)?;
        Ok(*self.0.write().entry(method.id().bits()).or_insert(code))
    }
}

/// Looks for the method's function in the libraries that its class loader has loaded. Throws
/// `UnsatisfiedLinkError` if there is none.
#[cold]
fn search(env: Env, method: &'static Method) -> Result<Code> {
    let dex = method.dex();
    let parameters = dex
        .proto(method.proto())
        .parameters
        .iter()
        .map(|parameter| dex.descriptor(parameter));
    let [short, long] = symbols(method.class().descriptor(), method.name(), parameters);
    for symbol in [&short, &long] {
        let arguments = args![method.class().loader().object(env), env.string(symbol)?];
        let signature = "(Ljava/lang/ClassLoader;Ljava/lang/String;)J";
        let address = env
            .call_static("java/lang/ClassLoader", "findNative", signature, arguments)?
            .long();
        if let Some(code) = Code::new(address as usize) {
            return Ok(code);
        }
    }
    let message = format_args!("No implementation found for {method} (tried {short} and {long})");
    Err(env.throw(errors::UNSATISFIED_LINK, message))
}

/// Returns the two mangled names that a method's function may have. The short name has the class
/// and the method; the long name adds the parameter types, to tell overloads apart.
fn symbols<'a>(
    class: &Mutf8,
    method: &Mutf8,
    parameters: impl Iterator<Item = &'a Mutf8>,
) -> [String; 2] {
    let path = Mutf8::new(&class.as_bytes()[1..class.len() - 1]);
    let short = format!("Java_{}_{}", escape(path), escape(method));
    let long = format!("{short}__{}", parameters.map(escape).collect::<String>());
    [short, long]
}

/// Mangles one part of a name, using the escape sequences of the JNI specification.
fn escape(text: &Mutf8) -> String {
    let mut escaped = String::new();
    for unit in text.utf16() {
        match u8::try_from(unit).unwrap_or_default() {
            b'/' => escaped.push('_'),
            b'_' => escaped.push_str("_1"),
            b';' => escaped.push_str("_2"),
            b'[' => escaped.push_str("_3"),
            plain if plain.is_ascii_alphanumeric() => escaped.push(plain.into()),
            _ => _ = write!(escaped, "_0{unit:04x}"),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_escape_all_but_letters_and_digits() {
        let text = |text: &'static str| Mutf8::new(text.as_bytes());
        let [short, long] = symbols(
            text("La/b_c$D;"),
            text("größe"),
            [text("[I"), text("Lx/Y;")].into_iter(),
        );
        assert_eq!(short, "Java_a_b_1c_00024D_gr_000f6_000dfe");
        assert_eq!(long, format!("{short}___3ILx_Y_2"));
    }
}
