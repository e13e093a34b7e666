//! The fields that a thread's natives have lately asked for by name. A search compares strings of the dex file.

use std::cell::Cell;

use crate::meta::{ClassRef, Field};

const ENTRIES: usize = 32;

#[derive(Default)]
pub(crate) struct NamedFields([Cell<Option<Entry>>; ENTRIES]);

#[derive(Clone, Copy)]
struct Entry {
    class: ClassRef,
    name: &'static str,
    field: &'static Field,
}

impl NamedFields {
    /// As [`ClassRef::field`].
    #[inline]
    #[track_caller]
    pub fn find(&self, class: ClassRef, name: &'static str) -> &'static Field {
        let place = &self.0[(name.as_ptr().addr() ^ (class.id().bits() as usize / 8)) % ENTRIES];
        if let Some(entry) = place
            .get()
            .filter(|entry| entry.class == class && std::ptr::eq(entry.name, name))
        {
            return entry.field;
        }
        let field = class.field(name);
        place.set(Some(Entry { class, name, field }));
        field
    }
}
