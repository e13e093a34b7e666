//! Class initialisation (JVM specification, section 5.5).
//!
//! A thread claims a class by changing its state from pending to the thread's own id, with a
//! compare-and-swap. Only that thread runs the static initialiser, `<clinit>`, and other threads
//! wait until it has finished. The final state is stored with release ordering and loaded with
//! acquire ordering, so a thread that sees an initialised class also sees its static fields'
//! values.
//!
//! For example, the first `new B()`, where `B` extends `A`, claims `B`, sets `B`'s constant fields,
//! initialises `A`, and then runs `B.<clinit>`. If `A.<clinit>` uses `B`, it does not wait, because
//! its own thread has claimed `B`; it sees `B` only partly initialised.
//!
//! A class whose initialisation throws is never initialised again. As on a JVM, two threads whose
//! initialisers need each other's classes deadlock.

use std::sync::atomic::Ordering;

use vm_dex::EncodedValue;

use crate::meta::init::{DONE, FAILED, PENDING};
use crate::meta::{ClassRef, DexUnit, Field, Selector};
use crate::runtime::{Env, Result, Value, errors};
use crate::thread::{State, ThreadId};

/// How far the initialisation of a class has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InitState {
    Pending,
    /// The thread with this id is initialising the class.
    Running(ThreadId),
    Done,
    /// Initialisation threw an exception. Each later use throws a `NoClassDefFoundError`.
    Failed,
}

impl ClassRef {
    #[inline]
    pub(crate) fn init_state(self) -> InitState {
        match self.init.state.load(Ordering::Acquire) {
            PENDING => InitState::Pending,
            FAILED => InitState::Failed,
            DONE => InitState::Done,
            thread => InitState::Running(thread as ThreadId),
        }
    }

    #[inline]
    pub fn is_initialized(self) -> bool {
        self.init_state() == InitState::Done
    }

    /// Returns whether this interface declares an instance method that has code.
    pub(super) fn has_default_methods(self) -> bool {
        self.methods()
            .iter()
            .any(|method| !method.is_abstract() && !method.is_static())
    }

    /// Initialises the class if that has not been done, or waits for the thread that is doing so.
    /// Returns at once if the calling thread is itself in the middle of initialising the class.
    #[inline]
    pub fn initialize(self, env: Env) -> Result<()> {
        if self.is_initialized() {
            Ok(())
        } else {
            env.scope(|env| self.initialize_slowly(env))
        }
    }

    /// Claims the class and initialises it, unless another thread does so first.
    fn initialize_slowly(self, env: Env) -> Result<()> {
        let thread = env.thread();
        let endings = &env.vm().initializer_ended;
        loop {
            // The count of finished initialisers is read before the state. If an initialiser
            // finishes after the count has been read, the wait below returns at once, so its end is
            // not missed.
            let seen = endings.count();
            match self.init_state() {
                InitState::Done => return Ok(()),
                InitState::Running(owner) if owner == thread.id() => return Ok(()),
                InitState::Running(_) => {
                    thread.while_blocked(State::VmWait, || endings.wait_past(seen))
                }
                InitState::Failed => {
                    let cause = self
                        .init
                        .failure
                        .get()
                        .and_then(|failure| env.read_own_slot(failure));
                    return Err(env.throw_with(
                        errors::NO_CLASS_DEF_FOUND,
                        Some(&self.to_string()),
                        cause,
                    ));
                }
                InitState::Pending if !thread.stack.has_native_room() => {
                    return Err(env.throw_stack_overflow());
                }
                InitState::Pending => {
                    let claim = self.init.state.compare_exchange(
                        PENDING,
                        thread.id().into(),
                        Ordering::AcqRel,
                        Ordering::Acquire,
                    );
                    if claim.is_ok() {
                        break;
                    }
                }
            }
        }

        if env.vm().options().verify_whole_classes
            && let Err(thrown) = self.verify(env)
        {
            // No initialiser has run, so the class goes back to pending. Each later attempt then
            // throws the same `VerifyError`, and not a `NoClassDefFoundError`.
            self.init.state.store(PENDING, Ordering::Release);
            endings.notify();
            return Err(thrown);
        }

        let mut result = self
            .constrain_overrides(env)
            .and_then(|()| self.set_constants(env))
            .and_then(|()| self.initialize_supertypes(env))
            .and_then(|()| self.run_initializer(env));
        if result.is_err() {
            self.init
                .failure
                .get_or_init(|| env.vm().permanent_slot(env.exception()));
            if !env.exception_is(errors::ERROR) {
                result = Err(env.wrap_exception(errors::EXCEPTION_IN_INITIALIZER, None));
            }
        }
        self.init.state.store(
            if result.is_ok() { DONE } else { FAILED },
            Ordering::Release,
        );
        endings.notify();
        result
    }

