//! Rust functions that compiled code calls directly. None throws, blocks or allocates, so none needs a frame.

use vm_heap::{DATA_OFFSET, ObjRef, ShapeKind};
use vm_interp::{Class, Thread, math};

use crate::ir::Leaf;

pub fn remainder() -> Leaf {
    extern "C" fn remainder(a: f64, b: f64) -> f64 {
        a % b
    }
    floating(remainder as _)
}

/// The method of `Math` with this name, if it is one that needs a call.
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

fn floating(function: *const ()) -> Leaf {
    Leaf {
        address: function as usize,
        floating: true,
        writes: false,
    }
}

/// `System.identityHashCode`
pub fn identity_hash() -> Leaf {
    unsafe extern "C" fn hash(thread: &Thread, object: Option<ObjRef>) -> i32 {
        // SAFETY: compiled code passes live objects.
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

/// `System.arraycopy`. It yields 0, having done nothing, if the copy may fail or has to check each element.
pub fn array_copy() -> Leaf {
    unsafe extern "C" fn copy(
        thread: &Thread,
        source: Option<ObjRef>,
        from: i32,
        target: Option<ObjRef>,
        to: i32,
        count: i32,
    ) -> u32 {
        let (Some(source), Some(target), 0..) = (source, target, from | to | count) else {
            return 0;
        };
        let (memory, from, to, count) = (
            thread.vm().memory(),
            from as usize,
            to as usize,
            count as usize,
        );
        // SAFETY: compiled code passes live objects, and the rest is checked before it is relied on.
        unsafe {
            let [given, wanted] =
                [source, target].map(|array| Class::from_word(memory, memory.shape_word(array)));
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
