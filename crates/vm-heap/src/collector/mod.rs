//! The collector: a non-moving mark-sweep, which can mark while the program runs.
//!
//! [`Collector`] holds the state that lasts from one collection to the next. A thread that has
//! taken the GC lock works through a [`Session`], which also borrows the parts of the heap that a
//! collection needs. Start reading at `phases`, which lists the steps of a collection.

mod card_wiper;
pub(crate) mod gc_lock;
pub(crate) mod marker;
mod phases;
pub(crate) mod references;
mod sweep;
mod verify;
mod view;
mod zygote;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use self::card_wiper::CardWiper;
use self::gc_lock::{GcLock, GcLockGuard};
use self::marker::{Marker, SLICE};
use self::references::Finalizable;
pub(crate) use self::references::Retention;
pub use self::view::HeapView;
use crate::allocator::{Allocator, Amount};
use crate::arena::Arena;
use crate::daemons::Daemons;
use crate::event::{Reason, Scope};
use crate::host::{FromHeap, Host, RootKind};
use crate::object::{ObjRef, RootSlot};
use crate::options::HeapOptions;

/// The collector's lasting state.
#[derive(Default)]
pub(crate) struct Collector {
    pub gc_lock: GcLock,
    /// The collecting thread holds this while it marks. Between two slices of concurrent marking it
    /// yields the mutex to any allocating thread that offers to help.
    pub marker: Mutex<Marker>,
    /// Threads add to this while they run. The collector uses it only while they are suspended.
    finalizable: Mutex<Finalizable>,
    history: Mutex<History>,
    /// Whether this process is a fork server, which forks a child for each program to run. No
    /// thread relies on the flag to see other data, so relaxed accesses suffice.
    is_fork_server: AtomicBool,
    pub card_wiper: CardWiper,
}

/// What this process's collections have done so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct History {
    pub collections: u64,
    last_start: Option<Instant>,
    pub objects_verified: usize,
}

impl Collector {
    pub fn history(&self) -> History {
        *self.history.lock()
    }

    /// Registers a new object whose finalizer must run before it is freed.
    ///
    /// # Safety
    /// `object` must be live.
    pub unsafe fn register_finalizable(&self, object: ObjRef) {
        self.finalizable.lock().objects.push(object);
    }

    /// Helps the running collection by marking on the calling thread. It does up to `slices` units
    /// of work, each of [`SLICE`] objects. Does nothing if the marker's mutex cannot be taken
    /// within `wait`.
    pub fn help_to_mark(&self, arena: &Arena, slices: usize, wait: Duration) {
        if let Some(mut marker) = self.marker.try_lock_for(wait) {
            marker.trace(arena, slices * SLICE);
            // A fair unlock hands the marker straight to a waiting thread, such as the collector.
            MutexGuard::unlock_fair(marker);
        }
    }

    pub fn become_fork_server(&self) {
        self.is_fork_server.store(true, Relaxed);
    }

    /// Forgets the parent's collections, in a forked child.
    pub fn after_fork(&self) {
        *self.history.lock() = History::default();
        self.is_fork_server.store(false, Relaxed);
    }
}

/// The choices that define one collection.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub reason: Reason,
    pub scope: Scope,
    /// Whether threads run during most of the marking and during the sweep.
    pub concurrent: bool,
    pub retention: Retention,
}

/// The held GC lock, together with everything that its holder needs to collect or to walk the heap.
/// Dropping the session releases the lock.
pub(crate) struct Session<'a> {
    pub guard: GcLockGuard<'a>,
    pub collector: &'a Collector,
    pub arena: &'a Arena,
    pub allocator: &'a Allocator,
    pub daemons: &'a Daemons,
    /// The thread that holds the lock.
    pub host: &'a dyn Host,
    pub options: HeapOptions,
}

impl Session<'_> {
    /// Returns the usual plan for a collection with this reason and scope.
    pub fn plan(&self, reason: Reason, scope: Scope) -> Plan {
        let concurrent =
            self.options.concurrent && matches!(reason, Reason::Concurrent | Reason::Explicit);
        let clears_soft =
            reason == Reason::BeforeOom || self.collector.is_fork_server.load(Relaxed);
        let retention = if clears_soft {
            Retention::NoSoft
        } else {
            Retention::SomeSoft
        };
        Plan {
            reason,
            scope,
            concurrent,
            retention,
        }
    }

    /// Suspends all other threads and takes back every allocation buffer, so that the live bitmap
    /// records every object.
    pub fn stop_the_world(&self) {
        self.host.suspend_all();
        let mut unused = Amount::default();
        self.host.visit_mutators(FromHeap::TOKEN, &mut |mutator| {
            unused += mutator.retire(self.arena)
        });
        self.allocator.budget().allocated -= unused;
    }

    /// Visits the roots of the VM, and the objects that the heap worker holds. Threads must be
    /// suspended.
    fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        self.host.visit_roots(FromHeap::TOKEN, visit);
        self.daemons.worker.visit_roots(visit);
    }
}
