//! Filling and comparing arrays of primitives.

use vm_interp::{Array, ClassNatives, Element, Env, Obj, natives};

use super::elements;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/util/Arrays" {
        "fill" "([ZZ)V" => |env, array, value: bool| fill(env, array, u8::from(value)),
        "fill" "([BB)V" => fill::<i8>,
        "fill" "([CC)V" => fill::<u16>,
        "fill" "([SS)V" => fill::<i16>,
        "fill" "([II)V" => fill::<i32>,
        "fill" "([JJ)V" => fill::<i64>,
        "fill" "([FF)V" => fill::<f32>,
        "fill" "([DD)V" => fill::<f64>,
    }
    "jdk/internal/util/ArraysSupport" {
        "vectorizedMismatch" => mismatch,
    }
};

fn fill<T: Element>(_: Env, array: Array<T>, value: T) {
    elements(array)
        .iter()
        .for_each(|element| element.set(value));
}

/// The index of the first elements that differ, or -1. The operands are as `Unsafe` has them.
fn mismatch(
    env: Env,
    a: Option<Obj>,
    a_offset: i64,
    b: Option<Obj>,
    b_offset: i64,
    count: i32,
    scale: i32,
) -> i32 {
    /// So many bytes are compared at once, by the C library, before any is looked at alone.
    const STRIDE: usize = 64;

    let size = (count.max(0) as usize) << scale;
    if size == 0 {
        return -1;
    }
    // SAFETY: the library has checked both ranges, and this thread does not write them.
    let [a, b] = [(a, a_offset as usize), (b, b_offset as usize)].map(|(base, offset)| unsafe {
        let start = base.map_or(offset as *mut u8, |base| {
            env.memory().address(base.raw(), offset)
        });
        std::slice::from_raw_parts(start, size)
    });
    let start = a
        .chunks(STRIDE)
        .zip(b.chunks(STRIDE))
        .position(|(a, b)| a != b)
        .map_or(size, |chunk| chunk * STRIDE);
    (start..size)
        .find(|&at| a[at] != b[at])
        .map_or(-1, |at| (at >> scale) as i32)
}
