//! Which C function a native method runs: the one that was registered for it, or else the one that has its name.

use std::fmt::Write;
use std::num::NonZeroUsize;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use vm_dex::Mutf8;
use vm_interp::{Class, Env, Method, Result, args, errors};

/// The address of a C function.
pub type Code = NonZeroUsize;

/// By the method's word.
#[derive(Default)]
pub struct Bindings(RwLock<FxHashMap<u32, Code>>);

impl Bindings {
    pub fn register(&self, method: &Method, code: Code) {
        self.0.write().insert(method.word(), code);
    }

    pub fn forget(&self, class: &Class) {
        let mut bound = self.0.write();
        class
            .methods()
            .iter()
            .for_each(|method| _ = bound.remove(&method.word()));
    }

    pub fn find(&self, env: Env, method: &'static Method) -> Result<Code> {
        let known = self.0.read().get(&method.word()).copied();
        known.map_or_else(
            || search(env, method).map(|code| *self.0.write().entry(method.word()).or_insert(code)),
            Ok,
        )
    }
}

/// Looks in the libraries of the method's class loader.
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

/// The two names that a function may have: without the parameters, and with them.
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
