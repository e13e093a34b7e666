//! Tests the fork server (`minidvm zygote`), which boots once and then forks a child for each
//! program, and its client (`minidvm run --zygote`).

use crate::Shell;

/// Returns a shell script that starts a fork server on the socket `z`, waits until it accepts
/// clients, and then runs `line`. In `line`, `$server` is the server's process id, and the shell
/// function `forked` runs the preloaded class `Forked` in a child of the server.
fn beside_server(options: &str, line: &str) -> String {
    format!(
        "cp samples.dex preloaded.dex
         WHO=server TZ=UTC LC_ALL=C minidvm zygote --socket z --preload preloaded.dex {options} 2>server.err &
         server=$! here=$PWD
         trap 'kill $server 2>/dev/null' EXIT
         until grep -qs 'zygote ready' server.err; do kill -0 $server || exit; sleep 0.05; done
         forked() {{ minidvm run --zygote $here/z --main Forked $flags $here/samples.dex \"$@\"; }}
         {line}"
    )
}

#[test]
fn a_child_keeps_the_zone_and_the_format_that_a_preloaded_class_chose() {
    let line = "TZ=Asia/Tokyo forked formats";
    Shell::new().prints(&beside_server("-D travel=true", line), "Europe/Paris 1,5");
}

#[test]
fn each_child_starts_from_the_compacted_heap() {
    let line = "forked visit; flags='--verify-heap --log-gc' forked visit 2>log; cut -d' ' -f1 log";
    let expected = "visit 1, found 100\nvisit 1, found 100\nGC_EXPLICIT\nheap";
    Shell::new().prints(&beside_server("--verify-heap", line), expected);
}

#[test]
fn a_child_has_the_clients_surroundings_and_the_preloaded_classes_settings() {
    let line = "mkdir away; cd away; cp -rL /usr/lib/locale/C.utf8 de_AT
                WHO=client TZ=Asia/Tokyo LOCPATH=$PWD LC_ALL=de_AT forked surroundings";
    Shell::new().prints(
        &beside_server("", line),
        "away away client yes Asia/Tokyo de_AT",
    );
}

#[test]
fn children_share_no_seed_and_no_process_id() {
    Shell::new().prints(
        &beside_server("", "{ forked dice; forked dice; } | sort -u | wc -l"),
        "8",
    );
}

#[test]
fn the_preloaded_file_may_change_while_the_server_runs() {
    Shell::new().prints(&beside_server("", ": >preloaded.dex; forked Sample"), "42");
}

#[test]
fn the_client_passes_on_input_and_signals_and_ends_as_the_child_does() {
    let line = "printf A | forked echo; echo $?
                mkfifo in out; minidvm run --zygote z --main Forked samples.dex echo <>in >out & client=$!
                head -1 out; kill -TERM $client; wait $client; echo $?";
    Shell::new().prints(&beside_server("", line), "waiting\n65\nwaiting\n143");
}

#[test]
fn a_killed_client_takes_its_child_with_it() {
    let line = "mkfifo in out; minidvm run --zygote z --main Forked samples.dex echo <>in >out &
                { read line; kill -KILL $!; cat; echo closed; } <out";
    Shell::new().prints(&beside_server("", line), "closed");
}

#[test]
fn a_child_outlives_the_server() {
    let line = "mkfifo in out; forked echo <>in >out & client=$!
                head -1 out; kill $server; wait $server; echo $? $(ls z); printf B >in; wait $client; echo $?";
    Shell::new().prints(&beside_server("", line), "waiting\n0\n66");
}

#[test]
fn the_socket_is_private_and_replaces_only_a_dead_one() {
    let shell = Shell::new();
    let line = "stat -c %a z; minidvm zygote --socket z 2>&1; kill -KILL $server; wait $server; rm server.err; ls z";
    shell.prints(
        &beside_server("", line),
        "600\nminidvm: z: another server is listening there\nz",
    );
    shell.refuses(
        "minidvm run --zygote z samples.dex",
        "z: no fork server answers",
    );
    shell.prints(&beside_server("", "forked Sample"), "42");
    shell.refuses(
        "minidvm zygote --socket samples.dex",
        "samples.dex: it exists, and is not a socket",
    );
}

#[test]
fn a_thread_that_a_fork_would_lose_is_refused() {
    Shell::new().refuses(
        "minidvm zygote --socket z --preload samples.dex -D timer=true",
        "\"forgotten\"",
    );
}

#[test]
fn children_share_no_generator_that_seeded_itself_and_no_position_in_a_file() {
    let line =
        "{ forked held; forked held; flags=--sandbox forked held; } | sort -u | sed 's/.*[0-9]/n/' | sort | uniq -c
                forked file; forked file";
    Shell::new().prints(
        &beside_server("-D hold=true", line),
        "     15 n\n      1 true\ne\ne",
    );
}

#[test]
fn a_sandboxed_child_gets_neither_environment() {
    let line = "env -i TZ=UTC TOKEN=secret $(which minidvm) run --zygote z --sandbox --main Forked samples.dex variables";
    Shell::new().prints(&beside_server("", line), "[TZ]");
}

#[test]
fn the_server_outlives_the_signals_for_diagnostics_and_stops_at_a_hangup() {
    let line = "kill -USR1 $server; kill -USR2 $server; forked Sample; kill -HUP $server; wait $server; echo $? $(ls z)";
    Shell::new().prints(&beside_server("", line), "42\n0");
}
