//! These tests depend on state that the VM inherits from its parent process, such as open
//! descriptors and signal masks. They complement the golden tests in `programs/safety` and
//! `programs/io`, which cannot set up such state.

use crate::Shell;

const HOST: &str = "programs/safety/host/minidvm.dex";

#[test]
fn a_child_process_inherits_only_the_standard_streams() {
    let script = "cat 2>/dev/null <&7 || echo closed";
    Shell::new().prints(
        &format!("echo private > file; minidvm {HOST} spawn sh -c '{script}' 7<file"),
        "closed",
    );
}

#[test]
fn a_child_process_inherits_no_signal_that_the_vm_blocks_or_ignores() {
    // Prints the masks of blocked and of ignored signals. The last seven hexadecimal digits of a
    // mask cover the signals 1 to 28.
    let masks = "sed -nE 's/^Sig(Blk|Ign).*(.{7})$/\\2/p' /proc/self/status";
    Shell::new().prints(
        &format!("env --default-signal minidvm {HOST} spawn {masks}"),
        "0000000\n0000000",
    );
}

#[test]
fn native_memory_that_a_limit_denies_is_an_out_of_memory_error() {
    let requests = [
        "allocateMemory",
        "reallocateMemory",
        "allocateDirect",
        "forName",
        "defineClass",
        "path",
    ];
    let refused = requests
        .map(|request| format!("{request}: OutOfMemoryError"))
        .join("\n");
    // The JIT is off because an allocation that fails on the compiler's thread ends the VM.
    // With several malloc arenas, a thread that starts just as the limit is set could reserve 64 MB
    // for its own, and leave the process over the limit.
    let run = format!("MALLOC_ARENA_MAX=1 minidvm --no-jit --heap-max 512m {HOST} exhaust");
    Shell::new().prints(&run, &refused);
}

#[test]
fn a_mapped_file_that_shrinks_throws_in_compiled_code() {
    let case = "programs/io/mapped-file-shrinks";
    Shell::new().prints(
        &format!("minidvm --jit-threshold 0 {case}/minidvm.dex | diff - {case}/stdout"),
        "",
    );
}

#[test]
fn a_mapped_file_can_be_read_again_once_it_has_regrown() {
    let run = format!("seq 9999 > file; minidvm {HOST} shrink 0<>file");
    Shell::new().prints(&run, "InternalError\nInternalError\n7");
}
