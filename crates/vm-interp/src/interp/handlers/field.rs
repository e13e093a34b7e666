//! The handlers that read and write a field, once the field has been resolved. `A` is the register
//! for the value.
//!
//! For an instance field, `B` is the register that holds the object, and the 32-bit operand is the
//! field's offset in bytes. Static fields are stored in the class's mirror, which is its
//! `java.lang.Class` object. For a static field, the 32-bit operand is the reference to the mirror,
//! and `B` is the field's offset in units of four bytes.
//!
//! An argument called `accumulated` names the operand whose value the handler can read from an
//! accumulator, a register of the processor that holds a copy of a recent result.

use std::sync::atomic::{Ordering, fence};

use vm_dex::Access;
use vm_heap::ObjRef;

use super::fault;
use super::stored::Stored;
use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Handler, Machine, handler};
use crate::meta::Field;

/// Returns the object that holds the field, and the field's offset in bytes.
#[inline(always)]
fn locate<const STATIC: bool>(m: Machine) -> (Option<ObjRef>, usize) {
    if STATIC {
        (
            ObjRef::from_bits(m.long_operand()),
            4 * usize::from(m.operand(B)),
        )
    } else {
        (m.object(B), m.long_operand() as usize)
    }
}

/// Loads a field with acquire ordering. A volatile field needs no more than that, and on x86-64 the
/// ordering costs nothing, so volatile and plain fields share the handler.
fn load<T: Stored, const STATIC: bool>(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| {
        let (Some(object), offset) = locate::<STATIC>(m) else {
            return m.slow(fault::null_pointer);
        };
        // SAFETY: the field was resolved to a `T` at this offset, and the object is the mirror or,
        // as the verifier has proved, an instance of the field's class.
        let value = unsafe { T::load(m.memory, object, offset) };
        fence(Ordering::Acquire);
        m.set(A, value).next()
    })
}

fn store<T: Stored, const STATIC: bool, const VOLATILE: bool>(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| {
        let (Some(object), offset) = locate::<STATIC>(m) else {
            return m.slow(fault::null_pointer);
        };
        if VOLATILE {
            fence(Ordering::Release);
        }
        // SAFETY: the field was resolved to a `T` at this offset, and the object is the mirror or,
        // as the verifier has proved, an instance of the field's class.
        unsafe { T::store(m.memory, object, offset, m.get(A)) };
        if VOLATILE {
            fence(Ordering::SeqCst);
        }
        m.next()
    })
}

fn load_from<T: Stored>(field: &Field, accumulated: Operand) -> Handler {
    if field.is_static() {
        load::<T, true>(accumulated)
    } else {
        load::<T, false>(accumulated)
    }
}

fn store_to<T: Stored>(field: &Field, accumulated: Operand) -> Handler {
    match (field.is_static(), field.is_volatile()) {
        (false, false) => store::<T, false, false>(accumulated),
        (false, true) => store::<T, false, true>(accumulated),
        (true, false) => store::<T, true, false>(accumulated),
        (true, true) => store::<T, true, true>(accumulated),
    }
}

/// Returns the handler that reads `field`.
pub fn get(field: &Field, accumulated: Operand) -> Handler {
    match field.access() {
        Access::Single | Access::Object => load_from::<i32>(field, accumulated),
        Access::Wide => load_from::<i64>(field, accumulated),
        Access::Boolean => load_from::<u8>(field, accumulated),
        Access::Byte => load_from::<i8>(field, accumulated),
        Access::Char => load_from::<u16>(field, accumulated),
        Access::Short => load_from::<i16>(field, accumulated),
    }
}

/// Returns the handler that writes `field`. `floating` says that the value is in the floating-point
/// accumulator.
pub fn put(field: &Field, accumulated: Operand, floating: bool) -> Handler {
    match field.access() {
        Access::Single => store_to::<i32>(field, accumulated),
        Access::Wide if floating => store_to::<f64>(field, accumulated),
        Access::Wide => store_to::<i64>(field, accumulated),
        Access::Object => store_to::<ObjRef>(field, accumulated),
        Access::Boolean | Access::Byte => store_to::<u8>(field, accumulated),
        Access::Char | Access::Short => store_to::<u16>(field, accumulated),
    }
}
