//! A folder of class files and resources.

use std::borrow::Cow;
use std::fs;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::{ContainerError, Entry, Result};

pub(super) struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in WalkDir::new(&self.root)
            .follow_links(true)
            .sort_by_file_name()
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    names.extend(
                        entry
                            .path()
                            .strip_prefix(&self.root)
                            .ok()
                            .and_then(Path::to_str)
                            .map(String::from),
                    );
                }
                Err(cause) if cause.depth() == 0 => {
                    return Err(ContainerError::Io {
                        path: self.root.clone(),
                        cause: cause.into(),
                    });
                }
                // A dangling link or an unreadable subfolder must not sink the classes beside it.
                Ok(_) | Err(_) => {}
            }
        }
        Ok(names)
    }

    /// Names come from the program, so one that would lead out of the folder is not found.
    pub fn contains(&self, name: &str) -> bool {
        let stays_inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        stays_inside && self.root.join(name).is_file()
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.root.join(name)).map_err(|cause| ContainerError::Io {
            path: name.into(),
            cause,
        })
    }

    pub fn read_all(&self, names: impl Iterator<Item = String>) -> Result<Vec<Entry<'static>>> {
        names
            .map(|name| {
                Ok(Entry {
                    bytes: Cow::Owned(self.read(&name)?),
                    name,
                })
            })
            .collect()
    }
}
