//! Checks the references that Rust code hands to Java code.
//!
//! Verified code trusts the declared types of its arguments, its fields and the results of its
//! calls, and reads an object's fields without looking at its class. A wrong reference from Rust
//! would therefore be undefined behaviour, and the safe functions check each one here.
//!
//! If the object is an instance of the declared type, the check does not load any class: that type
//! is a supertype of the object's class, and supertypes are loaded first. Once the declared type
//! has been resolved, a check costs one lookup by index and one subtype test.

use std::sync::atomic::Ordering::{Acquire, Release};

use vm_dex::TypeIdx;
use vm_heap::ObjRef;

use crate::meta::{ClassId, ClassRef, DexUnit, Method};
use crate::runtime::{Env, Obj, Result, Thrown, Value, Vm, errors};

impl Obj<'_> {
    /// Returns whether this object is in the heap of `vm`. A process may hold several VMs.
    pub(crate) fn belongs_to(self, vm: &Vm) -> bool {
        std::ptr::eq(self.env().vm(), vm)
    }

    /// Returns whether this object may be used as a value of the type `declared`, which is a type
    /// index in the dex file `unit`.
    #[inline]
    pub(super) fn suits(self, env: Env, unit: &'static DexUnit, declared: TypeIdx) -> bool {
        let class = unit
            .resolved_type(declared)
            .or_else(|| resolve_quietly(env, unit, declared));
        self.belongs_to(env.vm()) && class.is_some_and(|class| self.passes_for(class))
    }

    /// Returns whether this object may be used as a value of the type `class`. As in the verifier,
    /// any object may be used as an interface, because each interface call checks its receiver
    /// again.
    #[inline]
    fn passes_for(self, class: ClassRef) -> bool {
        self.is_instance_of(class) || class.is_interface()
    }
}

/// Resolves a type, and leaves the pending exception as it was.
#[cold]
fn resolve_quietly(env: Env, unit: &'static DexUnit, index: TypeIdx) -> Option<ClassRef> {
    env.scope(|env| {
        let pending = env.take_exception();
        let class = unit.resolve_type(env, index).ok();
        env.thread().exception.set(pending.map(Obj::raw));
        class
    })
}

impl Method {
    /// Throws unless each reference among `arguments` suits its parameter, and the receiver is an
    /// instance of the method's class. The caller has checked the number and kinds of the
    /// arguments.
    pub(super) fn check_arguments(&self, env: Env, arguments: &[Value]) -> Result<()> {
        let mut arguments = arguments.iter();
        if !self.is_static() {
            let Some(&Value::Object(Some(receiver))) = arguments.next() else {
                return Err(env.throw_null_pointer());
            };
            if !receiver.belongs_to(env.vm()) || !receiver.is_instance_of(self.class()) {
                return Err(self.throw_unsuitable(env, receiver));
            }
        }

        let parameters = self.dex().proto(self.proto()).parameters;
        for (argument, declared) in arguments.zip(parameters.iter()) {
            if let Value::Object(Some(object)) = *argument
                && !object.suits(env, self.unit(), declared)
            {
                return Err(self.throw_unsuitable(env, object));
            }
        }
        Ok(())
    }

    #[cold]
    fn throw_unsuitable(&self, env: Env, object: Obj) -> Thrown {
        env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("{self} cannot take an instance of {}", object.class()),
        )
    }

    /// Throws unless this method may return the object.
    ///
    /// # Safety
    /// `result` must be live.
    #[inline]
    pub(crate) unsafe fn check_result(&self, env: Env, result: ObjRef) -> Result<()> {
        let cached = self.result_class.load(Acquire);
        // SAFETY: only `check_result_slowly` fills the cache, with the id of a class. The object
        // is live, and there is no safepoint before it has a handle.
        unsafe {
            if cached != 0
                && env
                    .borrow(result)
                    .passes_for(ClassRef::from_id(env.memory(), ClassId::from_bits(cached)))
            {
                return Ok(());
            }
            self.check_result_slowly(env.local(result))
        }
    }

    /// Resolves the method's return type, caches it, and checks `result` against it.
    #[cold]
    fn check_result_slowly(&self, result: Obj) -> Result<()> {
        let env = result.env();
        let declared = self.return_type(env)?;
        self.result_class.store(declared.id().bits(), Release);
        if result.passes_for(declared) {
            Ok(())
        } else {
            Err(env.throw_class_cast(result.class(), declared))
        }
    }
}
