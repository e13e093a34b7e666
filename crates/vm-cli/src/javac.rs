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
    let folders = sources.iter().map(|source| source_root(source)).collect::<Result<Vec<_>>>()?;
    let copies = TempDir::with_prefix("minidvm-").context("cannot make a folder for javac")?;
    let sources = sources.iter().map(|source| without_mark(source, copies.path())).collect::<Result<Vec<_>>>()?;
    let mut javac = Command::new("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]);
    javac.args(["-encoding", "UTF-8", "-proc:none", "--release", "17"]);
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

/// Windows editors start a file with a byte order mark, which javac takes for a stray character.
fn without_mark(source: &Path, copies: &Path) -> Result<PathBuf> {
    let text = std::fs::read(source)?;
    let Some(rest) = text.strip_prefix("\u{feff}".as_bytes()) else { return Ok(source.to_owned()) };
    let copy = TempDir::new_in(copies)?.keep().join(source.file_name().unwrap_or_default());
    std::fs::write(&copy, rest)?;
    Ok(copy)
}

/// Where the other sources that this one needs are looked for: a folder up for each part of its package's name.
fn source_root(source: &Path) -> Result<PathBuf> {
    let text = String::from_utf8_lossy(&std::fs::read(source)?).into_owned();
    let package = text
        .lines()
        .find_map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix("package ")?.split_once(';'));
    let depth = package.map_or(0, |(name, _)| name.split('.').count());
    let source = std::path::absolute(source)?;
    Ok(source.ancestors().nth(1 + depth).unwrap_or(Path::new("/")).to_owned())
}
