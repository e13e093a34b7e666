//! The natives of `jdk.internal.misc`: `Unsafe`, and the class library's questions about the VM
//! that it runs on.

mod layout;
mod memory;

use std::time::{Duration, SystemTime};

use nix::unistd::{Gid, Uid};
use vm_interp::api::{Array, ClassNatives, Env, Natives, Obj, Result, natives};

use crate::nothing;

/// The seed for the iteration order of `Set.of` and `Map.of`. With a seed of 0 the class library
/// would pick a different order on each run; any other number fixes the order.
const COLLECTION_SEED: i64 = 0x6d69_6e69_6476_6d21;

const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/misc/Unsafe" {
        "registerNatives" => nothing,
        "park" => park,
        "unpark" => unpark,
        "throwException" => |env: Env, _: Obj, exception: Obj| -> Result<()> {
            Err(env.rethrow(exception))
        },
        "getLoadAverage0" => load_average,
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives" => nothing,
    }
    "jdk/internal/misc/VM" {
        "getuid" => |_: Env| i64::from(Uid::current().as_raw()),
        "geteuid" => |_: Env| i64::from(Uid::effective().as_raw()),
        "getgid" => |_: Env| i64::from(Gid::current().as_raw()),
        "getegid" => |_: Env| i64::from(Gid::effective().as_raw()),
    }
    // This VM has no class-data sharing (CDS) archive.
    "jdk/internal/misc/CDS" {
        "isDumpingClassList0" => |_: Env| false,
        "isDumpingArchive0" => |_: Env| false,
        "isSharingEnabled0" => |_: Env| false,
        "initializeFromArchive" => nothing,
        "getRandomSeedForDumping" => |_: Env| COLLECTION_SEED,
    }
    "java/util/concurrent/atomic/AtomicLong" {
        "VMSupportsCS8" => |_: Env| cfg!(target_has_atomic = "64"),
    }
};

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
    natives.register(layout::NATIVES);
    natives.register(memory::NATIVES);
}

/// Implements `Unsafe.park`, which blocks until the thread is unparked or interrupted, or its time
/// is up.
///
/// If `is_deadline` is set, `time` is in milliseconds since the epoch. Otherwise it is the number
/// of nanoseconds to wait, and 0 means no limit.
fn park(env: Env, _unsafe: Obj, is_deadline: bool, time: i64) {
    let amount = time.max(0) as u64;
    let timeout = if is_deadline {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Some(Duration::from_millis(amount).saturating_sub(now))
    } else if time == 0 {
        None
    } else {
        Some(Duration::from_nanos(amount))
    };
    env.park(timeout);
}

/// Implements `Unsafe.unpark`, which wakes a parked thread. It ignores null and a thread that is
/// not alive.
fn unpark(env: Env, _unsafe: Obj, peer: Option<Obj>) {
    if let Some(thread) = peer.and_then(|peer| env.thread_of(peer)) {
        thread.unpark();
    }
}

/// Implements `Unsafe.getLoadAverage0`. Stores up to `count` of the system's load averages, and
/// returns how many it stored, or -1.
fn load_average(_: Env, _unsafe: Obj, averages: Array<f64>, count: i32) -> Result<i32> {
    let count = averages.range(0, count)?.len();
    // SAFETY: `range` has checked that the array has at least `count` elements.
    Ok(unsafe { libc::getloadavg(averages.as_ptr(), count as i32) })
}
