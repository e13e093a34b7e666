//! Reference processing: what becomes of soft, weak and phantom references, and of objects that
//! have finalizers.
//!
//! The marker does not follow the referent of a `java.lang.ref.Reference`. If the referent is
//! unmarked, it lists the reference as *discovered*. After the trace, [`process`] decides for each
//! one whether to keep the referent or to clear the reference. It runs with threads suspended, so
//! `Reference.get` needs no barrier.
//!
//! For example, take an unreachable object with a finalizer, a weak reference and a phantom
//! reference. The first collection clears the weak reference, but marks the object for its
//! finalizer. Only a later collection clears the phantom reference and frees the object.

use std::mem::take;

use super::marker::Marker;
use crate::arena::Arena;
use crate::daemons::heap_worker::PendingReferences;
use crate::event::Scope;
use crate::object::ObjRef;
use crate::object::shape::ReferenceKind::{self, Phantom, Soft, Weak};

/// Which objects a collection keeps although no strong reference reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retention {
    /// Half of the softly reachable referents stay, so that each collection halves a cache.
    SomeSoft,
    /// No soft referent stays.
    NoSoft,
    /// Every referent and every object with a finalizer stays, so the heap worker is not needed.
    Everything,
}

/// The objects that have finalizers and have not been queued for finalization yet.
#[derive(Default)]
pub(super) struct Finalizable {
    /// The objects, oldest first. All are live, because a collection removes an object before it
    /// can be freed.
    pub objects: Vec<ObjRef>,
    /// How many of them survived the last collection. A young collection need not look at those.
    survivors: usize,
}

impl Finalizable {
    fn remove_unmarked(&mut self, arena: &Arena, scope: Scope) -> Vec<ObjRef> {
        let first = if scope == Scope::Young {
            self.survivors
        } else {
            0
        };
        let unmarked = self
            .objects
            .extract_if(first.., |object| !arena.marks().get(object.bits()))
            .collect();
        self.survivors = self.objects.len();
        unmarked
    }
}

/// Processes the discovered references and the finalizable objects, and returns the work for the
/// heap worker, the thread that enqueues references and runs finalizers. The trace must be
/// complete, and threads must be suspended.
pub(super) fn process(
    arena: &Arena,
    marker: &mut Marker,
    finalizable: &mut Finalizable,
    scope: Scope,
    retention: Retention,
) -> PendingReferences {
    match retention {
        Retention::SomeSoft => keep_every_second_soft_referent(arena, marker),
        Retention::NoSoft => {}
        Retention::Everything => keep_everything(arena, marker, finalizable),
    }
    let mut cleared = Vec::new();
    clear(arena, marker, &[Soft, Weak], &mut cleared);

    let to_finalize = finalizable.remove_unmarked(arena, scope);
    for &object in &to_finalize {
        // SAFETY: a finalizable object stays live until it has been finalized.
        unsafe { marker.mark(arena.marks(), object) };
    }
    marker.finish(arena);

    // Tracing from the finalizable objects may have discovered more soft and weak references.
    clear(arena, marker, &[Soft, Weak, Phantom], &mut cleared);
    PendingReferences {
        cleared,
        to_finalize,
    }
}

/// Forgets the discovered references whose referents have been marked since. This runs while
/// threads run, and leaves less work for the final pause of a concurrent collection.
pub(crate) fn preclean(arena: &Arena, marker: &mut Marker) {
    for kind in [Soft, Weak, Phantom] {
        // SAFETY: a discovered reference is marked, and therefore live.
        let is_undecided =
            |reference: &ObjRef| unsafe { unmarked_referent(arena, *reference) }.is_some();
        marker.discovered(kind).retain(is_undecided);
    }
}

/// Returns the referent of `reference` and the offset of its field, unless the referent is marked
/// or the program has cleared it.
///
/// # Safety
/// `reference` must be live.
unsafe fn unmarked_referent(arena: &Arena, reference: ObjRef) -> Option<(ObjRef, usize)> {
    // SAFETY: the caller promises that `reference` is live.
    let (_, offset) = unsafe { arena.memory().shape(reference) }.referent()?;
    // SAFETY: the object's own shape gave the offset.
    let referent = unsafe { arena.memory().load_ref(reference, offset) }?;
    if arena.marks().get(referent.bits()) {
        None
    } else {
        Some((referent, offset))
    }
}

/// Goes through the soft references whose referents are unmarked, in address order, and marks the
/// referent of the first, the third, and so on. The other references stay on the discovered list,
/// to be cleared.
fn keep_every_second_soft_referent(arena: &Arena, marker: &mut Marker) {
    let mut to_clear = Vec::new();
    let mut keep = false;
    // A referent that stays can lead to more soft references.
    while !marker.discovered(Soft).is_empty() {
        let mut found = take(marker.discovered(Soft));
        found.sort_unstable();
        found.dedup();
        for reference in found {
            // SAFETY: a discovered reference is marked, and therefore live.
            let Some((referent, _)) = (unsafe { unmarked_referent(arena, reference) }) else {
                continue;
            };
            keep = !keep;
            if keep {
                // SAFETY: the referent of a live reference has not been swept.
                unsafe { marker.mark(arena.marks(), referent) };
            } else {
                to_clear.push(reference);
            }
        }
        marker.finish(arena);
    }
    *marker.discovered(Soft) = to_clear;
}

/// Marks every finalizable object and every referent, and all that they reach.
fn keep_everything(arena: &Arena, marker: &mut Marker, finalizable: &Finalizable) {
    for &object in &finalizable.objects {
        // SAFETY: a finalizable object stays live until it has been finalized.
        unsafe { marker.mark(arena.marks(), object) };
    }
    loop {
        marker.finish(arena);
        let found = [Soft, Weak, Phantom]
            .map(|kind| take(marker.discovered(kind)))
            .concat();
        if found.is_empty() {
            return;
        }
        for reference in found {
            // SAFETY: a discovered reference is live, and its referent has not been swept.
            unsafe {
                if let Some((referent, _)) = unmarked_referent(arena, reference) {
                    marker.mark(arena.marks(), referent);
                }
            }
        }
    }
}

/// Clears the discovered references of these `kinds` whose referents are unmarked, and adds them to
/// `cleared`.
fn clear(arena: &Arena, marker: &mut Marker, kinds: &[ReferenceKind], cleared: &mut Vec<ObjRef>) {
    for &kind in kinds {
        for reference in marker.discovered(kind).drain(..) {
            // SAFETY: a discovered reference is marked, and therefore live.
            if let Some((_, offset)) = unsafe { unmarked_referent(arena, reference) } {
                // SAFETY: the offset is that of the referent field. Storing null needs no barrier.
                unsafe { arena.memory().store(reference, offset, 0u32) };
                cleared.push(reference);
            }
        }
    }
}
