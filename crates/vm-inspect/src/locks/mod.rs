//! Tracks the monitors that each thread holds, and where it took them.
//!
//! Two diagnostics build on this record: `stall` measures waits for a monitor, and `order` predicts
//! deadlocks from the order in which monitors are taken.

mod order;
mod stall;

use std::time::Instant;

use parking_lot::Mutex;
use vm_dex::disassemble::printable;
use vm_heap::{ObjRef, RootKind, RootSlot};
use vm_interp::api::{Env, LockStep, Obj, ThreadId};
use vm_interp::raw::RootTable;

use self::order::LockOrder;
pub use self::stall::{Sample, Stall};
use crate::site::{KEPT_FRAMES, Site, Stack, current_stack};
use crate::sparse::Sparse;

/// The state of all lock diagnostics.
pub struct Locks {
    /// Each thread's record, indexed by thread id. A thread locks another thread's record only when
    /// it is about to block, so these mutexes are rarely contended.
    threads: Sparse<Mutex<ThreadLocks>, 64>,
    /// The lock-order graph, if deadlocks are being predicted.
    order: Option<Mutex<LockOrder>>,
}

/// The monitors that one thread holds and, if it is blocked on a monitor, the details of that wait.
#[derive(Default)]
struct ThreadLocks {
    /// The held monitors, oldest first. A monitor is added just before it is taken, so a waiting
    /// thread always finds the owner's entry.
    held: Vec<Held>,
    blocked: Option<Blocked>,
}

/// A monitor that a thread holds or is about to take.
struct Held {
    monitor: ObjRef,
    /// How many more times the thread has entered the monitor since it first took it.
    reentries: u32,
    /// Where the thread took the monitor.
    stack: Stack,
}

/// A wait for a monitor that has not ended yet.
struct Blocked {
    since: Instant,
    /// Where the monitor's owner took it.
    owner_site: Option<Site>,
}

impl Locks {
    pub fn new(predicts_deadlocks: bool) -> Locks {
        let order = predicts_deadlocks.then(Mutex::default);
        Locks {
            threads: Sparse::new(usize::from(ThreadId::MAX) + 1),
            order,
        }
    }

    /// Records one step of locking or unlocking `monitor`. If the step ends a wait for the monitor,
    /// returns a description of that wait.
    pub fn step(&self, monitor: Obj, step: LockStep) -> Option<Stall> {
        let own = self.of(monitor.env().thread().id());
        match step {
            LockStep::Entering => self.enter(&mut own.lock().held, monitor),
            LockStep::Exited => exit(&mut own.lock().held, monitor.raw()),
            LockStep::Blocking => {
                let owner_site = self.owner_site(monitor);
                own.lock().blocked = Some(Blocked {
                    since: Instant::now(),
                    owner_site,
                });
            }
            LockStep::Unblocked => {
                let Blocked { since, owner_site } = own.lock().blocked.take()?;
                return Stall::ending_now(monitor, since.elapsed(), owner_site);
            }
        }
        None
    }

    /// Clears the calling thread's record, so that the next thread with its id starts with none.
    pub fn thread_ending(&self, env: Env) {
        self.of(env.thread().id()).lock().held.clear();
    }

    fn of(&self, thread: ThreadId) -> &Mutex<ThreadLocks> {
        self.threads.at(thread.into())
    }

    /// Adds `monitor` to the calling thread's held monitors, and prints a report if taking it
    /// contradicts the lock order.
    fn enter(&self, held: &mut Vec<Held>, monitor: Obj) {
        if let Some(again) = held.iter_mut().rfind(|held| held.monitor == monitor.raw()) {
            again.reentries += 1;
            return;
        }
        let stack = current_stack(
            monitor.env(),
            if self.order.is_some() { KEPT_FRAMES } else { 1 },
        );
        let wanted = Held {
            monitor: monitor.raw(),
            reentries: 0,
            stack,
        };
        if let Some(report) = self
            .order
            .as_ref()
            .and_then(|order| order.lock().enter(monitor, &wanted, held))
        {
            crate::system::log(monitor.env().vm(), &report);
        }
        held.push(wanted);
    }

    /// Returns the place where the owner of `monitor` took it, if that was recorded.
    fn owner_site(&self, monitor: Obj) -> Option<Site> {
        let owner = self.of(monitor.lock_owner()?).lock();
        owner
            .held
            .iter()
            .rfind(|held| held.monitor == monitor.raw())?
            .stack
            .first()
            .copied()
    }
}

/// Undoes one entry to `monitor`, and removes it from `held` if that was the last.
fn exit(held: &mut Vec<Held>, monitor: ObjRef) {
    match held.iter().rposition(|held| held.monitor == monitor) {
        Some(index) if held[index].reentries == 0 => drop(held.remove(index)),
        Some(index) => held[index].reentries -= 1,
        None => {}
    }
}

/// The records refer to monitors weakly: they keep no object alive, and forget those that die.
// SAFETY: each monitor is a live object when it is recorded, and `sweep` forgets those that have
// died.
unsafe impl RootTable for Locks {
    fn visit(&self, _: &mut dyn FnMut(&RootSlot, RootKind)) {}

    fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) {
        // An object that has moved is forgotten too. No monitor is held while the heap is
        // compacted, so all that is lost is the object's node in the lock-order graph.
        let mut stays = |monitor| {
            let slot = RootSlot::new(Some(monitor));
            survives(&slot) && slot.get() == Some(monitor)
        };
        for thread in self.threads.iter() {
            thread.lock().held.retain(|held| stays(held.monitor));
        }
        if let Some(order) = &self.order {
            order.lock().retain(&mut stays);
        }
    }
}

/// Returns the name of a monitor's class, with control characters escaped. The `Class` object of a
/// class `C` is shown as `java.lang.Class<C>`.
pub fn class_of_lock(monitor: Obj) -> String {
    let name = monitor.as_class().map_or_else(
        || monitor.class().to_string(),
        |class| format!("java.lang.Class<{class}>"),
    );
    printable(&name).to_string()
}
