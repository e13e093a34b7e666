//! String interning: the table that gives equal strings one shared `String` object.
//!
//! The table is a weak hash set, keyed by a string's characters. An entry that a string literal has
//! used is strong and lives for ever, because the code of methods holds the string's address. An
//! entry that only `String.intern` has used is dropped when its string dies.
//!
//! A lookup and its insertion happen under one lock, so two threads cannot intern different objects
//! for the same text. The lock is never held across a safepoint, so the collector can always take
//! it.
//!
//! For example, if `chars` holds `a` and `b`, `new String(chars).intern()` adds a weak entry. If
//! the literal `"ab"` is used later, it gets that same object, and the entry becomes strong.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use vm_dex::Mutf8;
use vm_heap::RootSlot;

use crate::runtime::{Chars, Env, Obj, Result};

struct Entry {
    string: RootSlot,
    /// The hash of the string's characters.
    hash: u32,
    /// Whether a literal has used the string, which makes the entry a root.
    is_literal: bool,
}

/// The interned strings of a VM.
#[derive(Default)]
pub(crate) struct InternTable(Mutex<HashTable<Entry>>);

/// Widens a stored hash to 64 bits by repeating it. Both halves must vary, because `hashbrown`
/// picks a bucket by the low bits and filters the entries by the high bits.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl InternTable {
    /// Returns the interned string with these characters. If the table has no such string, this
    /// adds `candidate` and returns it, or returns `None` if there is no candidate. If `literal` is
    /// true, the entry becomes strong.
    fn intern<'e>(
        &self,
        env: Env<'e>,
        chars: &Chars,
        candidate: Option<Obj<'e>>,
        literal: bool,
    ) -> Option<Obj<'e>> {
        let hash = FxBuildHasher.hash_one(chars) as u32;
        let mut table = self.0.lock();
        let matches = |entry: &Entry| {
            if entry.hash != hash {
                return false;
            }
            let string = env.read_own_slot(&entry.string);
            // SAFETY: the characters are borrowed only for this comparison.
            string.is_some_and(|string| unsafe { string.chars() } == *chars)
        };
        if let Some(entry) = table.find_mut(spread(hash), matches) {
            entry.is_literal |= literal;
            return env.read_own_slot(&entry.string);
        }
        let entry = Entry {
            string: RootSlot::new(Some(candidate?.raw())),
            hash,
            is_literal: literal,
        };
        table.insert_unique(spread(hash), entry, |entry| spread(entry.hash));
        candidate
    }

    /// Visits the strong entries.
    pub fn visit_literals(&self, visit: impl FnMut(&RootSlot)) {
        self.0
            .lock()
            .iter()
            .filter(|entry| entry.is_literal)
            .map(|entry| &entry.string)
            .for_each(visit);
    }

    /// Drops the weak entries whose strings have died.
    pub fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) {
        self.0
            .lock()
            .retain(|entry| entry.is_literal || survives(&entry.string));
    }
}

impl<'e> Env<'e> {
    /// Returns the interned string with this text, and keeps it alive for the life of the VM.
    pub fn literal(self, text: &Mutf8) -> Result<Obj<'e>> {
        let table = &self.vm().interned;
        let chars = Chars::from_mutf8(text);
        if let Some(string) = table.intern(self, &chars, None, true) {
            return Ok(string);
        }

        // Allocation is a safepoint, so it happens without the table's lock. Another thread may
        // intern the same text meanwhile, and then its string is the one returned.
        let string = self.string_from_chars(&chars)?;
        Ok(table
            .intern(self, &chars, Some(string), true)
            .unwrap_or(string))
    }
}

impl<'e> Obj<'e> {
    /// Implements `String.intern`.
    pub fn intern(self) -> Obj<'e> {
        let table = &self.env().vm().interned;
        // SAFETY: `InternTable::intern` runs no Java code, and does not keep the characters.
        let chars = unsafe { self.chars() };
        table
            .intern(self.env(), &chars, Some(self), false)
            .unwrap_or(self)
    }
}
