//! Java source, compiled by the `javac` on `PATH`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// Source is the one kind of input that has no mark of its own, so it is told by its name.
pub fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("java"))
        && !path.is_dir()
}

/// Returns a folder of class files. The compiler's own messages go to stderr.
pub fn compile(sources: &[&Path], class_path: &[PathBuf]) -> Result<TempDir> {
    let classes = scratch_folder()?;
    let sources = sources
        .iter()
        .map(|path| Source::open(path))
        .collect::<Result<Vec<_>>>()?;
    let folders = sources.iter().map(|source| &source.root);
    let mut javac = Command::new("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]);
    javac.args(["-encoding", "UTF-8", "-proc:none", "--release", "17"]);
    javac
        .arg("-sourcepath")
        .arg(std::env::join_paths(folders).unwrap_or_default());
    javac.arg("-cp").arg(std::env::join_paths(
        class_path
            .iter()
            .map(PathBuf::as_path)
            .chain([classes.path()]),
    )?);
    match javac
        .arg("-d")
        .arg(classes.path())
        .args(sources.iter().map(|source| &source.file))
        .status()
    {
        Ok(status) => ensure!(status.success(), "javac could not compile it"),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("Java source needs the javac of JDK 17 or later on PATH")
        }
        Err(error) => return Err(error).context("cannot run javac"),
    }
    Ok(classes)
}

struct Source {
    /// Where the other sources that it needs are looked for: a folder up for each part of its package's name.
    root: PathBuf,
    /// What javac is given.
    file: PathBuf,
    _copy: Option<TempDir>,
}

impl Source {
    fn open(path: &Path) -> Result<Source> {
        let bytes = std::fs::read(path)?;
        let unmarked = bytes.strip_prefix("\u{feff}".as_bytes());
        let text = String::from_utf8_lossy(unmarked.unwrap_or(&bytes));
        let package = text
            .lines()
            .find_map(|line| line.trim().strip_prefix("package ")?.split_once(';'));
        let depth = package.map_or(0, |(name, _)| name.split('.').count());
        let root = std::path::absolute(path)?
            .ancestors()
            .nth(1 + depth)
            .unwrap_or(Path::new("/"))
            .to_owned();
        let Some(unmarked) = unmarked else {
            return Ok(Source {
                root,
                file: path.to_owned(),
                _copy: None,
            });
        };

        // Windows editors start a file with a byte order mark, which javac takes for a stray character.
        let copy = scratch_folder()?;
        let file = copy.path().join(path.file_name().unwrap_or_default());
        std::fs::write(&file, unmarked)?;
        Ok(Source {
            root,
            file,
            _copy: Some(copy),
        })
    }
}

fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix("minidvm-").context("cannot make a folder for javac")
}
