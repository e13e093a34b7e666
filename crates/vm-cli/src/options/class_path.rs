//! `--cp`.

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
    pub fn paths(&self) -> Vec<PathBuf> {
        let elements = self
            .cp
            .iter()
            .flat_map(std::env::split_paths)
            .filter(|path| !path.as_os_str().is_empty());
        elements
            .flat_map(|path| {
                if path.ends_with("*") {
                    jars_in(&path.with_file_name("."))
                } else {
                    vec![path]
                }
            })
            .collect()
    }
}

impl fmt::Display for ClassPathOption {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.cp.join(":".as_ref()).display())
    }
}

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
                .is_some_and(|it| it.eq_ignore_ascii_case("jar"))
        })
        .collect();
    jars.sort();
    jars
}
