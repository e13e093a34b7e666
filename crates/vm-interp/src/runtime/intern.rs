//! Interned strings. A literal lives for ever, since code holds its address; the others are weak.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use vm_dex::Mutf8;
use vm_heap::RootSlot;

use crate::runtime::{Chars, Env, Obj, Result};

struct Entry {
    string: RootSlot,
    hash: u32,
    is_literal: bool,
}

/// Its lock is never held across a safepoint.
#[derive(Default)]
pub(crate) struct InternTable(Mutex<HashTable<Entry>>);

/// The table takes its tags from a hash's high bits, and its places from the low ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl InternTable {
    /// The interned string with these characters. If there is none, `candidate` becomes it.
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
            entry.hash == hash
                && env
                    .read_own_slot(&entry.string)
                    .is_some_and(|string| string.chars() == *chars)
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

    pub fn visit_literals(&self, visit: impl FnMut(&RootSlot)) {
        self.0
            .lock()
            .iter()
            .filter(|entry| entry.is_literal)
            .map(|entry| &entry.string)
            .for_each(visit);
    }

    pub fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) {
        self.0
            .lock()
            .retain(|entry| entry.is_literal || survives(&entry.string));
    }
}

impl<'e> Env<'e> {
    /// The interned string with this text, which from now on is never collected.
    pub fn literal(self, text: &Mutf8) -> Result<Obj<'e>> {
        let (table, chars) = (&self.vm().interned, Chars::from_mutf8(text));
        if let Some(string) = table.intern(self, &chars, None, true) {
            return Ok(string);
        }
        let string = self.string_from_chars(&chars)?;
        Ok(table
            .intern(self, &chars, Some(string), true)
            .unwrap_or(string))
    }
}

impl<'e> Obj<'e> {
    /// `String.intern`
    pub fn intern(self) -> Obj<'e> {
        self.env()
            .vm()
            .interned
            .intern(self.env(), &self.chars(), Some(self), false)
            .unwrap_or(self)
    }
}
