//! Subtype tests in constant time, by Cohen's display and a hash table of secondary supertypes.
//!
//! A class's *display* is an array that holds the id of its superclass at each depth, from `Object`
//! at index 0 down to the class itself. A class has one superclass, so a class at depth `d` is at
//! index `d` in the display of every subclass, and in no other display. One load and one comparison
//! therefore decide the test.
//!
//! Types that can be tested in this way are *primary*. Interfaces have no fixed depth, and very
//! deep classes do not fit in the display; those types are *secondary*. Each class keeps the ids of
//! all its secondary supertypes in a hash table.
//!
//! For example, `Integer` has the display `[Object, Number, Integer]`, and `Comparable` is in its
//! hash table. `x instanceof Number` compares entry 1 of the display of `x`'s class with the id of
//! `Number`, and `x instanceof Comparable` searches the hash table.
//!
//! The tables do not list every supertype of an array type: `Comparable[]` is missing from those of
//! `Integer[]`. A test between two array types that the tables cannot decide compares the component
//! types.

use std::mem::offset_of;

use crate::meta::{Class, ClassId, ClassRef, Metadata, Slice};

/// How many levels of superclasses a display holds. Only a few exception classes lie deeper.
const PRIMARY_DEPTHS: usize = 7;
/// The index of the display's last entry, which always holds [`ClassId::NONE`]. Every secondary
/// type has this index as its [`Supertypes::slot`], so a test for such a type can look in the
/// display like any other, and never finds a match there. The value is one less than a power of
/// two, so `slot & SECONDARY` is always a valid index and needs no bounds check.
const SECONDARY: usize = PRIMARY_DEPTHS;

/// The part of a class's record that subtype tests read. Compiled code reads it too.
#[repr(C)]
pub(super) struct Supertypes {
    pub id: ClassId,
    /// This type's index in a display: every subtype has this type's id at that index of its own
    /// display. For a secondary type, the value is [`SECONDARY`].
    pub slot: u32,
    /// The ids of the primary supertypes by depth, padded with [`ClassId::NONE`].
    pub display: [ClassId; PRIMARY_DEPTHS + 1],
    /// The ids of the secondary supertypes, in a hash table with linear probing. Its length is a
    /// power of two and it is at most half full, so every search ends.
    pub secondaries: Slice<ClassId>,
    /// All direct and indirect superinterfaces. Each comes before the interfaces that it extends.
    interfaces: &'static [ClassRef],
}

/// The multiplier for Fibonacci hashing of ids: 2³² divided by the golden ratio. An id is the
/// offset of a large, aligned record, so its low bits alone would make a poor hash.
pub const ID_HASH: u32 = 0x9e37_79b9;

/// The number of low bits that are dropped from a hashed id, because they are poorly mixed.
pub const HASH_SHIFT: u32 = 16;

/// Returns the index at which the search for `id` starts, before it is reduced to a table's size.
#[inline(always)]
pub fn first_probe(id: ClassId) -> usize {
    (id.bits().wrapping_mul(ID_HASH) >> HASH_SHIFT) as usize
}

impl Supertypes {
    /// Builds the tables of the type `id` from the tables of `parent` and of its direct
    /// `interfaces`. `parent` is the type one level above it in the display, which for a class is
    /// its superclass. If `is_primary` is true, the type gets the next slot of the display,
    /// provided that one is left.
    pub fn new(
        metadata: Metadata,
        id: ClassId,
        parent: Option<ClassRef>,
        interfaces: &[ClassRef],
        is_primary: bool,
    ) -> Supertypes {
        // A type without a parent starts from these empty tables. Adding one to their `slot` wraps
        // to 0, which puts the type first in its own display.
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

        // A type that adds nothing to a table shares its parent's copy.
        let added = parent.missing_interfaces(interfaces);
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
            let mut ids: Vec<ClassId> = inherited.collect();
            ids.extend(added.iter().map(|interface| interface.id()));
            if slot == SECONDARY {
                ids.push(id);
            }
            own.secondaries = hash_table(metadata, &ids);
        }
        own
    }

    /// Returns each interface that this type does not yet implement, from among `interfaces` and
    /// all their superinterfaces.
    fn missing_interfaces(&self, interfaces: &[ClassRef]) -> Vec<ClassRef> {
        // Each interface must come before the interfaces that it extends. The list is therefore
        // built from its end: an interface that is reached along several paths is added only at the
        // last of its possible positions, after every interface that extends it.
        let mut missing = Vec::new();
        let mut seen = rustc_hash::FxHashSet::default();
        for direct in interfaces.iter().rev() {
            for &interface in direct.all_interfaces().iter().rev().chain([direct]) {
                if !self.has_secondary(interface.id()) && seen.insert(interface.id()) {
                    missing.push(interface);
                }
            }
        }
        missing.reverse();
        missing
    }

    /// Returns whether `id` is in the hash table of secondary supertypes.
    #[inline(always)]
    fn has_secondary(&self, id: ClassId) -> bool {
        let mut at = first_probe(id);
        loop {
            at &= self.secondaries.len() - 1;
            // SAFETY: the table's length is a nonzero power of two, so the masked index is in
            // bounds.
            match *unsafe { self.secondaries.get_unchecked(at) } {
                found if found == id => return true,
                ClassId::NONE => return false,
                _ => at += 1,
            }
        }
    }
}

/// Builds the hash table of secondary supertypes that holds `ids`.
fn hash_table(metadata: Metadata, ids: &[ClassId]) -> Slice<ClassId> {
    let table = metadata.store_all(std::iter::repeat_n(
        ClassId::NONE,
        (2 * ids.len()).next_power_of_two(),
    ));
    let mask = table.len() - 1;
    for &id in ids {
        let free = (first_probe(id)..)
            .map(|at| at & mask)
            .find(|&at| table[at] == ClassId::NONE)
            .expect("the table is half empty");
        table[free] = id;
    }
    Slice::new(table)
}

impl ClassRef {
    /// Returns whether this type is a subtype of `of`, as far as the tables tell. Returns `None` if
    /// both are array types and the answer depends on their component types.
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
            let are_arrays = of.is_array() && self.is_array();
            if are_arrays { None } else { Some(false) }
        }
    }

    /// Returns whether an instance of this type is an instance of `of`. A primitive type is a
    /// subtype only of itself.
    #[inline]
    pub fn is_subtype_of(self, of: ClassRef) -> bool {
        self.quick_subtype(of).unwrap_or_else(|| {
            self.component
                .zip(of.component)
                .is_some_and(|(a, b)| a.is_subtype_of(b))
        })
    }

    /// Returns all the direct and indirect superinterfaces. Each comes before the interfaces that
    /// it extends.
    pub fn all_interfaces(self) -> &'static [ClassRef] {
        self.supertypes.interfaces
    }

    /// Returns the offset in bytes, from the start of a class's record, of the display entry that a
    /// test for this type reads. A class is a subtype of this type exactly if that entry holds this
    /// type's id. Returns `None` for a secondary type.
    pub fn display_offset(self) -> Option<usize> {
        let slot = self.supertypes.slot as usize;
        if slot == SECONDARY {
            return None;
        }
        Some(offset_of!(Class, supertypes.display) + size_of::<ClassId>() * slot)
    }
}
