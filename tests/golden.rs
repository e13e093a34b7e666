//! Runs each program under `programs/` through the executable and compares its output. `programs/README.md` describes
//! a case. `MINIDVM` names another executable to judge than the one built with this test, and `MINIDVM_FLAGS` adds
//! options to every run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::Value;

/// A way to run programs.
struct Mode {
    name: &'static str,
    flags: &'static [&'static str],
    /// Runs `src/Main.java`, and so our converter's output, in place of the dex.
    from_source: bool,
    /// It applies to the cases whose names start with one of these.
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

/// Only there so that a hung VM fails its test, and not the whole run.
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

fn check(case: &Path, mode: &Mode) -> Result<(), Failed> {
    let spec: Value = fs::read(case.join("case.json"))
        .map_or(Ok(Value::Null), |text| serde_json::from_slice(&text))?;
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

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths.into_iter()
}
