//! Subtype tests in constant time.
//!
//! A class near the root is *primary*: each of its subtypes has it at the same depth of a small display. Interfaces
//! and deeper classes are *secondary*, and are in a hash table. A secondary array type is tested by its elements.

use std::mem::offset_of;

use crate::meta::{Class, Metadata, Slice};

/// Deep enough for all but a few exception classes.
const PRIMARY_DEPTHS: usize = 7;
/// The display's last entry, which is always 0: where a secondary type looks for itself, and fails.
const SECONDARY: usize = PRIMARY_DEPTHS;

#[repr(C)]
pub(super) struct Supertypes {
    pub word: u32,
    /// This type's place in the displays of its subtypes.
    pub slot: u32,
    pub display: [u32; PRIMARY_DEPTHS + 1],
    /// Open addressing over a power of two, at most half full.
    pub secondaries: Slice<u32>,
    /// Every superinterface, each before its own superinterfaces.
    interfaces: &'static [&'static Class],
}

/// Records are a few hundred bytes apart, so the low bits of their words say little.
pub const WORD_HASH: u32 = 0x9e37_79b9;

#[inline(always)]
fn home(word: u32) -> usize {
    (word.wrapping_mul(WORD_HASH) >> 16) as usize
}

impl Supertypes {
    /// `parent` is the type above this one in the display. `is_primary` says whether its depth alone decides.
    pub fn new(
        metadata: Metadata,
        word: u32,
        parent: Option<&'static Class>,
        interfaces: &[&'static Class],
        is_primary: bool,
    ) -> Supertypes {
        let root = Supertypes {
            word: 0,
            slot: u32::MAX,
            display: [0; _],
            secondaries: Slice::new(&[0]),
            interfaces: &[],
        };
        let parent = parent.map_or(&root, |parent| &parent.supertypes);
        let slot = if is_primary {
            (parent.slot.wrapping_add(1) as usize).min(SECONDARY)
        } else {
            SECONDARY
        };
        let mut own = Supertypes {
            word,
            slot: slot as u32,
            ..*parent
        };
        if slot != SECONDARY {
            own.display[slot] = word;
        }

        let mut added = Vec::new();
        let reachable = interfaces
            .iter()
            .rev()
            .flat_map(|direct| direct.all_interfaces().iter().rev().chain([direct]));
        let mut seen = rustc_hash::FxHashSet::default();
        added.extend(reachable.filter(|interface| {
            !parent.has_secondary(interface.word()) && seen.insert(interface.word())
        }));
        added.reverse();
        if !added.is_empty() {
            let all: Vec<&Class> = added.iter().chain(parent.interfaces).copied().collect();
            own.interfaces = metadata.store_all(all.into_iter());
        }
        if !added.is_empty() || slot == SECONDARY {
            let inherited = parent.secondaries.iter().copied().filter(|&word| word != 0);
            let words = inherited.chain(added.iter().map(|interface| interface.word()));
            own.secondaries = hash_table(
                metadata,
                &words
                    .chain((slot == SECONDARY).then_some(word))
                    .collect::<Vec<_>>(),
            );
        }
        own
    }

    #[inline(always)]
    fn has_secondary(&self, word: u32) -> bool {
        let mut at = home(word);
        loop {
            at &= self.secondaries.len() - 1;
            // SAFETY: the table is never empty, and its length is a power of two.
            match *unsafe { self.secondaries.get_unchecked(at) } {
                found if found == word => return true,
                0 => return false,
                _ => at += 1,
            }
        }
    }
}

fn hash_table(metadata: Metadata, words: &[u32]) -> Slice<u32> {
    let table = metadata.store_all(std::iter::repeat_n(
        0,
        (2 * words.len()).next_power_of_two(),
    ));
    let mask = table.len() - 1;
    for &word in words {
        let free = (home(word)..)
            .map(|at| at & mask)
            .find(|&at| table[at] == 0)
            .expect("the table is half empty");
        table[free] = word;
    }
    Slice::new(table)
}

impl Class {
    /// `None` if the answer depends on the element types of two arrays.
    #[inline(always)]
    pub fn quick_subtype(&self, of: &Class) -> Option<bool> {
        let slot = of.supertypes.slot as usize & SECONDARY;
        if self.supertypes.display[slot] == of.word() {
            Some(true)
        } else if slot != SECONDARY {
            Some(false)
        } else if self.supertypes.has_secondary(of.word()) {
            Some(true)
        } else {
            (!of.is_array() || !self.is_array()).then_some(false)
        }
    }

    /// Whether an instance of this type is an instance of `of`. A primitive type is a subtype only of itself.
    #[inline]
    pub fn is_subtype_of(&self, of: &Class) -> bool {
        self.quick_subtype(of).unwrap_or_else(|| {
            self.component
                .zip(of.component)
                .is_some_and(|(a, b)| a.is_subtype_of(b))
        })
    }

    /// Every superinterface, each before its own superinterfaces.
    pub fn all_interfaces(&self) -> &'static [&'static Class] {
        self.supertypes.interfaces
    }

    /// For a primary type: where the class of each of its instances, and no other class, holds this one's word.
    pub fn display_offset(&self) -> Option<usize> {
        let slot = self.supertypes.slot as usize;
        (slot != SECONDARY).then_some(offset_of!(Class, supertypes.display) + 4 * slot)
    }
}
