//! One call of a method inside the VM.

use vm_dex::{AccessFlags, Mutf8Buf};
use vm_interp::{Class, Env, Loader, Obj, Result, Selector, errors};

use super::caller::{Caller, Callers};
use crate::analysis::catalog::{Catalog, Method, MethodName};
use crate::analysis::marshal;
use crate::analysis::value::Value;
use crate::input::class_descriptor;

pub(super) struct Target {
    /// The class that was named, and so that of the receiver. It may have inherited the method.
    class: Mutf8Buf,
    pub method: Method,
    pub parameters: Vec<String>,
}

impl Target {
    pub fn find(catalog: &Catalog, name: &MethodName<'_>) -> anyhow::Result<Target> {
        let method = catalog.method(name)?;
        Ok(Target { class: class_descriptor(name.class), parameters: method.types().0, method })
    }
}

pub(super) struct Invoker {
    loader: &'static Loader,
    callers: Callers,
}

impl Invoker {
    pub fn new(loader: &'static Loader) -> Invoker {
        Invoker { loader, callers: Callers::default() }
    }

    /// An exception stays pending.
    pub fn call(&mut self, env: Env, target: &Target, arguments: &[Value], caller: Option<&Caller>) -> Result<Value> {
        env.scope(|env| {
            let Some(caller) = caller else { return self.call_directly(env, target, arguments) };
            let method = self.callers.method(env, self.loader, caller)?;
            env.pretend_caller(method, caller.pc, || self.call_directly(env, target, arguments))
        })
    }

    fn call_directly(&self, env: Env, target: &Target, arguments: &[Value]) -> Result<Value> {
        let class = self.loader.resolve(env, &target.class)?;
        let method = class.method(env, &target.method.name, &target.method.signature)?;
        if method.name() == "<clinit>" {
            return class.initialize(env).map(|()| Value::Null);
        }
        let arguments = arguments.iter().zip(&method.shorty()[1..]);
        let arguments = arguments.map(|(value, &letter)| marshal::import(env, self.loader, value, letter));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        marshal::export(match method.is_static() {
            true => env.invoke(method, &arguments)?,
            false => receiver(env, class, method.is_constructor())?.invoke(method, &arguments)?,
        })
    }
}

/// A new object for each call. An abstract class gets one too: its helpers seldom need a subclass.
fn receiver<'e>(env: Env<'e>, class: &'static Class, to_construct: bool) -> Result<Obj<'e>> {
    let constructor = class.declared_direct_method(Selector::text("<init>", "()V")).filter(|_| !to_construct);
    if class.is_boot() && constructor.is_none() && !to_construct {
        // The library's natives trust that its constructors have run.
        return Err(env.throw(errors::INSTANTIATION, format_args!("{class} has no constructor without arguments")));
    }
    let object = if class.flags().contains(AccessFlags::ABSTRACT) && !class.is_interface() && !class.is_boot() {
        class.initialize(env)?;
        env.allocate_uninitialized(class)?
    } else {
        env.allocate(class)?
    };
    constructor.map_or(Ok(object), |constructor| object.invoke(constructor, &[]).map(|_| object))
}
