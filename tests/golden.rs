//! The golden tests: runs each program under `programs/` and compares its output with the expected
//! output that is stored beside it. `programs/README.md` describes the files of a case. The
//! variable `MINIDVM` names an executable to test in place of the one that Cargo built, and
//! `MINIDVM_FLAGS` adds options to every run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::Value;

/// A configuration of the VM. Each case runs once in every mode that applies to it.
struct Mode {
    name: &'static str,
    flags: &'static [&'static str],
    /// Whether to run `src/Main.java` instead of the case's dex file. This tests the VM's own
    /// conversion of class files to dex.
    from_source: bool,
    /// The mode applies to the cases whose names start with one of these prefixes.
    cases: &'static [&'static str],
}

#[rustfmt::skip]
const MODES: &[Mode] = &[
    Mode { name: "default", flags: &[], from_source: false, cases: &[""] },
    Mode { name: "verify-heap", flags: &["--verify-heap"], from_source: false,
           cases: &["gc/clearing-order", "gc/finalizers", "gc/phantom", "gc/weak", "threads/thread-locals"] },
    Mode { name: "gc-stress", flags: &["--gc-stress", "500"], from_source: false,
           cases: &["smali/", "lang/exceptions", "lang/lambdas", "lang/proxies", "lang/reflection", "lang/wide-frames"] },
    Mode { name: "compiled", flags: &["--jit-threshold", "0"], from_source: false,
           cases: &["smali/", "lang/class-init", "lang/exceptions", "lang/stack", "threads/monitors", "threads/spin"] },
    Mode { name: "class-files", flags: &[], from_source: true,
           cases: &["lang/annotations", "lang/exceptions", "lang/inner", "lang/interfaces", "lang/lambdas", "lang/method",
                    "lang/records", "lang/stack-traces", "lang/strings", "lang/switches", "lang/wide-frames"] },
];

/// The time limit of one case. It makes a hung VM fail one test instead of blocking the whole run.
const HANG_LIMIT: &str = "300s";

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../programs");
    let mut trials = Vec::new();
    for case in children(&root)
        .flat_map(|group| children(&group))
        .filter(|case| case.join("stdout").exists())
    {
        let name = case.strip_prefix(&root).unwrap().to_str().unwrap();
        for mode in MODES
            .iter()
            .filter(|mode| mode.cases.iter().any(|start| name.starts_with(start)))
        {
            let case = case.clone();
            trials.push(Trial::test(format!("{name} ({})", mode.name), move || {
                check(&case, mode)
            }));
        }
    }
    assert!(!trials.is_empty(), "no programs in {}", root.display());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Runs the case in an empty folder, and checks its exit status, stdout and stderr.
fn check(case: &Path, mode: &Mode) -> Result<(), Failed> {
    let spec: Value = fs::read(case.join("case.json"))
        .map_or(Ok(Value::Null), |text| serde_json::from_slice(&text))?;
    // Returns the strings of the array `key` in `case.json`, or none if the key is absent.
    let texts = |key: &str| {
        spec[key]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    };
    let is_program = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| it == "dex" || it == "jar" || it == "apk")
    };
    let program = if mode.from_source {
        case.join("src/Main.java")
    } else {
        children(case).find(is_program).ok_or("no program")?
    };

    let scratch = tempfile::tempdir()?;
    let (stdin, folder) = (scratch.path().join("stdin"), scratch.path().join("empty"));
    fs::write(&stdin, spec["stdin"].as_str().unwrap_or_default())?;
    fs::create_dir(&folder)?;
    let vm = std::env::var_os("MINIDVM").unwrap_or(env!("CARGO_BIN_EXE_minidvm").into());
    let mut command = Command::new("timeout");
    command
        .args(["--signal=KILL", HANG_LIMIT])
        .arg(vm)
        .args(
            std::env::var("MINIDVM_FLAGS")
                .unwrap_or_default()
                .split_whitespace(),
        )
        .args(mode.flags)
        .args(texts("flags"))
        .arg(program)
        .args(texts("args"));
    let output = command
        .current_dir(folder)
        .stdin(File::open(stdin)?)
        .output()?;

    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    let fault = if output.status.code().map(i64::from) != Some(spec["status"].as_i64().unwrap_or(0))
    {
        Some(output.status.to_string())
    } else {
        first_difference(&fs::read_to_string(case.join("stdout"))?, &stdout)
            .or_else(|| {
                texts("stderr")
                    .find(|text| !stderr.contains(text))
                    .map(|text| format!("stderr lacks {text:?}"))
            })
            .or_else(|| {
                texts("not_stderr")
                    .find(|text| stderr.contains(text))
                    .map(|text| format!("stderr has {text:?}"))
            })
    };
    fault.map_or(Ok(()), |fault| {
        Err(format!("{fault}\n{command:?}\n{stderr}").into())
    })
}

/// Describes the first line in which the two texts differ. Returns `None` if they are equal.
fn first_difference(expected: &str, actual: &str) -> Option<String> {
    let (mut expected, mut actual) = (expected.split_inclusive('\n'), actual.split_inclusive('\n'));
    let lines = (1..).map(|number| (number, expected.next(), actual.next()));
    let (number, expected, actual) = lines
        .take_while(|(_, a, b)| a.or(*b).is_some())
        .find(|(_, a, b)| a != b)?;
    Some(format!(
        "line {number} of stdout\nexpected: {expected:?}\n  actual: {actual:?}"
    ))
}

/// Returns the paths in `folder`, sorted. Returns none if `folder` is not a readable folder.
fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths.into_iter()
}
