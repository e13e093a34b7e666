//! Gives each child of the fork server its own position in the files that preloaded classes have
//! open for reading.
//!
//! Forked processes share the position of an open file, so one child would skip the bytes that
//! another had read. Files that are open for writing stay shared, so that each child appends to
//! what the others wrote.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsRawFd, RawFd};

use nix::errno::Errno;

/// The descriptors of the regular files that the server has open only for reading.
pub struct OpenFiles(Vec<RawFd>);

impl OpenFiles {
    /// Lists the regular files that this process has open only for reading, apart from the standard
    /// streams.
    pub fn find() -> io::Result<OpenFiles> {
        let mut descriptors = Vec::new();
        for entry in fs::read_dir("/proc/self/fd")? {
            let entry = entry?;
            let Some(descriptor) = entry
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
            else {
                continue;
            };
            // SAFETY: the call takes no pointer, and the kernel checks the number.
            let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFL) };
            if descriptor > libc::STDERR_FILENO
                && flags & libc::O_ACCMODE == libc::O_RDONLY
                && entry.path().is_file()
            {
                descriptors.push(descriptor);
            }
        }
        Ok(OpenFiles(descriptors))
    }

    /// Opens each file again, under the same number and at the same position.
    pub fn reopen(&self) -> io::Result<()> {
        for &descriptor in &self.0 {
            let mut own = File::open(format!("/proc/self/fd/{descriptor}"))?;
            // SAFETY: the call takes no pointer, and does not move the position.
            let position = Errno::result(unsafe { libc::lseek(descriptor, 0, libc::SEEK_CUR) })?;
            own.seek(SeekFrom::Start(position as u64))?;
            // SAFETY: `dup3` takes no pointer. `descriptor` remains open for its owner, and still
            // refers to the same file.
            Errno::result(unsafe { libc::dup3(own.as_raw_fd(), descriptor, libc::O_CLOEXEC) })?;
        }
        Ok(())
    }
}
