//! Structured locking, enforced at run time for the methods in which the verifier could not prove it.
//!
//! As on ART, such a method may release only the locks that it took itself, and may leave none held when it ends.

use std::cell::RefCell;

use vm_heap::RootSlot;

use crate::runtime::{Env, Obj, Result, errors};
use crate::thread::Fp;

/// The locks that one thread's counting frames hold, oldest first, and so those of the innermost frame last. The list
/// is never borrowed across a safepoint, for the collector reads it.
#[derive(Default)]
pub(crate) struct CountedLocks(RefCell<Vec<Held>>);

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
        // ART counts only after it has unlocked, so a lock that a caller took is released all the same.
        release(object);
        let message = format_args!(
            "did not lock monitor on object of type '{}' before unlocking",
            object.class()
        );
        Err(object.env().throw(errors::ILLEGAL_MONITOR_STATE, message))
    }

    /// Releases the locks that `frame`, the innermost, still holds as it ends, and throws if there are any.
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

    pub fn visit(&self, mut visit: impl FnMut(&RootSlot)) {
        self.0.borrow().iter().for_each(|held| visit(&held.object));
    }
}

/// Unlocks `object` once, if this thread holds its lock.
fn release(object: Obj) {
    if object.holds_lock() {
        object.unlock().expect("the thread holds the lock");
    }
}
