//! Decides which files a sandboxed VM may open, and enforces that with Landlock, the kernel's file
//! access control. The VM may open only the files from which it loads classes and resources on
//! demand.

use std::collections::VecDeque;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};
use vm_library::PathEntry;

/// The most directory entries that the search for class files examines. The search covers the
/// folder around a class file. That may be the user's home folder, which would take too long to
/// search completely.
const MOST_NAMES: usize = 20_000;

/// The files and folders that stay readable in the sandbox.
#[derive(Default)]
pub(super) struct Readable {
    /// Single files, and folders whose whole contents are readable.
    paths: Vec<PathBuf>,
    /// The folders that contain all of `paths`, in each form (relative or absolute) that the VM may
    /// use.
    roots: Vec<PathBuf>,
}

impl Readable {
    /// Collects what must be readable for `class_path`. Archives and dex files need nothing,
    /// because they are already open.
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

    /// Lets the VM read the other class files near `file`. `file` is a class path entry that is a
    /// single class file, and it defines `class`.
    ///
    /// The VM looks for the other classes of such a program under the folder that contains the
    /// class's package folders, such as `out` for `out/a/b/C.class`. The user did not put that
    /// folder on the class path, so only the class files in it become readable. Symbolic links are
    /// left out, because they can lead anywhere.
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
        let Some(root) = root else { return };
        if !own_folder.ends_with(&package) {
            return;
        }
        self.roots.push(root.to_owned());

        // Search breadth first, starting with the class's own package, so that the nearest files
        // are found before the search reaches its limit.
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

    /// Makes Landlock deny access to every other file. If nothing is readable, Landlock is not
    /// needed, because the seccomp filter then denies `openat` altogether.
    pub fn confine(&self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }

        let (folders, files): (Vec<_>, Vec<_>) = self.paths.iter().partition(|path| path.is_dir());
        // The first version of Landlock is enough. The seccomp filter denies the operations that
        // later versions can restrict.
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

/// Whether `folder` could hold a Java package. No part of a package's name contains a dot.
fn can_be_package(folder: &Path) -> bool {
    folder
        .file_name()
        .is_some_and(|name| !name.as_encoded_bytes().contains(&b'.'))
}
