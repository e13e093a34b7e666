//! Watching monitors: who holds which since where, who waits for how long, and in what order they are taken.

mod order;
mod stall;

use std::time::Instant;

use parking_lot::Mutex;
use vm_dex::disassemble::printable;
use vm_heap::{ObjRef, RootKind, RootSlot};
use vm_interp::{Env, LockStep, Obj, RootTable, ThreadId};

use self::order::LockOrder;
pub use self::stall::{Sample, Stall};
use crate::site::{KEPT_FRAMES, Site, Stack, current_stack};
use crate::sparse::Sparse;

pub struct Locks {
    /// By thread id. Another thread takes a lock here only when it is about to block.
    threads: Sparse<Mutex<ThreadLocks>, 64>,
    order: Option<Mutex<LockOrder>>,
}

#[derive(Default)]
struct ThreadLocks {
    /// Oldest first. A monitor joins before it is taken, so a waiter never finds an owner without its record.
    held: Vec<Held>,
    blocked: Option<Blocked>,
}

struct Held {
    monitor: ObjRef,
    reentries: u32,
    stack: Stack,
}

struct Blocked {
    since: Instant,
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

    /// Returns the stall that `step` ends, if it ends one.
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

    /// The next thread with this id starts afresh.
    pub fn thread_ending(&self, env: Env) {
        self.of(env.thread().id()).lock().held.clear();
    }

    fn of(&self, thread: ThreadId) -> &Mutex<ThreadLocks> {
        self.threads.at(thread.into())
    }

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
            crate::system::log(&report);
        }
        held.push(wanted);
    }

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

fn exit(held: &mut Vec<Held>, monitor: ObjRef) {
    match held.iter().rposition(|held| held.monitor == monitor) {
        Some(index) if held[index].reentries == 0 => drop(held.remove(index)),
        Some(index) => held[index].reentries -= 1,
        None => {}
    }
}

/// Watching a monitor does not keep it alive.
impl RootTable for Locks {
    fn visit(&self, _: &mut dyn FnMut(&RootSlot, RootKind)) {}

    fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) {
        // An object that has moved is as good as new: nothing is held while the heap is compacted.
        let mut stays = |monitor| {
            let slot = RootSlot::new(Some(monitor));
            survives(&slot) && slot.get() == Some(monitor)
        };
        self.threads
            .iter()
            .for_each(|thread| thread.lock().held.retain(|held| stays(held.monitor)));
        self.order
            .iter()
            .for_each(|order| order.lock().retain(&mut stays));
    }
}

/// Fit to print. A class's own monitor is a `java.lang.Class<C>`.
pub fn class_of_lock(monitor: Obj) -> String {
    let name = monitor.as_class().map_or_else(
        || monitor.class().to_string(),
        |class| format!("java.lang.Class<{class}>"),
    );
    printable(&name).to_string()
}
