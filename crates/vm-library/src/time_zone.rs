//! The host's time zone, for `java.util.TimeZone`. The rules themselves are in the virtual `java.home`.

use std::time::SystemTime;
use std::{env, fs};

use vm_interp::{ClassNatives, Env, Natives, natives};

const NATIVES: &[ClassNatives] = natives! {
    "java/util/TimeZone" {
        "getSystemTimeZoneID" => |env: Env| env.blocking(zone_name),
        "getSystemGMTOffsetID" => |env: Env| env.blocking(present_offset),
    }
};

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
}

/// A name that the library does not know, such as a path, makes it ask for [`present_offset`].
fn zone_name() -> Option<String> {
    let chosen = env::var("TZ").ok().filter(|name| !name.is_empty());
    let name = chosen.or_else(|| {
        let rules = fs::read_link("/etc/localtime").or_else(|_| fs::canonicalize("/etc/localtime"));
        rules.ok()?.into_os_string().into_string().ok()
    })?;
    let name = name.rsplit_once("zoneinfo/").map_or(name.trim_start_matches(':'), |(_, name)| name);
    Some(name.trim_start_matches("posix/").to_owned())
}

/// Such as `GMT+05:30`.
fn present_offset() -> Option<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs() as libc::time_t;
    let mut local = std::mem::MaybeUninit::uninit();
    // SAFETY: the call fills `local` in, or returns null.
    let minutes = unsafe { libc::localtime_r(&now, local.as_mut_ptr()).as_ref() }?.tm_gmtoff / 60;
    let sign = if minutes < 0 { '-' } else { '+' };
    Some(if minutes == 0 {
        "GMT".into()
    } else {
        format!("GMT{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
    })
}
