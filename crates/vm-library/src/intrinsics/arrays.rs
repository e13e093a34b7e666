//! Fills and compares arrays of primitives.

use vm_interp::api::{Array, ClassNatives, Element, Env, Obj, natives};

use crate::racy_slice::RacySlice;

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
        "vectorizedMismatch" =>
            unchecked!(mismatch; env, left, left_offset, right, right_offset, count, scale),
    }
};

/// Implements `Arrays.fill`, which sets every element to `value`.
fn fill<T: Element>(_: Env, array: Array<T>, value: T) {
    for element in RacySlice::of(array).cells() {
        element.set(value);
    }
}

/// Implements `ArraysSupport.vectorizedMismatch`. Compares two ranges of `count` elements of `1 <<
/// scale` bytes each. Returns the index of the first element that differs, or -1.
///
/// # Safety
/// Each range must be readable. It is given as an array and a byte offset, or as null and an
/// address.
unsafe fn mismatch(
    env: Env,
    left: Option<Obj>,
    left_offset: i64,
    right: Option<Obj>,
    right_offset: i64,
    count: i32,
    scale: i32,
) -> i32 {
    let size = (count.max(0) as usize) << scale;
    if size == 0 {
        return -1;
    }

    let view = |base: Option<Obj>, offset: i64| {
        // SAFETY: `ArraysSupport.mismatch` and `BufferMismatch` pass only ranges whose bounds they
        // or their callers have checked.
        unsafe {
            let start = match base {
                Some(base) => env.memory().address(base.raw(), offset as usize),
                None => offset as *mut u8,
            };
            RacySlice::from_raw_parts(start, size)
        }
    };
    let byte_index = view(left, left_offset).mismatch(view(right, right_offset));
    byte_index.map_or(-1, |index| (index >> scale) as i32)
}
