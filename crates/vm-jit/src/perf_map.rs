//! The file from which Linux's `perf` takes the names of compiled code.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::OnceLock;

/// Returns the process's one map, which the first call creates. An embedder that is about to lose the right to open
/// files calls this first.
pub fn open_perf_map() -> io::Result<&'static File> {
    static FILE: OnceLock<File> = OnceLock::new();
    if let Some(file) = FILE.get() {
        return Ok(file);
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    // Anyone can write to that folder, and so could have put a link there.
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

pub struct PerfMap(&'static File);

impl PerfMap {
    pub fn create() -> io::Result<PerfMap> {
        open_perf_map().map(PerfMap)
    }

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
