//! Implements `System.arraycopy`. Its exceptions have the same messages as on ART, Android's
//! runtime.

use vm_heap::DATA_OFFSET;
use vm_interp::api::{Env, Obj, Result, Thrown, errors};

/// The size in bytes of an element of a reference array.
const REFERENCE_SIZE: usize = 4;

/// Implements `System.arraycopy`, which copies `count` elements between two ranges that may
/// overlap.
pub(super) fn array_copy(
    env: Env,
    source: Option<Obj>,
    from: i32,
    target: Option<Obj>,
    to: i32,
    count: i32,
) -> Result<()> {
    let source = source.ok_or_else(|| env.throw(errors::NULL_POINTER, "src == null"))?;
    let target = target.ok_or_else(|| env.throw(errors::NULL_POINTER, "dst == null"))?;
    let source_length = source
        .array_length()
        .ok_or_else(|| no_array("source", source))?;
    let target_length = target
        .array_length()
        .ok_or_else(|| no_array("destination", target))?;

    let fits = |start: i32, length: usize| start as usize + count as usize <= length;
    if (from | to | count) < 0 || !fits(from, source_length) || !fits(to, target_length) {
        let message = format_args!(
            "src.length={source_length} srcPos={from} \
             dst.length={target_length} dstPos={to} length={count}"
        );
        return Err(env.throw(errors::ARRAY_INDEX_OUT_OF_BOUNDS, message));
    }

    let from = from as usize;
    let to = to as usize;
    let count = count as usize;
    if source.class() != target.class() && !source.is_instance_of(target.class()) {
        // SAFETY: both objects are arrays, and both ranges were checked against their lengths
        // above.
        return unsafe { copy_checking_each(source, from, target, to, count) };
    }

    let memory = env.memory();
    // SAFETY: both ranges were checked against the lengths above. The source's class is the
    // target's class or a subtype of it, so every element may be stored in the target.
    unsafe {
        if source.class().shape().kind() == vm_heap::ShapeKind::ReferenceArray {
            memory.copy_elements(source.raw(), from, target.raw(), to, count);
        } else {
            let shift = source.class().shape().element_shift();
            let element = |array: Obj, index: usize| {
                memory.address(array.raw(), DATA_OFFSET + (index << shift))
            };
            element(source, from).copy_to(element(target, to), count << shift);
        }
    }
    Ok(())
}

/// Throws the `ArrayStoreException` for an argument that is not an array.
#[cold]
fn no_array(role: &str, object: Obj) -> Thrown {
    object.env().throw(
        errors::ARRAY_STORE,
        format_args!("{role} of type {} is not an array", object.class()),
    )
}

/// Copies between arrays whose types do not guarantee that every element fits. It throws at the
/// first element that does not fit, and the elements before that one stay copied.
///
/// # Safety
/// Both objects must be arrays, and both ranges must be in bounds.
unsafe fn copy_checking_each(
    source: Obj,
    from: usize,
    target: Obj,
    to: usize,
    count: usize,
) -> Result<()> {
    let env = source.env();
    let memory = env.memory();
    let target_class = target.class();
    let wanted = target_class
        .component()
        .filter(|wanted| !wanted.is_primitive() && source.as_object_array().is_some());
    let Some(wanted) = wanted else {
        let message = format_args!(
            "Incompatible types: src={}, dst={target_class}",
            source.class()
        );
        return Err(env.throw(errors::ARRAY_STORE, message));
    };

    for index in from..from + count {
        // SAFETY: `array_copy` has checked the source range, and there is no safepoint while the
        // element is in use.
        let element = unsafe {
            memory
                .load_ref(source.raw(), DATA_OFFSET + REFERENCE_SIZE * index)
                .map(|raw| env.borrow(raw))
        };
        if let Some(found) = element.map(Obj::class)
            && !found.is_subtype_of(wanted)
        {
            let message = format_args!(
                "source[{index}] of type {found} cannot be stored in \
                 destination array of type {target_class}"
            );
            return Err(env.throw(errors::ARRAY_STORE, message));
        }
        // SAFETY: `array_copy` has checked the target range, and the element's type was checked
        // just above.
        unsafe { memory.store_element(target.raw(), to + index - from, element.map(Obj::raw)) };
    }
    Ok(())
}
