//! Tests the options that choose the garbage collector and turn on the checks of the heap.

use crate::Shell;

/// Runs a program that collects once, and returns how many objects the heap verifier checked.
/// Returns `None` if the verifier did not run.
fn objects_checked(shell: &Shell, options: &str) -> Option<u64> {
    let outcome = shell.run(&format!("minidvm {options} -cp samples.dex Forked visit"));
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    let summary = outcome
        .stderr
        .strip_prefix("heap verified: 1 collections, ")?;
    summary.split(' ').next()?.parse().ok()
}

#[test]
fn each_check_of_the_heap_can_be_turned_on_and_off_singly() {
    let shell = Shell::new();
    // With any of these options, the VM also verifies the heap at exit, and counts the objects that
    // it checks then. `verifycardtable` adds no further objects to the count, so it gives the
    // lowest number.
    let options = [
        "verifycardtable",
        "postverify",
        "preverify",
        "preverify,postverify",
    ];
    let counts =
        options.map(|checks| objects_checked(&shell, &format!("-Xint -Xgc:{checks}")).unwrap());
    assert!(
        counts.is_sorted_by(|fewer, more| fewer < more),
        "{counts:?}"
    );
    assert_eq!(
        objects_checked(
            &shell,
            "--verify-heap -Xgc:nopreverify,nopostverify,noverifycardtable"
        ),
        None
    );
}

#[test]
fn the_later_choice_of_collector_wins() {
    let shell = Shell::new();
    let line = |options| {
        format!(
            "minidvm -verbose:gc {options} -cp samples.dex Forked visit 2>&1 | tr -cd + | wc -c"
        )
    };
    // The command counts the plus signs in the GC log. Only a concurrent collection logs one,
    // between the durations of its two pauses.
    shell.prints(&line("--gc stop-the-world -Xgc:concurrent"), "1");
    shell.prints(&line("-Xgc:concurrent,noconcurrent"), "0");
}

#[test]
fn the_card_check_catches_a_dropped_barrier() {
    let options = "-Xgc:verifycardtable --gc-stress 100 --drop-write-barrier 1";
    let outcome = Shell::new().run(&format!(
        "ulimit -c 0; minidvm {options} -cp samples.dex Forked visit; echo $?"
    ));
    assert!(
        outcome.stdout == "134\n" && outcome.stderr.contains("is gray and on an unmarked card"),
        "{outcome:?}"
    );
}
