//! `JavaVM`: how a thread of C code's own joins the VM and leaves it.

use std::mem::MaybeUninit;

use vm_interp::{Obj, Result, State, Vm};

use crate::Shared;
use crate::jni_env::{Context, Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Out, Status, Text, Version, report};

#[repr(C)]
pub struct JavaVm {
    /// All that C code knows of.
    functions: &'static Functions,
    vm: &'static Vm,
}

type Attach =
    extern "C" fn(&JavaVm, Out<Option<&'static JniEnv>>, Option<&AttachArguments>) -> Status;

#[repr(C)]
struct Functions {
    reserved: [usize; 3],
    destroy: extern "C" fn(&JavaVm) -> Status,
    attach: Attach,
    detach: extern "C" fn(&JavaVm) -> Status,
    get_env: extern "C" fn(&JavaVm, Out<Option<&'static JniEnv>>, Version) -> Status,
    attach_as_daemon: Attach,
}

static FUNCTIONS: Functions = Functions {
    reserved: [0; 3],
    destroy,
    attach: attach::<false>,
    detach,
    get_env,
    attach_as_daemon: attach::<true>,
};

#[repr(C)]
struct AttachArguments<'c> {
    version: Version,
    name: Text<'c>,
    group: Ref,
}

impl JavaVm {
    pub fn of(vm: &'static Vm) -> &'static JavaVm {
        Shared::of(vm).java_vm.get_or_init(|| JavaVm {
            functions: &FUNCTIONS,
            vm,
        })
    }
}

/// That is for the program that made the VM, and a library has not.
extern "C" fn destroy(_: &JavaVm) -> Status {
    Status::ERROR
}

extern "C" fn get_env(_: &JavaVm, out: Out<Option<&'static JniEnv>>, version: Version) -> Status {
    let (env, status) = match JniEnv::current() {
        None => (None, Status::DETACHED),
        Some(_) if !version.is_supported() => (None, Status::BAD_VERSION),
        current => (current, Status::OK),
    };
    report(out, env);
    status
}

extern "C" fn attach<const DAEMON: bool>(
    java_vm: &JavaVm,
    out: Out<Option<&'static JniEnv>>,
    arguments: Option<&AttachArguments>,
) -> Status {
    // As the JDK does, this takes arguments of an unknown version for none.
    let arguments = arguments.filter(|arguments| arguments.version.is_supported());
    let env = JniEnv::current().or_else(|| {
        let env = join(java_vm.vm)?;
        let has_peer = env.enter(|jni| create_peer(jni, arguments, DAEMON).map(|()| true));
        if !has_peer {
            detach(java_vm);
        }
        has_peer.then_some(env)
    });
    report(out, env);
    if env.is_some() {
        Status::OK
    } else {
        Status::ERROR
    }
}

/// Makes the calling thread one of the VM's, in state NATIVE.
fn join(vm: &'static Vm) -> Option<&'static JniEnv> {
    let attached = vm.attach(stack_left()?).ok()?;
    let env = JniEnv::of(attached.thread());
    env.context.set(Context {
        loader: None,
        frames: env.locals.lock().push_frame() + 1,
    });
    attached.thread().leave_runnable(State::Native);
    env.attachment.replace(Some(attached));
    JniEnv::set_current(Some(env));
    Some(env)
}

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

/// Boot makes it first of the system group's.
fn main_group(jni: Jni) -> Option<Obj> {
    jni.read_root(&jni.vm().system_thread_group)?
        .get("groups")
        .object()?
        .as_object_array()?
        .get(0)
}

/// How many bytes of its stack the calling thread has not used.
fn stack_left() -> Option<usize> {
    let (mut attributes, mut lowest, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once the first call has filled them in.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0)
            .then_some(())?;
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    (&raw const size).addr().checked_sub(lowest.addr())
}

/// Releases the thread's monitors, and hands a pending exception to its handler.
extern "C" fn detach(_: &JavaVm) -> Status {
    let Some(env) = JniEnv::current() else {
        return Status::OK;
    };
    // Beneath a native method there are Java frames, which would lose their thread.
    if env.context.get().loader.is_some() {
        return Status::ERROR;
    }
    env.enter(|jni| {
        env.locals.lock().pop_frames(0);
        let held: Vec<_> = env
            .monitors
            .lock()
            .drain(..)
            .filter_map(|root| jni.read_root(&root))
            .collect();
        held.into_iter().try_for_each(Obj::unlock)
    });
    let attached = env
        .attachment
        .take()
        .expect("C code runs outside a native method only on an attached thread");
    JniEnv::set_current(None);
    attached.thread().become_runnable(State::Native);
    drop(attached);
    Status::OK
}
