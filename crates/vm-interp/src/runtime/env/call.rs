//! Calling Java methods, and using static fields, from Rust.

use smallvec::SmallVec;
use vm_dex::Mutf8;

use crate::meta::{ClassRef, Method, Selector};
use crate::runtime::{Env, Obj, Result, Value, errors};
use crate::thread::MAX_ARGUMENTS;

impl<'e> Env<'e> {
    /// Runs `method` itself, without virtual dispatch. The receiver is the first argument. If the
    /// method is static, its class is initialised first.
    ///
    /// It throws if the receiver is null, or if a reference is not of its parameter's type.
    ///
    /// # Panics
    /// If the number or the kinds of the arguments are not those of the method.
    pub fn invoke(self, method: &'static Method, arguments: &[Value]) -> Result<Value<'e>> {
        let kinds = arguments.iter().map(|argument| argument.shorty().kind());
        assert!(
            kinds.eq(method.argument_kinds().map(Some)),
            "{method} called with {arguments:?}"
        );
        method.check_arguments(self, arguments)?;
        // SAFETY: the kinds and the references have just been checked.
        unsafe { self.invoke_unchecked(method, arguments) }
    }

    /// Does the same as [`Env::invoke`], without checking the arguments.
    ///
    /// # Safety
    /// The arguments must have the method's declared types, and the receiver must not be null.
    pub unsafe fn invoke_unchecked(
        self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Result<Value<'e>> {
        if method.is_static() {
            method.class().initialize(self)?;
        }
        let mut registers = SmallVec::<[u32; 16]>::new();
        for argument in arguments {
            registers.push(argument.bits() as u32);
            if matches!(argument, Value::Long(_) | Value::Double(_)) {
                registers.push((argument.bits() >> 32) as u32);
            }
        }
        if registers.len() > MAX_ARGUMENTS {
            return Err(self.throw(
                errors::LINKAGE,
                format_args!("{method} has too many parameters"),
            ));
        }
        // SAFETY: the caller has promised that the arguments have the method's types. A returned
        // object is still live, because no safepoint comes between the return and the making of its
        // handle.
        unsafe {
            self.vm()
                .engine
                .invoke(self, method, &registers)
                .map(|bits| Value::from_bits(self, method.return_shorty(), bits))
        }
    }

    /// Calls a static method in the class library.
    pub fn call_static(
        self,
        class: &str,
        name: &str,
        signature: &str,
        arguments: &[Value],
    ) -> Result<Value<'e>> {
        self.invoke(
            self.boot_class(class)?.method(self, name, signature)?,
            arguments,
        )
    }

    /// Allocates an instance of `class`, and runs the constructor that has this signature.
    pub fn construct(
        self,
        class: ClassRef,
        signature: &str,
        arguments: &[Value],
    ) -> Result<Obj<'e>> {
        let constructor = class.method(self, "<init>", signature)?;
        let object = self.allocate(class)?;
        object.invoke(constructor, arguments)?;
        Ok(object)
    }

    /// Loads a class of the class library, named like `java/lang/Object` or `[I`.
    pub fn boot_class(self, name: &str) -> Result<ClassRef> {
        let parts: [&str; 3] = if name.starts_with('[') {
            ["", name, ""]
        } else {
            ["L", name, ";"]
        };
        let descriptor: SmallVec<[u8; 96]> = parts.into_iter().flat_map(str::bytes).collect();
        self.vm()
            .boot_loader()
            .resolve(self, Mutf8::new(&descriptor))
    }

    /// Initialises a class of the class library, and reads one of its static fields.
    pub fn get_static(self, class: &str, field: &str) -> Result<Value<'e>> {
        let field = self.boot_class(class)?.field(field);
        Ok(field.class().initialized_mirror(self)?.get_field(field))
    }

    /// Initialises a class of the class library, and writes one of its static fields.
    pub fn set_static<'v>(
        self,
        class: &str,
        field: &str,
        value: impl Into<Value<'v>>,
    ) -> Result<()> {
        let field = self.boot_class(class)?.field(field);
        let mirror = field.class().initialized_mirror(self)?;
        mirror.set_field(field, value);
        Ok(())
    }
}

impl<'e> Obj<'e> {
    /// Calls an instance method by name, with virtual dispatch.
    ///
    /// The name is looked up first in the nearest superclass that belongs to the class library. The
    /// VM calls private methods such as `Thread.exit` in this way, and must not reach a method of
    /// the same name that a program's subclass happens to declare.
    pub fn call(self, name: &str, signature: &str, arguments: &[Value]) -> Result<Value<'e>> {
        let class = self.class();
        let in_library = class
            .library_ancestor()
            .resolve_method(Selector::text(name, signature));
        let method = match in_library {
            Some(method) => method,
            None => class.method(self.env(), name, signature)?,
        };
        self.invoke(method, arguments)
    }

    /// Calls this object's implementation of `method`. The arguments leave out the receiver.
    pub fn invoke(self, method: &'static Method, arguments: &[Value]) -> Result<Value<'e>> {
        let all: SmallVec<[Value; 8]> = [self.into()]
            .into_iter()
            .chain(arguments.iter().copied())
            .collect();
        self.env()
            .invoke(self.class().select(self.env(), method)?, &all)
    }
}

impl ClassRef {
    /// Returns the declared or inherited method with this name and signature, or throws
    /// `NoSuchMethodError`.
    pub fn method(self, env: Env, name: &str, signature: &str) -> Result<&'static Method> {
        let missing = || {
            env.throw(
                errors::NO_SUCH_METHOD,
                format_args!("{self}.{name}{signature}"),
            )
        };
        self.resolve_method(Selector::Text(
            &Mutf8::encode(name),
            &Mutf8::encode(signature),
        ))
        .ok_or_else(missing)
    }
}
