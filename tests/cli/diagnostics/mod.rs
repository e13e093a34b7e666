//! Tests the diagnostics: heap dumps, method traces, lock reports, event logs and thread dumps.
//! Each test runs a *scene*, which is a method of `java/Watched.java`.

mod formats;

use std::fs;

use serde_json::Value;

use self::formats::{HeapDump, Trace};
use crate::{Outcome, Shell};

/// The options that run a program in the interpreter only, and with every method compiled.
const ENGINES: [&str; 2] = ["--no-jit", "--jit-threshold 0"];
// HPROF's codes for the element types, which `HeapDump` gives as the class of a primitive array.
const INT_ARRAY: &str = "10";
const LONG_ARRAY: &str = "11";

/// Returns the command line that runs `scene` with the VM options `options`.
fn command(options: &str, scene: &str) -> String {
    format!("minidvm {options} --main Watched samples.dex {scene}")
}

impl Shell {
    /// Runs `scene` and asserts that it succeeds.
    #[track_caller]
    fn watch(&self, options: &str, scene: &str) -> Outcome {
        let outcome = self.run(&command(options, scene));
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
        outcome
    }

    /// Starts the scene `hang`, waits until it has deadlocked, and runs the shell commands
    /// `script`, which must end the VM. In `script`, `$!` is the VM's process id, and `await
    /// COMMAND` repeats a command until it succeeds.
    fn signal(&self, options: &str, script: &str) -> Outcome {
        let await_ =
            "await() { until eval \"$1\"; do kill -0 $! || exit; sleep 0.02; done &>/dev/null; }";
        let vm = command(options, "hang");
        self.run(&format!(
            "{await_}; env --default-signal=INT {vm} >out 2>err & await 'grep ready out'; {script}; wait $!; s=$?; cat out; cat err >&2; exit $s"
        ))
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Returns the events of the kind `name` from the log file `events`.
    fn events(&self, name: &str) -> Vec<Value> {
        let text = self.text("events");
        text.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|it| it["event"] == name)
            .collect()
    }
}

/// Asserts that `text` contains all of `parts`, in that order.
#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part)
            .unwrap_or_else(|| panic!("no {part:?} in\n{text}"))
            .1
    });
}

#[test]
fn a_heap_dump_has_the_survivors_with_their_values_and_stacks() {
    for (options, version, space) in [
        ("", "1.0.2", None),
        (
            "--hprof-format android --jit-threshold 0",
            "1.0.3",
            Some("app"),
        ),
    ] {
        let shell = Shell::new();
        shell.watch(
            &format!("{options} --alloc-stacks --heap-dump dump"),
            "keep",
        );
        let dump = HeapDump::read(&shell.path("dump"));
        assert_eq!(dump.version, format!("JAVA PROFILE {version}"));
        let links = dump.of_class("Watched$Link");
        assert_eq!(links.len(), 1234);
        assert!(
            links
                .iter()
                .all(|link| link.stack[0] == "keep" && link.space.as_deref() == space)
        );
        assert!(
            links
                .iter()
                .any(|link| link.values.ends_with(&1233u64.to_be_bytes()))
        );
        assert!(
            dump.of_class(INT_ARRAY)
                .iter()
                .any(|it| it.values.len() == 800_000 && it.values.ends_with(&[1, 2, 3, 4]))
        );
    }
}

#[test]
fn the_dump_on_running_out_of_memory_comes_before_anything_unwinds() {
    let shell = Shell::new();
    let hoarded: usize = shell
        .watch("--heap-max 8m --heap-dump-on-oom dump", "exhaust")
        .stdout
        .trim()
        .parse()
        .unwrap();
    let dump = HeapDump::read(&shell.path("dump"));
    assert_eq!(
        dump.of_class(LONG_ARRAY)
            .iter()
            .filter(|it| it.values.len() == 8 * 77_777)
            .count(),
        hoarded
    );
    shell.watch("--heap-dump-on-oom none", "keep");
    assert!(!shell.path("none").exists());
}

#[test]
fn a_trace_has_every_call_on_its_own_thread() {
    for engine in ENGINES {
        let shell = Shell::new();
        shell.watch(&format!("{engine} --trace trace"), "call");
        let trace = Trace::read(&shell.path("trace"));
        assert_eq!(trace.count("main", "fib"), [8361, 8361, 0]);
        assert_eq!(trace.count("main", "fall"), [3, 0, 3]);
        assert_eq!(trace.count("main", "startGC"), [1, 1, 0]);
        assert_eq!(
            [trace.count("one", "fib"), trace.count("two", "fib")],
            [[3, 3, 0], [5, 5, 0]]
        );
    }
}

