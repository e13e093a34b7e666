//! Writes `/tmp/perf-PID.map`, the file from which Linux's `perf` takes the names of compiled code.
//! Each line has a start address, a length and a name.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::OnceLock;

/// Returns the process's perf map, and creates it on the first call. An embedder that is about to
/// give up the right to open files should call this first.
pub fn open_perf_map() -> io::Result<&'static File> {
    static FILE: OnceLock<File> = OnceLock::new();
    if let Some(file) = FILE.get() {
        return Ok(file);
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    // Any user can write to `/tmp` and could have put a symbolic link at this path, so links are
    // not followed.
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .custom_flags(libc::O_NOFOLLOW)
        .open(&path);
    let file = file
        .map_err(|error| io::Error::new(error.kind(), format!("cannot create {path}: {error}")))?;
    Ok(FILE.get_or_init(|| file))
}

/// A writer for the perf map.
pub struct PerfMap(&'static File);

impl PerfMap {
    pub fn create() -> io::Result<PerfMap> {
        open_perf_map().map(PerfMap)
    }

    /// Records the name of the code at these addresses. Control characters are replaced, so that a
    /// method's name cannot break the line.
    pub fn add(&self, code: Range<usize>, name: impl Display) {
        let name = name.to_string().replace(char::is_control, "?");
        let mut file = self.0;
        if let Err(error) =
            file.write_all(format!("{:x} {:x} {name}\n", code.start, code.len()).as_bytes())
        {
            tracing::warn!("cannot add to the perf map: {error}");
        }
    }
}
