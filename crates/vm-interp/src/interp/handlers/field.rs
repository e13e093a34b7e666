//! Linked field accesses. `A` is the value.
//!
//! For an instance field, `B` is the object and the 32-bit operand the offset. For a static one, the 32-bit operand is
//! the class's mirror and `B` the offset in words.

use std::sync::atomic::{Ordering, fence};

use vm_dex::Access;
use vm_heap::ObjRef;

use super::fault;
use super::stored::Stored;
use crate::interp::code::{A, B, Operand};
use crate::interp::machine::{Handler, Machine, handler};
use crate::meta::Field;

#[inline(always)]
fn locate<const STATIC: bool>(m: Machine) -> (Option<ObjRef>, usize) {
    if STATIC {
        (
            ObjRef::from_bits(m.ip.word()),
            4 * usize::from(m.ip.operand(B)),
        )
    } else {
        (m.object(B), m.ip.word() as usize)
    }
}

/// Every load acquires, which is all that a volatile one needs and is free on x86-64.
fn load<T: Stored, const STATIC: bool>(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| {
        let (Some(object), offset) = locate::<STATIC>(m) else {
            return m.slow(fault::null_pointer);
        };
        // SAFETY: linking found a field of this type there, in a class that the verifier proved the object to have.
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
        // SAFETY: as for a load.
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

/// `floating`: the value is in the floating-point accumulator.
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
