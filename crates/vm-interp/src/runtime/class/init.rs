//! Initialising a class, by the JVM specification, section 5.5.

use std::sync::atomic::Ordering;

use vm_dex::EncodedValue;

use crate::meta::init::{DONE, FAILED, PENDING};
use crate::meta::{ClassRef, DexUnit, Field, Selector};
use crate::runtime::{Env, Result, Value, errors};
use crate::thread::{State, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InitState {
    Pending,
    Running(ThreadId),
    Done,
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

    /// Whether this interface has code that the instances of its implementations may run.
    pub(super) fn has_default_methods(self) -> bool {
        self.methods()
            .iter()
            .any(|method| !method.is_abstract() && !method.is_static())
    }

    /// Returns once the class is initialised, or at once if this very thread is initialising it.
    #[inline]
    pub fn initialize(self, env: Env) -> Result<()> {
        if self.is_initialized() {
            Ok(())
        } else {
            env.scope(|env| self.initialize_slowly(env))
        }
    }

    fn initialize_slowly(self, env: Env) -> Result<()> {
        let (thread, endings) = (env.thread(), &env.vm().initializer_ended);
        loop {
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
            // Nothing has run, so each later attempt meets the same error, not a `NoClassDefFoundError`.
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

    fn initialize_supertypes(self, env: Env) -> Result<()> {
        if self.is_interface() {
            return Ok(());
        }
        self.superclass
            .map_or(Ok(()), |superclass| superclass.initialize(env))?;
        self.initialize_interfaces_with_defaults(env, &mut Vec::new())
    }

    /// Depth first, in the order of declaration.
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

    /// Gives static fields the values that the file lists for them.
    fn set_constants(self, env: Env) -> Result<()> {
        let Some((unit, def)) = self
            .definition()
            .filter(|_| !self.static_fields().is_empty())
        else {
            return Ok(());
        };
        let mirror = self.mirror(env)?;
        let values = unit
            .dex()
            .static_values(&def)
            .map_err(|error| env.throw(errors::CLASS_FORMAT, format_args!("{self}: {error}")))?;
        self.static_fields()
            .iter()
            .zip(&values)
            .try_for_each(|(field, value)| {
                env.scope(|env| {
                    self.constant_for(env, unit, field, value)
                        // SAFETY: the field is a static one of this class, and `constant_for` checks the type.
                        .map(|value| unsafe { mirror.set_field_unchecked(field, value) })
                })
            })
    }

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
                field.descriptor() == object.class().descriptor() && self.is_boot()
                    || object.is_instance_of(field.resolve_type(env)?)
            }
            value => value.is_some_and(|value| value.shorty() == field.shorty()),
        };
        let misfit = || {
            env.throw(
                errors::CLASS_FORMAT,
                format_args!("the initial value of {field} is of another type"),
            )
        };
        value.filter(|_| fits).ok_or_else(misfit)
    }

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
