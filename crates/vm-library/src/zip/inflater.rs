//! The natives of `Inflater`.
//!
//! The input and the output can each be a Java array or native memory, so there are four `inflate`
//! natives. All of them call [`inflate`].

use libz_sys::{Z_BUF_ERROR, Z_DATA_ERROR, Z_MEM_ERROR, Z_NEED_DICT, Z_OK, Z_STREAM_END};
use vm_interp::api::{Array, ClassNatives, Env, Obj, Result, errors, natives};

use super::stream::{self, Direction, Step, Stream};
use crate::os::{Address, Buffer};

type Bytes<'e> = Array<'e, u8>;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/util/zip/Inflater" {
        "initIDs" => crate::nothing,
        "init" => stream::new_inflater,
        "setDictionary" "(J[BII)V" =>
        |env: Env, stream: Stream, bytes: Bytes, offset: i32, length: i32| {
            stream.set_dictionary(env, Direction::Inflate, Buffer::in_array(bytes, offset, length)?)
        },
        "setDictionaryBuffer" => unchecked!(set_dictionary_from_memory; env, stream, bytes, length),
        "inflateBytesBytes" => |_: Env, this: Obj, stream: Stream,
                                from: Bytes, start: i32, count: i32,
                                to: Bytes, at: i32, room: i32| {
            let input = Buffer::in_array(from, start, count)?;
            inflate(this, stream, input, Buffer::in_array(to, at, room)?)
        },
        "inflateBytesBuffer" =>
            unchecked!(array_to_memory; env, this, stream, from, start, count, to, room),
        "inflateBufferBytes" =>
            unchecked!(memory_to_array; env, this, stream, from, count, to, at, room),
        "inflateBufferBuffer" =>
            unchecked!(memory_to_memory; env, this, stream, from, count, to, room),
        "getAdler" "(J)I" => |_: Env, stream: Stream| stream.checksum(),
        "reset" "(J)V" => |env: Env, stream: Stream| stream.reset(env, Direction::Inflate),
        "end" "(J)V" => |env: Env, stream: Stream| stream.end(env, Direction::Inflate),
    }
};

/// Implements `Inflater.setDictionaryBuffer`.
///
/// # Safety
/// `bytes` must point to `length` bytes.
unsafe fn set_dictionary_from_memory(
    env: Env,
    stream: Stream,
    bytes: Address,
    length: i32,
) -> Result<()> {
    // SAFETY: `Inflater` passes a range of a direct buffer that it keeps alive during the call.
    let bytes = unsafe { bytes.buffer(length) };
    stream.set_dictionary(env, Direction::Inflate, bytes)
}

/// Implements `Inflater.inflateBytesBuffer`.
///
/// # Safety
/// `to` must point to `room` bytes.
#[expect(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
unsafe fn array_to_memory(
    _: Env,
    this: Obj,
    stream: Stream,
    from: Bytes,
    start: i32,
    count: i32,
    to: Address,
    room: i32,
) -> Result<i64> {
    // SAFETY: `Inflater` passes a range of a direct buffer that it keeps alive during the call.
    let to = unsafe { to.buffer(room) };
    inflate(this, stream, Buffer::in_array(from, start, count)?, to)
}

/// Implements `Inflater.inflateBufferBytes`.
///
/// # Safety
/// `from` must point to `count` bytes.
#[expect(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
unsafe fn memory_to_array(
    _: Env,
    this: Obj,
    stream: Stream,
    from: Address,
    count: i32,
    to: Bytes,
    at: i32,
    room: i32,
) -> Result<i64> {
    // SAFETY: `Inflater` passes a range of a direct buffer that it keeps alive during the call.
    let from = unsafe { from.buffer(count) };
    inflate(this, stream, from, Buffer::in_array(to, at, room)?)
}

/// Implements `Inflater.inflateBufferBuffer`.
///
/// # Safety
/// `from` must point to `count` bytes, and `to` to `room` bytes.
unsafe fn memory_to_memory(
    _: Env,
    this: Obj,
    stream: Stream,
    from: Address,
    count: i32,
    to: Address,
    room: i32,
) -> Result<i64> {
    // SAFETY: `Inflater` passes a range of a direct buffer that it keeps alive during the call.
    let from = unsafe { from.buffer(count) };
    // SAFETY: `Inflater` passes a range of a direct buffer that it keeps alive during the call.
    let to = unsafe { to.buffer(room) };
    inflate(this, stream, from, to)
}

/// Implements `Inflater.inflateBytesBytes` and its three variants. Returns the progress in the form
/// of [`stream::Progress::packed`]. If the data is corrupt, the progress is stored in fields of
/// `this` before the exception is thrown.
fn inflate(this: Obj, stream: Stream, input: Buffer, output: Buffer) -> Result<i64> {
    let env = this.env();
    let progress = stream.advance(env, Step::Inflate, input, output);
    match progress.status {
        Z_OK | Z_BUF_ERROR | Z_STREAM_END | Z_NEED_DICT => Ok(progress.packed(
            progress.status == Z_STREAM_END,
            progress.status == Z_NEED_DICT,
        )),
        Z_DATA_ERROR => {
            this.set("inputConsumed", progress.read);
            this.set("outputConsumed", progress.written);
            Err(stream.throw(env, "java/util/zip/DataFormatException"))
        }
        Z_MEM_ERROR => Err(stream::out_of_memory(env)),
        _ => Err(stream.throw(env, errors::INTERNAL)),
    }
}