    /// Initialises the superclass, and the superinterfaces that have default methods. Initialising
    /// an interface does not initialise its supertypes.
    fn initialize_supertypes(self, env: Env) -> Result<()> {
        if self.is_interface() {
            return Ok(());
        }
        if let Some(superclass) = self.superclass {
            superclass.initialize(env)?;
        }
        self.initialize_interfaces_with_defaults(env, &mut Vec::new())
    }

    /// Initialises each superinterface that has default methods. It visits the interfaces depth
    /// first, in the order of their declaration.
    fn initialize_interfaces_with_defaults(
        self,
        env: Env,
        visited: &mut Vec<ClassRef>,
    ) -> Result<()> {
        for &interface in self.interfaces {
            if visited.contains(&interface) {
                continue;
            }
            visited.push(interface);
            interface.initialize_interfaces_with_defaults(env, visited)?;
            if interface.has_default_methods() {
                interface.initialize(env)?;
            }
        }
        Ok(())
    }

    /// Gives the static fields the initial values that the dex file lists for them.
    fn set_constants(self, env: Env) -> Result<()> {
        let Some((unit, def)) = self.definition() else {
            return Ok(());
        };
        if self.static_fields().is_empty() {
            return Ok(());
        }

        // Static fields are stored in the mirror, which is the class's `java.lang.Class` object.
        let mirror = self.mirror(env)?;
        let values = unit
            .dex()
            .static_values(&def)
            .map_err(|error| env.throw(errors::CLASS_FORMAT, format_args!("{self}: {error}")))?;
        for (field, encoded) in self.static_fields().iter().zip(&values) {
            env.scope(|env| -> Result<()> {
                let value = self.constant_for(env, unit, field, encoded)?;
                // SAFETY: `field` is a static field of the class that `mirror` belongs to, and
                // `constant_for` has checked that the value has the field's type.
                unsafe { mirror.set_field_unchecked(field, value) };
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Decodes the initial value of `field`. Throws a `ClassFormatError` if its type is wrong.
    fn constant_for<'e>(
        self,
        env: Env<'e>,
        unit: &'static DexUnit,
        field: &Field,
        encoded: &EncodedValue,
    ) -> Result<Value<'e>> {
        let value = self.constant(env, unit, encoded)?;
        let fits = match value {
            Some(Value::Object(Some(object))) => {
                // In the class library a name means only one class, so comparing names is enough.
                (field.descriptor() == object.class().descriptor() && self.is_boot())
                    || object.is_instance_of(field.resolve_type(env)?)
            }
            value => value.is_some_and(|value| value.shorty() == field.shorty()),
        };
        match value {
            Some(value) if fits => Ok(value),
            _ => Err(env.throw(
                errors::CLASS_FORMAT,
                format_args!("the initial value of {field} is of another type"),
            )),
        }
    }

    /// Runs the class's `<clinit>` method, if it has one.
    fn run_initializer(self, env: Env) -> Result<()> {
        match self
            .declared_direct_method(Selector::text("<clinit>", "()V"))
            .filter(|method| method.is_static())
        {
            Some(initializer) => env.invoke(initializer, &[]).map(drop),
            None => Ok(()),
        }
    }
}
