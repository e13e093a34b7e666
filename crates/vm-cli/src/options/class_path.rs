//! The `--cp` option, which adds files and folders to the class path.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use clap::Args;

#[derive(Args, Default)]
pub struct ClassPathOption {
    /// More files or folders to find classes in, separated by ':'; 'DIR/*' is every jar in DIR
    #[arg(long, value_name = "PATHS")]
    cp: Vec<OsString>,
}

impl ClassPathOption {
    /// Returns the paths in order, with each `DIR/*` expanded to the jars in that folder.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for path in self.cp.iter().flat_map(std::env::split_paths) {
            if path.ends_with("*") {
                paths.extend(jars_in(&path.with_file_name(".")));
            } else if !path.as_os_str().is_empty() {
                paths.push(path);
            }
        }
        paths
    }
}

impl fmt::Display for ClassPathOption {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.cp.join(":".as_ref()).display())
    }
}

/// Returns the jars in `folder`, sorted by name. A folder that cannot be read has none.
fn jars_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut jars: Vec<PathBuf> = paths
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("jar"))
        })
        .collect();
    jars.sort();
    jars
}
