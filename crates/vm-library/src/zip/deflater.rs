//! The natives of `Deflater`.
//!
//! The input and the output can each be a Java array or native memory, so there are four `deflate`
//! natives. All of them call [`deflate`].

use libz_sys::{Z_BUF_ERROR, Z_OK, Z_STREAM_END};
use vm_interp::api::{Array, ClassNatives, Env, Obj, Result, errors, natives};

use super::stream::{self, Direction, Step, Stream};
use crate::os::{Address, Buffer};

type Bytes<'e> = Array<'e, u8>;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/util/zip/Deflater" {
        "init" => stream::new_deflater,
        "setDictionary" "(J[BII)V" =>
        |env: Env, stream: Stream, bytes: Bytes, offset: i32, length: i32| {
            stream.set_dictionary(env, Direction::Deflate, Buffer::in_array(bytes, offset, length)?)
        },
        "setDictionaryBuffer" => unchecked!(set_dictionary_from_memory; env, stream, bytes, length),
        "deflateBytesBytes" => |env: Env, _: Obj, stream: Stream,
                                from: Bytes, start: i32, count: i32,
                                to: Bytes, at: i32, room: i32, flush: i32, settings: i32| {
            let input = Buffer::in_array(from, start, count)?;
            deflate(env, stream, input, Buffer::in_array(to, at, room)?, flush, settings)
        },
        "deflateBytesBuffer" => unchecked!(
            array_to_memory; env, this, stream, from, start, count, to, room, flush, settings
        ),
        "deflateBufferBytes" => unchecked!(
            memory_to_array; env, this, stream, from, count, to, at, room, flush, settings
        ),
        "deflateBufferBuffer" =>
            unchecked!(memory_to_memory; env, this, stream, from, count, to, room, flush, settings),
        "getAdler" "(J)I" => |_: Env, stream: Stream| stream.checksum(),
        "reset" "(J)V" => |env: Env, stream: Stream| stream.reset(env, Direction::Deflate),
        "end" "(J)V" => |env: Env, stream: Stream| stream.end(env, Direction::Deflate),
    }
};

/// Implements `Deflater.setDictionaryBuffer`.
///
/// # Safety
/// `bytes` must point to `length` bytes.
unsafe fn set_dictionary_from_memory(
    env: Env,
    stream: Stream,
    bytes: Address,
    length: i32,
) -> Result<()> {
    // SAFETY: `Deflater` passes a range of a direct buffer that it keeps alive during the call.
    let bytes = unsafe { bytes.buffer(length) };
    stream.set_dictionary(env, Direction::Deflate, bytes)
}

/// Implements `Deflater.deflateBytesBuffer`.
///
/// # Safety
/// `to` must point to `room` bytes.
#[expect(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
unsafe fn array_to_memory(
    env: Env,
    _: Obj,
    stream: Stream,
    from: Bytes,
    start: i32,
    count: i32,
    to: Address,
    room: i32,
    flush: i32,
    settings: i32,
) -> Result<i64> {
    // SAFETY: `Deflater` passes a range of a direct buffer that it keeps alive during the call.
    let to = unsafe { to.buffer(room) };
    let input = Buffer::in_array(from, start, count)?;
    deflate(env, stream, input, to, flush, settings)
}

/// Implements `Deflater.deflateBufferBytes`.
///
/// # Safety
/// `from` must point to `count` bytes.
#[expect(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
unsafe fn memory_to_array(
    env: Env,
    _: Obj,
    stream: Stream,
    from: Address,
    count: i32,
    to: Bytes,
    at: i32,
    room: i32,
    flush: i32,
    settings: i32,
) -> Result<i64> {
    // SAFETY: `Deflater` passes a range of a direct buffer that it keeps alive during the call.
    let from = unsafe { from.buffer(count) };
    let output = Buffer::in_array(to, at, room)?;
    deflate(env, stream, from, output, flush, settings)
}

/// Implements `Deflater.deflateBufferBuffer`.
///
/// # Safety
/// `from` must point to `count` bytes, and `to` to `room` bytes.
#[expect(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
unsafe fn memory_to_memory(
    env: Env,
    _: Obj,
    stream: Stream,
    from: Address,
    count: i32,
    to: Address,
    room: i32,
    flush: i32,
    settings: i32,
) -> Result<i64> {
    // SAFETY: `Deflater` passes a range of a direct buffer that it keeps alive during the call.
    let from = unsafe { from.buffer(count) };
    // SAFETY: `Deflater` passes a range of a direct buffer that it keeps alive during the call.
    let to = unsafe { to.buffer(room) };
    deflate(env, stream, from, to, flush, settings)
}

/// Implements `Deflater.deflateBytesBytes` and its three variants. Returns the progress in the form
/// of [`stream::Progress::packed`].
///
/// Bit 0 of `settings` says whether the level or the strategy has changed. Bits 1 and 2 hold the
/// strategy, and the higher bits hold the level.
fn deflate(
    env: Env,
    stream: Stream,
    input: Buffer,
    output: Buffer,
    flush: i32,
    settings: i32,
) -> Result<i64> {
    let changed = settings & 1 != 0;
    let step = if changed {
        Step::Reconfigure {
            level: settings >> 3,
            strategy: settings >> 1 & 3,
        }
    } else {
        Step::Deflate { flush }
    };
    let progress = stream.advance(env, step, input, output);
    match progress.status {
        Z_OK | Z_STREAM_END => Ok(progress.packed(progress.status == Z_STREAM_END, false)),
        // If zlib had no room to flush its pending output, it has not applied the new settings. The
        // flag tells the class library to pass them again.
        Z_BUF_ERROR => Ok(progress.packed(false, changed)),
        _ => Err(stream.throw(env, errors::INTERNAL)),
    }
}
