//! Leaf functions: Rust functions that compiled code calls directly, and not through the stub that
//! other calls into the runtime use.
//!
//! A leaf never throws, blocks or allocates. The collector therefore cannot scan the thread's stack
//! during the call, and the caller need not record where its live references are.

use vm_heap::{DATA_OFFSET, ObjRef, ShapeKind};
use vm_interp::abi::intrinsic::Transcendental;
use vm_interp::api::{ClassId, ClassRef, CurrentThread, math};

use crate::ir::Leaf;

/// Returns the leaf for the `%` of two doubles.
pub fn remainder() -> Leaf {
    extern "C" fn remainder(a: f64, b: f64) -> f64 {
        a % b
    }
    floating(remainder as _)
}

/// Returns the leaf for a transcendental function of `Math`.
pub fn transcendental(function: Transcendental) -> Leaf {
    floating(match function {
        Transcendental::Sin => math::sin as _,
        Transcendental::Cos => math::cos as _,
        Transcendental::Tan => math::tan as _,
        Transcendental::Exp => math::exp as _,
        Transcendental::Log => math::log as _,
        Transcendental::Log10 => math::log10 as _,
        Transcendental::Pow => math::pow as _,
    })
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
