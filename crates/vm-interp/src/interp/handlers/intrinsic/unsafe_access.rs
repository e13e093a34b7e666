//! The interpreter's intrinsics for the methods of `Unsafe` that access an object at an offset.
//! With a null object the offset is a raw address, and the handlers leave that case to the real
//! method.
//!
//! Nothing checks these accesses. As on any JVM, the Java code that calls `Unsafe` guarantees that
//! the object has a value of the accessed type at the offset. For an atomic access, it also
//! guarantees that the value is aligned.
//!
//! An intrinsic does the work of a method in place of a call to it. One that returns `None` has
//! changed nothing, and the real method is then called. The number in `intrinsic!` counts the
//! call's argument registers, of which a `long` takes two.

use std::sync::atomic::{AtomicI32, AtomicI64, Ordering, fence};

use vm_dex::Shorty;
use vm_heap::ObjRef;

use super::{Call, intrinsic};
use crate::interp::machine::Handler;
use crate::tiering::intrinsic::UnsafeSuffix::{
    self, Absent, Acquire, Opaque, Release, Unaligned, Volatile,
};
use crate::tiering::intrinsic::{UnsafeAccess, UnsafeOp};

/// The position of the value among a call's argument registers. In
/// `unsafe.putInt(object, offset, value)`, the receiver is at position 0, `object` is at 1, and
/// `offset` is a `long` that takes 2 and 3. A compare-and-set has its expected value at this
/// position, followed by its new value.
const VALUE: usize = 4;

impl<const COUNT: usize> Call<COUNT> {
    /// Returns the object and the offset, or `None` if the receiver or the object is null.
    #[inline(always)]
    fn place(self) -> Option<(ObjRef, usize)> {
        self.object(0)?;
        Some((self.object(1)?, self.long(2) as usize))
    }

    #[inline(always)]
    fn address<T>(self) -> Option<*mut T> {
        let (object, offset) = self.place()?;
        // SAFETY: the object is live, and the Java caller guarantees that the offset is within it.
        Some(unsafe { self.0.memory.address(object, offset) }.cast())
    }

    /// Makes a plain read, which may be unaligned.
    #[inline(always)]
    fn read<T>(self) -> Option<T> {
        // SAFETY: the Java caller guarantees that a `T` lies at the address.
        Some(unsafe { self.address::<T>()?.read_unaligned() })
    }

    /// Makes a plain write, which may be unaligned.
    #[inline(always)]
    fn write<T>(self, value: T) -> Option<()> {
        // SAFETY: the Java caller guarantees that a `T` lies at the address.
        unsafe { self.address::<T>()?.write_unaligned(value) };
        Some(())
    }

    /// Returns the accessed memory as the atomic type `T`.
    #[inline(always)]
    fn atomic<'a, T>(self) -> Option<&'a T> {
        // SAFETY: the Java caller guarantees that an aligned value of this size lies at the
        // address.
        Some(unsafe { &*self.address::<T>()? })
    }

    /// Stores the reference that is the call's value argument, and runs the collector's write
    /// barrier.
    #[inline(always)]
    fn write_reference(self) -> Option<()> {
        let (object, offset) = self.place()?;
        let value = self.object(VALUE);
        // SAFETY: the Java caller guarantees that the object has a reference at the offset.
        unsafe { self.0.memory.store_ref_at(object, offset, value) };
        Some(())
    }
}

/// Returns the handler for an access. Only the accesses that the class library makes most often
/// have one, and the rest are left to the method's own code.
pub fn handler_for(access: UnsafeAccess) -> Option<Handler> {
    if access.is_alias {
        return None;
    }
    match access.op {
        UnsafeOp::Get => get(access.ty, access.suffix),
        UnsafeOp::Put => put(access.ty, access.suffix),
        _ if access.suffix != Absent => None,
        UnsafeOp::GetAndAdd => get_and_add(access.ty),
        UnsafeOp::CompareAndSet | UnsafeOp::WeakCompareAndSet => compare_and_set(access.ty),
        UnsafeOp::GetAndSet | UnsafeOp::CompareAndExchange => None,
    }
}

