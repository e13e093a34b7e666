//! The sandbox, tried on a scratch folder and a loopback port of the test's own.

use std::net::TcpListener;

use crate::Shell;

#[test]
fn call_denies_files_sockets_and_processes_unless_told_otherwise() {
    let (shell, listener) = (Shell::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let probe = format!("samples.dex Probe.reach {}", listener.local_addr().unwrap().port());
    shell.prints(&format!("echo secret >private; minidvm call {probe}"), "");
    // A folder on the class path makes the sandbox allow `open`, for that folder alone.
    if shell.run("mkdir folder; minidvm call --cp folder samples.dex Sample.answer").status == Some(0) {
        shell.prints(&format!("minidvm call --cp folder {probe}"), "");
        shell.prints("echo read >folder/note; minidvm call --cp folder samples.dex Probe.resource note", "read");
    } else {
        shell.refuses(&format!("minidvm call --cp folder {probe}"), "--no-sandbox");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !shell.path("written").exists());
    shell.prints(&format!("minidvm call --no-sandbox {probe}"), " read stat write connect spawn");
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
