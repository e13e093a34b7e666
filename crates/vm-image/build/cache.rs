//! A cache for the results of the build's slow steps, kept in Cargo's target folder.
//!
//! Cargo runs the build script once for each profile, and again after any edit. With the cache, all
//! profiles share one conversion of the class library to dex, and an edit to the overlay (minidvm's
//! changes to the JDK's classes) rebuilds only the one dex file that holds the overlay.
//!
//! Each step has a folder. An empty *stamp* file in that folder, whose name contains a hash of the
//! step's inputs, records that the step finished for those inputs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The cache's folder, locked for as long as this value lives.
pub struct Cache {
    folder: PathBuf,
    /// The locked file. Builds of other profiles may run at the same time, and the lock makes them
    /// wait.
    _lock: File,
}

impl Cache {
    /// Opens or creates the cache in `folder`, and waits until no other build is using it.
    pub fn open(folder: PathBuf) -> Result<Cache> {
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        Ok(Cache {
            folder,
            _lock: lock,
        })
    }

    /// Returns the folder of the step `name`. Unless the step last ran with the same `inputs`, the
    /// folder is emptied and `fill` is called to fill it.
    pub fn folder(
        &self,
        name: &str,
        inputs: impl Hash,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        let stamp = folder.join(format!("made-from-{:016x}", fingerprint(inputs)));
        if !stamp.exists() {
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir(&folder)?;
            fill(&folder)?;
            File::create(stamp)?;
        }
        Ok(folder)
    }

    /// Returns the result of the step `name`, and calls `make` to compute it unless the step last
    /// ran with the same `inputs`. `make` may put scratch files in the folder that it is given.
    pub fn bytes(
        &self,
        name: &str,
        inputs: impl Hash,
        make: impl FnOnce(&Path) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let folder = self.folder(name, inputs, |folder| {
            let result = make(folder)?;
            fs::write(folder.join("result"), result)?;
            Ok(())
        })?;
        Ok(fs::read(folder.join("result"))?)
    }
}

/// Returns a hash of `value` that is the same in every run of this build script.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Returns the path and content of every file under `folder`, sorted by path. A file that cannot be
/// read is skipped: it is usually a dangling link, such as an editor's lock file.
pub fn read_tree(folder: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    for entry in entries {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(read_tree(&path)?);
        } else if let Ok(content) = fs::read(&path) {
            files.push((path, content));
        }
    }
    files.sort();
    Ok(files)
}
