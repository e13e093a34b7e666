//! The heap verifier behind `--verify-heap`. It runs with threads stopped, and a failure is a fatal
//! error.
//!
//! Its reports use Dalvik's words: a *white* object is unmarked, and a *gray* object is a marked
//! one that refers strongly to a white one.

use std::fmt::Write;

use super::{HeapView, Session};
use crate::arena::cards::ModUnion;
use crate::host::{FatalError, Host, RootKind};
use crate::object::shape::{Shape, ShapeKind};
use crate::object::{DATA_OFFSET, ObjRef, REF_SIZE};

impl Session<'_> {
    /// Checks that every root, and every reference in a live object, is null or a valid object. The
    /// world must be stopped.
    pub fn verify_references(&self) {
        let verifier = self.verifier();
        verifier.check_roots();
        let checked = verifier.check_objects();
        self.collector.history.lock().objects_verified += checked;
    }

    /// Checks that each gray object is on a card that will be scanned. The world must be stopped,
    /// and the mark stack empty.
    pub(super) fn verify_cards(&self, mod_union: &ModUnion) {
        let verifier = self.verifier();
        self.arena
            .marks()
            .for_each(0..self.allocator.frontier(), |object| {
                verifier.check_cards_of(object, mod_union);
            });
    }

    fn verifier(&self) -> Verifier<'_> {
        // SAFETY: the verifier lasts for one check, and checks are made only inside a pause.
        let view = unsafe { HeapView::new(self) };
        Verifier {
            session: self,
            view,
        }
    }
}

/// The state of one check of the stopped heap.
struct Verifier<'a> {
    session: &'a Session<'a>,
    view: HeapView<'a>,
}

impl Verifier<'_> {
    fn check_roots(&self) {
        // A bad root is reported only after the visit. The report looks up a thread's name, which
        // needs a lock that the host may hold while it visits the roots.
        let mut bad_root = None;
        self.view.for_each_root(|root, kind| {
            if bad_root.is_none() && !self.view.contains(root) {
                bad_root = Some((root, kind));
            }
        });
        if let Some((root, kind)) = bad_root {
            let holder = describe_root(self.session.host, kind);
            self.fail(format!(
                "Verify failed, a root ({holder}) holds {root}, which is not an object\n"
            ));
        }
    }

    /// Checks the class word and the references of every live object, and returns how many objects
    /// there are.
    fn check_objects(&self) -> usize {
        let mut checked = 0;
        self.view.for_each_object(|object| {
            checked += 1;
            if self.view.class_word(object) == 0 {
                self.fail(format!("Verify failed, object {object} has no class\n"));
            }
            self.view.for_each_reference(object, |_, target| {
                if !self.view.contains(target) {
                    let headline =
                        format!("object {object} refers to {target}, which is not an object");
                    self.fail_on_object(&headline, object, "");
                }
            });
        });
        checked
    }

    /// Checks that each slot of the marked `object` that holds a white object lies on a card that
    /// will be scanned.
    fn check_cards_of(&self, object: ObjRef, mod_union: &ModUnion) {
        self.view.for_each_reference(object, |offset, target| {
            if !self.is_white(object, offset, target) {
                return;
            }
            // For a store to an array, the write barrier dirties the element's card. For a store to
            // a field, it dirties the card of the object's header.
            let mut address = object.bits();
            if self.is_array(object) {
                address += offset as u32;
            }
            if self.session.arena.cards().is_clean(address) && !mod_union.contains(address) {
                let headline = format!("object {object} is gray and on an unmarked card");
                self.fail_on_object(&headline, object, &self.describe_white_targets(object));
            }
        });
    }

    fn shape(&self, object: ObjRef) -> &Shape {
        // SAFETY: `checked` returns only live objects.
        unsafe { self.session.arena.memory().shape(self.view.checked(object)) }
    }

    fn is_array(&self, object: ObjRef) -> bool {
        self.shape(object).kind() == ShapeKind::ReferenceArray
    }

    /// Returns whether `target`, which `object` holds at `offset`, is unmarked and held strongly.
    fn is_white(&self, object: ObjRef, offset: usize, target: ObjRef) -> bool {
        if !self.view.contains(target) || self.session.arena.marks().get(target.bits()) {
            return false;
        }
        let referent = self.shape(object).referent();
        referent.is_none_or(|(_, referent_offset)| referent_offset != offset)
    }

    fn class_name(&self, object: ObjRef) -> String {
        // SAFETY: the class word has just been read from the header of an object.
        unsafe { self.session.host.class_name(self.view.class_word(object)) }
    }

    /// Fails with a report of `object`, its references, the lines in `details`, and everything that
    /// refers to it.
    #[cold]
    fn fail_on_object(&self, headline: &str, object: ObjRef, details: &str) -> ! {
        let class = self.class_name(object);
        let size = self.view.size(object);
        let mut report = format!(
            "Verify failed, {headline}\n----- object {object} ({class}, {size} bytes) -----\n"
        );
        self.view.for_each_reference(object, |offset, target| {
            let name = if self.is_array(object) {
                format!("[{}]", (offset - DATA_OFFSET) / REF_SIZE)
            } else {
                // SAFETY: `object` is allocated, and nothing is freed while the verifier runs.
                unsafe { self.session.host.field_name(object, offset) }
            };
            let _ = writeln!(report, "  {name} = {target}");
        });
        report += details;
        report += &self.describe_referrers(object);
        self.fail(report)
    }

    /// Returns a line for each white object that `object` refers to.
    fn describe_white_targets(&self, object: ObjRef) -> String {
        let mut targets = Vec::new();
        self.view.for_each_reference(object, |offset, target| {
            if self.is_white(object, offset, target) {
                targets.push(target);
            }
        });
        targets.sort_unstable();
        targets.dedup();

        let mut lines = String::new();
        for target in targets {
            let _ = writeln!(
                lines,
                "object {target} is white ({})",
                self.class_name(target)
            );
        }
        lines
    }

    /// Returns a line for each root and each object that refers to `object`.
    fn describe_referrers(&self, object: ObjRef) -> String {
        let mut roots = Vec::new();
        self.view.for_each_root(|root, kind| {
            if root == object {
                roots.push(kind);
            }
        });

        let mut lines = String::new();
        for kind in roots {
            let root = describe_root(self.session.host, kind);
            let _ = writeln!(lines, "Found {object} in a root ({root})");
        }
        self.view.for_each_object(|holder| {
            let mut holds = false;
            self.view
                .for_each_reference(holder, |_, target| holds |= target == object);
            if holds {
                let class = self.class_name(holder);
                let _ = writeln!(lines, "Found {object} in the heap @ {holder} ({class})");
            }
        });
        if lines.is_empty() {
            return format!("Nothing refers to {object}\n");
        }
        lines
    }

    fn fail(&self, report: String) -> ! {
        self.session
            .host
            .fatal_error(&FatalError::VerificationFailed { report })
    }
}

/// Returns the words by which a report names a root of this kind.
fn describe_root(host: &dyn Host, kind: RootKind) -> String {
    match kind {
        RootKind::Frame { thread, .. }
        | RootKind::ThreadObject { thread }
        | RootKind::Local { thread }
        | RootKind::Monitor { thread } => format!("thread \"{}\"", host.thread_name(thread)),
        RootKind::JniGlobal => "JNI global".into(),
        RootKind::Class => "class".into(),
        RootKind::InternedString => "interned string".into(),
        RootKind::Finalizing => "finalizing".into(),
        RootKind::ReferenceCleanup => "reference cleanup".into(),
        RootKind::VmInternal => "VM internal".into(),
    }
}
