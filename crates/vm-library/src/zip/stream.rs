//! A zlib stream, which holds the state of one `Deflater` or `Inflater`.
//!
//! The Java object keeps the stream's address in a `long`. It holds a lock while it calls a native,
//! and forgets the address once it has ended the stream. The `unsafe` code here relies on that.

use std::ffi::{CStr, c_int};
use std::time::Duration;

use libz_sys::{Z_MEM_ERROR, Z_OK, uInt, z_stream};
use vm_dex::Shorty;
use vm_heap::Reason;
use vm_interp::api::{Env, FromArgument, Result, Thrown, errors};

use crate::os::{self, Address, Buffer};

/// The base-2 logarithm of the window size, which is zlib's largest.
const WINDOW_BITS: c_int = 15;
/// zlib's default memory level. Another level would change the compressed bytes.
const MEMORY_LEVEL: c_int = 8;
const SIZE: c_int = size_of::<z_stream>() as c_int;

/// Roughly the native memory that zlib allocates for a deflater. It is reported to the heap, so
/// that streams that a program forgets to end lead to a collection.
const DEFLATER_BYTES: usize = 262 << 10;
/// The same estimate for an inflater.
const INFLATER_BYTES: usize = 40 << 10;
/// How long a thread that is out of native memory waits for unreachable streams to be ended.
const CLEANER_TIMEOUT: Duration = Duration::from_secs(1);

/// The address of a live stream, as a native receives it. The Java caller holds the stream's lock.
/// It is not `Copy`, so that [`Stream::end`] can consume it.
pub struct Stream<'e>(Address<'e>);

/// Whether a stream compresses or decompresses. zlib has separate functions for the two, and each
/// returns an error for a stream of the other kind.
#[derive(Clone, Copy)]
pub enum Direction {
    Deflate,
    Inflate,
}

/// An operation that moves data through a stream.
pub enum Step {
    Inflate,
    Deflate {
        flush: c_int,
    },
    /// Changes a deflater's settings, after compressing pending input with the old ones.
    Reconfigure {
        level: c_int,
        strategy: c_int,
    },
}

/// The result of a [`Step`]: zlib's status, and the numbers of bytes read and written.
pub struct Progress {
    pub status: c_int,
    pub read: i32,
    pub written: i32,
}

impl Progress {
    /// Packs the result into the `long` that the class library expects: two 31-bit counts, then two
    /// flags. `last_flag` means "needs a dictionary" for an inflater, and "pass the settings again"
    /// for a deflater.
    pub fn packed(&self, finished: bool, last_flag: bool) -> i64 {
        i64::from(self.read)
            | i64::from(self.written) << 31
            | i64::from(finished) << 62
            | i64::from(last_flag) << 63
    }
}

impl<'e> FromArgument<'e> for Stream<'e> {
    const SHORTY: Shorty = Shorty::Long;

    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Stream<'e>> {
        // SAFETY: the caller passes the bits of a native's `long` argument, which is also what
        // `Address` requires.
        unsafe { Address::from_argument(env, bits) }.map(Stream)
    }
}

/// Returns zlib's window parameter. A negative one selects a *raw* stream, which has no header and
/// no checksum.
fn window_bits(raw: bool) -> c_int {
    if raw { -WINDOW_BITS } else { WINDOW_BITS }
}

/// Implements `Inflater.init`. Returns the address of a new stream.
pub fn new_inflater(env: Env, raw: bool) -> Result<i64> {
    // SAFETY: `allocate` passes a zeroed `z_stream` of `SIZE` bytes.
    new(env, INFLATER_BYTES, |stream| unsafe {
        libz_sys::inflateInit2_(stream, window_bits(raw), libz_sys::zlibVersion(), SIZE)
    })
}

/// Implements `Deflater.init`. Returns the address of a new stream.
pub fn new_deflater(env: Env, level: i32, strategy: i32, raw: bool) -> Result<i64> {
    // SAFETY: `allocate` passes a zeroed `z_stream` of `SIZE` bytes.
    new(env, DEFLATER_BYTES, |stream| unsafe {
        let method = libz_sys::Z_DEFLATED;
        let version = libz_sys::zlibVersion();
        libz_sys::deflateInit2_(
            stream,
            level,
            method,
            window_bits(raw),
            MEMORY_LEVEL,
            strategy,
            version,
            SIZE,
        )
    })
}

/// Creates a stream that uses about `bytes` of native memory. If memory runs out, it collects
/// garbage to free unreachable streams, and tries once more.
fn new(env: Env, bytes: usize, initialize: impl Fn(*mut z_stream) -> c_int) -> Result<i64> {
    let heap = &env.vm().heap;
    let mut outcome = allocate(&initialize);
    if outcome == Err(Z_MEM_ERROR) {
        heap.collect(env.thread(), Reason::ExternalAlloc);
        heap.run_finalization(env.thread(), Some(CLEANER_TIMEOUT));
        outcome = allocate(&initialize);
    }
    match outcome {
        Ok(address) => {
            heap.register_native_allocation(env.thread(), bytes);
            Ok(address)
        }
        Err(Z_MEM_ERROR) => Err(out_of_memory(env)),
        Err(_) => Err(env.throw_with(errors::ILLEGAL_ARGUMENT, None, None)),
    }
}

