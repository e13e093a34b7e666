//! A thread's `JNIEnv`, and the two transitions between the VM and C code.
//!
//! [`Jni::run_c`] leaves the VM: it puts the thread in state `Native` and runs C code.
//! [`JniEnv::enter`] re-enters the VM for the duration of one JNI function: it makes the thread
//! runnable, so that it may touch the heap.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::ops::Deref;
use std::sync::OnceLock;

use jni_sys::JNINativeInterface_;
use parking_lot::Mutex;
use vm_dex::Shorty;
use vm_heap::{RootKind, RootSlot};
use vm_interp::api::{
    Attached, ClassRef, CurrentThread, Env, Loader, Obj, Result, State, Thrown, Value, Vm, errors,
};
use vm_interp::raw::RootTable;

use crate::function_table::{FunctionTable, same_abi};
use crate::globals::Globals;
use crate::references::{Kind, Ref, Table};

/// The table of JNI functions that every `JNIEnv` points to.
pub type EnvFunctions = FunctionTable<JNINativeInterface_>;

thread_local! {
    /// The calling thread's `JNIEnv`, while C code runs on the thread. The variable has no
    /// destructor, so it is still usable when a library detaches the thread from a thread-local
    /// destructor of its own.
    static CURRENT: Cell<Option<&'static JniEnv>> = const { Cell::new(None) };
}

/// The structure that a `JNIEnv*` points to. There is one for each thread id. It is never freed,
/// and the next thread that gets the id reuses it.
#[repr(C)]
pub struct JniEnv {
    /// The function table. It must come first, and is the only field that C code reads.
    functions: &'static EnvFunctions,
    globals: &'static Globals,
    pub vm: &'static Vm,
    /// The thread that currently uses this `JNIEnv`.
    thread: Cell<*const CurrentThread>,
    /// The context of the innermost C code that is running on the thread.
    context: Cell<Context>,
    /// Keeps the thread attached to the VM. It is `None` unless C code attached the thread.
    attachment: RefCell<Option<Attached>>,
    /// The thread's local references.
    pub locals: Mutex<Table>,
    /// The object of each `MonitorEnter` that no `MonitorExit` has matched yet.
    pub monitors: Mutex<Vec<RootSlot>>,
}

same_abi! { &JniEnv => *mut jni_sys::JNIEnv }

// SAFETY: other threads use only the fields that are behind a mutex. The `Cell` and `RefCell`
// fields get a new user only when a new thread reuses the thread id. That thread first takes the
// lock in `JniEnvs`, which orders its accesses after those of the previous thread.
unsafe impl Sync for JniEnv {}

/// What the JNI functions need to know about the C code that calls them.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// The class loader that `FindClass` uses. It is `None` outside a native method, where the
    /// system class loader is used.
    pub loader: Option<&'static Loader>,
    /// The number of local frames that the C code did not push, and therefore may not pop.
    pub frames: usize,
}

/// All the `JNIEnv` structures of one VM. Their local references and monitors are roots.
#[derive(Default)]
pub struct JniEnvs {
    functions: OnceLock<&'static EnvFunctions>,
    by_thread_id: Mutex<Vec<Option<&'static JniEnv>>>,
}

impl JniEnvs {
    /// Sets the function table that `vm`'s threads get, and registers their references as roots.
    pub fn install(vm: &'static Vm, functions: &'static EnvFunctions) {
        let envs: &JniEnvs = vm.extension();
        envs.functions.get_or_init(|| functions);
        vm.add_root_table(envs);
    }
}

// SAFETY: only live objects are stored in the slots, and `visit` passes every slot of every
// `JniEnv` to the collector.
unsafe impl RootTable for JniEnvs {
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for (thread, env) in (0..).zip(self.by_thread_id.lock().iter()) {
            let Some(env) = env else { continue };
            for root in env.locals.lock().roots() {
                visit(root, RootKind::Local { thread });
            }
            for root in env.monitors.lock().iter() {
                visit(root, RootKind::Monitor { thread });
            }
        }
    }

    /// Does nothing, because a thread holds no weak references.
    fn sweep(&self, _: &mut dyn FnMut(&RootSlot) -> bool) {}
}

