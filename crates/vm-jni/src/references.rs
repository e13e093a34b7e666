//! References, and the tables that they point into.
//!
//! A reference is a position in a table and a serial number, so one that has been deleted, or has outlived its frame,
//! is recognised and does not reach whatever has its place now.

use std::num::NonZeroU32;

use vm_heap::{ObjRef, RootSlot};

/// The numbers are those of `jobjectRefType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Local = 1,
    Global = 2,
    WeakGlobal = 3,
}

/// A `jobject`: the serial number in the upper half, then the position, then two bits for the kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ref(pub u64);

impl Ref {
    pub const NULL: Ref = Ref(0);

    /// `None` for null, and for some of what never was a reference.
    pub fn kind(self) -> Option<Kind> {
        [
            None,
            Some(Kind::Local),
            Some(Kind::Global),
            Some(Kind::WeakGlobal),
        ][self.0 as usize & 3]
    }

    fn position(self) -> usize {
        (self.0 as u32 >> 2) as usize
    }

    fn serial(self) -> Option<NonZeroU32> {
        NonZeroU32::new((self.0 >> 32) as u32)
    }
}

#[derive(Default)]
struct Entry {
    /// Null in a weak entry that has been cleared.
    root: RootSlot,
    /// `None` while the entry is free.
    serial: Option<NonZeroU32>,
}

/// Where a frame of local references begins.
#[derive(Clone, Copy, Default)]
struct Frame {
    entries: usize,
    holes: usize,
}

/// A stack of frames, of which the tables of global references use only the outermost.
#[derive(Default)]
pub struct Table {
    entries: Vec<Entry>,
    /// The free entries of each frame in turn.
    holes: Vec<usize>,
    frames: Vec<Frame>,
    last_serial: u32,
}

impl Table {
    /// A thousand times what Android allows, and well within a reference's bits.
    pub const CAPACITY: usize = 1 << 26;

    fn innermost(&self) -> Frame {
        self.frames.last().copied().unwrap_or_default()
    }

    pub fn has_room_for(&self, count: usize) -> bool {
        count <= Table::CAPACITY - self.entries.len()
    }

    /// `None` if the table is full.
    pub fn add(&mut self, kind: Kind, object: ObjRef) -> Option<Ref> {
        if self.holes.len() == self.innermost().holes {
            self.has_room_for(1)
                .then(|| self.holes.push(self.entries.len()))?;
            self.entries.push(Entry::default());
        }
        let position = self.holes.pop()?;
        self.last_serial = self.last_serial.wrapping_add(1).max(1);
        self.entries[position] = Entry {
            root: RootSlot::new(Some(object)),
            serial: NonZeroU32::new(self.last_serial),
        };
        Some(Ref(u64::from(self.last_serial) << 32
            | (position as u64) << 2
            | kind as u64))
    }

    /// `None` unless the reference is live.
    pub fn get(&self, reference: Ref) -> Option<&RootSlot> {
        let entry = self.entries.get(reference.position())?;
        (entry.serial? == reference.serial()?).then_some(&entry.root)
    }

    /// Does nothing unless the reference is live.
    pub fn remove(&mut self, reference: Ref) {
        let position = reference.position();
        if self.get(reference).is_some() {
            self.entries[position] = Entry::default();
            // An outer frame's entry must not go to an inner frame, whose end would not free it.
            self.holes
                .extend((position >= self.innermost().entries).then_some(position));
        }
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Returns the depth that it had.
    pub fn push_frame(&mut self) -> usize {
        self.frames.push(Frame {
            entries: self.entries.len(),
            holes: self.holes.len(),
        });
        self.frames.len() - 1
    }

    /// Frees the frames beyond `depth`.
    pub fn pop_frames(&mut self, depth: usize) {
        if let Some(first) = self.frames.drain(depth..).next() {
            self.entries.truncate(first.entries);
            self.holes.truncate(first.holes);
        }
    }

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
