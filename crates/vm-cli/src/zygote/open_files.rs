//! Gives each child its own position in the files that preloaded classes have open for reading.
//!
//! A fork shares the position, so what one child read, the next would miss. Files that are open for writing stay
//! shared, for then each child adds to what the others wrote.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsRawFd, RawFd};

use nix::errno::Errno;

/// The descriptors of those files.
pub struct OpenFiles(Vec<RawFd>);

impl OpenFiles {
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
            // SAFETY: the number stays open for its owner, and stands for the same file.
            Errno::result(unsafe { libc::dup3(own.as_raw_fd(), descriptor, libc::O_CLOEXEC) })?;
        }
        Ok(())
    }
}
