//! Opens the files of a class path.
//!
//! No file is mapped into memory, so a running program is not harmed when its files are rebuilt.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};
use vm_dex::DexError;
use vm_dex::container::{Container, ContainerError};

/// The most bytes that are read from a pipe, whose size is not known in advance.
const MAX_PIPED_SIZE: u64 = 2 << 30;
/// A zip up to this size is read whole. Reading it costs about as much as finding its central
/// directory (the index at the end of a zip), and the file need not stay open.
const SMALL_FILE_SIZE: u64 = 256 << 10;

/// The reason why an entry of a class path could not be opened. The message is one line, and does
/// not include the name of the file, which the caller adds.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Container(#[from] ContainerError),
    /// A dex file is malformed. `entry` is its name in a zip or folder, and is otherwise empty.
    #[error("{}{cause}", entry_prefix(entry))]
    Dex { entry: String, cause: DexError },
    #[error(transparent)]
    Class(#[from] vm_dexer::Error),
}

/// Returns the start of a message about an entry of a zip or folder, if the entry has a name.
fn entry_prefix(entry: &str) -> String {
    if entry.is_empty() {
        String::new()
    } else {
        format!("{}: ", entry.escape_debug())
    }
}

/// A file or folder that has been opened, but whose format has not been examined.
pub(super) enum Input {
    Folder,
    /// The whole content of a file.
    Bytes(Vec<u8>),
    /// A regular file that has not been read.
    File(File),
}

impl Input {
    /// Opens `path`, and reads it whole unless it is a regular file of more than `copy_limit`
    /// bytes.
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

    /// Examines the format of the input, and opens it as a container of code and resources.
    pub fn into_container(self, path: &Path) -> Result<Container<'static>, OpenError> {
        Ok(match self {
            Input::Folder => Container::folder(path),
            Input::Bytes(bytes) => Container::open(bytes)?,
            Input::File(file) => Container::open_file(file)?,
        })
    }
}

/// Opens a file or a folder. A large zip stays open, and its entries are read as they are asked
/// for.
pub fn open_container(path: &Path) -> Result<Container<'static>, OpenError> {
    Input::open(path, SMALL_FILE_SIZE)?.into_container(path)
}

/// Returns whether `file` may stay open. The kernel hands out the lowest free descriptor, so the
/// number of `file` shows how many are in use. The class path keeps only descriptors in the lower
/// half of the process's limit, which leaves the rest for the program.
fn can_spare_descriptor(file: &File) -> bool {
    getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(limit, _)| (file.as_raw_fd() as u64) < limit / 2)
}
