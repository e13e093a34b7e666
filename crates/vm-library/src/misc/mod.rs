//! `jdk.internal.misc`: `Unsafe`, and what the library asks about the kind of VM that it runs on.

mod layout;
mod memory;

use std::time::{Duration, SystemTime};

use nix::unistd::{Gid, Uid};
use vm_interp::{Array, ClassNatives, Env, Natives, Obj, Result, natives};

use crate::nothing;

/// Any number but 0 keeps `Set.of` and `Map.of` from shuffling their order on each run.
const COLLECTION_SEED: i64 = 0x6d69_6e69_6476_6d21;

const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/misc/Unsafe" {
        "registerNatives" => nothing,
        "park" => park,
        "unpark" => |env: Env, _: Obj, peer: Option<Obj>| {
            peer.and_then(|peer| env.thread_of(peer)).iter().for_each(|thread| thread.unpark())
        },
        "throwException" => |env: Env, _: Obj, exception: Obj| -> Result<()> { Err(env.rethrow(exception)) },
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
    // There is no archive of shared classes.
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

/// `time` is a deadline in milliseconds of the epoch, or else nanoseconds to wait, where 0 is for ever.
fn park(env: Env, _unsafe: Obj, is_deadline: bool, time: i64) {
    let amount = time.max(0) as u64;
    env.park(match time {
        _ if is_deadline => Some(
            Duration::from_millis(amount)
                .saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
        ),
        0 => None,
        _ => Some(Duration::from_nanos(amount)),
    });
}

fn load_average(_: Env, _unsafe: Obj, averages: Array<f64>, count: i32) -> Result<i32> {
    let count = averages.range(0, count)?.len();
    // SAFETY: the array has room for that many.
    Ok(unsafe { libc::getloadavg(averages.as_ptr(), count as i32) })
}
