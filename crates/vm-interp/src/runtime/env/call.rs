//! Calling Java from Rust.

use smallvec::SmallVec;
use vm_dex::Mutf8;

use crate::meta::{ClassRef, Method, Selector};
use crate::runtime::{Env, Obj, Result, Value, errors};
use crate::thread::MAX_ARGUMENTS;

impl<'e> Env<'e> {
    /// Runs exactly `method`, after initialising its class if it is static. The receiver is the first argument.
    ///
    /// It throws if the receiver is null, or if a reference does not suit its parameter.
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

    /// As [`Env::invoke`], without looking at the arguments.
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
        // SAFETY: the kinds are the method's, and no safepoint comes between its return and the handle.
        unsafe {
            self.vm()
                .engine
                .invoke(self, method, &registers)
                .map(|bits| Value::from_bits(self, method.return_shorty(), bits))
        }
    }

    /// Calls a static method of a class of the library.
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

    /// `new`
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

    /// Loads a class of the library, named like `java/lang/Object` or `[I`.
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

    /// A static field of a class of the library, which this initialises.
    pub fn get_static(self, class: &str, field: &str) -> Result<Value<'e>> {
        let field = self.boot_class(class)?.field(field);
        Ok(field.class().initialized_mirror(self)?.get_field(field))
    }

    pub fn set_static<'v>(
        self,
        class: &str,
        field: &str,
        value: impl Into<Value<'v>>,
    ) -> Result<()> {
        let field = self.boot_class(class)?.field(field);
        field
            .class()
            .initialized_mirror(self)
            .map(|mirror| mirror.set_field(field, value))
    }
}

impl<'e> Obj<'e> {
    /// Calls an instance method as `invoke-virtual` would. The library's declaration is looked for first, so that a
    /// program's method does not stand in for a private one that happens to have its name.
    pub fn call(self, name: &str, signature: &str, arguments: &[Value]) -> Result<Value<'e>> {
        let class = self.class();
        let in_library = class
            .library_ancestor()
            .resolve_method(Selector::text(name, signature));
        self.invoke(
            in_library.map_or_else(|| class.method(self.env(), name, signature), Ok)?,
            arguments,
        )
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
    /// A method, declared or inherited, or else a `NoSuchMethodError`.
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
