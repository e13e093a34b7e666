//! Tests `minidvm call`, mostly on the methods of `java/Sample.java` and `java/Sites.java`. The
//! `docs` module also tests the command on an app, by running the examples of the user guide.

use crate::Shell;

/// Asserts that `minidvm call`, given the arguments `words`, succeeds and prints `expected`.
fn check(words: &str, expected: &str) {
    Shell::new().prints(&format!("minidvm call {words}"), expected);
}

#[test]
fn arguments_take_the_parameters_types() {
    let arguments = r"0xff -9000000000 1.5 '\u00e9' 7 base64:Chs= '[[1], null]'";
    check(
        &format!("samples.dex Sample.show {arguments}"),
        "[-1, -9000000000, 1.5, é, 7, [10, 27], [[1], null]]",
    );
}

#[test]
fn results_print_as_java_would_and_arrays_as_json() {
    check("samples.dex Sample.huge", "1.0E21");
    check("samples.dex Sample.list", "[1, two]");
    check("samples.dex Sample.boxed", r#"[1, "c", "hex:ff"]"#);
    check("samples.dex Sample.loop | grep -o 'Object;@' | wc -l", "2");
}

#[test]
fn a_receiver_is_constructed_if_it_can_be_and_else_bare() {
    check("samples.dex Sample.state", "constructed");
    check("samples.dex 'Sample$Bare.state'", "null");
    check("samples.dex 'Sample$Abstract.helper'", "7");
}

#[test]
fn a_doubtful_method_or_argument_is_refused() {
    let shell = Shell::new();
    shell.refuses(
        "minidvm call samples.dex Sample.pick 1",
        "LSample;->pick(I)I, LSample;->pick(J)I",
    );
    shell.refuses(
        "minidvm call samples.dex Sample.answr",
        "did you mean answer?",
    );
    shell.refuses(
        "minidvm call samples.dex 'LSample;->pick(I)I' one",
        "'one' does not fit int",
    );
    shell.refuses(
        "minidvm call --stub Sample.answer=many samples.dex Sample.answer",
        "'many' does not fit int",
    );
}

#[test]
fn the_caller_need_not_exist_and_a_sites_has_its_line() {
    check(
        "--caller 'gone.Class.<clinit>' samples.dex Sample.caller",
        "gone.Class.<clinit>(Unknown Source:0)",
    );
    check(
        "--all-sites samples.dex Sample.caller | grep -o 'result.*'",
        r#"result": "Sample.site(Sample.java:20)"}"#,
    );
}

#[test]
fn a_stub_replaces_a_library_method_that_boot_has_run() {
    let stub =
        "--stub 'Ljava/lang/System;->getProperty(Ljava/lang/String;)Ljava/lang/String;=/data'";
    check(&format!("{stub} samples.dex Sample.home"), "/data");
}

#[test]
fn a_batch_outlives_bad_lines_and_exits_and_keeps_stdout_to_itself() {
    let shell = Shell::new();
    let lines = [
        "\u{feff}{\"method\": \"Sample.next\"}",
        "not JSON",
        "",
        r#"{"method": "Sample.quit"}"#,
        r#"{"method": "Sample.echo", "args": ["\ud800\n"]}"#,
        r#"{"method": "Sample.next", "args": []}"#,
    ];
    std::fs::write(shell.path("batch"), lines.join("\r\n")).unwrap();
    let answers = [
        r#"{"result": 1}"#,
        r#"{"error": {"class": "usage""#,
        r#"{"error": {"class": "java.lang.SecurityException""#,
        r#"{"result": "\ud800\n"}"#,
        r#"{"result": 2}"#,
    ];
    for source in ["batch", "- <batch"] {
        shell.prints(
            &format!("minidvm call --batch {source} samples.dex | cut -d, -f1"),
            &answers.join("\n"),
        );
    }
}

#[test]
fn an_activity_passes_for_a_context_and_takes_its_stubs() {
    let shell = Shell::new();
    let call =
        r"programs/notes/app.apk com.example.notes.MainActivity.b '\u9bc3\ud1f0\u07e4\u3df6\u73f0'";
    for class in ["android.content.Context", "com.example.notes.MainActivity"] {
        shell.prints(
            &format!("minidvm call --stub {class}.getPackageName=com.example.notes {call}"),
            "Saved",
        );
    }
    shell.throws(&format!("minidvm call {call}"), "--stub");
    shell.refuses(
        &format!("minidvm call --stub android.app.Activity.setTitel= {call}"),
        "did you mean setTitle?",
    );
}

#[test]
fn a_site_runs_on_its_true_receiver_or_is_skipped() {
    // Calls `method` once for each place that calls it (each call site), and shortens each line of
    // the output to `CALLER: TEXT`. The text is the call's result or, if the site was skipped, the
    // reason.
    let outcomes = |method: &str, expected: &[&str]| {
        let summary = r#"sed -E 's/.*->(\w+)\(.*"(result|skipped)": "(.*)"\}/\1: \3/' | sort"#;
        check(
            &format!("--all-sites samples.dex 'Sites${method}' | {summary}"),
            &expected.join("\n"),
        );
    };
    outcomes(
        "Mask.lift",
        &[
            "fromConstructor: hello",
            "fromParameter: the receiver is not a constant",
            "fromReassignedField: the receiver is in LSites;->swapped:LSites$Mask;, which may be assigned again",
            "fromStaticField: hello",
            "fromVariableKey: the receiver is not a constant",
        ],
    );
    outcomes(
        "Counter.lift",
        &["fromChangedObject: the receiver's fields may change after it is constructed"],
    );
    outcomes("Mask.fixed", &["fromAnyReceiver: hello"]);
    outcomes(
        "Mask.replaceable",
        &["fromOverridden: the receiver is not a constant"],
    );
}

#[test]
fn a_batch_that_is_not_json_lines_fails() {
    let shell = Shell::new();
    std::fs::write(
        shell.path("array"),
        "[\n  {\"method\": \"Sample.answer\"}\n]\n",
    )
    .unwrap();
    shell.refuses("minidvm call --batch array samples.dex", "is a JSON array");
    std::fs::write(shell.path("table"), "method,args\nSample.answer,\n").unwrap();
    shell.refuses(
        "minidvm call --batch table samples.dex >/dev/null",
        "no line can be read",
    );
    shell.prints("minidvm call --batch /dev/null samples.dex", "");
}
