//! Subtype tests in constant time.
//!
//! A class near the root is *primary*: each of its subtypes has it at the same depth of a small display. Interfaces
//! and deeper classes are *secondary*, and are in a hash table. A secondary array type is tested by its elements.

use std::mem::offset_of;

use crate::meta::{Class, ClassId, ClassRef, Metadata, Slice};

/// Deep enough for all but a few exception classes.
const PRIMARY_DEPTHS: usize = 7;
/// The display's last entry, which is always 0: where a secondary type looks for itself, and fails.
const SECONDARY: usize = PRIMARY_DEPTHS;

#[repr(C)]
pub(super) struct Supertypes {
    pub id: ClassId,
    /// This type's place in the displays of its subtypes.
    pub slot: u32,
    pub display: [ClassId; PRIMARY_DEPTHS + 1],
    /// Open addressing over a power of two, at most half full.
    pub secondaries: Slice<ClassId>,
    /// Every superinterface, each before its own superinterfaces.
    interfaces: &'static [ClassRef],
}

/// Records are a few hundred bytes apart, so the low bits of their ids say little.
pub const ID_HASH: u32 = 0x9e37_79b9;

#[inline(always)]
fn home(id: ClassId) -> usize {
    (id.bits().wrapping_mul(ID_HASH) >> 16) as usize
}

impl Supertypes {
    /// `parent` is the type above this one in the display. `is_primary` says whether its depth alone decides.
    pub fn new(
        metadata: Metadata,
        id: ClassId,
        parent: Option<ClassRef>,
        interfaces: &[ClassRef],
        is_primary: bool,
    ) -> Supertypes {
        let root = Supertypes {
            id: ClassId::NONE,
            slot: u32::MAX,
            display: [ClassId::NONE; _],
            secondaries: Slice::new(&[ClassId::NONE]),
            interfaces: &[],
        };
        let parent = parent.map_or(&root, |parent| &parent.0.supertypes);
        let slot = if is_primary {
            (parent.slot.wrapping_add(1) as usize).min(SECONDARY)
        } else {
            SECONDARY
        };
        let mut own = Supertypes {
            id,
            slot: slot as u32,
            ..*parent
        };
        if slot != SECONDARY {
            own.display[slot] = id;
        }

        let mut added = Vec::new();
        let reachable = interfaces
            .iter()
            .rev()
            .flat_map(|direct| direct.all_interfaces().iter().rev().chain([direct]));
        let mut seen = rustc_hash::FxHashSet::default();
        added.extend(reachable.filter(|interface| {
            !parent.has_secondary(interface.id()) && seen.insert(interface.id())
        }));
        added.reverse();
        if !added.is_empty() {
            let all: Vec<ClassRef> = added.iter().chain(parent.interfaces).copied().collect();
            own.interfaces = metadata.store_all(all.into_iter());
        }
        if !added.is_empty() || slot == SECONDARY {
            let inherited = parent
                .secondaries
                .iter()
                .copied()
                .filter(|&id| id != ClassId::NONE);
            let ids = inherited.chain(added.iter().map(|interface| interface.id()));
            own.secondaries = hash_table(
                metadata,
                &ids.chain((slot == SECONDARY).then_some(id))
                    .collect::<Vec<_>>(),
            );
        }
        own
    }

    #[inline(always)]
    fn has_secondary(&self, id: ClassId) -> bool {
        let mut at = home(id);
        loop {
            at &= self.secondaries.len() - 1;
            // SAFETY: the table is never empty, and its length is a power of two.
            match *unsafe { self.secondaries.get_unchecked(at) } {
                found if found == id => return true,
                ClassId::NONE => return false,
                _ => at += 1,
            }
        }
    }
}

fn hash_table(metadata: Metadata, ids: &[ClassId]) -> Slice<ClassId> {
    let table = metadata.store_all(std::iter::repeat_n(
        ClassId::NONE,
        (2 * ids.len()).next_power_of_two(),
    ));
    let mask = table.len() - 1;
    for &id in ids {
        let free = (home(id)..)
            .map(|at| at & mask)
            .find(|&at| table[at] == ClassId::NONE)
            .expect("the table is half empty");
        table[free] = id;
    }
    Slice::new(table)
}

impl ClassRef {
    /// `None` if the answer depends on the element types of two arrays.
    #[inline(always)]
    pub fn quick_subtype(self, of: ClassRef) -> Option<bool> {
        let slot = of.supertypes.slot as usize & SECONDARY;
        if self.supertypes.display[slot] == of.id() {
            Some(true)
        } else if slot != SECONDARY {
            Some(false)
        } else if self.supertypes.has_secondary(of.id()) {
            Some(true)
        } else {
            (!of.is_array() || !self.is_array()).then_some(false)
        }
    }

    /// Whether an instance of this type is an instance of `of`. A primitive type is a subtype only of itself.
    #[inline]
    pub fn is_subtype_of(self, of: ClassRef) -> bool {
        self.quick_subtype(of).unwrap_or_else(|| {
            self.component
                .zip(of.component)
                .is_some_and(|(a, b)| a.is_subtype_of(b))
        })
    }

    /// Every superinterface, each before its own superinterfaces.
    pub fn all_interfaces(self) -> &'static [ClassRef] {
        self.supertypes.interfaces
    }

    /// For a primary type: where the class of each of its instances, and no other class, holds this one's id.
    pub fn display_offset(self) -> Option<usize> {
        let slot = self.supertypes.slot as usize;
        (slot != SECONDARY).then_some(offset_of!(Class, supertypes.display) + 4 * slot)
    }
}
