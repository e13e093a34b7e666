//! Compiles Java source by running the `javac` on `PATH`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// Whether `path` is Java source. Other inputs are recognised by their contents, but source has no
/// magic number, so it is recognised by its extension.
pub fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("java"))
        && !path.is_dir()
}

/// Compiles `sources`, and returns a temporary folder of class files. javac's messages go to
/// stderr.
pub fn compile(sources: &[&Path], class_path: &[PathBuf]) -> Result<TempDir> {
    let classes = scratch_folder()?;
    let sources = sources
        .iter()
        .map(|path| Source::open(path))
        .collect::<Result<Vec<_>>>()?;
    let folders = sources.iter().map(|source| &source.root);

    let mut javac = Command::new("javac");
    // These JVM options make a short run of javac start faster.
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

/// A source file that is ready to be passed to javac.
struct Source {
    /// The folder in which javac looks for other sources that this one needs. It is the folder that
    /// contains the package's folders, such as `src` for `src/a/b/C.java` in the package `a.b`.
    root: PathBuf,
    /// The path to pass to javac: the original file, or a copy without its byte order mark.
    file: PathBuf,
    /// The temporary folder that holds the copy, if there is one.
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

        // Some Windows editors start a file with a byte order mark, which javac rejects as an
        // illegal character. Give javac a copy without it.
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