impl JniEnv {
    /// Returns the `JNIEnv` of `thread`, and creates it on first use.
    ///
    /// # Safety
    /// `thread` must be the calling thread, and must be runnable.
    unsafe fn of(thread: &CurrentThread) -> &'static JniEnv {
        let envs: &JniEnvs = thread.vm().extension();
        let id = usize::from(thread.id());
        let mut all = envs.by_thread_id.lock();
        if all.len() <= id {
            all.resize(id + 1, None);
        }

        let env = *all[id].get_or_insert_with(|| {
            let functions = envs.functions.get().expect("JNI has been installed");
            Box::leak(Box::new(JniEnv::new(functions, thread.vm())))
        });
        env.thread.set(thread);
        env
    }

    fn new(functions: &'static EnvFunctions, vm: &'static Vm) -> JniEnv {
        JniEnv {
            functions,
            globals: Globals::of(vm),
            vm,
            thread: Cell::default(),
            context: Cell::default(),
            attachment: RefCell::default(),
            locals: Mutex::default(),
            monitors: Mutex::default(),
        }
    }

    /// Returns the calling thread's `JNIEnv`, or `None` if the thread is not attached.
    pub fn current() -> Option<&'static JniEnv> {
        CURRENT.get()
    }

    /// Returns the context of the innermost C code. Panics unless this is the calling thread's
    /// `JNIEnv`.
    pub fn context(&self) -> Context {
        assert!(
            CURRENT
                .get()
                .is_some_and(|current| std::ptr::eq(current, self))
        );
        self.context.get()
    }

    /// Gives a newly attached thread its `JNIEnv`, and leaves the thread in state `Native`.
    ///
    /// # Safety
    /// `attached` must be the calling thread, and must be runnable.
    pub unsafe fn adopt(attached: Attached) -> &'static JniEnv {
        // SAFETY: the caller passes the calling thread, which is runnable.
        let env = unsafe { JniEnv::of(attached.thread()) };
        env.context.set(Context {
            loader: None,
            frames: env.locals.lock().push_frame() + 1,
        });
        // SAFETY: the thread is runnable, and from now on it uses the VM only through
        // `enter_as_is`.
        unsafe { attached.thread().leave_runnable(State::Native) };
        env.attachment.replace(Some(attached));
        CURRENT.set(Some(env));
        env
    }

    /// Detaches a thread that was set up by [`JniEnv::adopt`].
    ///
    /// # Safety
    /// This must be the calling thread's `JNIEnv`, and the thread must be in state `Native`.
    pub unsafe fn end_attachment(&self) {
        let attached = self
            .attachment
            .take()
            .expect("C code runs outside a native method only on an attached thread");
        CURRENT.set(None);
        // SAFETY: `adopt` put the thread in state `Native`, and it runs no native method.
        unsafe { attached.thread().become_runnable(State::Native) };
        drop(attached);
    }

    /// Runs the body of a JNI function. If the body throws, C code gets `R`'s default value, which
    /// is null, zero or `JNI_ERR`.
    ///
    /// An exception that is already pending is set aside while the body runs. Afterwards it is made
    /// pending again, in place of any exception that the body threw, because the first failure
    /// usually explains the later ones.
    pub fn enter<R: Default>(&self, body: impl FnOnce(Jni) -> Result<R>) -> R {
        self.enter_as_is(|jni| {
            let earlier = jni.take_exception();
            let result = body(jni);
            if let Some(earlier) = earlier {
                _ = jni.rethrow(earlier);
            }
            result
        })
    }

    /// Like [`JniEnv::enter`], but leaves a pending exception in place. The functions that inspect
    /// or replace that exception use this.
    pub fn enter_as_is<R: Default>(&self, body: impl FnOnce(Jni) -> Result<R>) -> R {
        let Some(jni_env) = CURRENT.get().filter(|&current| std::ptr::eq(current, self)) else {
            self.vm.fatal(
                "a native library used the JNIEnv of another thread; \
                 each thread gets its own from JavaVM",
            );
        };
        // SAFETY: `self` is the current `JNIEnv`, so `thread` points to the calling thread.
        let thread = unsafe { &*self.thread.get() };
        // SAFETY: `CURRENT` is set only while the thread runs C code, and C code always runs in
        // state `Native`.
        unsafe { thread.become_runnable(State::Native) };
        // SAFETY: `thread` is the calling thread and is now runnable. Before it ran C code, it
        // recorded its innermost Java frame, so a collection can walk its stack.
        let result = unsafe { Env::enter(thread, |env| body(Jni { env, jni_env })) };
        // SAFETY: `Env::enter` has returned, so the body holds no objects any more, and the thread
        // goes back to C code.
        unsafe { thread.leave_runnable(State::Native) };
        result.unwrap_or_default()
    }
}

