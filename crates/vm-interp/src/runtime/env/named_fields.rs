//! A per-thread cache of the fields that native methods look up by name.
//!
//! A lookup compares the name with strings in the dex file, which is too slow for every call of
//! [`Obj::get`](super::Obj::get). The cache is direct-mapped. Its key is the class and the address
//! of the name, which is a string literal, so a hit compares no characters.

use std::cell::Cell;

use crate::meta::{ClassRef, Field};

/// The size of the cache. It is small because every thread has one, and a miss only repeats the
/// lookup.
const ENTRIES: usize = 32;

/// One thread's cache.
#[derive(Default)]
pub(crate) struct NamedFields([Cell<Option<Entry>>; ENTRIES]);

#[derive(Clone, Copy)]
struct Entry {
    class: ClassRef,
    name: &'static str,
    field: &'static Field,
}

impl NamedFields {
    /// Returns the same field as [`ClassRef::field`], from the cache if possible.
    #[inline]
    #[track_caller]
    pub fn find(&self, class: ClassRef, name: &'static str) -> &'static Field {
        // A class id is the offset of an aligned record, so its lowest bits do not vary.
        let hash = name.as_ptr().addr() ^ (class.id().bits() as usize / 8);
        let place = &self.0[hash % ENTRIES];
        if let Some(entry) = place.get()
            && entry.class == class
            && std::ptr::eq(entry.name, name)
        {
            return entry.field;
        }
        let field = class.field(name);
        place.set(Some(Entry { class, name, field }));
        field
    }
}
