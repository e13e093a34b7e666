//! Tests the sandbox. The sandboxed code tries to reach only the test's scratch folder and a
//! loopback port that the test has opened.

use std::fs::File;
use std::io::Read;
use std::net::TcpListener;
use std::process::Command;

use crate::{MINIDVM, Shell};

#[test]
fn call_denies_files_sockets_and_processes_unless_told_otherwise() {
    let (shell, listener) = (Shell::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let probe = format!(
        "samples.dex Probe.reach {}",
        listener.local_addr().unwrap().port()
    );
    shell.prints(&format!("echo secret >private; minidvm call {probe}"), "");
    // With a folder on the class path, the sandbox allows `open` for that folder alone. This needs
    // the kernel's Landlock feature, and without it the VM must refuse to run.
    if shell
        .run("mkdir folder; minidvm call --cp folder samples.dex Sample.answer")
        .status
        == Some(0)
    {
        shell.prints(&format!("minidvm call --cp folder {probe}"), "");
        shell.prints(
            "echo read >folder/note; minidvm call --cp folder samples.dex Probe.resource note",
            "read",
        );
    } else {
        shell.refuses(&format!("minidvm call --cp folder {probe}"), "--no-sandbox");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !shell.path("written").exists());
    shell.prints(
        &format!("minidvm call --no-sandbox {probe}"),
        " read stat write connect spawn",
    );
}

#[test]
fn loaded_dex_is_saved_from_inside_the_sandbox_before_a_halt() {
    let shell = Shell::new();
    shell.prints(
        "minidvm call --save-loaded-dex out samples.dex Probe.load base64:$(base64 -w0 programs/hello.dex)",
        "",
    );
    shell.prints("cmp programs/hello.dex out/$(sha1sum <programs/hello.dex | cut -c-40).dex && ls -A out | wc -l", "1");
}

#[test]
fn secure_random_numbers_come_from_the_kernel_even_after_a_seed() {
    // Each run prints four lines: one that names the algorithms, and three random numbers. If no
    // number repeats, the two runs give seven distinct lines.
    let line = "for run in 1 2; do minidvm call samples.dex Confined.random; done | sort -u >all; grep -c . all; grep N all";
    Shell::new().prints(line, "7\nNativePRNG NativePRNGBlocking");
}

#[test]
fn the_environment_is_gone_from_the_process_but_for_the_zone_and_the_locale() {
    let shell = Shell::new();
    let vm = "env -i TZ=UTC LC_TIME=C TOKEN=secret $(which minidvm) call samples.dex";
    shell.prints(&format!("{vm} Confined.variables"), "[LC_TIME, TZ]");
    let line = format!(
        "mkfifo in out; {vm} Confined.waitForInput <>in >out & read <out; tr -d '\\0' </proc/$!/environ; kill $!"
    );
    shell.prints(&line, "");
}

#[test]
fn the_files_behind_the_standard_streams_keep_what_they_hold() {
    let shell = Shell::new();
    for redirect in [">>log", "1<>log"] {
        let line = format!(
            "rm -f log; echo input >in; {{ echo earlier; minidvm call samples.dex Confined.rewrite <>in; }} {redirect}; cat log in"
        );
        shell.prints(&line, "earlier\ndone\ninput");
    }
}

#[test]
fn a_method_may_close_the_standard_streams_and_its_result_is_still_printed() {
    for option in ["--sandbox", "--no-sandbox"] {
        Shell::new().prints(
            &format!("minidvm call {option} samples.dex Confined.closeStreams"),
            "closed",
        );
    }
}

#[test]
fn the_limits_are_hard_ones() {
    let line = "mkfifo in out; minidvm call samples.dex Confined.waitForInput <>in >out & read <out
                grep -E 'core|data|address|file size' /proc/$!/limits | grep -c unlimited; kill $!";
    Shell::new().prints(line, "0");
}

/// Runs `minidvm call ARGUMENTS` with all three standard streams on a pseudo-terminal, and returns
/// the text that the terminal received.
fn on_terminal(shell: &Shell, arguments: &[&str]) -> String {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let stream = || terminal.slave.try_clone().unwrap();
    let mut vm = Command::new(MINIDVM);
    vm.arg("call")
        .args(arguments)
        .current_dir(shell.path("."))
        .stdin(stream())
        .stdout(stream())
        .stderr(stream());
    vm.status().unwrap();
    // Writes a zero byte to mark the end of the output. The VM has exited, so the byte follows
    // everything that the VM wrote.
    nix::unistd::write(&terminal.slave, b"\0").unwrap();
    let shown = std::io::BufReader::new(File::from(terminal.master))
        .bytes()
        .map(Result::unwrap);
    String::from_utf8(shown.take_while(|&byte| byte != 0).collect()).unwrap()
}

#[test]
fn a_terminal_gets_escapes_and_a_pipe_the_bytes() {
    let shell = Shell::new();
    let text = r"é\u001b]0;title\u0007\u202e";
    assert_eq!(
        on_terminal(&shell, &["samples.dex", "Confined.print", text]),
        text.repeat(2)
    );
    for option in ["--sandbox", "--no-sandbox"] {
        let trace = on_terminal(&shell, &[option, "samples.dex", "Confined.fail", text]);
        assert!(
            trace.starts_with(&format!("java.lang.IllegalStateException: {text}\r\n\tat ")),
            "{trace}"
        );
    }
    shell.prints(
        &format!("minidvm call samples.dex Confined.print '{text}'"),
        "é\u{1b}]0;title\u{7}\u{202e}",
    );
}

#[test]
fn memory_outside_the_heap_is_capped() {
    let shell = Shell::new();
    let count = |arguments: &str| -> u32 {
        let outcome = shell.run(&format!("minidvm call {arguments}"));
        outcome
            .stdout
            .trim()
            .parse()
            .unwrap_or_else(|_| panic!("{outcome:?}"))
    };
    assert!((200..512).contains(&count("samples.dex Confined.rawMemory")));
    assert_eq!(
        count("--sandbox-memory 2g samples.dex Confined.rawMemory"),
        1024
    );
    assert!((150..512).contains(&count("samples.dex Confined.threads")));
    shell.throws(
        "minidvm call samples.dex Confined.deflaters true",
        "--sandbox-memory raises",
    );
    shell.prints(
        "minidvm call samples.dex Confined.deflaters false",
        "made all",
    );
}

/// Returns whether the kernel has Landlock, which the sandbox needs to allow access to a folder.
fn has_landlock(shell: &Shell) -> bool {
    shell
        .run("mkdir -p folder; minidvm call --cp folder samples.dex Sample.answer")
        .status
        == Some(0)
}

#[test]
fn a_failed_open_does_not_tell_whether_the_path_exists() {
    let shell = Shell::new();
    if !has_landlock(&shell) {
        return shell.refuses(
            "minidvm call --cp folder samples.dex Sample.answer",
            "Landlock",
        );
    }
    let line = "mkdir there; touch there/file folder/note
                for path in there/file absent/file there/../folder/note absent/../folder/note folder/note; do
                    minidvm call --cp folder samples.dex Confined.open $path
                done | uniq -c";
    shell.prints(line, "      4 (Permission denied)\n      1 opened");
}

#[test]
fn a_class_file_finds_the_classes_around_it_and_nothing_else() {
    let shell = Shell::new();
    let source = "package p; class A { static String f() { return B.f() + A.class.getResource(\"/note\"); } }
                  class B { static String f() { return new java.io.File(\"note\").exists() + \" \"; } }";
    let line = format!(
        "echo '{source}' >A.java; javac -d . A.java; touch note; minidvm call p/A.class p.A.f"
    );
    if has_landlock(&shell) {
        shell.prints(&line, "false null")
    } else {
        shell.refuses(&line, "Landlock")
    }
}

#[cfg(all(feature = "jit", target_arch = "x86_64"))]
#[test]
fn the_perf_map_is_written_from_inside() {
    let line = "minidvm call --perf-map --jit-threshold 0 samples.dex Sample.answer & wait $!
                grep -q answer /tmp/perf-$!.map && echo named; rm /tmp/perf-$!.map";
    Shell::new().prints(line, "42\nnamed");
}
