//! `Deflater`. Input and output are each an array or native memory, which makes four natives of one.

use libz_sys::{Z_BUF_ERROR, Z_OK, Z_STREAM_END, deflateSetDictionary};
use vm_interp::{Array, ClassNatives, Env, Obj, Result, errors, natives};

use super::stream::{self, Step, Stream};
use crate::os::{Address, Buffer};

type Bytes<'e> = Array<'e, u8>;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/util/zip/Deflater" {
        "init" => stream::new_deflater,
        "setDictionary" "(J[BII)V" => |env: Env, stream: Stream, bytes: Bytes, offset: i32, length: i32| {
            stream.set_dictionary(env, deflateSetDictionary, Buffer::in_array(bytes, offset, length)?)
        },
        "setDictionaryBuffer" => |env: Env, stream: Stream, bytes: Address, length: i32| {
            stream.set_dictionary(env, deflateSetDictionary, bytes.buffer(length))
        },
        "deflateBytesBytes" => |env: Env, _: Obj, stream: Stream, from: Bytes, start: i32, count: i32,
                                to: Bytes, at: i32, room: i32, flush: i32, settings: i32| {
            let (input, output) = (Buffer::in_array(from, start, count)?, Buffer::in_array(to, at, room)?);
            deflate(env, stream, input, output, flush, settings)
        },
        "deflateBytesBuffer" => |env: Env, _: Obj, stream: Stream, from: Bytes, start: i32, count: i32,
                                 to: Address, room: i32, flush: i32, settings: i32| {
            deflate(env, stream, Buffer::in_array(from, start, count)?, to.buffer(room), flush, settings)
        },
        "deflateBufferBytes" => |env: Env, _: Obj, stream: Stream, from: Address, count: i32,
                                 to: Bytes, at: i32, room: i32, flush: i32, settings: i32| {
            deflate(env, stream, from.buffer(count), Buffer::in_array(to, at, room)?, flush, settings)
        },
        "deflateBufferBuffer" => |env: Env, _: Obj, stream: Stream, from: Address, count: i32,
                                  to: Address, room: i32, flush: i32, settings: i32| {
            deflate(env, stream, from.buffer(count), to.buffer(room), flush, settings)
        },
        "getAdler" "(J)I" => |_: Env, stream: Stream| stream.checksum(),
        "reset" "(J)V" => |env: Env, stream: Stream| stream.reset(env, libz_sys::deflateReset),
        "end" "(J)V" => |env: Env, stream: Stream| stream.end(env, libz_sys::deflateEnd, stream::DEFLATER_BYTES),
    }
};

/// `settings` has a bit for whether they have changed, then two for the strategy, then the level.
fn deflate(
    env: Env,
    stream: Stream,
    input: Buffer,
    output: Buffer,
    flush: i32,
    settings: i32,
) -> Result<i64> {
    let changed = settings & 1 != 0;
    let step = match changed {
        true => Step::Reconfigure {
            level: settings >> 3,
            strategy: settings >> 1 & 3,
        },
        false => Step::Deflate { flush },
    };
    let progress = stream.advance(env, step, input, output);
    match progress.status {
        Z_OK | Z_STREAM_END => Ok(progress.packed(progress.status == Z_STREAM_END, false)),
        // With no room to flush what it holds, zlib has not taken the new settings: the library must ask again.
        Z_BUF_ERROR => Ok(progress.packed(false, changed)),
        _ => Err(stream.throw(env, errors::INTERNAL)),
    }
}