/// A runnable thread's access to the VM (an [`Env`]) together with its `JNIEnv`. It converts
/// between objects and the references that C code holds.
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
        // SAFETY: an `Env` belongs to the calling thread, and exists only while it is runnable.
        let jni_env = unsafe { JniEnv::of(env.thread()) };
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

    /// Runs C code in state `Native`. Returns an error if the code leaves an exception pending.
    pub fn run_c<R>(self, call: impl FnOnce() -> R) -> Result<R> {
        let outer = CURRENT.replace(Some(self.jni_env));
        // SAFETY: C code reaches the VM only through `enter_as_is`, which makes the thread
        // runnable.
        unsafe { self.thread().leave_runnable(State::Native) };
        let result = call();
        // SAFETY: `enter_as_is` always puts the thread back in state `Native`.
        unsafe { self.thread().become_runnable(State::Native) };
        CURRENT.set(outer);
        if self.exception().is_some() {
            Err(Thrown::pending())
        } else {
            Ok(result)
        }
    }

    /// Throws the `IllegalArgumentException` that reports that C code has broken a rule of JNI.
    #[cold]
    pub fn misuse(self, what: impl Display) -> Thrown {
        self.throw(errors::ILLEGAL_ARGUMENT, format_args!("JNI: {what}"))
    }

    /// Returns the table that holds references of this kind.
    pub fn table(self, kind: Kind) -> &'static Mutex<Table> {
        match kind {
            Kind::Local => &self.jni_env.locals,
            Kind::Global => &self.jni_env.globals.strong,
            Kind::WeakGlobal => &self.jni_env.globals.weak,
        }
    }

    /// Creates a reference to `object`. Returns the null reference for `None`.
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

    /// Returns the object that `reference` refers to, or `None` for null and for a cleared weak
    /// reference. Throws if the reference is not live.
    pub fn nullable(self, reference: Ref) -> Result<Option<Obj<'e>>> {
        if reference == Ref::NULL {
            return Ok(None);
        }
        let read = |kind| {
            self.table(kind)
                .lock()
                .get(reference)
                // SAFETY: the collector visits or sweeps every slot of these tables.
                .map(|root| unsafe { self.read_slot(root) })
        };
        reference.kind().and_then(read).ok_or_else(|| {
            self.misuse(format_args!(
                "{:#x} is no reference, or was deleted, or has outlived its frame",
                reference.0
            ))
        })
    }

    /// Like [`Jni::nullable`], but throws `NullPointerException` for null.
    pub fn object(self, reference: Ref) -> Result<Obj<'e>> {
        self.nullable(reference)?
            .ok_or_else(|| self.throw(errors::NULL_POINTER, "JNI: null in place of an object"))
    }

    /// Returns the referenced object as converted by `cast`. If `cast` returns `None`, throws an
    /// exception that says that `what` was expected.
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

    /// Returns the referenced object. Throws unless it is an instance of `class`.
    pub fn instance(self, reference: Ref, class: ClassRef) -> Result<Obj<'e>> {
        self.expect(reference, class, |object| {
            object.is_instance_of(class).then_some(object)
        })
    }

    /// Returns the class whose `java.lang.Class` object `reference` refers to.
    pub fn class(self, reference: Ref) -> Result<ClassRef> {
        self.expect(reference, "a class", Obj::as_class)
    }

    /// Converts a value to the bits that C code sees in a register or a `jvalue`. An object becomes
    /// a new local reference.
    pub fn to_word(self, value: Value) -> Result<u64> {
        match value {
            Value::Object(object) => self.new_local(object).map(|reference| reference.0),
            primitive => Ok(primitive.bits()),
        }
    }

    /// Converts a word from C code to a value of the type that `shorty`, a one-letter type code,
    /// stands for. Bits beyond the width of the type are ignored.
    pub fn value_of(self, shorty: Shorty, word: u64) -> Result<Value<'e>> {
        match shorty {
            Shorty::Object => self.nullable(Ref(word)).map(Value::Object),
            // SAFETY: the type is primitive, so the bits are not taken for an object's address.
            _ => Ok(unsafe { Value::from_bits(self.env, shorty, word) }),
        }
    }
}
