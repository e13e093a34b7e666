//! The natives of `CRC32` and `Adler32`. Each takes the checksum so far, and returns it updated
//! with more bytes.

use libz_sys::{uInt, uLong};
use vm_interp::api::{Array, ClassNatives, Env, Result, natives};

use crate::os::{Address, Buffer};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/util/zip/CRC32" {
        "update" "(II)I" => add_byte::<Crc32>,
        "updateBytes0" => add_array::<Crc32>,
        "updateByteBuffer0" => unchecked!(add_memory::<Crc32>; env, sum, start, offset, length),
    }
    "java/util/zip/Adler32" {
        "update" "(II)I" => add_byte::<Adler32>,
        "updateBytes" => add_array::<Adler32>,
        "updateByteBuffer" => unchecked!(add_memory::<Adler32>; env, sum, start, offset, length),
    }
};

/// Selects one of zlib's checksum functions.
trait Checksum {
    /// The function, which takes the checksum so far, a pointer and a length.
    const ADD: unsafe extern "C" fn(uLong, *const u8, uInt) -> uLong;
}

enum Crc32 {}
enum Adler32 {}

impl Checksum for Crc32 {
    const ADD: unsafe extern "C" fn(uLong, *const u8, uInt) -> uLong = libz_sys::crc32;
}

impl Checksum for Adler32 {
    const ADD: unsafe extern "C" fn(uLong, *const u8, uInt) -> uLong = libz_sys::adler32;
}

/// Implements `CRC32.update` and `Adler32.update`.
fn add_byte<C: Checksum>(_: Env, sum: i32, byte: i32) -> i32 {
    // SAFETY: the pointer refers to one byte, and the length is 1.
    unsafe { C::ADD((sum as u32).into(), &(byte as u8), 1) as i32 }
}

/// Updates `sum` with the bytes of a buffer.
fn add<C: Checksum>(env: Env, sum: i32, bytes: Buffer) -> i32 {
    // SAFETY: the pointer and the length both describe `bytes`.
    env.blocking(|| unsafe {
        C::ADD((sum as u32).into(), bytes.as_ptr(), bytes.len() as uInt) as i32
    })
}

/// Implements `CRC32.updateBytes0` and `Adler32.updateBytes`.
fn add_array<C: Checksum>(
    env: Env,
    sum: i32,
    array: Array<u8>,
    offset: i32,
    length: i32,
) -> Result<i32> {
    Ok(add::<C>(env, sum, Buffer::in_array(array, offset, length)?))
}

/// Implements `CRC32.updateByteBuffer0` and `Adler32.updateByteBuffer`.
///
/// # Safety
/// `start` must point to `offset + length` bytes.
unsafe fn add_memory<C: Checksum>(
    env: Env,
    sum: i32,
    start: Address,
    offset: i32,
    length: i32,
) -> i32 {
    // SAFETY: `CRC32` and `Adler32` pass the address, position and remaining length of a direct
    // buffer that they keep alive during the call.
    let bytes = unsafe { start.buffer(offset + length) };
    add::<C>(env, sum, bytes.skip(offset as usize))
}
