//! The operations that take the GC lock: collecting, inspecting the heap, and making the zygote
//! space.

use super::Heap;
use crate::collector::gc_lock::{Acquisition, GcLockGuard};
use crate::collector::{HeapView, Plan, Session};
use crate::event::{Reason, Scope};
use crate::host::Host;

impl Heap {
    /// Runs a full collection on this thread, after any collection that is already running.
    pub fn collect(&self, host: &dyn Host, reason: Reason) {
        if let Some(session) = self.lock_gc(host) {
            session.collect(session.plan(reason, Scope::Full));
        }
    }

    /// Stops all threads and calls `look`, which must not allocate. Given a `reason`, it first runs
    /// a full collection in the same pause, so that the view holds only survivors. Returns `None`
    /// if it is called from inside a collection.
    pub fn inspect<T>(
        &self,
        host: &dyn Host,
        reason: Option<Reason>,
        look: impl FnOnce(&HeapView<'_>) -> T,
    ) -> Option<T> {
        let session = self.lock_gc(host)?;
        let mut result = None;
        // SAFETY: both branches below call this only while threads are stopped.
        let while_stopped = || result = Some(look(&unsafe { HeapView::new(&session) }));

        if let Some(reason) = reason {
            let plan = Plan {
                concurrent: false,
                ..session.plan(reason, Scope::Full)
            };
            session.collect_stopped(plan, while_stopped);
        } else {
            session.stop_the_world();
            while_stopped();
            host.resume_all();
        }
        result
    }

    /// Ends boot. The live objects become the zygote space, which only full collections examine,
    /// and the daemons may start. This is not reported as a collection, and it clears no reference.
    pub fn freeze(&self, host: &dyn Host) {
        if let Some(session) = self.lock_gc(host) {
            session.freeze();
            self.daemons.allow();
        }
    }

    /// Stops the daemons, collects fully, and packs all live objects into a new zygote space.
    ///
    /// # Safety
    /// No other thread may be allocating. Every reference outside the heap that is used afterwards
    /// must be in a slot that `host` reports as a root or as an entry of a weak table.
    pub unsafe fn compact(&self, host: &dyn Host) {
        self.daemons.stop_and_wait(host);
        let Some(session) = self.lock_gc(host) else {
            return;
        };
        let plan = Plan {
            concurrent: false,
            ..session.plan(Reason::Explicit, Scope::Full)
        };
        // SAFETY: threads are stopped, the sweep is done, and the caller vouches for the roots.
        session.collect_stopped(plan, || unsafe { session.compact() });
    }

    /// Waits for the GC lock. Returns `None` if this thread holds it already.
    pub(crate) fn lock_gc<'a>(&'a self, host: &'a dyn Host) -> Option<Session<'a>> {
        let guard = self.collector.gc_lock.acquire(host, &self.daemons.gc)?;
        Some(self.session(host, guard))
    }

    /// Takes the GC lock if it is free, and otherwise waits until its holder has released it.
    pub(super) fn lock_gc_or_wait(&self, host: &dyn Host) -> Acquisition<'_> {
        self.collector
            .gc_lock
            .acquire_or_wait(host, &self.daemons.gc)
    }

    /// Returns a session, which gives the collector access to the heap's parts while it holds
    /// `guard`.
    pub(super) fn session<'a>(&'a self, host: &'a dyn Host, guard: GcLockGuard<'a>) -> Session<'a> {
        Session {
            guard,
            collector: &self.collector,
            arena: &self.arena,
            allocator: &self.allocator,
            daemons: &self.daemons,
            host,
            options: self.options(),
        }
    }
}
