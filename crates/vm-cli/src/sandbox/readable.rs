//! The files that a sandboxed VM may open: those from which it loads classes and resources on demand.

use std::collections::VecDeque;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};
use vm_library::PathEntry;

/// How many names are looked at in the search for class files. A class file may well lie in a home folder.
const MOST_NAMES: usize = 20_000;

#[derive(Default)]
pub(super) struct Readable {
    /// Folders, with all that is in them, and single files.
    paths: Vec<PathBuf>,
    /// The folders under which those lie, in each spelling that the VM may use.
    roots: Vec<PathBuf>,
}

impl Readable {
    pub fn of(class_path: &[&PathEntry]) -> Readable {
        let mut readable = Readable::default();
        for entry in class_path {
            let Some(path) = entry.path() else { continue };
            if path.is_dir() {
                readable.paths.push(path.to_owned());
                readable.roots.push(path.to_owned());
                readable.roots.extend(path::absolute(path));
            } else if entry.container().as_class_file().is_some()
                && let (Ok(file), [class]) = (path::absolute(path), &entry.class_names()[..])
            {
                readable.add_neighbours(&file, class);
            }
        }
        readable
    }

    /// A lone class file finds other classes under the root of its package. The user has not offered that folder, so
    /// only its class files become readable. Links are left out, for they can lead anywhere.
    fn add_neighbours(&mut self, file: &Path, class: &str) {
        let Some(own_folder) = file.parent() else {
            return;
        };
        let package: PathBuf = class
            .rsplit_once('.')
            .map_or("", |(package, _)| package)
            .split('.')
            .collect();
        let root = own_folder.ancestors().nth(package.iter().count());
        let Some(root) = root.filter(|_| own_folder.ends_with(&package)) else {
            return;
        };
        self.roots.push(root.to_owned());

        let mut folders = VecDeque::from([own_folder.to_owned()]);
        if root != own_folder {
            folders.push_back(root.to_owned());
        }
        let mut names_left = MOST_NAMES;
        while let Some(folder) = folders.pop_front() {
            for entry in fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .take(names_left)
            {
                names_left -= 1;
                let Ok(kind) = entry.file_type() else {
                    continue;
                };
                let path = entry.path();
                if kind.is_dir() && can_be_package(&path) && path != own_folder {
                    folders.push_back(path);
                } else if kind.is_file()
                    && path.extension() == Some("class".as_ref())
                    && path != file
                {
                    self.paths.push(path);
                }
            }
            if names_left == 0 {
                return;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn into_roots(self) -> Vec<PathBuf> {
        self.roots
    }

    /// Has Landlock deny every other file. With nothing to read, seccomp denies opening altogether.
    pub fn confine(&self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let (folders, files): (Vec<_>, Vec<_>) = self.paths.iter().partition(|path| path.is_dir());
        // The first version of Landlock is enough: what the later ones add, seccomp denies.
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(ABI::V1))?
            .create()?
            .add_rules(path_beneath_rules(
                folders,
                AccessFs::ReadFile | AccessFs::ReadDir,
            ))?
            .add_rules(path_beneath_rules(files, AccessFs::ReadFile))?
            .restrict_self()?;
        Ok(())
    }
}

fn can_be_package(folder: &Path) -> bool {
    folder
        .file_name()
        .is_some_and(|name| !name.as_encoded_bytes().contains(&b'.'))
}
