//! A map of the used and free memory in one space of the heap, encoded as the HPSG ("heap
//! segments") chunk of the Dalvik Debug Monitor protocol, which Android's DDMS reads.
//!
//! After its header a chunk is run-length encoded. In each pair of bytes, the first is a state, and
//! the second is the length in units of 8 bytes, minus one. For example, 24 free bytes are the pair
//! `0, 2`.

use std::ops::Range;

use vm_heap::{ALIGNMENT, Heap, Shape, ShapeKind, Space};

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

/// Returns the chunk that maps the objects in `space` that survived the collection that has just
/// ended. Adjacent objects of one kind form one run, unless `object_events` is on.
///
/// # Safety
/// The heap must be reporting [`vm_heap::Event::Collected`]. No survivor can be freed then.
pub unsafe fn heap_segment(heap: &Heap, space: Space) -> Vec<u8> {
    let range = heap.extent_of(space);
    let merge = !heap.options().object_events;
    let mut chunk = HEAP_ID.to_be_bytes().to_vec();
    chunk.push(ALIGNMENT as u8);
    chunk.extend(range.start.to_be_bytes());
    // The chunk's offset within the segment is 0, because one chunk describes the whole
    // segment.
    chunk.extend(0u32.to_be_bytes());
    chunk.extend((range.len() as u32 / ALIGNMENT).to_be_bytes());

    let mut run = range.start..range.start;
    let mut run_state = FREE;
    let add_object = |object| {
        // SAFETY: no survivor is freed while the heap reports its collection.
        let state = state_of(unsafe { heap.memory().shape(object) });
        if !(merge && state == run_state && run.end == object.bits()) {
            push_run(&mut chunk, run_state, run.clone());
            push_run(&mut chunk, FREE, run.end..object.bits());
            run.start = object.bits();
            run_state = state;
        }
        // SAFETY: no survivor is freed while the heap reports its collection.
        run.end = object.bits() + unsafe { heap.size_of(object) } as u32;
    };
    // SAFETY: the range comes from `extent_of`, and the caller promises that the heap is reporting
    // a collection.
    unsafe { heap.for_each_survivor(range.clone(), add_object) };
    push_run(&mut chunk, run_state, run.clone());
    push_run(&mut chunk, FREE, run.end..range.end);
    chunk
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
fn push_run(chunk: &mut Vec<u8>, state: u8, bytes: Range<u32>) {
    let mut units = bytes.len() as u32 / ALIGNMENT;
    while units > 0 {
        let piece = units.min(LONGEST_PAIR);
        units -= piece;
        chunk.push(if units > 0 { state | CONTINUED } else { state });
        chunk.push((piece - 1) as u8);
    }
}
