//! The natives of `System`, `Runtime` and `Shutdown`: the standard streams, the clocks, the system
//! properties, and the end of the process.

use std::time::Duration;

use nix::time::ClockId;
use vm_interp::api::{Array, ClassNatives, Env, Obj, ObjArray, Result, args, natives};

use super::array_copy::array_copy;
use crate::launch::halt;
use crate::{nothing, properties};

const SYSTEM: &str = "java/lang/System";

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/System" {
        "registerNatives" => nothing,
        "arraycopy" => array_copy,
        "identityHashCode" => |_: Env, object: Option<Obj>| object.map_or(0, Obj::identity_hash),
        "currentTimeMillis" => |_: Env| now(ClockId::CLOCK_REALTIME).as_millis() as i64,
        "nanoTime" => nano_time,
        "mapLibraryName" => |_: Env, name: String| format!("lib{name}.so"),
        "setIn0" => |env: Env, stream: Option<Obj>| env.set_static(SYSTEM, "in", stream),
        "setOut0" => |env: Env, stream: Option<Obj>| env.set_static(SYSTEM, "out", stream),
        "setErr0" => |env: Env, stream: Option<Obj>| env.set_static(SYSTEM, "err", stream),
        "standardStream" => standard_stream,
    }
    "java/io/PrintStream" {
        "encode" => encode,
    }
    "java/lang/Runtime" {
        "availableProcessors" => |_: Env| {
            std::thread::available_parallelism().map_or(1, |count| count.get() as i32)
        },
    }
    "java/lang/Shutdown" {
        "beforeHalt" => nothing,
        "halt0" => |env: Env, status: i32| Err::<(), _>(halt(env, status)),
    }
    "jdk/internal/util/SystemProps" {
        "initialProperties" => initial_properties,
    }
    "jdk/internal/misc/VM" {
        "initialize" => nothing,
        "getSavedProperty" => |env: Env, key: String| {
            properties::saved(env.vm(), &key).map(str::to_owned)
        },
        "getNanoTimeAdjustment" => nanos_since,
    }
    "jdk/internal/perf/Perf" {
        "registerNatives" => nothing,
        "highResCounter" => nano_time,
        "highResFrequency" => |_: Env| Duration::from_secs(1).as_nanos() as i64,
    }
};

fn now(clock: ClockId) -> Duration {
    clock.now().expect("every kernel has this clock").into()
}

/// Implements `System.nanoTime` and `Perf.highResCounter`, which read the monotonic clock.
fn nano_time(_: Env) -> i64 {
    now(ClockId::CLOCK_MONOTONIC).as_nanos() as i64
}

/// Implements `VM.getNanoTimeAdjustment`. Returns the nanoseconds that have passed since the time
/// `second`, which is in seconds since 1970. If that does not fit in a `long` it returns -1, and
/// the class library asks again with a value of `second` that is closer to the present.
fn nanos_since(_: Env, second: i64) -> i64 {
    let nanos =
        now(ClockId::CLOCK_REALTIME).as_nanos() as i128 - i128::from(second) * 1_000_000_000;
    i64::try_from(nanos).unwrap_or(-1)
}

/// Implements `SystemProps.initialProperties`. Returns the system properties as alternating keys
/// and values.
fn initial_properties(env: Env<'_>) -> Result<ObjArray<'_>> {
    let properties = properties::all(env.vm());
    let strings = properties
        .iter()
        .flat_map(|(key, value)| [key, value.as_str()]);
    env.strings(&Vec::from_iter(strings))
}

/// Implements `System.standardStream`. Creates the `PrintStream` for standard output or standard
/// error, with a constructor that the overlay (our patches to the class library) adds.
fn standard_stream<'e>(env: Env<'e>, descriptor: Obj) -> Result<Obj<'e>> {
    env.construct(
        env.boot_class("java/io/PrintStream")?,
        "(Ljava/io/FileDescriptor;)V",
        args![descriptor],
    )
}

/// Implements `PrintStream.encode`. Returns `text` followed by `end` as UTF-8, or null if either
/// has an unpaired surrogate.
fn encode<'e>(env: Env<'e>, text: Obj, end: Obj) -> Result<Option<Array<'e, u8>>> {
    let (Some(text), Some(end)) = (utf8(env, text)?, utf8(env, end)?) else {
        return Ok(None);
    };
    let bytes = env.new_array(text.len() + end.len())?;
    bytes.write(0, &text);
    bytes.write(text.len(), &end);
    Ok(Some(bytes))
}

/// Encodes a string as UTF-8. Returns `None` if it has an unpaired surrogate.
fn utf8(env: Env, string: Obj) -> Result<Option<Vec<u8>>> {
    /// The most bytes of UTF-8 that one UTF-16 code unit needs.
    const BYTES_PER_UNIT: usize = 3;

    if let Some(latin1) = string.constructed_string()?.latin1() {
        let bytes = latin1.try_to_vec(0..latin1.len())?;
        if bytes.is_ascii() {
            return Ok(Some(bytes));
        }
    }

    let units = string.code_units();
    let mut bytes = env.vec_with_capacity(units.clone().count() * BYTES_PER_UNIT)?;
    for character in char::decode_utf16(units) {
        let Ok(character) = character else {
            return Ok(None);
        };
        bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
    Ok(Some(bytes))
}
