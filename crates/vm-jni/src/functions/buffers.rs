//! The JNI functions for direct buffers, which are `java.nio` buffers over native memory.

use vm_interp::api::{Result, args};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;

/// Implements `NewDirectByteBuffer`.
///
/// # Safety
/// `address` must point to `capacity` bytes that stay valid while Java code uses the buffer.
pub unsafe extern "C" fn new(env: &JniEnv, address: usize, capacity: i64) -> Ref {
    env.enter(|jni| {
        let checked = i32::try_from(capacity)
            .ok()
            .filter(|&capacity| capacity >= 0);
        let capacity = checked
            .ok_or_else(|| jni.misuse(format_args!("a buffer cannot hold {capacity} bytes")))?;
        let class = jni.boot_class("java/nio/DirectByteBuffer")?;
        jni.new_local(jni.construct(class, "(JI)V", args![address as i64, capacity])?)
    })
}

/// Returns a direct buffer's address and capacity, or `None` if `buffer` is not a direct buffer.
fn memory_of(jni: Jni, buffer: Ref) -> Result<Option<(i64, i32)>> {
    let any = jni.boot_class("java/nio/Buffer")?;
    let direct = jni.boot_class("sun/nio/ch/DirectBuffer")?;
    let buffer = jni
        .nullable(buffer)?
        .filter(|buffer| buffer.is_instance_of(any) && buffer.is_instance_of(direct));
    Ok(buffer.map(|buffer| {
        (
            buffer.get_field(any.field("address")).long(),
            buffer.get_field(any.field("capacity")).int(),
        )
    }))
}

/// Implements `GetDirectBufferAddress`. Returns null for anything but a direct buffer.
pub extern "C" fn address(env: &JniEnv, buffer: Ref) -> usize {
    env.enter(|jni| memory_of(jni, buffer))
        .map_or(0, |(address, _)| address as usize)
}

/// Implements `GetDirectBufferCapacity`. Returns -1 for anything but a direct buffer.
pub extern "C" fn capacity(env: &JniEnv, buffer: Ref) -> i64 {
    env.enter(|jni| memory_of(jni, buffer))
        .map_or(-1, |(_, capacity)| capacity.into())
}
