//! Writes output files directly. This code runs in the VM's process if there is no sandbox, and
//! otherwise in the *writer process*, a helper that writes files on behalf of the sandboxed VM.
//!
//! A file is normally written as a *draft*, under a hidden temporary name in the same folder, and
//! is renamed when it is complete. A *stream*, such as a pipe or a device, is written in place.

use std::fs::{self, File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha1_smol::Sha1;
use tempfile::TempPath;

use super::escape::for_terminal;
use super::quota::Quota;

/// How the output for one option is written: where its files go, and when they get their names. The
/// code that supplies the bytes never chooses a name, which matters when that code is in the
/// sandbox.
pub(super) enum WritePolicy {
    /// A file that gets its name only when it is complete.
    Whole(PathBuf),
    /// A file that gets its name at once, so that it can be read while it grows.
    Log(PathBuf),
    /// Any number of files in `folder`, each named after the SHA-1 of its contents.
    ByHash {
        folder: PathBuf,
        extension: &'static str,
    },
}

impl WritePolicy {
    pub fn path(&self) -> &Path {
        match self {
            WritePolicy::Whole(path)
            | WritePolicy::Log(path)
            | WritePolicy::ByHash { folder: path, .. } => path,
        }
    }

    pub fn is_stream(&self) -> bool {
        is_stream(self.path())
    }

    /// Whether writing this destination would overwrite the file `other`.
    pub fn would_replace(&self, other: &Path) -> bool {
        let place = |path: &Path| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        !self.is_stream() && place(self.path()) == place(other)
    }

    /// Checks that the destination can be written, without changing an existing file.
    pub fn check(&self) -> io::Result<()> {
        match self {
            // Do not open a named pipe just to test it. Its reader would see end of file when the
            // pipe was closed again.
            WritePolicy::Whole(path) if is_stream(path) => return Ok(()),
            WritePolicy::Whole(_) => {}
            WritePolicy::Log(path) => return WritePolicy::Whole(path.clone()).check(),
            WritePolicy::ByHash { folder, .. } => fs::create_dir_all(folder)?,
        }
        self.create().map(drop)
    }

    /// Opens a new file for this destination.
    pub fn create(&self) -> io::Result<LocalFile> {
        match self {
            WritePolicy::Whole(path) if is_stream(path) => {
                let file = own_stream(path).unwrap_or_else(|| File::create(path))?;
                Ok(LocalFile {
                    file,
                    draft: None,
                    name: Name::Fixed(path.clone()),
                })
            }
            WritePolicy::Log(path) => WritePolicy::Whole(path.clone()).create()?.publish(),
            WritePolicy::Whole(path) if path.is_dir() => {
                Err(io::Error::from_raw_os_error(libc::EISDIR))
            }
            // If the path is a symbolic link, keep the link and replace the file that it points to.
            WritePolicy::Whole(path) => LocalFile::draft(Name::Fixed(
                path.canonicalize().unwrap_or_else(|_| path.clone()),
            )),
            WritePolicy::ByHash { folder, extension } => LocalFile::draft(Name::ByHash {
                folder: folder.clone(),
                extension,
                hash: Sha1::new(),
            }),
        }
    }
}

/// Whether `path` is a device or a pipe, such as `/dev/stdout`. Renaming a draft over it would
/// destroy it.
fn is_stream(path: &Path) -> bool {
    own_stream(path).is_some()
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Duplicates this process's stdout or stderr, if `path` names one of them. Opening the path again
/// would start at offset 0, and overwrite the program's output if that is redirected to a file.
fn own_stream(path: &Path) -> Option<io::Result<File>> {
    let copy = match path.to_str()? {
        "/dev/stdout" => io::stdout().as_fd().try_clone_to_owned(),
        "/dev/stderr" => io::stderr().as_fd().try_clone_to_owned(),
        _ => return None,
    };
    Some(copy.map(File::from))
}

/// An output file that is being written.
pub(super) struct LocalFile {
    file: File,
    /// The temporary name that the file has until it is complete. Dropping this removes the file.
    draft: Option<TempPath>,
    name: Name,
}

/// The final name of a [`LocalFile`].
enum Name {
    /// The file gets this name when it is committed.
    Fixed(PathBuf),
    /// The file already has this name, although it is still being written.
    Published(PathBuf),
    /// The name will be the hash of the contents, which is updated as they are written.
    ByHash {
        folder: PathBuf,
        extension: &'static str,
        hash: Sha1,
    },
}

impl LocalFile {
    /// Creates a draft in the folder where the finished file will be. If the draft will replace a
    /// file, it gets that file's permissions.
    fn draft(name: Name) -> io::Result<LocalFile> {
        let (folder, permissions) = match &name {
            Name::Fixed(path) | Name::Published(path) => (
                path.parent().unwrap_or(path),
                fs::metadata(path).ok().map(|old| old.permissions()),
            ),
            Name::ByHash { folder, .. } => (folder.as_path(), None),
        };

        let draft = tempfile::Builder::new()
            .prefix(".minidvm-")
            .make_in(folder, |path| File::create_new(path))?;
        if let Some(old) = permissions {
            draft
                .as_file()
                .set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
        }

        let (file, draft) = draft.into_parts();
        Ok(LocalFile {
            file,
            draft: Some(draft),
            name,
        })
    }

    /// Renames a draft to its final name now, before it is complete.
    fn publish(mut self) -> io::Result<LocalFile> {
        if let (Some(draft), Name::Fixed(path)) = (self.draft.take(), &self.name) {
            draft.persist(path)?;
            self.name = Name::Published(path.clone());
        }
        Ok(self)
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Name::ByHash { hash, .. } = &mut self.name {
            hash.update(bytes);
        }
        self.file
            .write_all(bytes)
            .inspect_err(|_| self.mark_partial())
    }

    /// Appends bytes that come from the sandbox. They count against `quota`, and are escaped if the
    /// file is a terminal.
    pub fn append_untrusted(&mut self, bytes: &[u8], quota: &mut Quota) -> io::Result<()> {
        let is_hashed = matches!(self.name, Name::ByHash { .. });
        quota
            .add_bytes(self.file.as_fd(), is_hashed, bytes.len() as u64)
            .inspect_err(|_| self.mark_partial())?;
        if self.file.is_terminal() {
            self.append(for_terminal(bytes).as_bytes())
        } else {
            self.append(bytes)
        }
    }

    /// Adds `.partial` to the name of a file that already has its final name. This is called after
    /// a write has failed, so that the file is not mistaken for a complete one.
    fn mark_partial(&self) {
        if let Name::Published(path) = &self.name {
            // Ignore a failure here, because the error of the write is the one to report.
            let _ = fs::rename(path, path.with_added_extension("partial"));
        }
    }

    /// Gives the complete file its final name, and returns that name.
    pub fn commit(self) -> io::Result<PathBuf> {
        let path = match self.name {
            Name::Fixed(path) | Name::Published(path) => path,
            Name::ByHash {
                folder,
                extension,
                hash,
            } => folder.join(format!("{}.{extension}", hash.digest())),
        };
        if let Some(draft) = self.draft {
            draft.persist(&path)?;
        }
        Ok(path)
    }
}
