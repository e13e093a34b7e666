//! Draws the report's map of the heap. The map is a grid of squares in address order, and each
//! square has the colour of whatever fills most of it.

use std::fmt::Write;

use vm_heap::ObjRef;
use vm_interp::api::ClassRef;

use super::units::Size;
use crate::snapshot::Snapshot;

const COLUMNS: usize = 120;
const MAX_ROWS: usize = 16;
/// The side of a square in SVG units, including the gap to the next square.
const SQUARE: usize = 8;
const SMALLEST_SQUARE_BYTES: usize = 256;

/// How many of the largest classes get their own colour. Each colour is a [`Layer`]. Layers 0 to 5
/// belong to these classes. The three constants below are the indices of the remaining layers.
const CLASS_COLOURS: usize = 6;
const OTHER: usize = CLASS_COLOURS;
const GARBAGE: usize = OTHER + 1;
const FREE: usize = GARBAGE + 1;

/// All the squares of one colour.
pub struct Layer {
    pub label: String,
    /// The CSS class that gives the layer its colour.
    pub style: String,
    /// The SVG path that draws the squares.
    pub squares: String,
}

/// A map that is ready for the template to draw.
pub struct HeapMap {
    pub width: usize,
    pub height: usize,
    /// How much of the heap one square covers.
    pub square_size: Size,
    pub layers: Vec<Layer>,
}

impl HeapMap {
    /// Draws the map. `objects` yields every object in address order, with whether it is live.
    /// `classes` is sorted by size, largest first.
    pub fn draw(
        heap: &Snapshot,
        objects: impl Iterator<Item = (ObjRef, bool)> + Clone,
        classes: &[ClassRef],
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

        // For each square, the number of its bytes that belong to each layer.
        let mut squares = vec![[0; FREE + 1]; end.div_ceil(square_bytes)];
        for square in &mut squares {
            square[FREE] = square_bytes;
        }
        for (object, is_live) in objects {
            let (start, end) = extent(object);
            let class = heap.object(object).class();
            let layer = if is_live {
                classes
                    .iter()
                    .position(|&coloured| coloured == class)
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
            let x = index % COLUMNS * SQUARE;
            let y = index / COLUMNS * SQUARE;
            let side = SQUARE - 1;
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
                    rank => (classes[rank].to_string(), format!("hue{rank}")),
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
