//! What a thread can do while it is attached to a VM: call methods, create objects, and read and
//! write fields.

use vm_interp::api::{self, Field, Loader, Obj};

use crate::convert::{self, Arguments, FromJava, Scope, ToJava};
use crate::error::{self, Error, Outcome, Result};
use crate::members::{self, MemberKind};
use crate::native_stack;
use crate::object::Object;
use crate::thread::HostThread;

/// A thread's access to a VM. [`Vm::with`](crate::Vm::with) provides it.
///
/// # Names
///
/// A class is named as `Class.forName` expects, such as `java.util.Map$Entry`. Every member of a
/// class on the class path can be used, even a private one. In the Java class library, only public
/// members can be used.
///
/// # Overloads
///
/// The arguments choose among overloaded methods much as they do in Java, except that an [`Object`]
/// counts as its actual class, and that a varargs parameter must be given an array. To choose a
/// method yourself, write its JVM signature after the name.
///
/// ```
/// use minidvm::{Error, Vm};
///
/// Vm::builder().build()?.with(|env| {
///     let builder = env.new_object("java.lang.StringBuilder", ("0x",))?;
///     let digits: String = env.call_static("java.lang.Integer.toHexString", (255,))?;
///     env.call::<()>(&builder, "append", (digits,))?;
///     env.call::<()>(&builder, "append(D)Ljava/lang/StringBuilder;", (1,))?;
///     assert_eq!(env.call::<String>(&builder, "toString", ())?, "0xff1.0");
///
///     assert_eq!(env.get_static::<i32>("java.lang.Integer.MAX_VALUE")?, i32::MAX);
///     Ok(())
/// })?;
/// # Ok::<(), Error>(())
/// ```
pub struct Env {
    thread: HostThread,
    /// The system class loader.
    loader: &'static Loader,
}

impl Env {
    pub(crate) fn new(thread: HostThread, loader: &'static Loader) -> Env {
        Env { thread, loader }
    }

    /// Calls a static method, which is named with its class, as in `java.lang.Math.max`.
    pub fn call_static<R: FromJava>(&self, method: &str, arguments: impl Arguments) -> Result<R> {
        self.run(|env| {
            let (name, signature) = members::split_signature(method);
            let (class, name) = members::find_owner(env, self.loader, name)?;
            let arguments = arguments.to_java(Scope(env))?;
            let kind = MemberKind::Static;
            let call = members::choose_method(env, class, kind, name, signature, &arguments)?;
            R::from_java(env.invoke(call.method, &call.arguments)?)
        })
    }

    /// Calls an instance method of `object`.
    pub fn call<R: FromJava>(
        &self,
        object: &Object,
        method: &str,
        arguments: impl Arguments,
    ) -> Result<R> {
        self.run(|env| {
            let object = object.get(env)?;
            let class = object.class();
            let (name, signature) = members::split_signature(method);
            let arguments = arguments.to_java(Scope(env))?;
            let kind = MemberKind::Instance;
            let call = members::choose_method(env, class, kind, name, signature, &arguments)?;
            R::from_java(object.invoke(call.method, &call.arguments)?)
        })
    }

    /// Creates an object. A constructor's signature may follow the name of the class, as in
    /// `java.lang.String([C)V`.
    pub fn new_object(&self, class: &str, arguments: impl Arguments) -> Result<Object> {
        self.run(|env| {
            let (class, signature) = members::split_signature(class);
            let class = members::find_class(env, self.loader, class)?;
            let arguments = arguments.to_java(Scope(env))?;
            let kind = MemberKind::Constructor;
            let call = members::choose_method(env, class, kind, "<init>", signature, &arguments)?;

            let object = env.allocate(class)?;
            object.invoke(call.method, &call.arguments)?;
            Ok(Object::new(object))
        })
    }

    /// Reads an instance field of `object`.
    pub fn get<R: FromJava>(&self, object: &Object, field: &str) -> Result<R> {
        self.run(|env| {
            let object = object.get(env)?;
            let field = members::find_field(object.class(), MemberKind::Instance, field)?;
            R::from_java(object.get_field(field))
        })
    }

    /// Writes an instance field of `object`. The field must not be final.
    pub fn set(&self, object: &Object, field: &str, value: impl ToJava) -> Result<()> {
        self.run(|env| {
            let object = object.get(env)?;
            let field = members::find_field(object.class(), MemberKind::Instance, field)?;
            store(object, field, value)
        })
    }

    /// Reads a static field, which is named with its class, as in `java.lang.Math.PI`.
    pub fn get_static<R: FromJava>(&self, field: &str) -> Result<R> {
        self.run(|env| {
            let (holder, field) = self.find_static_field(env, field)?;
            R::from_java(holder.get_field(field))
        })
    }

    /// Writes a static field, which is named with its class. The field must not be final.
    pub fn set_static(&self, field: &str, value: impl ToJava) -> Result<()> {
        self.run(|env| {
            let (holder, field) = self.find_static_field(env, field)?;
            store(holder, field, value)
        })
    }

    /// Runs one operation inside the VM, and turns an exception or an exit into an [`Error`].
    pub(crate) fn run<R>(&self, operation: impl FnOnce(api::Env) -> Outcome<R>) -> Result<R> {
        // The caller may have used up more of its stack since the thread was attached.
        native_stack::remaining()?;
        self.thread.enter(|env| {
            error::check_not_exited(env.vm())?;
            error::finish(env, operation(env))
        })
    }

    /// Finds a static field and initialises its class. Returns the `java.lang.Class` object, which
    /// holds the values of static fields, together with the field.
    fn find_static_field<'e>(
        &self,
        env: api::Env<'e>,
        name: &str,
    ) -> Outcome<(Obj<'e>, &'static Field)> {
        let (class, name) = members::find_owner(env, self.loader, name)?;
        let field = members::find_field(class, MemberKind::Static, name)?;
        Ok((field.class().initialized_mirror(env)?, field))
    }
}

/// Converts `value` to the type of `field`, and stores it in that field of `holder`.
fn store(holder: Obj, field: &Field, value: impl ToJava) -> Outcome<()> {
    // Compiled code may have copied the value of a final field, and would not see a new one.
    if field.is_final() {
        return Err(Error::Lookup(format!("{field} is final")).into());
    }

    let env = holder.env();
    let value = value.to_java(Scope(env))?;
    let Some(converted) = convert::assign(env, value, field.resolve_type(env)?)? else {
        let message = format!("{field} cannot hold {}", convert::type_name(value));
        return Err(Error::Conversion(message).into());
    };
    holder.set_field(field, converted);
    Ok(())
}
