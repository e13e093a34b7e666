//! The heap's addresses as a grid. Each square has the colour of what fills most of it.

use std::fmt::Write;

use vm_heap::ObjRef;

use super::census::ClassRow;
use super::units::Size;
use crate::snapshot::Snapshot;

const COLUMNS: usize = 120;
const MAX_ROWS: usize = 16;
/// In the drawing's units, with the gap to the next.
const SQUARE: usize = 8;
const SMALLEST_SQUARE_BYTES: usize = 256;

/// The largest classes have a colour each.
const CLASS_COLOURS: usize = 6;
const OTHER: usize = CLASS_COLOURS;
const GARBAGE: usize = OTHER + 1;
const FREE: usize = GARBAGE + 1;

pub struct Layer {
    pub label: String,
    /// Its class in the style sheet.
    pub style: String,
    /// An SVG path.
    pub squares: String,
}

pub struct HeapMap {
    pub width: usize,
    pub height: usize,
    pub square_size: Size,
    pub layers: Vec<Layer>,
}

impl HeapMap {
    /// `objects` are in address order, each with whether it is live. `classes` are the largest first.
    pub fn draw(
        heap: &Snapshot,
        objects: impl Iterator<Item = (ObjRef, bool)> + Clone,
        classes: &[ClassRow],
    ) -> HeapMap {
        let classes = &classes[..classes.len().min(CLASS_COLOURS)];
        let extent = |object: ObjRef| {
            (
                object.bits() as usize,
                object.bits() as usize + heap.size(object),
            )
        };
        let end = objects
            .clone()
            .last()
            .map_or(0, |(object, _)| extent(object).1);
        let square_bytes = end
            .div_ceil(COLUMNS * MAX_ROWS)
            .next_power_of_two()
            .max(SMALLEST_SQUARE_BYTES);

        let mut squares = vec![[0; FREE + 1]; end.div_ceil(square_bytes)];
        squares
            .iter_mut()
            .for_each(|square| square[FREE] = square_bytes);
        for (object, is_live) in objects {
            let ((start, end), class) = (extent(object), heap.object(object).class());
            let layer = if is_live {
                classes
                    .iter()
                    .position(|row| row.class == class)
                    .unwrap_or(OTHER)
            } else {
                GARBAGE
            };
            for (index, square) in squares
                .iter_mut()
                .enumerate()
                .take(end.div_ceil(square_bytes))
                .skip(start / square_bytes)
            {
                let bytes = end.min((index + 1) * square_bytes) - start.max(index * square_bytes);
                square[layer] += bytes;
                square[FREE] -= bytes;
            }
        }

        let mut paths = [const { String::new() }; FREE + 1];
        for (index, square) in squares.iter().enumerate() {
            let fullest = (0..=FREE)
                .max_by_key(|&layer| square[layer])
                .unwrap_or(FREE);
            let (x, y, side) = (
                index % COLUMNS * SQUARE,
                index / COLUMNS * SQUARE,
                SQUARE - 1,
            );
            let _ = write!(paths[fullest], "M{x} {y}h{side}v{side}h-{side}z");
        }
        let layers = paths
            .into_iter()
            .enumerate()
            .filter(|(_, path)| !path.is_empty())
            .map(|(layer, squares)| {
                let (label, style) = match layer {
                    OTHER => ("other classes".to_owned(), "other".to_owned()),
                    GARBAGE => (
                        "garbage, not yet collected".to_owned(),
                        "garbage".to_owned(),
                    ),
                    FREE => ("free".to_owned(), "free".to_owned()),
                    rank => (classes[rank].class.to_string(), format!("hue{rank}")),
                };
                Layer {
                    label,
                    style,
                    squares,
                }
            });
        HeapMap {
            width: COLUMNS * SQUARE,
            height: squares.len().div_ceil(COLUMNS) * SQUARE,
            square_size: Size(square_bytes),
            layers: layers.collect(),
        }
    }
}
