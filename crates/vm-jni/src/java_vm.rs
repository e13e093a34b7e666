//! The `JavaVM` structure and its functions, which the specification calls the invocation
//! interface.
//!
//! C code uses them to *attach* a thread that it started itself, so that the thread can call Java,
//! and to detach it again. An attached thread gets a *peer*, which is its `java.lang.Thread`
//! object.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::{LazyLock, OnceLock};

use jni_sys::JNIInvokeInterface_;
use vm_interp::api::{Obj, Result, Vm};

use crate::function_table::{FunctionTable, same_abi, slot};
use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Out, Status, Text, Version, report};

/// The structure that a `JavaVM*` points to. Each VM has one.
#[repr(C)]
pub struct JavaVm {
    /// The function table. It must come first, and is the only field that C code reads.
    functions: &'static FunctionTable<JNIInvokeInterface_>,
    vm: &'static Vm,
}

static FUNCTIONS: LazyLock<FunctionTable<JNIInvokeInterface_>> = LazyLock::new(|| {
    let mut table = FunctionTable::<JNIInvokeInterface_>::empty();
    slot!(table, v1_4.DestroyJavaVM).set(destroy);
    slot!(table, v1_4.AttachCurrentThread).set(attach::<false>);
    slot!(table, v1_4.DetachCurrentThread).set(detach);
    slot!(table, v1_4.GetEnv).set(get_env);
    slot!(table, v1_4.AttachCurrentThreadAsDaemon).set(attach::<true>);
    table
});

same_abi! {
    &JavaVm => *mut jni_sys::JavaVM,
    Option<&JniEnv> => *mut c_void,
    Option<&AttachArguments<'_>> => *mut c_void,
}

/// A `JavaVMAttachArgs`: the name and the thread group that an attached thread should have.
#[repr(C)]
struct AttachArguments<'c> {
    version: Version,
    name: Text<'c>,
    group: Ref,
}

impl JavaVm {
    /// Returns the `JavaVM` of `vm`.
    pub fn of(vm: &'static Vm) -> &'static JavaVm {
        let java_vm: &OnceLock<JavaVm> = vm.extension();
        java_vm.get_or_init(|| JavaVm {
            functions: &FUNCTIONS,
            vm,
        })
    }
}

/// Implements `DestroyJavaVM`, which always fails. Only the program that created a VM may destroy
/// it, and a native library never is that program.
extern "C" fn destroy(_: &JavaVm) -> Status {
    Status::ERROR
}

/// Implements `GetEnv`.
extern "C" fn get_env(_: &JavaVm, out: Out<Option<&'static JniEnv>>, version: Version) -> Status {
    let (env, status) = match JniEnv::current() {
        None => (None, Status::DETACHED),
        Some(_) if !version.is_supported() => (None, Status::BAD_VERSION),
        current => (current, Status::OK),
    };
    report(out, env);
    status
}

/// Implements `AttachCurrentThread` and `AttachCurrentThreadAsDaemon`. A thread that is already
/// attached gets the `JNIEnv` that it has.
extern "C" fn attach<const DAEMON: bool>(
    java_vm: &JavaVm,
    out: Out<Option<&'static JniEnv>>,
    arguments: Option<&AttachArguments>,
) -> Status {
    // Like the JDK, this ignores the arguments if their version is unknown.
    let arguments = arguments.filter(|arguments| arguments.version.is_supported());
    let env = JniEnv::current().or_else(|| {
        let env = join(java_vm.vm)?;
        let has_peer = env.enter(|jni| create_peer(jni, arguments, DAEMON).map(|()| true));
        if has_peer {
            Some(env)
        } else {
            // SAFETY: the thread was attached just now, and nothing has kept its `JNIEnv`.
            unsafe { detach(java_vm) };
            None
        }
    });
    report(out, env);
    if env.is_some() {
        Status::OK
    } else {
        Status::ERROR
    }
}

/// Attaches the calling thread to the VM, and leaves it in state `Native`. Returns `None` if the VM
/// refuses the thread.
fn join(vm: &'static Vm) -> Option<&'static JniEnv> {
    let attached = vm.attach(stack_left()?).ok()?;
    // SAFETY: `attach` has returned the calling thread, which is runnable.
    Some(unsafe { JniEnv::adopt(attached) })
}

/// Creates the `java.lang.Thread` object of a thread that has just been attached.
fn create_peer(jni: Jni, arguments: Option<&AttachArguments>, daemon: bool) -> Result<()> {
    let name = match arguments.and_then(|arguments| arguments.name.lenient()) {
        Some(name) => name.to_string(),
        None => format!(
            "Thread-{}",
            jni.call_static("java/lang/Thread", "nextThreadNum", "()I", &[])?
                .int()
        ),
    };
    let group = match arguments
        .map(|arguments| arguments.group)
        .filter(|&group| group != Ref::NULL)
    {
        Some(group) => Some(jni.instance(group, jni.boot_class("java/lang/ThreadGroup")?)?),
        None => main_group(jni),
    };
    jni.create_peer(&name, group, daemon).map(drop)
}

/// Returns the thread group `main`, which start-up creates as the system group's first child.
fn main_group(jni: Jni) -> Option<Obj> {
    jni.system_thread_group()?
        .get("groups")
        .object()?
        .as_object_array()?
        .get(0)
}

/// Returns how many bytes of its stack the calling thread has not used.
fn stack_left() -> Option<usize> {
    let mut attributes = MaybeUninit::uninit();
    let mut lowest = std::ptr::null_mut();
    let mut size = 0;
    // SAFETY: the attributes are read and destroyed only after the first call has filled them in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }

    // The address of a local variable stands in for the stack pointer.
    (&raw const size).addr().checked_sub(lowest.addr())
}

/// Implements `DetachCurrentThread`. Releases the thread's monitors, and passes a pending exception
/// to the thread's handler for uncaught exceptions.
///
/// # Safety
/// The calling thread must be running C code, and not the body of a JNI function.
unsafe extern "C" fn detach(_: &JavaVm) -> Status {
    let Some(env) = JniEnv::current() else {
        return Status::OK;
    };
    // Inside a native method the thread still has Java frames, so it cannot leave the VM.
    if env.context().loader.is_some() {
        return Status::ERROR;
    }
    env.enter(|jni| {
        env.locals.lock().pop_frames(0);
        let held: Vec<_> = env
            .monitors
            .lock()
            .drain(..)
            // SAFETY: these slots were roots until now, and there has been no safepoint since.
            .filter_map(|root| unsafe { jni.read_slot(&root) })
            .collect();
        held.into_iter().try_for_each(Obj::unlock)
    });
    // SAFETY: `env` belongs to the calling thread, which is running C code outside any native
    // method.
    unsafe { env.end_attachment() };
    Status::OK
}
