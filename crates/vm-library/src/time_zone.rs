//! The host's time zone, for `java.util.TimeZone`. The rules themselves are in the virtual `java.home`.
//!
//! The library needs the zone's name, but the host may have only a file of rules: `/etc/localtime`, or one that `TZ`
//! points to. The name is then the first of these that can be found:
//!
//! 1. that of the file in `zoneinfo` to which it is a link;
//! 2. that of the file in `zoneinfo` of which it is a copy;
//! 3. that of the library's zone that keeps the same time, since a container may have no `zoneinfo`, or an older one.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use vm_interp::{ClassNatives, Env, Natives, Obj, Result, args, natives};

use crate::host;

const NATIVES: &[ClassNatives] = natives! {
    "java/util/TimeZone" {
        "getSystemTimeZoneID" => |env: Env| env.blocking(|| host::zone().name),
        "getSystemGMTOffsetID" => name_from_offsets,
    }
};

const LOCAL_TIME: &str = "/etc/localtime";
const ZONEINFO: &str = "/usr/share/zoneinfo";
/// What lies in `zoneinfo` and is no zone's name: copies of the whole folder, and aliases of the host's own.
const NOT_ZONES: [&str; 4] = ["posix", "right", "posixrules", "localtime"];

const DAY_SECONDS: i64 = 24 * 60 * 60;
const YEAR_DAYS: i64 = 366;

unsafe extern "C" {
    fn tzset();
}

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
}

#[derive(Clone)]
pub(crate) struct Zone {
    /// If the library does not know this name, which may be a path, it asks for [`name_from_offsets`].
    name: String,
    is_from_file: bool,
}

impl Zone {
    /// Finds the zone's name, and makes the C library read its rules, which [`offset_at`] may need later.
    pub fn of_host() -> Zone {
        // SAFETY: the function takes its own lock, and no thread changes the environment.
        unsafe { tzset() };
        let setting = env::var("TZ").ok().filter(|name| !name.is_empty());
        let setting = setting
            .as_deref()
            .unwrap_or(LOCAL_TIME)
            .trim_start_matches(':');
        let is_from_file = setting.starts_with('/');
        let name = if is_from_file {
            name_of_file(Path::new(setting))
        } else {
            None
        };
        Zone {
            name: name
                .as_deref()
                .unwrap_or(setting)
                .trim_start_matches("posix/")
                .to_owned(),
            is_from_file,
        }
    }
}

fn name_of_file(file: &Path) -> Option<String> {
    let name_in = |path: &Path| Some(path.to_str()?.rsplit_once("zoneinfo/")?.1.to_owned());
    name_in(file)
        .or_else(|| name_in(&fs::read_link(file).ok()?))
        .or_else(|| name_in(&fs::canonicalize(file).ok()?))
        .or_else(|| name_in(&find_original(file)?))
}

/// Searches `zoneinfo` for a file with the same content. It passes over links, which are the zones' other names.
fn find_original(copy: &Path) -> Option<PathBuf> {
    let size = fs::metadata(copy).ok().filter(fs::Metadata::is_file)?.len();
    let mut same_size = Vec::new();
    let mut folders = vec![PathBuf::from(ZONEINFO)];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                _ if NOT_ZONES.iter().any(|&name| entry.file_name() == name) => {}
                Ok(metadata) if metadata.is_dir() => folders.push(entry.path()),
                Ok(metadata) if metadata.is_file() && metadata.len() == size => {
                    same_size.push(entry.path())
                }
                _ => {}
            }
        }
    }
    same_size.sort();
    same_size
        .into_iter()
        .find(|file| matches!((fs::read(file), fs::read(copy)), (Ok(a), Ok(b)) if a == b))
}

/// Names the library's zone that has the offsets of the host's file, or else the present offset, as `GMT+05:30`.
fn name_from_offsets(env: Env<'_>) -> Result<Option<Obj<'_>>> {
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs() as i64;
    if let Some(offsets) = env.blocking(|| changing_offsets(now)) {
        // A zone must agree with the host from a month ago to a year from now.
        let least_days = YEAR_DAYS as i32 + 31;
        let arguments = args![env.array_from(&offsets)?, least_days];
        let name = env
            .call_static(
                "minidvm/host/ZoneMatcher",
                "find",
                "([II)Ljava/lang/String;",
                arguments,
            )?
            .object();
        if name.is_some() {
            return Ok(name);
        }
    }
    offset_at(now)
        .map(|seconds| env.string(&offset_name(seconds)))
        .transpose()
}

/// Returns the offset on each day from 1970 to a year from now, if the zone is a file's and its offset ever changes.
fn changing_offsets(now: i64) -> Option<Vec<i32>> {
    if !host::zone().is_from_file {
        return None;
    }
    let days = 0..now / DAY_SECONDS + YEAR_DAYS;
    let offsets: Vec<i32> = days
        .map(|day| offset_at(day * DAY_SECONDS))
        .collect::<Option<_>>()?;
    offsets
        .iter()
        .any(|&offset| offset != offsets[0])
        .then_some(offsets)
}

/// Asks the C library how many seconds the host's clocks are ahead of UTC at this time.
fn offset_at(time: libc::time_t) -> Option<i32> {
    let mut local = std::mem::MaybeUninit::uninit();
    // SAFETY: the call fills `local` in, or returns null.
    Some(unsafe { libc::localtime_r(&time, local.as_mut_ptr()).as_ref() }?.tm_gmtoff as i32)
}

fn offset_name(seconds: i32) -> String {
    let sign = if seconds < 0 { '-' } else { '+' };
    match seconds.abs() / 60 {
        0 => "GMT".to_owned(),
        minutes => format!("GMT{sign}{:02}:{:02}", minutes / 60, minutes % 60),
    }
}
