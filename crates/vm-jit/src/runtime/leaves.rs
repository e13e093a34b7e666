//! Leaf functions: Rust functions that compiled code calls directly, without a stub.
//!
//! A leaf never throws, blocks or allocates. No stack walk can happen during it, so the call needs
//! no site and spills no references.

use vm_heap::{DATA_OFFSET, ObjRef, ShapeKind};
use vm_interp::api::{ClassId, ClassRef, CurrentThread, math};

use crate::ir::Leaf;

/// Returns the leaf for the `%` of two doubles.
pub fn remainder() -> Leaf {
    extern "C" fn remainder(a: f64, b: f64) -> f64 {
        a % b
    }
    floating(remainder as _)
}

/// Returns the leaf for the transcendental function of `Math` with this name, if there is one.
pub fn transcendental(name: &[u8]) -> Option<Leaf> {
    Some(floating(match name {
        b"sin" => math::sin as _,
        b"cos" => math::cos as _,
        b"tan" => math::tan as _,
        b"exp" => math::exp as _,
        b"log" => math::log as _,
        b"log10" => math::log10 as _,
        b"pow" => math::pow as _,
        _ => return None,
    }))
}

/// Describes a pure function that takes and returns doubles.
fn floating(function: *const ()) -> Leaf {
    Leaf {
        address: function as usize,
        floating: true,
        writes: false,
    }
}

/// Returns the leaf for `System.identityHashCode`.
pub fn identity_hash() -> Leaf {
    /// # Safety
    /// `object` must be null or alive.
    unsafe extern "C" fn hash(thread: &CurrentThread, object: Option<ObjRef>) -> i32 {
        // SAFETY: the caller guarantees that the object is alive.
        object.map_or(0, |object| unsafe {
            thread.vm().heap.identity_hash(object)
        })
    }
    Leaf {
        address: hash as *const () as usize,
        floating: false,
        writes: false,
    }
}

/// Returns the leaf for `System.arraycopy`. The leaf returns 1 after copying. It returns 0, having
/// done nothing, if the copy would throw or must check the type of each element.
pub fn array_copy() -> Leaf {
    /// # Safety
    /// `source` and `target` must each be null or alive.
    unsafe extern "C" fn copy(
        thread: &CurrentThread,
        source: Option<ObjRef>,
        from: i32,
        target: Option<ObjRef>,
        to: i32,
        count: i32,
    ) -> u32 {
        let (Some(source), Some(target)) = (source, target) else {
            return 0;
        };
        if from < 0 || to < 0 || count < 0 {
            return 0;
        }

        let memory = thread.vm().memory();
        let from = from as usize;
        let to = to as usize;
        let count = count as usize;
        // SAFETY: the caller guarantees that both objects are alive. Before anything is copied,
        // they are checked to be arrays of compatible types that contain the two ranges.
        unsafe {
            let [given, wanted] = [source, target].map(|array| {
                ClassRef::from_id(memory, ClassId::from_bits(memory.shape_word(array)))
            });
            if !wanted.is_array() || given != wanted && given.quick_subtype(wanted) != Some(true) {
                return 0;
            }
            if from + count > memory.array_length(source) as usize
                || to + count > memory.array_length(target) as usize
            {
                return 0;
            }

            if wanted.shape().kind() == ShapeKind::ReferenceArray {
                memory.copy_elements(source, from, target, to, count);
            } else {
                let shift = wanted.shape().element_shift();
                let element =
                    |array, index: usize| memory.address(array, DATA_OFFSET + (index << shift));
                element(target, to).copy_from(element(source, from), count << shift);
            }
        }
        1
    }
    Leaf {
        address: copy as *const () as usize,
        floating: false,
        writes: true,
    }
}
