//! The heap's checker. Threads are suspended, and every object has its live bit. A breach ends the process.

use std::fmt::Write;

use crate::cards::ModUnion;
use crate::heap::Heap;
use crate::host::{Host, RootKind};
use crate::object::{DATA_OFFSET, ObjRef};
use crate::shape::ShapeKind;

impl Heap {
    /// Checks that every root, and every reference in a live object, is null or a valid object.
    pub(crate) fn verify_references(&self, host: &dyn Host) {
        let mut bad_root = None;
        self.visit_roots(host, &mut |slot, kind| {
            bad_root = bad_root.or(slot
                .get()
                .filter(|root| !self.is_valid(root.bits()))
                .map(|root| (root, kind)));
        });
        if let Some((root, kind)) = bad_root {
            host.abort(&format!(
                "Verify failed, a root ({}) holds {root}, which is not an object\n",
                describe(host, kind)
            ));
        }
        let mut checked = 0;
        self.region.live().for_each(0..self.frontier(), |object| {
            checked += 1;
            // SAFETY: every live object has a header.
            if unsafe { self.memory().shape_word(object) } == 0 {
                host.abort(&format!("Verify failed, object {object} has no class\n"));
            }
            self.references_in(object, |_, target| {
                if !self.is_valid(target.bits()) {
                    let headline =
                        format!("object {object} refers to {target}, which is not an object");
                    self.fail(host, &headline, object, false);
                }
            });
        });
        self.state.lock().history.objects_verified += checked;
    }

    /// Checks that each marked object that refers to an unmarked one ("gray") is on a card that will be scanned. The
    /// mark stack is empty, so only a referent is exempt.
    pub(crate) fn verify_cards(&self, host: &dyn Host, mod_union: &ModUnion) {
        let (marks, cards) = (self.region.marks(), self.region.cards());
        marks.for_each(0..self.frontier(), |object| {
            self.references_in(object, |offset, target| {
                if self.is_white(object, offset, target) {
                    let place = object.bits()
                        + if self.is_array(object) {
                            offset as u32
                        } else {
                            0
                        };
                    if cards.is_clean(place) && !mod_union.contains(place) {
                        self.fail(
                            host,
                            &format!("object {object} is gray and on an unmarked card"),
                            object,
                            true,
                        );
                    }
                }
            });
        });
    }

    fn references_in(&self, object: ObjRef, visit: impl FnMut(usize, ObjRef)) {
        // SAFETY: the checker takes objects only from the bitmaps.
        unsafe { self.memory().for_each_reference(object, visit) }
    }

    fn is_array(&self, object: ObjRef) -> bool {
        // SAFETY: as above.
        unsafe { self.memory().shape(object) }.kind() == ShapeKind::ReferenceArray
    }

    /// Whether the slot at `offset` holds an unmarked object strongly.
    fn is_white(&self, object: ObjRef, offset: usize, target: ObjRef) -> bool {
        // SAFETY: as above.
        let is_referent = || {
            unsafe { self.memory().shape(object) }
                .referent()
                .is_some_and(|(_, at)| at == offset)
        };
        self.is_valid(target.bits()) && !self.region.marks().get(target.bits()) && !is_referent()
    }

    /// Prints `object`, its references, its white targets if asked, and everything that refers to it.
    #[cold]
    fn fail(&self, host: &dyn Host, headline: &str, object: ObjRef, name_white: bool) -> ! {
        // SAFETY: only objects with live bits are named.
        let class_of = |object| host.class_name(unsafe { self.memory().shape_word(object) });
        // SAFETY: as above.
        let size = unsafe { self.size_of(object) };
        let mut report = format!(
            "Verify failed, {headline}\n----- object {object} ({}, {size} bytes) -----\n",
            class_of(object)
        );
        let mut white = Vec::new();
        self.references_in(object, |offset, target| {
            let name = match self.is_array(object) {
                true => format!("[{}]", (offset - DATA_OFFSET) / 4),
                false => host.field_name(object, offset),
            };
            let _ = writeln!(report, "  {name} = {target}");
            if name_white && self.is_white(object, offset, target) {
                white.push(target);
            }
        });
        white.sort_unstable();
        white.dedup();
        report.extend(
            white
                .into_iter()
                .map(|target| format!("object {target} is white ({})\n", class_of(target))),
        );

        let mut roots = Vec::new();
        self.visit_roots(host, &mut |slot, kind| {
            roots.extend((slot.get() == Some(object)).then_some(kind))
        });
        let mut places: Vec<String> = roots
            .into_iter()
            .map(|kind| format!("a root ({})", describe(host, kind)))
            .collect();
        self.region.live().for_each(0..self.frontier(), |holder| {
            let mut holds = false;
            self.references_in(holder, |_, target| holds |= target == object);
            places.extend(holds.then(|| format!("the heap @ {holder} ({})", class_of(holder))));
        });
        if places.is_empty() {
            let _ = writeln!(report, "Nothing refers to {object}");
        }
        report.extend(
            places
                .iter()
                .map(|place| format!("Found {object} in {place}\n")),
        );
        host.abort(&report)
    }
}

fn describe(host: &dyn Host, kind: RootKind) -> String {
    match kind {
        RootKind::Frame { thread, .. }
        | RootKind::ThreadObject { thread }
        | RootKind::Local { thread }
        | RootKind::Monitor { thread } => {
            return format!("thread \"{}\"", host.thread_name(thread));
        }
        RootKind::JniGlobal => "JNI global",
        RootKind::Class => "class",
        RootKind::InternedString => "interned string",
        RootKind::Finalizing => "finalizing",
        RootKind::ReferenceCleanup => "reference cleanup",
        RootKind::VmInternal => "VM internal",
    }
    .into()
}
