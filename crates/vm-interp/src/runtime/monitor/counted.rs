//! Lock counting, which enforces structured locking at run time.
//!
//! Locking is *structured* if a method releases only the locks that it took itself, and holds none
//! of them when it ends. The verifier proves this for most methods. For the others the interpreter
//! records each lock here, with the frame that took it, and a method that breaks the rule gets an
//! `IllegalMonitorStateException`, as on ART.

use std::cell::RefCell;

use vm_heap::RootSlot;

use crate::runtime::{Env, Obj, Result, errors};
use crate::thread::Fp;

/// The recorded locks of one thread, oldest first, which puts those of the innermost frame last.
/// The list is never borrowed across a safepoint, because the collector reads it.
#[derive(Default)]
pub(crate) struct CountedLocks(RefCell<Vec<Held>>);

/// One `monitor-enter` that `frame` has not yet undone.
struct Held {
    frame: Fp,
    object: RootSlot,
}

impl CountedLocks {
    /// Notes that `frame` is about to lock `object`.
    pub fn add(&self, frame: Fp, object: Obj) {
        self.0.borrow_mut().push(Held {
            frame,
            object: RootSlot::new(Some(object.raw())),
        });
    }

    /// Notes that `frame` is about to unlock `object`, and throws if the frame has not locked it.
    pub fn remove(&self, frame: Fp, object: Obj) -> Result<()> {
        let is_it = |held: &Held| held.frame == frame && held.object.get() == Some(object.raw());
        let position = self.0.borrow().iter().rposition(is_it);
        if let Some(position) = position {
            self.0.borrow_mut().remove(position);
            return Ok(());
        }
        // ART unlocks first and checks its count afterwards. To match it, release the lock even
        // though a calling frame took it.
        release(object);
        let message = format_args!(
            "did not lock monitor on object of type '{}' before unlocking",
            object.class()
        );
        Err(object.env().throw(errors::ILLEGAL_MONITOR_STATE, message))
    }

    /// Releases the locks that `frame` still holds, and throws if there were any. `frame` must be
    /// the innermost frame, and about to end.
    pub fn leave_frame(&self, env: Env, frame: Fp) -> Result<()> {
        let mut oldest = None;
        loop {
            let Some(held) = self.0.borrow_mut().pop_if(|held| held.frame == frame) else {
                break;
            };
            if let Some(object) = env.read_own_slot(&held.object) {
                oldest = Some(object.class());
                release(object);
            }
        }
        let Some(class) = oldest else { return Ok(()) };
        Err(env.throw(
            errors::ILLEGAL_MONITOR_STATE,
            format_args!("did not unlock monitor on object of type '{class}'"),
        ))
    }

    /// Visits the locked objects, which are roots.
    pub fn visit(&self, mut visit: impl FnMut(&RootSlot)) {
        for held in self.0.borrow().iter() {
            visit(&held.object);
        }
    }
}

/// Unlocks `object` once, if this thread holds its lock.
fn release(object: Obj) {
    if object.holds_lock() {
        object.unlock().expect("the thread holds the lock");
    }
}
