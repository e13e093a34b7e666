//! A thread's `JNIEnv`, and the two doors between the VM and C code: [`Jni::run_c`] out, [`JniEnv::enter`] back in.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::ops::Deref;

use parking_lot::Mutex;
use vm_heap::{RootKind, RootSlot};
use vm_interp::{Attached, Class, Env, Loader, Obj, Result, State, Thread, Thrown, Value, errors};

use crate::Shared;
use crate::functions::{self, Function};
use crate::references::{Kind, Ref, Table};

thread_local! {
    /// Set while C code runs on this thread. It has no destructor, since libraries detach from their own.
    static CURRENT: Cell<Option<&'static JniEnv>> = const { Cell::new(None) };
}

/// It belongs to a thread's id, and goes to the next thread that has that id.
#[repr(C)]
pub struct JniEnv {
    /// All that C code knows of.
    functions: *const Function,
    pub shared: &'static Shared,
    thread: Cell<*const Thread>,
    /// That of the innermost C code.
    pub context: Cell<Context>,
    /// Only on a thread that C code has attached.
    pub attachment: RefCell<Option<Attached>>,
    pub locals: Mutex<Table>,
    /// An entry for each `MonitorEnter` that has not had its `MonitorExit`.
    pub monitors: Mutex<Vec<RootSlot>>,
}

// SAFETY: other threads use only what is behind a lock. The cells pass between threads with the id, under its list's lock.
unsafe impl Sync for JniEnv {}

#[derive(Clone, Copy, Default)]
pub struct Context {
    /// Where `FindClass` looks; `None` for the system class loader.
    pub loader: Option<&'static Loader>,
    /// How many frames of local references are not the C code's to pop.
    pub frames: usize,
}

/// By the id of the thread.
#[derive(Default)]
pub struct JniEnvs(Mutex<Vec<Option<&'static JniEnv>>>);

impl JniEnvs {
    pub fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for (thread, env) in (0..)
            .zip(self.0.lock().iter())
            .filter_map(|(id, env)| Some((id, (*env)?)))
        {
            env.locals
                .lock()
                .roots()
                .for_each(|root| visit(root, RootKind::Local { thread }));
            env.monitors
                .lock()
                .iter()
                .for_each(|root| visit(root, RootKind::Monitor { thread }));
        }
    }
}

impl JniEnv {
    /// The calling thread's, which is runnable.
    pub fn of(thread: &Thread) -> &'static JniEnv {
        let (shared, id) = (Shared::of(thread.vm()), usize::from(thread.id()));
        let mut all = shared.envs.0.lock();
        if all.len() <= id {
            all.resize(id + 1, None);
        }
        let env = *all[id].get_or_insert_with(|| Box::leak(Box::new(JniEnv::new(shared))));
        env.thread.set(thread);
        env
    }

    fn new(shared: &'static Shared) -> JniEnv {
        JniEnv {
            functions: functions::table(),
            shared,
            thread: Cell::default(),
            context: Cell::default(),
            attachment: RefCell::default(),
            locals: Mutex::default(),
            monitors: Mutex::default(),
        }
    }

    pub fn current() -> Option<&'static JniEnv> {
        CURRENT.get()
    }

    pub fn set_current(env: Option<&'static JniEnv>) {
        CURRENT.set(env);
    }

    /// Runs the body of a JNI function. If that throws, C code gets the default: null, zero or an error's number.
    ///
    /// An exception that is already pending waits aside, and stays the pending one: what follows from it says less.
    pub fn enter<R: Default>(&self, body: impl FnOnce(Jni) -> Result<R>) -> R {
        self.enter_as_is(|jni| {
            let earlier = jni.take_exception();
            let result = body(jni);
            earlier.map(|earlier| jni.rethrow(earlier));
            result
        })
    }

    /// As [`JniEnv::enter`], for the functions that deal with the pending exception.
    pub fn enter_as_is<R: Default>(&self, body: impl FnOnce(Jni) -> Result<R>) -> R {
        let Some(jni_env) = CURRENT.get().filter(|&current| std::ptr::eq(current, self)) else {
            fatal(
                "a native library used the JNIEnv of another thread; each thread gets its own from JavaVM",
            );
        };
        // SAFETY: this is the current one, so its thread is the calling one, with its frames published before C ran.
        let thread = unsafe { &*self.thread.get() };
        thread.become_runnable(State::Native);
        // SAFETY: as above, and it is now runnable.
        let result = unsafe { Env::enter(thread, |env| body(Jni { env, jni_env })) };
        thread.leave_runnable(State::Native);
        result.unwrap_or_default()
    }
}

/// Ends the process, when there is no thread to throw on or C code asks for it.
pub fn fatal(cause: impl Display) -> ! {
    eprintln!("minidvm: {cause}");
    std::process::abort()
}

