//! Opens the files of a class path. None is mapped, so a program goes on safely while its files are rebuilt.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};
use vm_dex::container::Container;

use super::OpenError;

/// A pipe has no size, and is read into memory up to this much.
const MAX_PIPED_SIZE: u64 = 2 << 30;
/// A zip up to this size is read whole, which costs about as much as finding its directory, and keeps no descriptor.
const SMALL_FILE_SIZE: u64 = 256 << 10;

/// What is at a path.
pub(super) enum Input {
    Folder,
    Bytes(Vec<u8>),
    /// A regular file that has not been read.
    File(File),
}

impl Input {
    /// Opens `path`, and reads it whole unless it is a regular file of more than `copy_limit` bytes.
    pub fn open(path: &Path, copy_limit: u64) -> io::Result<Input> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Ok(Input::Folder);
        }
        if metadata.is_file() && metadata.len() > copy_limit && can_spare_descriptor(&file) {
            return Ok(Input::File(file));
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(metadata.len() as usize)?;
        file.take(MAX_PIPED_SIZE.max(metadata.len()))
            .read_to_end(&mut bytes)?;
        Ok(Input::Bytes(bytes))
    }

    pub fn into_container(self, path: &Path) -> Result<Container<'static>, OpenError> {
        Ok(match self {
            Input::Folder => Container::folder(path),
            Input::Bytes(bytes) => Container::open(bytes)?,
            Input::File(file) => Container::open_file(file)?,
        })
    }
}

/// Opens a file or a folder. A large zip stays open, and its entries are read as they are asked for.
pub fn open_container(path: &Path) -> Result<Container<'static>, OpenError> {
    Input::open(path, SMALL_FILE_SIZE)?.into_container(path)
}

/// However long its class path is, a program keeps half of the descriptors that it may have.
fn can_spare_descriptor(file: &File) -> bool {
    getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(limit, _)| (file.as_raw_fd() as u64) < limit / 2)
}
