//! Tests in which real threads race with the collector, and tests of how a collection treats the
//! thread that runs it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::fake::{Thread, booted, checked, for_each_seed, unchecked};
use super::model::Program;
use crate::priority::OsThread;
use crate::*;

#[test]
fn threads_race_with_the_daemon_and_with_each_others_collections() {
    for_each_seed(0..6, |seed| {
        let options = if seed % 2 == 0 {
            checked()
        } else {
            unchecked()
        };
        let main = booted(HeapOptions {
            start_size: 1 << 20,
            max_size: 12 << 20,
            ..options
        });
        let vm = main.vm;
        let daemon_has_run = || {
            vm.record
                .lock()
                .collections
                .iter()
                .any(|collection| collection.reason == Reason::Concurrent)
        };
        let run = |index| {
            let thread = Thread::attach(vm);
            let mut program = Program::new(&thread, 10 * seed + index);
            // The threads' own collections may keep the GC lock from the daemon for a while, so
            // each thread keeps running rounds until the daemon has collected once.
            for round in (0..3000).take_while(|&round| round < 30 || !daemon_has_run()) {
                program.run(1000);
                program.check();
                if round % 10 == index {
                    thread.vm.heap.collect(&thread, Reason::Explicit);
                }
                for _ in 0..100 {
                    thread.bytes(3000).unwrap();
                }
            }
        };
        main.blocked(|| {
            std::thread::scope(|scope| {
                for index in 0..3 {
                    scope.spawn(move || run(index));
                }
            })
        });
        Program::new(&main, seed).check_exactly();
        assert!(daemon_has_run());
    });
}

#[test]
fn a_pause_includes_the_time_to_stop_and_restart_threads() {
    const DELAY: Duration = Duration::from_millis(10);
    let thread = booted(unchecked());
    let mut hooks = thread.vm.hooks.lock();
    hooks.suspending = Some(Arc::new(|_| std::thread::sleep(DELAY)));
    hooks.resuming = hooks.suspending.clone();
    drop(hooks);
    for (reason, pauses) in [(Reason::ForAlloc, 1), (Reason::Explicit, 2)] {
        let collection = thread.collect(reason, Scope::Full);
        assert_eq!(collection.pauses.len(), pauses);
        assert!(collection.pauses.iter().all(|&pause| pause >= 2 * DELAY));
        assert!(collection.total >= collection.pauses.iter().sum());
    }
}

/// Gives the calling thread a background priority. Returns the nice value that the thread will have
/// once the collector tries to raise its priority. That is 0 in a privileged process, and otherwise
/// still 19.
fn move_to_background() -> i32 {
    let try_promotion = || OsThread::current().set_nice(19) && OsThread::current().set_nice(0);
    let may_promote = std::thread::spawn(try_promotion).join().unwrap();
    assert!(OsThread::current().set_nice(19));
    if may_promote { 0 } else { 19 }
}

#[test]
fn a_background_thread_is_promoted_while_it_holds_up_the_others() {
    let test = || {
        let thread = booted(unchecked());
        let promoted = move_to_background();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let notes = seen.clone();
        thread.vm.hooks.lock().collecting = Some(Arc::new(move |_| {
            notes.lock().push(OsThread::current().nice())
        }));
        for reason in [Reason::ForAlloc, Reason::Explicit] {
            thread.collect(reason, Scope::Full);
            assert_eq!(OsThread::current().nice(), 19);
        }
        assert_eq!(*seen.lock(), [promoted, 19]);
    };
    std::thread::spawn(test).join().unwrap();
}

#[test]
fn a_collection_inside_another_is_refused() {
    let thread = booted(unchecked());
    thread.vm.hooks.lock().collecting = Some(Arc::new(|thread| {
        thread.vm.heap.collect(thread, Reason::Explicit)
    }));
    thread.collect(Reason::ForAlloc, Scope::Young);
    let record = thread.vm.record.lock();
    assert_eq!(
        (record.log[0].as_str(), record.collections.len()),
        ("Recursive", 1)
    );
}

#[test]
fn the_summary_counts_every_collection() {
    let thread = booted(checked());
    thread.keep(0, thread.pair());
    thread.collect(Reason::Explicit, Scope::Full);
    thread.collect(Reason::ForAlloc, Scope::Young);
    assert_eq!(
        thread.vm.heap.shut_down(&thread).unwrap(),
        "heap verified: 2 collections, 5 objects checked"
    );
}
