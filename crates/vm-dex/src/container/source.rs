//! Reads the bytes of a container, which are either in memory or in an open file.
//!
//! A file is read piece by piece, and is never mapped into memory. The user may overwrite the file
//! while a program runs. With a mapping, that would either crash the VM or change code that the VM
//! has already verified.

use std::borrow::Cow;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

/// A range of a file's bytes: all of them, or those of a zip that is stored inside another.
#[derive(Clone)]
pub(super) struct Source<'a> {
    store: Arc<Store<'a>>,
    /// The offset of the range in `store`.
    start: u64,
    length: u64,
}

/// The place where the bytes are kept.
enum Store<'a> {
    Memory(Cow<'a, [u8]>),
    File { file: File, when_opened: Stamp },
}

/// The size and the timestamps of a file, which tell whether it has been written to.
#[derive(PartialEq)]
struct Stamp {
    size: u64,
    /// The time at which the contents last changed, in seconds and nanoseconds.
    modified: (i64, i64),
    /// The time at which the contents or the metadata last changed.
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Stamp {
        Stamp {
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl<'a> Source<'a> {
    pub fn memory(bytes: Cow<'a, [u8]>) -> Self {
        Source {
            start: 0,
            length: bytes.len() as u64,
            store: Arc::new(Store::Memory(bytes)),
        }
    }

    pub fn file(file: File, metadata: &Metadata) -> Self {
        let store = Store::File {
            file,
            when_opened: Stamp::of(metadata),
        };
        Source {
            store: Arc::new(store),
            start: 0,
            length: metadata.len(),
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Returns a range of this source as a source of its own.
    pub fn part(&self, offset: u64, length: u64) -> io::Result<Self> {
        Ok(Source {
            store: self.store.clone(),
            start: self.locate(offset, length)?,
            length,
        })
    }

    /// Reads exactly `length` bytes at `offset`. They are borrowed if they are already in memory.
    pub fn read(&self, offset: u64, length: u64) -> io::Result<Cow<'_, [u8]>> {
        let start = self.locate(offset, length)?;
        match &*self.store {
            Store::Memory(bytes) => Ok(Cow::Borrowed(&bytes[start as usize..][..length as usize])),
            Store::File { file, .. } => {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, start)?;
                Ok(Cow::Owned(bytes))
            }
        }
    }

    /// Returns whether the file may have been written to since it was opened. Renaming or removing
    /// the file also makes this true, because it updates the file's metadata.
    pub fn may_have_changed(&self) -> bool {
        match &*self.store {
            Store::Memory(_) => false,
            Store::File { file, when_opened } => !file
                .metadata()
                .is_ok_and(|now| Stamp::of(&now) == *when_opened),
        }
    }

    /// Returns the file descriptor, if the bytes are in a file.
    pub fn descriptor(&self) -> Option<RawFd> {
        match &*self.store {
            Store::Memory(_) => None,
            Store::File { file, .. } => Some(file.as_raw_fd()),
        }
    }

    /// Checks that a range lies inside this source, and returns where it starts in the store.
    fn locate(&self, offset: u64, length: u64) -> io::Result<u64> {
        match offset.checked_add(length) {
            Some(end) if end <= self.length => Ok(self.start + offset),
            _ => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "it runs past the end of the zip",
            )),
        }
    }
}
