//! `--stub METHOD=VALUE`: methods that return a value without running.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use vm_interp::api::{Arguments, Env, Method as VmMethod, RawNative, Returned, Selector};

use super::catalog::{Catalog, Method, MethodName};
use super::stand_ins::StandIns;
use super::value::Value;
use super::{argument, marshal};

pub struct Stub {
    method: Method,
    effect: Effect,
}

enum Effect {
    /// Null for `void`.
    Return(Value),
    /// Throws a `SecurityException` with this message.
    Refuse(&'static str),
}

/// A VM's stubs. The last one for a method counts.
#[derive(Default)]
struct Installed(OnceLock<Vec<Stub>>);

impl Stub {
    /// A method that one of Android's missing classes should have is added to `stand_ins`.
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
                "V" => word
                    .is_empty()
                    .then_some(Value::Null)
                    .context("the method is void, so VALUE must be empty")?,
                result => argument::from_word(result, word)?,
            };
            Ok(Stub {
                method,
                effect: Effect::Return(value),
            })
        };
        parse().with_context(|| format!("--stub {rule}"))
    }

    /// Keeps a method that ends the process from ending a series of calls.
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

/// Call it after boot, which must not see stubs, and before any other binder is added.
pub fn install(env: Env, stubs: Vec<Stub>) {
    if stubs.is_empty() {
        return;
    }
    let vm = env.vm();
    let stubs = vm.extension::<Installed>().0.get_or_init(|| stubs);
    vm.natives
        .add_binder(&|env, method| Ok(stub_for(env, method).map(|_| run_stub as RawNative)));
    // Binders are not asked about the methods that boot has run already.
    for Stub { method, .. } in stubs {
        let class = vm.boot_loader().loaded(&method.class);
        if let Some(ran) =
            class.and_then(|it| it.declared_method(Selector::text(&method.name, &method.signature)))
        {
            ran.bind_native(run_stub);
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