/// An [`Env`] that also knows C code's references.
#[derive(Clone, Copy)]
pub struct Jni<'e> {
    pub env: Env<'e>,
    pub jni_env: &'static JniEnv,
}

impl<'e> Deref for Jni<'e> {
    type Target = Env<'e>;

    fn deref(&self) -> &Env<'e> {
        &self.env
    }
}

impl<'e> Jni<'e> {
    /// Runs `body` with a new frame of local references, for C code that belongs to `loader`.
    pub fn with_frame<R>(
        env: Env<'e>,
        loader: &'static Loader,
        body: impl FnOnce(Jni<'e>) -> R,
    ) -> R {
        let jni_env = JniEnv::of(env.thread());
        let depth = jni_env.locals.lock().push_frame();
        let outer = jni_env.context.replace(Context {
            loader: Some(loader),
            frames: depth + 1,
        });
        let result = body(Jni { env, jni_env });
        jni_env.context.set(outer);
        jni_env.locals.lock().pop_frames(depth);
        result
    }

    /// Runs C code, which may leave an exception pending.
    pub fn run_c<R>(self, call: impl FnOnce() -> R) -> Result<R> {
        let outer = CURRENT.replace(Some(self.jni_env));
        let result = self.thread().blocked(State::Native, call);
        CURRENT.set(outer);
        if self.exception().is_some() {
            Err(Thrown::pending())
        } else {
            Ok(result)
        }
    }

    /// C code has broken a rule of JNI.
    #[cold]
    pub fn misuse(self, what: impl Display) -> Thrown {
        self.throw(errors::ILLEGAL_ARGUMENT, format_args!("JNI: {what}"))
    }

    pub fn table(self, kind: Kind) -> &'static Mutex<Table> {
        match kind {
            Kind::Local => &self.jni_env.locals,
            Kind::Global => &self.jni_env.shared.globals,
            Kind::WeakGlobal => &self.jni_env.shared.weak_globals,
        }
    }

    pub fn new_reference(self, kind: Kind, object: Option<Obj>) -> Result<Ref> {
        let Some(object) = object else {
            return Ok(Ref::NULL);
        };
        let added = self.table(kind).lock().add(kind, object.raw());
        added.ok_or_else(|| self.throw_table_full())
    }

    #[cold]
    pub fn throw_table_full(self) -> Thrown {
        self.throw(
            errors::OUT_OF_MEMORY,
            format_args!("JNI: more than {} references of one kind", Table::CAPACITY),
        )
    }

    pub fn new_local<'o>(self, object: impl Into<Option<Obj<'o>>>) -> Result<Ref> {
        self.new_reference(Kind::Local, object.into())
    }

    /// `None` for null, and for a weak reference that has been cleared.
    pub fn nullable(self, reference: Ref) -> Result<Option<Obj<'e>>> {
        if reference == Ref::NULL {
            return Ok(None);
        }
        let read = |kind| {
            self.table(kind)
                .lock()
                .get(reference)
                .map(|root| self.read_root(root))
        };
        reference.kind().and_then(read).ok_or_else(|| {
            self.misuse(format_args!(
                "{:#x} is no reference, or was deleted, or has outlived its frame",
                reference.0
            ))
        })
    }

    pub fn object(self, reference: Ref) -> Result<Obj<'e>> {
        self.nullable(reference)?
            .ok_or_else(|| self.throw(errors::NULL_POINTER, "JNI: null in place of an object"))
    }

    /// An object as the kind of thing that `what` names.
    pub fn expect<T>(
        self,
        reference: Ref,
        what: impl Display,
        cast: impl FnOnce(Obj<'e>) -> Option<T>,
    ) -> Result<T> {
        let object = self.object(reference)?;
        cast(object)
            .ok_or_else(|| self.misuse(format_args!("expected {what}, found {}", object.class())))
    }

    pub fn instance(self, reference: Ref, class: &Class) -> Result<Obj<'e>> {
        self.expect(reference, class, |object| {
            object.is_instance_of(class).then_some(object)
        })
    }

    pub fn class(self, reference: Ref) -> Result<&'static Class> {
        self.expect(reference, "a class", Obj::as_class)
    }

    /// A value as C code has it in a register or a `jvalue`.
    pub fn to_word(self, value: Value) -> Result<u64> {
        match value {
            Value::Object(object) => self.new_local(object).map(|reference| reference.0),
            primitive => Ok(primitive.bits()),
        }
    }

    /// The value, of the type with this letter, in a word from C code. Bits beyond the type's may be anything.
    pub fn value_of(self, letter: u8, word: u64) -> Result<Value<'e>> {
        match letter {
            b'L' => self.nullable(Ref(word)).map(Value::Object),
            // SAFETY: it is no reference.
            _ => Ok(unsafe { Value::from_bits(self.env, letter, word) }),
        }
    }
}
