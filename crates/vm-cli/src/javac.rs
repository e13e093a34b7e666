//! Java source, compiled by the `javac` on `PATH`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// Source is the one kind of input that has no mark of its own, so it is told by its name.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("java")) && !path.is_dir()
}

/// Returns a folder of class files. The compiler's own messages go to stderr.
pub fn compile(sources: &[&Path], class_path: &[PathBuf]) -> Result<TempDir> {
    let classes = TempDir::with_prefix("minidvm-").context("cannot make a folder for javac")?;
    // Sources beside the given ones are compiled too, if they are needed.
    let folders = sources.iter().map(|source| Path::new(".").join(source.parent().unwrap_or(source)));
    let mut javac = Command::new("javac");
    javac.args([
        "-J-XX:TieredStopAtLevel=1",
        "-J-XX:+UseSerialGC",
        "-encoding",
        "UTF-8",
        "-proc:none",
        "--release",
        "17",
    ]);
    javac.arg("-sourcepath").arg(std::env::join_paths(folders).unwrap_or_default());
    javac.arg("-cp").arg(std::env::join_paths(class_path.iter().map(PathBuf::as_path).chain([classes.path()]))?);
    match javac.arg("-d").arg(classes.path()).args(sources).status() {
        Ok(status) => ensure!(status.success(), "javac could not compile it"),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("Java source needs the javac of JDK 17 or later on PATH")
        }
        Err(error) => return Err(error).context("cannot run javac"),
    }
    Ok(classes)
}