#[test]
fn a_full_trace_buffer_stops_the_recording_and_says_so() {
    let shell = Shell::new();
    let outcome = shell.watch("--trace trace --trace-buffer 4k", "call");
    assert!(
        outcome.stdout == "2584\n" && outcome.stderr.contains("--trace-buffer"),
        "{outcome:?}"
    );
    assert_in_order(
        &Trace::read(&shell.path("trace")).text,
        &["data-file-overflow=true", "num-method-calls=290\n"],
    );
}

#[test]
fn a_program_can_trace_and_dump_itself() {
    let shell = Shell::new();
    assert_eq!(
        shell.watch("", "debug").stdout,
        "5 true\n8 false\njava.io.IOException\n"
    );
    assert_eq!(
        Trace::read(&shell.path("own.trace")).count("main", "fib"),
        [15, 15, 0]
    );
    assert_eq!(
        HeapDump::read(&shell.path("own.hprof"))
            .of_class("Watched$Link")
            .len(),
        1234
    );
}

#[test]
fn a_lock_sample_names_both_lines_and_keeps_a_name_as_text() {
    let source = include_str!("../java/Watched.java");
    let line_of = |text| source[..source.find(text).unwrap()].lines().count();
    let (waiter, owner) = (line_of("void enter(") + 1, line_of("Thread waiter;") + 1);
    for engine in ENGINES {
        let shell = Shell::new();
        let stderr = shell
            .watch(
                &format!("{engine} --lock-threshold 40 --events events"),
                "contend",
            )
            .stderr;
        let end = format!(",Watched.java,{waiter},-,{owner},100]\n");
        assert_in_order(
            &stderr,
            &[r#"dvm_lock_sample: [Watched,0,<b>"odd"\u000aname,"#, &end],
        );
        let samples = shell.events("lock_sample");
        let sample = samples
            .iter()
            .find(|sample| sample["line"] == waiter)
            .unwrap();
        assert!(
            sample["thread"] == "<b>\"odd\"\nname" && sample["owner_line"] == owner,
            "{sample}"
        );
    }
}

#[test]
fn a_conflicting_order_of_locks_is_reported_once() {
    for engine in ENGINES {
        let stderr = Shell::new()
            .watch(&format!("{engine} --predict-deadlocks"), "invert")
            .stderr;
        let (first, second) = (
            "(Watched$First)\n\tat Watched.",
            "(Watched$Second)\n\tat Watched.",
        );
        let parts = [
            "attempt:", first, "enter", "held:", second, "invert", "order:", second, "enter",
            first, "invert",
        ];
        assert_in_order(&stderr, &parts);
        assert_eq!(
            stderr
                .matches("Potential deadlock in thread \"main\"")
                .count(),
            1
        );
    }
}

#[test]
fn an_order_outlives_a_monitor_in_the_middle_of_it() {
    let stderr = Shell::new()
        .watch("--predict-deadlocks", "invertPastTheDead")
        .stderr;
    assert_in_order(
        &stderr,
        &[
            "order:",
            "(Watched$Second)",
            "(Watched$Link)",
            "(Watched$First)",
            "End of",
        ],
    );
}

#[test]
fn object_events_add_up_to_their_collection() {
    let shell = Shell::new();
    shell.watch(
        "--events events --object-events --heap-dump dump --no-jit",
        "keep",
    );
    let (deleted, collections) = (shell.events("object_delete"), shell.events("gc"));
    let sum = |events: &[Value], key| {
        events
            .iter()
            .map(|event| event[key].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(
        (deleted.len() as u64, sum(&deleted, "size")),
        (
            sum(&collections, "freed_objects"),
            sum(&collections, "freed_bytes")
        )
    );
    assert_eq!(
        deleted
            .iter()
            .filter(|event| event["class"] == "Watched$Link")
            .count(),
        500
    );
    assert_eq!(
        ["heap_info", "heap_segments", "native_heap"].map(|name| shell.events(name).len()),
        [1, 2, 1]
    );
}

#[test]
fn the_report_leads_from_a_root_to_what_retains_the_most() {
    let shell = Shell::new();
    shell.watch("--report page", "keep");
    let parts = [
        "never needed a collection",
        "static Watched.table",
        "int[]",
        "static Watched.chain",
        "Watched$Link",
        ">1,234<",
    ];
    assert_in_order(&shell.text("page"), &parts);
    shell.watch("--report page", "contend");
    let page = shell.text("page");
    assert_in_order(
        &page,
        &[
            "Watched$First",
            "Watched.enter(Watched.java:",
            "odd",
            "</html>",
        ],
    );
    assert!(!page.contains("<b>\"") && !page.contains("<script"));
}

#[test]
fn the_report_leads_to_a_typical_instance_and_not_to_the_largest() {
    let shell = Shell::new();
    shell.prints(
        "minidvm --report page programs/shop/shop.dex",
        "served 200000 visits",
    );
    assert!(shell.text("page").contains("Shop$Visit.page"));
}

#[test]
fn signals_show_a_running_program_and_end_it_with_its_files_written() {
    let shell = Shell::new();
    let script = "kill -QUIT $!; await 'grep -e \"- end\" err'; kill -USR1 $!; await 'grep EXPLICIT events'; \
                  kill -USR2 $!; await 'mv heap-dump-$!-1.hprof asked'; kill -TERM $!";
    let Outcome {
        status,
        stdout,
        stderr,
    } = shell.signal("--events events --heap-dump last --trace trace", script);
    assert_eq!(
        (status, stdout.as_str()),
        (Some(143), "ready\nhook\n"),
        "{stderr}"
    );
    assert_in_order(
        &stderr,
        &[
            "\"main\" prio=5 tid=1 ",
            "\"parker\"",
            " WAIT\n",
            "- parking to wait for <0x",
            "(locker)\n",
        ],
    );
    // Each `Deadlock:` line gives the names of the threads of one cycle, in quotes.
    let cycles = stderr
        .lines()
        .filter_map(|line| line.strip_prefix("Deadlock: "));
    let cycles =
        Vec::from_iter(cycles.map(|line| Vec::from_iter(line.split('"').skip(1).step_by(2))));
    assert_eq!(
        cycles,
        [
            ["locker", "parker", "locker"],
            ["notified", "notifier", "notified"]
        ]
    );
    for dump in ["asked", "last"] {
        assert_eq!(
            HeapDump::read(&shell.path(dump))
                .of_class("Watched$Link")
                .len(),
            1234
        );
    }
    assert_eq!(
        Trace::read(&shell.path("trace")).count("main", "hang"),
        [1, 0, 0]
    );
    assert_eq!(shell.signal("", "kill -INT $!").status, Some(130));
}

#[test]
fn a_timeout_dumps_the_threads_and_writes_the_files_from_inside_the_sandbox() {
    let shell = Shell::new();
    let outcome = shell.run(&command(
        "--sandbox --timeout 0.2 --report page --heap-dump dump --events events",
        "hang",
    ));
    assert!(
        outcome.status == Some(124) && outcome.stderr.contains("DALVIK THREADS:\n\"main\""),
        "{outcome:?}"
    );
    assert!(
        shell.text("page").ends_with("</html>")
            && !HeapDump::read(&shell.path("dump")).objects.is_empty()
    );
    assert_eq!(
        shell.events("gc").last().unwrap()["reason"],
        "GC_HPROF_DUMP_HEAP"
    );
}

#[test]
fn a_file_that_cannot_be_made_is_refused_before_the_program_starts() {
    let shell = Shell::new();
    for option in [
        "--events",
        "--heap-dump",
        "--heap-dump-on-oom",
        "--trace",
        "--report",
    ] {
        shell.refuses(
            &command(&format!("{option} missing/file"), "call"),
            "missing/file: No such file",
        );
    }
    shell.refuses(
        &command("--trace same --report ./same", "call"),
        "same: another option names this file too",
    );
}

#[test]
fn a_write_that_fails_leaves_no_truncated_file() {
    let shell = Shell::new();
    fs::write(shell.path("dump"), "older").unwrap();
    let options = "--heap-dump dump --trace trace --report page --events events --object-events";
    let outcome = shell.run(&format!("ulimit -f 2; {}", command(options, "call")));
    assert_eq!(
        (outcome.status, outcome.stdout.as_str()),
        (Some(2), "2584\n"),
        "{outcome:?}"
    );
    assert_in_order(
        &outcome.stderr,
        &[
            "events: File too large",
            "trace: File",
            "page: File",
            "dump: File",
        ],
    );
    shell.prints(
        "ls -A; cat dump",
        "dump\nevents.partial\nprograms\nsamples.dex\nolder",
    );
}
