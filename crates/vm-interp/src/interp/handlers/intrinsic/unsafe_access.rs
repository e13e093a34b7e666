//! The intrinsics of `Unsafe`: words of an object, by offset. A raw address is left to the native.
//!
//! The caller answers for the offset, and for the type of what lies there. Every access below rests on that.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use vm_heap::ObjRef;

use super::{Call, Member, intrinsic};
use crate::interp::machine::Handler;

/// The position of the first argument after the receiver, the object and the offset.
const VALUE: usize = 4;

impl<const COUNT: usize> Call<COUNT> {
    #[inline(always)]
    fn place(self) -> Option<(ObjRef, usize)> {
        self.object(0)
            .and(self.object(1))
            .map(|object| (object, self.long(2) as usize))
    }

    #[inline(always)]
    fn address<T>(self) -> Option<*mut T> {
        // SAFETY: see the module.
        self.place()
            .map(|(object, offset)| unsafe { self.0.memory.address(object, offset) }.cast())
    }

    /// Plain accesses may be unaligned.
    #[inline(always)]
    fn read<T>(self) -> Option<T> {
        // SAFETY: see the module.
        self.address::<T>()
            .map(|address| unsafe { address.read_unaligned() })
    }

    #[inline(always)]
    fn write<T>(self, value: T) -> Option<()> {
        // SAFETY: see the module.
        self.address::<T>()
            .map(|address| unsafe { address.write_unaligned(value) })
    }

    #[inline(always)]
    fn atomic<'a, T>(self) -> Option<&'a T> {
        // SAFETY: see the module.
        self.address::<T>().map(|address| unsafe { &*address })
    }

    #[inline(always)]
    fn write_reference(self) -> Option<()> {
        // SAFETY: see the module.
        self.place().map(|(object, offset)| unsafe {
            self.0
                .memory
                .store_ref_at(object, offset, self.object(VALUE))
        })
    }
}

pub fn find((name, shorty): Member) -> Option<Handler> {
    Some(match (name, shorty) {
        (b"getInt" | b"getIntUnaligned", b"ILJ") => intrinsic!(4, |call| call.read::<i32>()),
        (b"getLong" | b"getLongUnaligned", b"JLJ") => intrinsic!(4, |call| call.read::<i64>()),
        (b"getByte", b"BLJ") => intrinsic!(4, |call| call.read::<i8>().map(i32::from)),
        (b"putInt" | b"putIntUnaligned", b"VLJI") => {
            intrinsic!(5, |call| call.write(call.int(VALUE)))
        }
        (b"putLong" | b"putLongUnaligned", b"VLJJ") => {
            intrinsic!(6, |call| call.write(call.long(VALUE)))
        }
        (b"putByte", b"VLJB") => intrinsic!(5, |call| call.write(call.int(VALUE) as u8)),

        (b"getIntVolatile" | b"getIntAcquire" | b"getIntOpaque", _)
        | (
            b"getReference"
            | b"getReferenceVolatile"
            | b"getReferenceAcquire"
            | b"getReferenceOpaque",
            _,
        ) => {
            intrinsic!(4, |call| Some(call.atomic::<AtomicI32>()?.load(Acquire)))
        }
        (b"getLongVolatile" | b"getLongAcquire" | b"getLongOpaque", _) => {
            intrinsic!(4, |call| Some(call.atomic::<AtomicI64>()?.load(Acquire)))
        }
        (b"putIntRelease" | b"putIntOpaque", _) => {
            intrinsic!(5, |call| call
                .atomic::<AtomicI32>()
                .map(|word| word.store(call.int(VALUE), Release)))
        }
        (b"putReference" | b"putReferenceRelease" | b"putReferenceOpaque", _) => {
            intrinsic!(5, |call| call.write_reference())
        }
        (b"putReferenceVolatile", _) => {
            intrinsic!(5, |call| call.write_reference().map(|()| fence(SeqCst)))
        }

        (b"getAndAddInt", _) => {
            intrinsic!(5, |call| Some(
                call.atomic::<AtomicI32>()?
                    .fetch_add(call.int(VALUE), SeqCst)
            ))
        }
        (b"getAndAddLong", _) => {
            intrinsic!(6, |call| Some(
                call.atomic::<AtomicI64>()?
                    .fetch_add(call.long(VALUE), SeqCst)
            ))
        }
        (b"compareAndSetInt" | b"weakCompareAndSetInt", _) => intrinsic!(6, |call| {
            let (expected, value) = (call.int(VALUE), call.int(VALUE + 1));
            Some(
                call.atomic::<AtomicI32>()?
                    .compare_exchange(expected, value, SeqCst, SeqCst)
                    .is_ok(),
            )
        }),
        (b"compareAndSetLong" | b"weakCompareAndSetLong", _) => intrinsic!(8, |call| {
            let (expected, value) = (call.long(VALUE), call.long(VALUE + 2));
            Some(
                call.atomic::<AtomicI64>()?
                    .compare_exchange(expected, value, SeqCst, SeqCst)
                    .is_ok(),
            )
        }),
        (b"compareAndSetReference" | b"weakCompareAndSetReference", _) => intrinsic!(6, |call| {
            let ((object, offset), expected, value) =
                (call.place()?, call.object(VALUE), call.object(VALUE + 1));
            // SAFETY: see the module.
            Some(
                unsafe {
                    call.0
                        .memory
                        .compare_exchange_ref(object, offset, expected, value)
                }
                .is_ok(),
            )
        }),
        _ => return None,
    })
}