pub fn out_of_memory(env: Env) -> Thrown {
    env.throw(errors::OUT_OF_MEMORY, "no native memory for a zlib stream")
}

/// Allocates and initialises a stream. Returns its address, or zlib's status on failure.
fn allocate(initialize: impl Fn(*mut z_stream) -> c_int) -> std::result::Result<i64, c_int> {
    // SAFETY: `calloc` has no preconditions.
    let stream = unsafe { libc::calloc(1, size_of::<z_stream>()) };
    let address = os::handle(stream).map_err(|_| Z_MEM_ERROR)?;
    let status = initialize(stream.cast());
    if status == Z_OK {
        return Ok(address);
    }
    // SAFETY: `stream` came from `calloc`, and its address has not been given to Java.
    unsafe { libc::free(stream) };
    Err(status)
}

impl Stream<'_> {
    fn raw(&self) -> *mut z_stream {
        self.0.as_ptr()
    }

    /// Performs `step` on as much of `input` as `output` has room for.
    pub fn advance(&self, env: Env, step: Step, input: Buffer, output: Buffer) -> Progress {
        // SAFETY: the stream is live and locked, and zlib stays within the two buffers.
        env.blocking(move || unsafe {
            let stream = self.raw();
            (*stream).next_in = input.as_ptr();
            (*stream).avail_in = input.len() as uInt;
            (*stream).next_out = output.as_ptr();
            (*stream).avail_out = output.len() as uInt;

            let status = match step {
                Step::Inflate => libz_sys::inflate(stream, libz_sys::Z_SYNC_FLUSH),
                Step::Deflate { flush } => libz_sys::deflate(stream, flush),
                Step::Reconfigure { level, strategy } => {
                    libz_sys::deflateParams(stream, level, strategy)
                }
            };
            let used = |buffer: Buffer, left: uInt| buffer.len() as i32 - left as i32;
            Progress {
                status,
                read: used(input, (*stream).avail_in),
                written: used(output, (*stream).avail_out),
            }
        })
    }

    /// Implements `setDictionary` and `setDictionaryBuffer` of `Deflater` and `Inflater`.
    pub fn set_dictionary(&self, env: Env, direction: Direction, dictionary: Buffer) -> Result<()> {
        let function = match direction {
            Direction::Deflate => libz_sys::deflateSetDictionary,
            Direction::Inflate => libz_sys::inflateSetDictionary,
        };
        // SAFETY: the stream is live and locked, and the pointer and length describe `dictionary`.
        let status = env.blocking(|| unsafe {
            function(self.raw(), dictionary.as_ptr(), dictionary.len() as uInt)
        });
        if status == Z_OK {
            Ok(())
        } else {
            Err(self.throw(env, errors::ILLEGAL_ARGUMENT))
        }
    }

    /// Implements `getAdler` of `Deflater` and `Inflater`.
    pub fn checksum(&self) -> i32 {
        // SAFETY: the stream is live and locked.
        unsafe { (*self.raw()).adler as i32 }
    }

    /// Implements `reset` of `Deflater` and `Inflater`.
    pub fn reset(&self, env: Env, direction: Direction) -> Result<()> {
        let function = match direction {
            Direction::Deflate => libz_sys::deflateReset,
            Direction::Inflate => libz_sys::inflateReset,
        };
        // SAFETY: the stream is live and locked.
        if unsafe { function(self.raw()) } == Z_OK {
            Ok(())
        } else {
            Err(self.throw(env, errors::INTERNAL))
        }
    }

    /// Implements `end` of `Deflater` and `Inflater`, which frees the stream.
    pub fn end(self, env: Env, direction: Direction) {
        let bytes = match direction {
            Direction::Deflate => DEFLATER_BYTES,
            Direction::Inflate => INFLATER_BYTES,
        };
        env.vm().heap.register_native_free(bytes);

        // SAFETY: the stream is live and came from `calloc`. The Java caller forgets its address.
        unsafe {
            match direction {
                Direction::Deflate => libz_sys::deflateEnd(self.raw()),
                Direction::Inflate => libz_sys::inflateEnd(self.raw()),
            };
            libc::free(self.raw().cast());
        }
    }

    /// Throws an exception of `class`, with zlib's message for the last error if there is one.
    pub fn throw(&self, env: Env, class: &str) -> Thrown {
        // SAFETY: the stream is live and locked, and its message is null or a constant.
        let message = unsafe {
            (*self.raw())
                .msg
                .as_ref()
                .map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        env.throw_with(class, message.as_deref(), None)
    }
}