fn get(ty: Shorty, suffix: UnsafeSuffix) -> Option<Handler> {
    Some(match (ty, suffix) {
        (Shorty::Int, Absent | Unaligned) => intrinsic!(4, |call| call.read::<i32>()),
        (Shorty::Long, Absent | Unaligned) => intrinsic!(4, |call| call.read::<i64>()),
        (Shorty::Byte, Absent) => intrinsic!(4, |call| call.read::<i8>().map(i32::from)),
        // A reference has 32 bits and needs no read barrier, so it is loaded like an `int`.
        (Shorty::Int, Volatile | Acquire | Opaque)
        | (Shorty::Object, Absent | Volatile | Acquire | Opaque) => intrinsic!(4, |call| {
            let variable = call.atomic::<AtomicI32>()?;
            Some(variable.load(Ordering::Acquire))
        }),
        (Shorty::Long, Volatile | Acquire | Opaque) => intrinsic!(4, |call| {
            let variable = call.atomic::<AtomicI64>()?;
            Some(variable.load(Ordering::Acquire))
        }),
        _ => return None,
    })
}

fn put(ty: Shorty, suffix: UnsafeSuffix) -> Option<Handler> {
    Some(match (ty, suffix) {
        (Shorty::Int, Absent | Unaligned) => intrinsic!(5, |call| call.write(call.int(VALUE))),
        (Shorty::Long, Absent | Unaligned) => intrinsic!(6, |call| call.write(call.long(VALUE))),
        (Shorty::Byte, Absent) => intrinsic!(5, |call| call.write(call.int(VALUE) as u8)),
        (Shorty::Int, Release | Opaque) => intrinsic!(5, |call| {
            let variable = call.atomic::<AtomicI32>()?;
            variable.store(call.int(VALUE), Ordering::Release);
            Some(())
        }),
        (Shorty::Object, Absent | Release | Opaque) => intrinsic!(5, |call| call.write_reference()),
        (Shorty::Object, Volatile) => intrinsic!(5, |call| {
            call.write_reference()?;
            fence(Ordering::SeqCst);
            Some(())
        }),
        _ => return None,
    })
}

fn get_and_add(ty: Shorty) -> Option<Handler> {
    Some(match ty {
        Shorty::Int => intrinsic!(5, |call| {
            let variable = call.atomic::<AtomicI32>()?;
            Some(variable.fetch_add(call.int(VALUE), Ordering::SeqCst))
        }),
        Shorty::Long => intrinsic!(6, |call| {
            let variable = call.atomic::<AtomicI64>()?;
            Some(variable.fetch_add(call.long(VALUE), Ordering::SeqCst))
        }),
        _ => return None,
    })
}

fn compare_and_set(ty: Shorty) -> Option<Handler> {
    use Ordering::SeqCst;
    Some(match ty {
        Shorty::Int => intrinsic!(6, |call| {
            let expected = call.int(VALUE);
            let value = call.int(VALUE + 1);
            let variable = call.atomic::<AtomicI32>()?;
            let result = variable.compare_exchange(expected, value, SeqCst, SeqCst);
            Some(result.is_ok())
        }),
        Shorty::Long => intrinsic!(8, |call| {
            let expected = call.long(VALUE);
            let value = call.long(VALUE + 2);
            let variable = call.atomic::<AtomicI64>()?;
            let result = variable.compare_exchange(expected, value, SeqCst, SeqCst);
            Some(result.is_ok())
        }),
        Shorty::Object => intrinsic!(6, |call| {
            let (object, offset) = call.place()?;
            let expected = call.object(VALUE);
            let value = call.object(VALUE + 1);
            let memory = call.0.memory;
            // SAFETY: the Java caller guarantees that the object has a reference at the offset.
            let result = unsafe { memory.compare_exchange_ref(object, offset, expected, value) };
            Some(result.is_ok())
        }),
        _ => return None,
    })
}
