//! Results of the build's slow steps, kept in the target folder.
//!
//! Cargo runs this script once for each profile and again after any edit. With the cache, all profiles share one
//! conversion, and an edit to the overlay redoes only the dex file that holds it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct Cache {
    folder: PathBuf,
    /// Builds with different profiles may run at once.
    _lock: File,
}

impl Cache {
    pub fn open(folder: PathBuf) -> Result<Cache> {
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        Ok(Cache {
            folder,
            _lock: lock,
        })
    }

    /// The folder of the step `name`, which `fill` fills anew unless it last did so for the same `inputs`.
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

    /// The same for a step whose result is bytes. `make` may use its folder for scratch files.
    pub fn bytes(
        &self,
        name: &str,
        inputs: impl Hash,
        make: impl FnOnce(&Path) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let folder = self.folder(name, inputs, |folder| {
            Ok(fs::write(folder.join("result"), make(folder)?)?)
        })?;
        Ok(fs::read(folder.join("result"))?)
    }
}

pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The path and content of every file under `folder`, in a fixed order.
pub fn read_tree(folder: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(read_tree(&path)?);
        } else if let Ok(content) = fs::read(&path) {
            // What cannot be read is a dangling link, such as an editor's lock file.
            files.push((path, content));
        }
    }
    files.sort();
    Ok(files)
}
