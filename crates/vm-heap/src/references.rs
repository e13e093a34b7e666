//! Soft, weak and phantom references, and finalizable objects. All of it runs with threads suspended, after the trace.

use std::mem::take;

use crate::event::Scope;
use crate::marker::Marker;
use crate::object::ObjRef;
use crate::reservation::Reservation;
use crate::shape::ReferenceKind::{self, Phantom, Soft, Weak};

/// What becomes of objects that only references, or their own finalizers, still need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retention {
    /// Every second soft referent stays, so that caches shrink by halves.
    SomeSoft,
    NoSoft,
    /// All stay: nothing is cleared or finalized, so the heap worker is not needed.
    Everything,
}

/// The objects whose finalizers have not been asked for yet, oldest first.
#[derive(Default)]
pub(crate) struct Finalizable {
    pub objects: Vec<ObjRef>,
    /// How many of them survived the last collection, and so are safe from a young one.
    survivors: usize,
}

impl Finalizable {
    fn remove_unmarked(&mut self, region: &Reservation, scope: Scope) -> Vec<ObjRef> {
        let from = if scope == Scope::Young {
            self.survivors
        } else {
            0
        };
        let unmarked = self
            .objects
            .extract_if(from.., |object| !region.marks().get(object.bits()))
            .collect();
        self.survivors = self.objects.len();
        unmarked
    }
}

/// Work for the heap worker.
#[derive(Default)]
pub(crate) struct Harvest {
    pub cleared: Vec<ObjRef>,
    pub to_finalize: Vec<ObjRef>,
}

pub(crate) fn process(
    region: &Reservation,
    marker: &mut Marker,
    finalizable: &mut Finalizable,
    scope: Scope,
    retention: Retention,
) -> Harvest {
    match retention {
        Retention::SomeSoft => keep_every_second_soft_referent(region, marker),
        Retention::NoSoft => {}
        Retention::Everything => keep_everything(region, marker, finalizable),
    }
    let mut cleared = Vec::new();
    clear(region, marker, &[Soft, Weak], &mut cleared);
    let to_finalize = finalizable.remove_unmarked(region, scope);
    to_finalize
        .iter()
        .for_each(|&object| marker.mark(region.marks(), object));
    marker.finish(region);
    clear(region, marker, &[Soft, Weak, Phantom], &mut cleared);
    Harvest {
        cleared,
        to_finalize,
    }
}

/// While threads run: forgets the references whose referents have been marked since, which shortens the remark.
pub(crate) fn preclean(region: &Reservation, marker: &mut Marker) {
    for kind in [Soft, Weak, Phantom] {
        marker
            .discovered(kind)
            .retain(|&reference| unmarked_referent(region, reference).is_some());
    }
}

/// The referent and its offset. The program may have cleared it since the marker met `reference`.
fn unmarked_referent(region: &Reservation, reference: ObjRef) -> Option<(ObjRef, usize)> {
    // SAFETY: the marker lists only marked objects.
    let (_, offset) = unsafe { region.memory().shape(reference) }.referent()?;
    // SAFETY: the shape gave the offset.
    let referent = unsafe { region.memory().load_ref(reference, offset) }?;
    (!region.marks().get(referent.bits())).then_some((referent, offset))
}

fn keep_every_second_soft_referent(region: &Reservation, marker: &mut Marker) {
    let mut doomed = Vec::new();
    let mut keep = false;
    // A referent that stays can lead to more soft references.
    while !marker.discovered(Soft).is_empty() {
        let mut found = take(marker.discovered(Soft));
        found.sort_unstable();
        found.dedup();
        for reference in found {
            let Some((referent, _)) = unmarked_referent(region, reference) else {
                continue;
            };
            keep = !keep;
            if keep {
                marker.mark(region.marks(), referent);
            } else {
                doomed.push(reference);
            }
        }
        marker.finish(region);
    }
    *marker.discovered(Soft) = doomed;
}

fn keep_everything(region: &Reservation, marker: &mut Marker, finalizable: &Finalizable) {
    finalizable
        .objects
        .iter()
        .for_each(|&object| marker.mark(region.marks(), object));
    loop {
        marker.finish(region);
        let found = [Soft, Weak, Phantom]
            .map(|kind| take(marker.discovered(kind)))
            .concat();
        if found.is_empty() {
            return;
        }
        for (referent, _) in found
            .into_iter()
            .filter_map(|reference| unmarked_referent(region, reference))
        {
            marker.mark(region.marks(), referent);
        }
    }
}

fn clear(
    region: &Reservation,
    marker: &mut Marker,
    kinds: &[ReferenceKind],
    cleared: &mut Vec<ObjRef>,
) {
    for &kind in kinds {
        for reference in marker.discovered(kind).drain(..) {
            if let Some((_, offset)) = unmarked_referent(region, reference) {
                // SAFETY: the offset is the referent's, and null needs no barrier.
                unsafe { region.memory().store(reference, offset, 0u32) };
                cleared.push(reference);
            }
        }
    }
}
