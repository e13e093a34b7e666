//! Makes one call inside the VM: resolves the method, obtains a receiver, converts the arguments to
//! Java values, and converts the result back.

use vm_dex::{AccessFlags, Dex, Mutf8Buf, Shorty};
use vm_interp::api::{
    ClassRef, Env, Loader, Method as VmMethod, Obj, Result, Selector, Value as VmValue, errors,
};

use super::caller::{Caller, Callers};
use super::constants::{Construction, Origin};
use super::receiver::Receiver;
use super::sites::Site;
use crate::analysis::catalog::{Catalog, Method, MethodName};
use crate::analysis::marshal;
use crate::analysis::value::Value;
use crate::embedder::EMBEDDER;
use crate::input::class_descriptor;

/// The method that the user asked to call.
pub(super) struct Target {
    /// The class that the user named, which is also the class of a new receiver. It may inherit the
    /// method instead of declaring it.
    class: Mutf8Buf,
    pub method: Method,
    /// The type descriptors of the method's parameters.
    pub parameters: Vec<String>,
}

impl Target {
    pub fn find(catalog: &Catalog, name: &MethodName<'_>) -> anyhow::Result<Target> {
        let method = catalog.method(name)?;
        Ok(Target {
            class: class_descriptor(name.class),
            parameters: method.types().0,
            method,
        })
    }
}

/// Calls methods of the classes that one class loader finds.
pub(super) struct Invoker {
    loader: &'static Loader,
    callers: Callers,
}

impl Invoker {
    pub fn new(loader: &'static Loader) -> Invoker {
        Invoker {
            loader,
            callers: Callers::default(),
        }
    }

    /// Calls `target`, on a new receiver if it is an instance method. If the method throws, the
    /// exception stays pending on the thread.
    pub fn call(
        &mut self,
        env: Env,
        target: &Target,
        arguments: &[Value],
        caller: Option<&Caller>,
    ) -> Result<Value> {
        env.scope(|env| {
            let Some(caller) = caller else {
                return self.call_directly(env, target, None, arguments);
            };
            let method = self.callers.method(env, self.loader, caller)?;
            EMBEDDER.pretend_caller(env, method, caller.pc, || {
                self.call_directly(env, target, None, arguments)
            })
        })
    }

    /// Calls `target` as the call instruction `site` would: the method that contains the
    /// instruction appears as the caller, and the receiver is the object that the instruction uses.
    pub fn call_at(
        &mut self,
        env: Env,
        target: &Target,
        site: &Site,
        receiver: &Receiver,
        arguments: &[Value],
    ) -> Result<Value> {
        let caller = Caller::at(site);
        let Receiver::From(origin) = receiver else {
            return self.call(env, target, arguments, Some(&caller));
        };

        env.scope(|env| {
            let method = self.callers.method(env, self.loader, &caller)?;
            EMBEDDER.pretend_caller(env, method, caller.pc, || {
                let receiver = self
                    .fetch(env, &site.dex, origin)?
                    .ok_or_else(|| env.throw_null_pointer())?;
                self.call_directly(env, target, Some(receiver), arguments)
            })
        })
    }

    /// Calls `target` without adding a pretended caller to the stack trace. An instance method gets
    /// a new receiver if `receiver` is `None`.
    fn call_directly(
        &self,
        env: Env,
        target: &Target,
        receiver: Option<Obj>,
        arguments: &[Value],
    ) -> Result<Value> {
        let class = self.loader.resolve(env, &target.class)?;
        let method = class.method(env, &target.method.name, &target.method.signature)?;
        if method.name() == "<clinit>" {
            return class.initialize(env).map(|()| Value::Null);
        }

        let arguments = self.import_arguments(env, method, arguments)?;
        let result = match receiver {
            Some(receiver) => receiver.invoke(method, &arguments)?,
            None if method.is_static() => env.invoke(method, &arguments)?,
            None => {
                new_receiver(env, class, method.is_constructor())?.invoke(method, &arguments)?
            }
        };
        marshal::export(result)
    }

    /// Converts `arguments` to the VM's values, for the parameters of `method`.
    fn import_arguments<'e>(
        &self,
        env: Env<'e>,
        method: &VmMethod,
        arguments: &[Value],
    ) -> Result<Vec<VmValue<'e>>> {
        let arguments = arguments.iter().zip(&method.shorty()[1..]);
        arguments
            .map(|(value, &shorty)| {
                marshal::import(env, self.loader, value, Shorty::from_first_byte(shorty))
            })
            .collect()
    }

    /// Builds or reads the object that `origin` describes. The indices in `origin` refer to `dex`.
    fn fetch<'e>(&self, env: Env<'e>, dex: &Dex<'_>, origin: &Origin) -> Result<Option<Obj<'e>>> {
        match origin {
            Origin::Literal(text) => {
                Ok(marshal::import(env, self.loader, text, Shorty::Object)?.object())
            }
            Origin::StaticField(index) => {
                let id = dex.field_id(*index);
                let class = self.loader.resolve(env, dex.descriptor(id.class))?;
                let field = class.resolve_field(dex.string(id.name), Some(dex.descriptor(id.ty)));
                let field =
                    field.filter(|field| field.is_static() && field.shorty() == Shorty::Object);
                let field = field
                    .ok_or_else(|| env.throw(errors::NO_SUCH_FIELD, dex.pretty_field(*index)))?;
                // Static fields are stored in the mirror, which is the `java.lang.Class` object.
                Ok(field
                    .class()
                    .initialized_mirror(env)?
                    .get_field(field)
                    .object())
            }
            Origin::Constructed(Construction {
                ty,
                constructor,
                arguments,
            }) => {
                let id = dex.method_id(*constructor);
                let owner = self.loader.resolve(env, dex.descriptor(id.class))?;
                let constructor = owner.method(env, "<init>", &dex.signature(id.proto))?;
                let object = env.allocate(self.loader.resolve(env, dex.descriptor(*ty))?)?;
                object.invoke(
                    constructor,
                    &self.import_arguments(env, constructor, arguments)?,
                )?;
                Ok(Some(object))
            }
        }
    }
}

/// Creates a receiver for one call. If the class has a constructor that takes no arguments, this
/// runs it. If `calls_constructor` is set, the method about to be called is a constructor, so none
/// runs here.
///
/// If the program defines `class`, it is instantiated even if it is abstract, because the helper
/// methods of an abstract class seldom depend on a subclass.
fn new_receiver<'e>(env: Env<'e>, class: ClassRef, calls_constructor: bool) -> Result<Obj<'e>> {
    let mut constructor = None;
    if !calls_constructor {
        constructor = class.declared_direct_method(Selector::text("<init>", "()V"));
        if class.is_boot() && constructor.is_none() {
            // The class library's native methods assume that their objects have been constructed.
            return Err(env.throw(
                errors::INSTANTIATION,
                format_args!("{class} has no constructor without arguments"),
            ));
        }
    }

    let is_abstract = class.flags().contains(AccessFlags::ABSTRACT) && !class.is_interface();
    let object = if is_abstract && !class.is_boot() {
        class.initialize(env)?;
        env.allocate_uninitialized(class)?
    } else {
        env.allocate(class)?
    };

    if let Some(constructor) = constructor {
        object.invoke(constructor, &[])?;
    }
    Ok(object)
}
