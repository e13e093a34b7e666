//! `--stub METHOD=VALUE`: makes a method return a fixed value instead of running its code.
//!
//! When a method first runs, the VM asks each *binder*, a callback, whether it has a Rust function
//! to run in the method's place. This module adds a binder that supplies [`run_stub`] for each
//! stubbed method.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use vm_interp::api::{Arguments, Env, Method as VmMethod, RawNative, Returned, Selector};

use super::catalog::{Catalog, Method, MethodName};
use super::stand_ins::StandIns;
use super::value::Value;
use super::{argument, marshal};

/// A method, and what happens in place of its code.
pub struct Stub {
    method: Method,
    effect: Effect,
}

enum Effect {
    /// Returns this value, which is null for a `void` method.
    Return(Value),
    /// Throws a `SecurityException` with this message.
    Refuse(&'static str),
}

/// The stubs of one VM. If several name the same method, the last one is used.
#[derive(Default)]
struct Installed(OnceLock<Vec<Stub>>);

impl Stub {
    /// Parses a rule `METHOD=VALUE`. If the method belongs to a missing Android class, it is added
    /// to `stand_ins`.
    pub fn parse(rule: &str, catalog: &Catalog, stand_ins: &mut StandIns) -> Result<Stub> {
        let mut parse = || -> Result<Stub> {
            let (name, word) = rule
                .split_once('=')
                .context("write METHOD=VALUE, with no VALUE for a void method")?;
            let name = MethodName::parse(name)?;
            let method = catalog
                .method(&name)
                .or_else(|error| stand_ins.add_method(&name)?.ok_or(error))?;
            ensure!(
                !method.is_abstract(),
                "{method} is abstract; name the method that implements it"
            );
            let value = match method.types().1.as_str() {
                "V" => {
                    ensure!(
                        word.is_empty(),
                        "the method is void, so VALUE must be empty"
                    );
                    Value::Null
                }
                result => argument::from_word(result, word)?,
            };
            Ok(Stub {
                method,
                effect: Effect::Return(value),
            })
        };
        parse().with_context(|| format!("--stub {rule}"))
    }

    /// Returns stubs that make `Runtime.exit` and `Runtime.halt` throw, so that one call cannot end
    /// the process in the middle of a batch.
    pub fn refusing_exit(catalog: &Catalog) -> Result<Vec<Stub>> {
        let refuse = |name| {
            let method = catalog.method(&MethodName {
                class: "java.lang.Runtime",
                name,
                signature: None,
            })?;
            Ok(Stub {
                method,
                effect: Effect::Refuse("the method tried to end the process"),
            })
        };
        ["exit", "halt"].into_iter().map(refuse).collect()
    }

    fn applies_to(&self, method: &VmMethod) -> bool {
        *method.class().descriptor() == *self.method.class
            && *method.name() == *self.method.name
            && method.signature() == self.method.signature
    }
}

/// Installs `stubs` in the VM. Call this after the class library has booted, because booting needs
/// the real methods, and before any other binder is added, so that stubs take precedence.
pub fn install(env: Env, stubs: Vec<Stub>) {
    if stubs.is_empty() {
        return;
    }
    let vm = env.vm();
    let stubs = vm.extension::<Installed>().0.get_or_init(|| stubs);
    vm.natives
        .add_binder(&|env, method| Ok(stub_for(env, method).map(|_| run_stub as RawNative)));

    // The VM does not ask binders about methods that already ran during boot, so install `run_stub`
    // in those methods directly.
    for Stub { method, .. } in stubs {
        let selector = Selector::text(&method.name, &method.signature);
        if let Some(class) = vm.boot_loader().loaded(&method.class)
            && let Some(loaded) = class.declared_method(selector)
        {
            loaded.bind_native(run_stub);
        }
    }
}

fn stub_for(env: Env, method: &VmMethod) -> Option<&'static Stub> {
    env.vm()
        .extension::<Installed>()
        .0
        .get()?
        .iter()
        .rfind(|stub| stub.applies_to(method))
}

/// The native implementation of every stubbed method.
fn run_stub<'f>(env: Env<'f>, arguments: Arguments<'f>) -> vm_interp::api::Result<Returned<'f>> {
    let method = arguments.method();
    match &stub_for(env, method)
        .expect("only a stub is bound to this")
        .effect
    {
        Effect::Return(value) => {
            let value =
                marshal::import(env, method.class().loader(), value, method.return_shorty())?;
            arguments.returning(env, value)
        }
        Effect::Refuse(message) => Err(env.throw("java/lang/SecurityException", message)),
    }
}
