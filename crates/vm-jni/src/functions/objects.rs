//! The JNI functions for references and their frames, and those that apply to any object.

use vm_dex::AccessFlags;
use vm_heap::RootSlot;
use vm_interp::api::{ClassRef, Obj, Result};

use crate::java_vm::JavaVm;
use crate::jni_env::{Jni, JniEnv};
use crate::references::{Kind, Ref};
use crate::types::{Boolean, Out, Status, Version, count, report};

/// Implements `GetVersion`.
pub extern "C" fn version(_: &JniEnv) -> Version {
    Version::LATEST
}

/// Implements `GetJavaVM`.
pub extern "C" fn java_vm(env: &JniEnv, out: Out<&'static JavaVm>) -> Status {
    env.enter(|jni| {
        report(out, JavaVm::of(jni.vm()));
        Ok(Status::OK)
    })
}

/// Returns a new reference of the given kind to the object that `reference` refers to.
fn copy(env: &JniEnv, kind: Kind, reference: Ref) -> Ref {
    env.enter(|jni| jni.new_reference(kind, jni.nullable(reference)?))
}

/// Implements `NewLocalRef`.
pub extern "C" fn new_local(env: &JniEnv, reference: Ref) -> Ref {
    copy(env, Kind::Local, reference)
}

/// Implements `NewGlobalRef`.
pub extern "C" fn new_global(env: &JniEnv, reference: Ref) -> Ref {
    copy(env, Kind::Global, reference)
}

/// Implements `NewWeakGlobalRef`.
pub extern "C" fn new_weak_global(env: &JniEnv, reference: Ref) -> Ref {
    copy(env, Kind::WeakGlobal, reference)
}

/// Implements `DeleteLocalRef`, `DeleteGlobalRef` and `DeleteWeakGlobalRef`. One function serves
/// all three, because a reference's bits include its kind.
pub extern "C" fn delete(env: &JniEnv, reference: Ref) {
    env.enter(|jni| {
        if let Some(kind) = reference.kind() {
            jni.table(kind).lock().remove(reference);
        }
        Ok(())
    });
}

/// Implements `GetObjectRefType`. Returns zero (`JNIInvalidRefType`) unless the reference is live.
pub extern "C" fn reference_kind(env: &JniEnv, reference: Ref) -> i32 {
    env.enter(|jni| {
        let kind = reference
            .kind()
            .filter(|&kind| jni.table(kind).lock().get(reference).is_some());
        Ok(kind.map_or(0, |kind| kind as i32))
    })
}

/// Implements `EnsureLocalCapacity`. Frames grow on demand, so it only checks that `capacity` more
/// references would not exceed the thread's limit on local references.
pub extern "C" fn ensure_capacity(env: &JniEnv, capacity: i32) -> Status {
    env.enter(|jni| {
        let capacity = count(jni, capacity)?;
        let has_room = env.locals.lock().has_room_for(capacity);
        if has_room {
            Ok(Status::OK)
        } else {
            Err(jni.throw_table_full())
        }
    })
}

/// Implements `PushLocalFrame`.
pub extern "C" fn push_frame(env: &JniEnv, capacity: i32) -> Status {
    let status = ensure_capacity(env, capacity);
    env.enter(|_| {
        if status == Status::OK {
            env.locals.lock().push_frame();
        }
        Ok(())
    });
    status
}

/// Implements `PopLocalFrame`. Returns a reference to `survivor` in the enclosing frame. It pops
/// only a frame that C code pushed, never the one that the VM made for the native method.
pub extern "C" fn pop_frame(env: &JniEnv, survivor: Ref) -> Ref {
    env.enter(|jni| {
        let survivor = jni.nullable(survivor)?;
        let depth = env.locals.lock().depth();
        if depth > env.context().frames {
            env.locals.lock().pop_frames(depth - 1);
        }
        jni.new_local(survivor)
    })
}

/// Implements `IsSameObject`.
pub extern "C" fn is_same(env: &JniEnv, first: Ref, second: Ref) -> Boolean {
    env.enter(|jni| Ok((jni.nullable(first)? == jni.nullable(second)?).into()))
}

/// Implements `GetObjectClass`.
pub extern "C" fn class_of(env: &JniEnv, object: Ref) -> Ref {
    env.enter(|jni| jni.new_local(jni.object(object)?.class().mirror(jni.env)?))
}

/// Implements `IsInstanceOf`. Unlike `instanceof`, JNI counts null as an instance of every class.
pub extern "C" fn is_instance(env: &JniEnv, object: Ref, class: Ref) -> Boolean {
    env.enter(|jni| {
        let class = jni.class(class)?;
        Ok(jni
            .nullable(object)?
            .is_none_or(|object| object.is_instance_of(class))
            .into())
    })
}

/// Allocates an instance of `class` without running a constructor. Throws `InstantiationException`
/// if the class cannot have plain instances.
pub fn instantiate<'e>(jni: Jni<'e>, class: ClassRef) -> Result<Obj<'e>> {
    let is_abstract = class
        .flags()
        .intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE);
    if is_abstract || class.is_array() || class.is_primitive() {
        return Err(jni.throw("java/lang/InstantiationException", class));
    }
    jni.allocate(class)
}

/// Implements `AllocObject`.
pub extern "C" fn allocate(env: &JniEnv, class: Ref) -> Ref {
    env.enter(|jni| jni.new_local(instantiate(jni, jni.class(class)?)?))
}

/// Implements `MonitorEnter`. The monitor is recorded, so that detaching the thread can release it.
pub extern "C" fn monitor_enter(env: &JniEnv, object: Ref) -> Status {
    env.enter(|jni| {
        let object = jni.object(object)?;
        object.lock();
        env.monitors.lock().push(RootSlot::new(Some(object.raw())));
        Ok(Status::OK)
    })
}

/// Implements `MonitorExit`.
pub extern "C" fn monitor_exit(env: &JniEnv, object: Ref) -> Status {
    env.enter(|jni| {
        let object = jni.object(object)?;
        object.unlock()?;
        let mut held = env.monitors.lock();
        if let Some(position) = held
            .iter()
            .rposition(|root| root.get() == Some(object.raw()))
        {
            held.remove(position);
        }
        Ok(Status::OK)
    })
}
