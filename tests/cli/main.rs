//! End-to-end tests of the `minidvm` executable. Each test runs command lines in bash, as a user
//! would, through the [`Shell`] that this file defines.

mod call;
mod constraints;
mod diagnostics;
mod docs;
mod ending;
mod files;
mod heap;
mod host;
mod host_settings;
mod jars;
mod jni;
mod limits;
mod loaders;
mod mutants;
mod run;
mod safety;
mod sandbox;
mod zygote;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

const MINIDVM: &str = env!("CARGO_BIN_EXE_minidvm");

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The path of `samples.dex`, which holds the classes of `java/`. It is built once for all tests.
static SAMPLES: LazyLock<PathBuf> = LazyLock::new(|| {
    let dex = Path::new(env!("CARGO_TARGET_TMPDIR")).join("samples.dex");
    let sources = fs::read_dir(repository().join("tests/cli/java"))
        .unwrap()
        .map(|file| file.unwrap().path());
    assert!(
        Command::new(MINIDVM)
            .arg("dex")
            .args(sources)
            .arg("-o")
            .arg(&dex)
            .status()
            .unwrap()
            .success()
    );
    dex
});

/// A scratch folder in which to run command lines. It holds `samples.dex` and a link to `programs`.
struct Shell(TempDir);

/// The result of a command line. `status` is `None` if a signal ended it.
#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Shell {
    fn new() -> Shell {
        let shell = Shell(TempDir::new().unwrap());
        fs::copy(&*SAMPLES, shell.path("samples.dex")).unwrap();
        std::os::unix::fs::symlink(repository().join("programs"), shell.path("programs")).unwrap();
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs `line` in bash, in the scratch folder and with `minidvm` on the `PATH`. The time limit
    /// makes a hung VM fail one test instead of blocking the whole test run.
    fn run(&self, line: &str) -> Outcome {
        let path = format!(
            "{}:{}",
            Path::new(MINIDVM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut bash = Command::new("timeout");
        bash.args(["120s", "bash", "-c", line])
            .env("PATH", path)
            .current_dir(&self.0)
            .stdin(Stdio::null());
        let output = bash.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Asserts that `line` succeeds and prints `expected`, ignoring white space at the end.
    #[track_caller]
    fn prints(&self, line: &str, expected: &str) {
        let outcome = self.run(line);
        assert_eq!(
            (outcome.status, outcome.stdout.trim_end()),
            (Some(0), expected),
            "{line}\n{}",
            outcome.stderr
        );
    }

    /// Asserts that `line` exits with status 1, as after an uncaught exception, and that its stderr
    /// contains `text`.
    #[track_caller]
    fn throws(&self, line: &str, text: &str) {
        let outcome = self.run(line);
        assert!(
            outcome.status == Some(1) && outcome.stderr.contains(text),
            "{line}\n{outcome:?}"
        );
    }

    /// Asserts that the VM rejects `line`: it exits with status 2, and prints nothing but a
    /// one-line error message that contains `text`.
    #[track_caller]
    fn refuses(&self, line: &str, text: &str) {
        let Outcome {
            status,
            stdout,
            stderr,
        } = self.run(line);
        assert_eq!(
            (status, stdout.as_str(), stderr.lines().count()),
            (Some(2), "", 1),
            "{line}\n{stderr}"
        );
        assert!(
            stderr.starts_with("minidvm: ") && stderr.contains(text),
            "{line}\n{stderr}"
        );
    }
}
