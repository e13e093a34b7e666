//! The map of a space, as the HPSG chunk that Android's DDMS reads.

use std::ops::Range;

use crate::event::Space;
use crate::heap::Heap;
use crate::object::ALIGNMENT;
use crate::shape::ShapeKind;

const HEAP_ID: u32 = 1;
const FREE: u8 = 0;
const IN_USE: u8 = 1;
/// Set in each pair of a split run but the last.
const CONTINUED: u8 = 0x80;
/// The most units that one pair can describe.
const LONGEST_PAIR: u32 = 256;

impl Heap {
    /// One chunk for each space, mapping the survivors of the collection that has just ended. Like neighbours are
    /// merged, except under `object_events`.
    ///
    /// # Safety
    /// Call it only while [`Event::Collected`](crate::Event::Collected) is being reported: the marks are complete
    /// then, and no marked object can be freed.
    pub unsafe fn segments(&self) -> [(Space, Vec<u8>); 2] {
        let zygote_end = self.state.lock().spaces.zygote_end();
        [
            (Space::Zygote, self.segment(0..zygote_end)),
            (Space::App, self.segment(zygote_end..self.frontier())),
        ]
    }

    fn segment(&self, range: Range<u32>) -> Vec<u8> {
        let merge = !self.options().object_events;
        let mut chunk = HEAP_ID.to_be_bytes().to_vec();
        chunk.push(ALIGNMENT as u8);
        chunk.extend(
            [range.start, 0, range.len() as u32 / ALIGNMENT]
                .into_iter()
                .flat_map(u32::to_be_bytes),
        );

        let (mut run, mut run_state) = (range.start..range.start, FREE);
        self.region.marks().for_each(range.clone(), |object| {
            // SAFETY: a marked object is live.
            let (shape, size) =
                unsafe { (self.memory().shape(object), self.size_of(object) as u32) };
            let kind = match shape.kind() {
                ShapeKind::Instance | ShapeKind::Reference => 0,
                ShapeKind::Mirror => 1,
                ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray => {
                    2 + shape.element_shift() as u8
                }
            };
            let state = kind << 3 | IN_USE;
            if !(merge && state == run_state && run.end == object.bits()) {
                push_run(&mut chunk, run_state, run.clone());
                push_run(&mut chunk, FREE, run.end..object.bits());
                (run.start, run_state) = (object.bits(), state);
            }
            run.end = object.bits() + size;
        });
        push_run(&mut chunk, run_state, run.clone());
        push_run(&mut chunk, FREE, run.end..range.end);
        chunk
    }
}

fn push_run(chunk: &mut Vec<u8>, state: u8, bytes: Range<u32>) {
    let mut units = bytes.len() as u32 / ALIGNMENT;
    while units > 0 {
        let piece = units.min(LONGEST_PAIR);
        units -= piece;
        chunk.extend([
            if units > 0 { state | CONTINUED } else { state },
            (piece - 1) as u8,
        ]);
    }
}
