//! JNI references, and the tables that they index. Android calls these indirect reference tables.
//!
//! C code never sees an object's address. A reference holds a position in a table and the serial
//! number of the entry that was created there. When a reference is deleted or its frame ends, a new
//! entry at that position gets another serial number. A stale reference is therefore recognised,
//! and never reaches the wrong object.

use std::num::NonZeroU32;

use vm_heap::{ObjRef, RootSlot};

/// The number of low bits of a reference that hold its [`Kind`].
const KIND_BITS: u32 = 2;
/// The position of the serial number in a reference.
const SERIAL_SHIFT: u32 = 32;

/// The kind of a reference. The values are those of JNI's `jobjectRefType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Local = 1,
    Global = 2,
    WeakGlobal = 3,
}

/// A `jobject`. From the highest bit down, it holds a 32-bit serial number, a 30-bit position and a
/// 2-bit kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ref(pub u64);

impl Ref {
    pub const NULL: Ref = Ref(0);

    /// Returns the reference's kind, or `None` if its kind bits are zero, as they are in null.
    pub fn kind(self) -> Option<Kind> {
        [
            None,
            Some(Kind::Local),
            Some(Kind::Global),
            Some(Kind::WeakGlobal),
        ][self.0 as usize & ((1 << KIND_BITS) - 1)]
    }

    fn position(self) -> usize {
        (self.0 as u32 >> KIND_BITS) as usize
    }

    fn serial(self) -> Option<NonZeroU32> {
        NonZeroU32::new((self.0 >> SERIAL_SHIFT) as u32)
    }
}

#[derive(Default)]
struct Entry {
    /// The object. It is null if the entry is free, or is a weak one that has been cleared.
    root: RootSlot,
    /// The serial number of the entry's reference, or `None` while the entry is free.
    serial: Option<NonZeroU32>,
}

/// The start of a frame of local references. It records how many `entries` and `holes` the table
/// had when the frame was pushed.
#[derive(Clone, Copy, Default)]
struct Frame {
    entries: usize,
    holes: usize,
}

/// A table of references, organised as a stack of frames. Popping a frame deletes all references
/// that were created in it. The tables of global references never push a frame.
#[derive(Default)]
pub struct Table {
    entries: Vec<Entry>,
    /// The positions of free entries, grouped by frame. Those of the innermost frame come last.
    holes: Vec<usize>,
    frames: Vec<Frame>,
    last_serial: u32,
}

impl Table {
    /// The most references that a table holds. It is about a thousand times Android's limit, and
    /// fits in a reference's position bits.
    pub const CAPACITY: usize = 1 << 26;

    fn innermost(&self) -> Frame {
        self.frames.last().copied().unwrap_or_default()
    }

    pub fn has_room_for(&self, count: usize) -> bool {
        count <= Table::CAPACITY - self.entries.len()
    }

    /// Creates a reference to `object` in the innermost frame. Returns `None` if the table is full.
    pub fn add(&mut self, kind: Kind, object: ObjRef) -> Option<Ref> {
        if self.holes.len() == self.innermost().holes {
            if !self.has_room_for(1) {
                return None;
            }
            self.holes.push(self.entries.len());
            self.entries.push(Entry::default());
        }
        let position = self.holes.pop()?;
        self.last_serial = self.last_serial.wrapping_add(1).max(1);
        self.entries[position] = Entry {
            root: RootSlot::new(Some(object)),
            serial: NonZeroU32::new(self.last_serial),
        };
        let serial = u64::from(self.last_serial) << SERIAL_SHIFT;
        Some(Ref(serial | (position as u64) << KIND_BITS | kind as u64))
    }

    /// Returns the slot that `reference` names, or `None` if the reference is not live.
    pub fn get(&self, reference: Ref) -> Option<&RootSlot> {
        let entry = self.entries.get(reference.position())?;
        (entry.serial? == reference.serial()?).then_some(&entry.root)
    }

    /// Deletes a reference. Does nothing if the reference is not live.
    pub fn remove(&mut self, reference: Ref) {
        let position = reference.position();
        if self.get(reference).is_some() {
            self.entries[position] = Entry::default();
            // An inner frame must not reuse an outer frame's entry, because popping the inner
            // frame would not free it.
            if position >= self.innermost().entries {
                self.holes.push(position);
            }
        }
    }

    /// Returns the number of frames that have been pushed and not popped.
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Starts a new frame, and returns the depth that the table had before.
    pub fn push_frame(&mut self) -> usize {
        self.frames.push(Frame {
            entries: self.entries.len(),
            holes: self.holes.len(),
        });
        self.frames.len() - 1
    }

    /// Pops frames until `depth` of them are left, and deletes their references.
    pub fn pop_frames(&mut self, depth: usize) {
        if let Some(first) = self.frames.drain(depth..).next() {
            self.entries.truncate(first.entries);
            self.holes.truncate(first.holes);
        }
    }

    /// Returns the slots that hold an object.
    pub fn roots(&self) -> impl Iterator<Item = &RootSlot> {
        self.entries
            .iter()
            .map(|entry| &entry.root)
            .filter(|root| root.get().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(table: &mut Table) -> Ref {
        table
            .add(Kind::Local, ObjRef::from_bits(64).unwrap())
            .unwrap()
    }

    #[test]
    fn a_deleted_reference_does_not_reach_the_next_one_in_its_place() {
        let mut table = Table::default();
        let deleted = add(&mut table);
        table.remove(deleted);
        let next = add(&mut table);
        table.remove(deleted);
        assert_eq!(next.position(), deleted.position());
        assert!(table.get(deleted).is_none() && table.get(next).is_some());
    }

    #[test]
    fn walking_a_list_takes_two_entries() {
        let mut table = Table::default();
        let mut current = add(&mut table);
        for _ in 0..100 {
            let next = add(&mut table);
            table.remove(std::mem::replace(&mut current, next));
        }
        assert_eq!(table.entries.len(), 2);
    }

    #[test]
    fn a_frame_takes_its_references_with_it_even_if_outer_ones_were_deleted() {
        let mut table = Table::default();
        let [before, during, kept] = [(); 3].map(|()| add(&mut table));
        table.remove(before);
        table.push_frame();
        table.remove(during);
        let inner = [add(&mut table), add(&mut table)];
        table.pop_frames(0);
        assert!(
            inner
                .iter()
                .all(|&reference| table.get(reference).is_none())
        );
        assert!(table.get(kept).is_some());
        assert_eq!(table.roots().count(), 1);
    }
}
