//! The map of a space, encoded as the HPSG ("heap segments") chunk of the Dalvik Debug Monitor
//! protocol, which Android's DDMS reads.
//!
//! After its header a chunk is run-length encoded. In each pair of bytes, the first is a state, and
//! the second is the length in units of 8 bytes, minus one. For example, 24 free bytes are the pair
//! `0, 2`.

use std::ops::Range;

use super::Heap;
use crate::event::Space;
use crate::object::shape::{Shape, ShapeKind};
use crate::object::{ALIGNMENT, HeapAddr};

const HEAP_ID: u32 = 1;

// The low three bits of a state say whether the memory is in use. The next bits give the kind of
// object.
const FREE: u8 = 0;
const IN_USE: u8 = 1;
const KIND_SHIFT: u32 = 3;
const KIND_OBJECT: u8 = 0;
const KIND_CLASS: u8 = 1;
/// The kind of an array of bytes. The kinds for elements of 2, 4 and 8 bytes follow it.
const KIND_BYTE_ARRAY: u8 = 2;
/// The bit that is set in a state if the next pair continues the same run.
const CONTINUED: u8 = 0x80;
/// The most units that one pair can describe.
const LONGEST_PAIR: u32 = 256;

impl Heap {
    /// Returns one chunk for each space, which maps the survivors of the collection that has just
    /// ended. Adjacent objects of one kind form one run, unless `object_events` is on.
    ///
    /// # Safety
    /// It may be called only while [`Event::Collected`](crate::Event::Collected) is being reported.
    /// The marks are complete then, and no marked object can be freed.
    pub unsafe fn segments(&self) -> [(Space, Vec<u8>); 2] {
        let zygote_end = self.allocator.zygote_end();
        // SAFETY: no marked object can be freed while the collection is being reported.
        unsafe {
            [
                (Space::Zygote, self.segment(0..zygote_end)),
                (
                    Space::App,
                    self.segment(zygote_end..self.allocator.frontier()),
                ),
            ]
        }
    }

    /// # Safety
    /// Every marked object must stay live during the call.
    unsafe fn segment(&self, range: Range<HeapAddr>) -> Vec<u8> {
        let merge = !self.options().object_events;
        let mut chunk = HEAP_ID.to_be_bytes().to_vec();
        chunk.push(ALIGNMENT as u8);
        chunk.extend(range.start.to_be_bytes());
        // The chunk's offset within the segment is 0, because one chunk describes the whole
        // segment.
        chunk.extend(0u32.to_be_bytes());
        chunk.extend((range.len() as u32 / ALIGNMENT).to_be_bytes());

        let mut run = range.start..range.start;
        let mut run_state = FREE;
        self.arena.marks().for_each(range.clone(), |object| {
            // SAFETY: the caller promises that marked objects are live.
            let state = state_of(unsafe { self.memory().shape(object) });
            if !(merge && state == run_state && run.end == object.bits()) {
                push_run(&mut chunk, run_state, run.clone());
                push_run(&mut chunk, FREE, run.end..object.bits());
                run.start = object.bits();
                run_state = state;
            }
            // SAFETY: the caller promises that marked objects are live.
            run.end = object.bits() + unsafe { self.size_of(object) } as u32;
        });
        push_run(&mut chunk, run_state, run.clone());
        push_run(&mut chunk, FREE, run.end..range.end);
        chunk
    }
}

/// Returns the state byte for an object of this shape.
fn state_of(shape: &Shape) -> u8 {
    let kind = match shape.kind() {
        ShapeKind::Instance | ShapeKind::Reference => KIND_OBJECT,
        ShapeKind::Mirror => KIND_CLASS,
        ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray => {
            KIND_BYTE_ARRAY + shape.element_shift() as u8
        }
    };
    kind << KIND_SHIFT | IN_USE
}

/// Appends the pairs that describe `bytes`. An empty range has none.
fn push_run(chunk: &mut Vec<u8>, state: u8, bytes: Range<HeapAddr>) {
    let mut units = bytes.len() as u32 / ALIGNMENT;
    while units > 0 {
        let piece = units.min(LONGEST_PAIR);
        units -= piece;
        chunk.push(if units > 0 { state | CONTINUED } else { state });
        chunk.push((piece - 1) as u8);
    }
}
