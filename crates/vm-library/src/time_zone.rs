//! Finds the host's time zone for `java.util.TimeZone`. The class library has its own copy of every
//! zone's rules, which is embedded in the executable.
//!
//! The class library needs the name of the zone, but the host may have only a file of rules:
//! `/etc/localtime`, or a file that `TZ` points to. The name is then the first of these that
//! exists:
//!
//! 1. The name of the file in `zoneinfo` that the host's file links to.
//! 2. The name of the file in `zoneinfo` that has the same content.
//! 3. The name of a zone in the class library that has the same offsets from UTC. This covers a
//!    container whose `zoneinfo` is missing or out of date.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;
use std::{env, fs};

use vm_interp::api::{ClassNatives, Env, Natives, Obj, Result, args, natives};

const NATIVES: &[ClassNatives] = natives! {
    "java/util/TimeZone" {
        "getSystemTimeZoneID" => |env: Env| env.blocking(|| current().name),
        "getSystemGMTOffsetID" => name_from_offsets,
    }
};

const LOCAL_TIME: &str = "/etc/localtime";
const ZONEINFO: &str = "/usr/share/zoneinfo";
/// The entries of `zoneinfo` that do not name a zone: copies of the whole folder, and aliases of
/// the host's own zone.
const NOT_ZONES: [&str; 4] = ["posix", "right", "posixrules", "localtime"];

const DAY_SECONDS: i64 = 24 * 60 * 60;
const YEAR_DAYS: i64 = 366;

unsafe extern "C" {
    fn tzset();
}

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
}

/// The zone that [`capture`] found. Like the environment, it belongs to the process and not to one
/// VM.
static CAPTURED: OnceLock<Zone> = OnceLock::new();

/// Looks up the host's zone now, and keeps it for [`current`].
pub(crate) fn capture() {
    CAPTURED.get_or_init(Zone::of_host);
}

/// Returns the captured zone, or looks it up if none was captured.
fn current() -> Zone {
    CAPTURED.get().cloned().unwrap_or_else(Zone::of_host)
}

/// The host's time zone.
#[derive(Clone)]
struct Zone {
    /// The zone's name, or the path of its file if no name was found. If the class library does not
    /// know the name, it calls [`name_from_offsets`].
    name: String,
    /// Whether the host gives its zone as a file of rules and not as a name.
    is_from_file: bool,
}

impl Zone {
    /// Finds the zone's name, and makes the C library read its rules, which [`offset_at`] may need
    /// later.
    fn of_host() -> Zone {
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

/// Returns the name, such as `Europe/Paris`, that a file of rules has in `zoneinfo`.
fn name_of_file(file: &Path) -> Option<String> {
    let name_in = |path: &Path| Some(path.to_str()?.rsplit_once("zoneinfo/")?.1.to_owned());
    name_in(file)
        .or_else(|| name_in(&fs::read_link(file).ok()?))
        .or_else(|| name_in(&fs::canonicalize(file).ok()?))
        .or_else(|| name_in(&find_original(file)?))
}

/// Searches `zoneinfo` for a file with the same content as `copy`. Symbolic links are skipped,
/// because they are only aliases of zones.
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

/// Implements `TimeZone.getSystemGMTOffsetID`. Returns the name of a zone in the class library that
/// has the same offsets as the host's file. If there is none, it returns the present offset in the
/// form `GMT+05:30`.
fn name_from_offsets(env: Env<'_>) -> Result<Option<Obj<'_>>> {
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs() as i64;
    if let Some(offsets) = env.blocking(|| changing_offsets(now)) {
        // A zone must have the same offsets as the host at least from a month ago to a year from
        // now.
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

/// Returns the host's offset from UTC on each day from 1970 to a year from now. Returns `None` if
/// the zone does not come from a file, or if its offset never changes.
fn changing_offsets(now: i64) -> Option<Vec<i32>> {
    if !current().is_from_file {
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

/// Formats an offset from UTC as a custom zone name, such as `GMT+05:30`.
fn offset_name(seconds: i32) -> String {
    let sign = if seconds < 0 { '-' } else { '+' };
    match seconds.abs() / 60 {
        0 => "GMT".to_owned(),
        minutes => format!("GMT{sign}{:02}:{:02}", minutes / 60, minutes % 60),
    }
}
