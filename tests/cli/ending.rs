//! Tests that a signal or a time limit ends the VM whatever the program is doing, and that the VM
//! still writes its diagnostic files. Each test runs a *scene*, which is one of the cases in
//! `java/Stubborn.java`.

use crate::Shell;

/// Returns a shell script that starts the scene `name`, waits until it prints "ready", and runs
/// `script` with the VM's process id in `$!`. The returned script then prints the rest of the VM's
/// output, its exit status and the first 12 bytes of its heap dump. The VM's stdin is the named
/// pipe `in`, which stays open. Nothing reads the named pipe `full`, so a test can use it as an
/// output that blocks.
fn scene(options: &str, name: &str, script: &str) -> String {
    format!(
        "mkfifo in out full
         minidvm {options} --heap-dump dump --main Stubborn samples.dex {name} <>in >out &
         exec <out; read ready; {script}; cat; wait $!; echo $?; head -c 12 dump"
    )
}

#[test]
fn a_hangup_runs_the_hooks() {
    Shell::new().prints(
        &scene("", "reads", "kill -HUP $!"),
        "hook\n129\nJAVA PROFILE",
    );
}

#[test]
fn signals_that_were_ignored_stay_ignored() {
    let script = "kill -HUP $!; kill -INT $!; kill -USR2 $!; kill -TERM $!";
    let line = format!(
        "trap '' HUP INT USR2; {}; ls | grep hprof; true",
        scene("", "reads", script)
    );
    Shell::new().prints(&line, "hook\n143\nJAVA PROFILE");
}

#[test]
fn a_hook_that_never_returns_is_given_up() {
    let outcome = Shell::new().run(&scene("--shutdown-timeout 0.2", "hook-hangs", "kill $!"));
    assert!(
        outcome.stdout == "143\nJAVA PROFILE" && outcome.stderr.contains("--shutdown-timeout"),
        "{outcome:?}"
    );
}

#[test]
fn a_full_stderr_does_not_hold_up_the_end() {
    for option in ["--sandbox", "--no-sandbox"] {
        let line = scene(
            &format!("{option} --log-gc 2<>full"),
            "floods",
            "sleep 0.5; kill -QUIT $!; kill $!",
        );
        Shell::new().prints(&line, "143\nJAVA PROFILE");
    }
}

#[test]
fn a_thread_that_reaches_no_safepoint_does_not_hold_up_the_end() {
    for option in ["--sandbox", "--no-sandbox"] {
        Shell::new().prints(
            &scene(option, "searches", "sleep 0.5; kill $!"),
            "143\nJAVA PROFILE",
        );
    }
}

#[test]
fn a_destination_that_nobody_reads_costs_only_its_own_file() {
    Shell::new().prints(
        &scene("--trace full", "reads", "kill $!"),
        "hook\n143\nJAVA PROFILE",
    );
}

/// Returns a shell script that runs `script` while the VM is waiting to read its dex file from a
/// pipe. `script` can supply the dex file by writing it to descriptor 3. The returned script then
/// prints the VM's exit status, the number of thread dumps, and the number of heap dumps and
/// reports.
fn during_start_up(script: &str) -> String {
    format!(
        "mkfifo program; minidvm --report page --main Stubborn program reads 2>err & exec 3>program
         {script}; wait $!; echo $? $(grep -c DALVIK err) $(ls | grep -c -e hprof -e page)"
    )
}

#[test]
fn signals_during_start_up_act_as_they_do_later() {
    let feed = "cat samples.dex >&3; exec 3>&-";
    let script = format!("kill -QUIT $!; kill -USR1 $!; kill -USR2 $!; {feed}");
    Shell::new().prints(&during_start_up(&script), "ready\nhook\n0 1 2");
    Shell::new().prints(&during_start_up("kill $!"), "143 0 0");
}

#[test]
fn a_wedged_finalizer_aborts_after_the_files_are_written() {
    let line = "ulimit -c 0; minidvm --finalizer-timeout 200 --heap-dump dump --main Stubborn samples.dex wedges
                echo $?; head -c 12 dump";
    Shell::new().prints(line, "134\nJAVA PROFILE");
}

#[test]
fn the_watchdog_does_not_count_time_for_which_the_process_was_stopped() {
    let script = "kill -STOP $!; sleep 4; kill -CONT $!; echo >in";
    Shell::new().prints(
        &scene("--finalizer-timeout 3500", "finalizes", script),
        "0\nJAVA PROFILE",
    );
}

#[test]
fn an_uncaught_out_of_memory_error_names_the_option() {
    let shell = Shell::new();
    let advice = "its heap of 8m; --heap-max";
    shell.throws(
        "minidvm --heap-max 8m --main Stubborn samples.dex hoards",
        advice,
    );
    shell.throws(
        "minidvm call --heap-max 8m samples.dex Stubborn.main '[\"hoards\"]'",
        advice,
    );
}

#[test]
fn a_program_of_class_files_has_no_watchdog_unless_it_asks_for_one() {
    let shell = Shell::new();
    let source = crate::repository().join("tests/cli/java/Stubborn.java");
    // If the finalizer watchdog were running, it would warn after 5 seconds.
    let line = format!(
        "minidvm --timeout 7 {} wedges 2>err; echo $? $(grep -c wedged err)",
        source.display()
    );
    shell.prints(&line, "124 0");
}
