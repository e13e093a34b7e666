//! What the heap's two daemon threads run, and how the VM asks them for work.

use std::time::Duration;

use super::Heap;
use crate::daemons::gc_daemon::Task;
use crate::event::{Event, Reason};
use crate::host::{Daemon, FromHeap, Host};

impl Heap {
    /// Runs the body of a thread that [`Host::start_daemon`] started. It returns when the daemon is
    /// told to end.
    pub fn run_daemon(&self, host: &dyn Host, daemon: Daemon) {
        match daemon {
            Daemon::Collector => self.run_gc_daemon(host),
            Daemon::HeapWorker => self.daemons.worker.run(host),
        }
    }

    /// Tells the daemons to end after their present task, and lets no new ones start.
    pub fn dismiss_daemons(&self) {
        self.daemons.stop();
    }

    /// Asks the GC daemon for a collection, and does not wait. It does nothing if concurrent
    /// collections are off.
    pub fn request_concurrent_collection(&self, host: &dyn Host) {
        if self.options().concurrent {
            self.daemons.gc.request_collection(host);
        }
    }

    /// Waits until the finalizers queued so far have run and the cleared references have been
    /// enqueued, or until `timeout` has passed.
    pub fn run_finalization(&self, host: &dyn Host, timeout: Option<Duration>) {
        self.daemons.worker.wait_until_caught_up(host, timeout);
    }

    /// Enqueues the cleared references on the calling thread, so that a slow finalizer cannot delay
    /// them. Returns whether there were any.
    pub fn enqueue_references(&self, host: &dyn Host) -> bool {
        self.daemons.worker.enqueue_references(host)
    }

    fn run_gc_daemon(&self, host: &dyn Host) {
        let can_collect = || self.collector.gc_lock.is_free_for(host);
        let tick_watchdog =
            || self.options().finalizer_timeout.is_some() && self.daemons.worker.tick();
        loop {
            host.vm_wait(FromHeap::TOKEN, &mut || {
                self.daemons.gc.wait_for_work(can_collect, tick_watchdog)
            });
            match self.daemons.gc.next_task() {
                Task::Exit => return,
                Task::Trim => self.trim(host),
                Task::Collect => self.collect_if_requested(host),
            }
        }
    }

    fn collect_if_requested(&self, host: &dyn Host) {
        let Some(guard) = self.collector.gc_lock.try_acquire(host, &self.daemons.gc) else {
            return;
        };
        // The request is read with the GC lock held, because a collection on another thread may
        // have satisfied it since the daemon woke.
        if self.daemons.gc.is_requested() {
            let session = self.session(host, guard);
            let scope = self.allocator.budget().next_scope();
            session.collect(session.plan(Reason::Concurrent, scope));
        }
    }

    /// Returns whole free pages to the kernel.
    fn trim(&self, host: &dyn Host) {
        let mut released_bytes = 0;
        host.vm_wait(FromHeap::TOKEN, &mut || {
            released_bytes = self.allocator.trim(&self.arena)
        });
        host.report(FromHeap::TOKEN, &Event::Trimmed { released_bytes });
    }
}
