//! Writing a destination from a process that may touch files.

use std::fs::{self, File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha1_smol::Sha1;
use tempfile::TempPath;

use super::escape::for_terminal;
use super::quota::Quota;

/// How a destination's files are named. No rule lets the writer choose a name.
pub(super) enum Rule {
    Whole(PathBuf),
    Log(PathBuf),
    ByHash {
        folder: PathBuf,
        extension: &'static str,
    },
}

impl Rule {
    pub fn path(&self) -> &Path {
        match self {
            Rule::Whole(path) | Rule::Log(path) | Rule::ByHash { folder: path, .. } => path,
        }
    }

    pub fn is_stream(&self) -> bool {
        is_stream(self.path())
    }

    pub fn would_replace(&self, other: &Path) -> bool {
        let place = |path: &Path| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        !self.is_stream() && place(self.path()) == place(other)
    }

    pub fn check(&self) -> io::Result<()> {
        match self {
            // Opening a named pipe only to close it would end its reader.
            Rule::Whole(path) if is_stream(path) => return Ok(()),
            Rule::Whole(_) => {}
            Rule::Log(path) => return Rule::Whole(path.clone()).check(),
            Rule::ByHash { folder, .. } => fs::create_dir_all(folder)?,
        }
        self.create().map(drop)
    }

    pub fn create(&self) -> io::Result<LocalFile> {
        match self {
            Rule::Whole(path) if is_stream(path) => {
                let file = own_stream(path).unwrap_or_else(|| File::create(path))?;
                Ok(LocalFile {
                    file,
                    draft: None,
                    name: Name::Fixed(path.clone()),
                })
            }
            Rule::Log(path) => Rule::Whole(path.clone()).create()?.publish(),
            Rule::Whole(path) if path.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
            // A link stays a link: the file that it leads to is replaced.
            Rule::Whole(path) => LocalFile::draft(Name::Fixed(
                path.canonicalize().unwrap_or_else(|_| path.clone()),
            )),
            Rule::ByHash { folder, extension } => LocalFile::draft(Name::ByHash {
                folder: folder.clone(),
                extension,
                hash: Sha1::new(),
            }),
        }
    }
}

/// A device or a pipe, such as `/dev/stdout`, which a rename would destroy.
fn is_stream(path: &Path) -> bool {
    own_stream(path).is_some()
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Opening these anew would write over the program's output, where that goes to a file.
fn own_stream(path: &Path) -> Option<io::Result<File>> {
    let copy = match path.to_str()? {
        "/dev/stdout" => io::stdout().as_fd().try_clone_to_owned(),
        "/dev/stderr" => io::stderr().as_fd().try_clone_to_owned(),
        _ => return None,
    };
    Some(copy.map(File::from))
}

pub(super) struct LocalFile {
    file: File,
    /// The hidden name that the file has until it is whole. Dropping it removes the file.
    draft: Option<TempPath>,
    name: Name,
}

enum Name {
    Fixed(PathBuf),
    /// The file has it already.
    Published(PathBuf),
    ByHash {
        folder: PathBuf,
        extension: &'static str,
        hash: Sha1,
    },
}

impl LocalFile {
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

    /// Gives a draft its name now.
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

    /// Appends bytes that come out of the sandbox. They may neither fill the disk nor drive a terminal.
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

    /// Renames a file that already has its name, after a write has failed.
    fn mark_partial(&self) {
        if let Name::Published(path) = &self.name {
            // The write's error is the one to report.
            let _ = fs::rename(path, path.with_added_extension("partial"));
        }
    }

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
