//! Keeps a sandboxed program from filling a disk through the files that the user asked for.

use std::io;
use std::os::fd::BorrowedFd;

use nix::sys::stat::fstat;
use nix::sys::statvfs::fstatvfs;

/// The number of bytes that a program may write even to a disk that is nearly full, so that small
/// files are still saved.
pub const ALWAYS_ALLOWED: u64 = 16 << 20;
/// The sandbox leaves a twentieth of a disk free, but never more than this many bytes.
const MOST_KEPT_FREE: u64 = 1 << 30;

/// The most files that may be saved under their hash, as `--save-loaded-dex` does. The program
/// decides how many such files there are, so they need a limit.
const MOST_HASHED_FILES: u64 = 10_000;
/// The most bytes that those files may hold in total.
const MOST_HASHED_BYTES: u64 = 2 << 30;

/// Counts what has been written on behalf of the sandboxed VM, and refuses writes that exceed the
/// limits.
#[derive(Default)]
pub(super) struct Quota {
    bytes: u64,
    hashed_files: u64,
    hashed_bytes: u64,
}

impl Quota {
    /// Counts a new file that is named after its hash. Fails if there are too many.
    pub fn add_hashed_file(&mut self) -> io::Result<()> {
        self.hashed_files += 1;
        if self.hashed_files > MOST_HASHED_FILES {
            return Err(io::Error::other(format!(
                "the sandbox saves no more than {MOST_HASHED_FILES} files"
            )));
        }
        Ok(())
    }

    /// Counts `count` bytes that are about to be written to `file`. Fails if they exceed a limit.
    pub fn add_bytes(&mut self, file: BorrowedFd, is_hashed: bool, count: u64) -> io::Result<()> {
        self.bytes += count;
        if is_hashed {
            self.hashed_bytes += count;
            if self.hashed_bytes > MOST_HASHED_BYTES {
                return Err(io::Error::other(format!(
                    "the sandbox saves no more than {} GB",
                    MOST_HASHED_BYTES >> 30
                )));
            }
        }

        if self.bytes > ALWAYS_ALLOWED && room_on_disk(file).is_some_and(|room| room < count) {
            return Err(io::Error::other(
                "the disk is nearly full, and the sandbox does not fill it",
            ));
        }
        Ok(())
    }
}

/// Returns how many more bytes a sandboxed program may put on the disk that holds `file`. Returns
/// `None` if `file` is not a regular file, or if the size of the disk is unknown.
pub fn room_on_disk(file: BorrowedFd) -> Option<u64> {
    if fstat(file).ok()?.st_mode & libc::S_IFMT != libc::S_IFREG {
        return None;
    }

    // Some file systems do not know their size, and report 0 blocks.
    let disk = fstatvfs(file).ok().filter(|disk| disk.blocks() > 0)?;
    let kept_free = (disk.blocks() * disk.fragment_size() / 20).min(MOST_KEPT_FREE);
    Some((disk.blocks_available() * disk.fragment_size()).saturating_sub(kept_free))
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn a_write_that_would_fill_the_disk_is_refused() {
        let file = tempfile::tempfile().unwrap();
        let mut quota = Quota::default();
        assert!(quota.add_bytes(file.as_fd(), false, ALWAYS_ALLOWED).is_ok());
        assert!(quota.add_bytes(file.as_fd(), false, 1 << 60).is_err());
        assert!(
            quota
                .add_bytes(io::pipe().unwrap().1.as_fd(), false, 1 << 60)
                .is_ok()
        );
    }

    #[test]
    fn only_so_many_files_are_saved() {
        let mut quota = Quota::default();
        assert_eq!(
            (0..20_000)
                .take_while(|_| quota.add_hashed_file().is_ok())
                .count(),
            10_000
        );
    }
}
