//! The file from which Linux's `perf` takes the names of compiled code.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;

pub struct PerfMap(File);

impl PerfMap {
    pub fn create() -> io::Result<PerfMap> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        // Anyone can write to that folder, and so could have put a link there.
        let file = File::options().write(true).create(true).truncate(true).custom_flags(libc::O_NOFOLLOW).open(&path);
        file.map(PerfMap).map_err(|error| io::Error::new(error.kind(), format!("cannot create {path}: {error}")))
    }

    pub fn add(&self, code: Range<usize>, name: impl Display) {
        let name = name.to_string().replace(char::is_control, "?");
        if let Err(error) = (&self.0).write_all(format!("{:x} {:x} {name}\n", code.start, code.len()).as_bytes()) {
            tracing::warn!("cannot add to the perf map: {error}");
        }
    }
}
