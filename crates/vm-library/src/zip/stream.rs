//! A zlib stream. Java code holds its address, uses it under a lock, and ends it once.

use std::ffi::{CStr, c_int};
use std::time::Duration;

use libz_sys::{Z_MEM_ERROR, Z_OK, uInt, z_stream};
use vm_heap::Reason;
use vm_interp::{Env, FromArgument, Result, Thrown, errors};

use crate::os::{self, Address, Buffer};

/// The largest window; negated, it asks for a stream without header and checksum.
const WINDOW_BITS: c_int = 15;
/// zlib's default, which decides the bytes that come out.
const MEMORY_LEVEL: c_int = 8;
const SIZE: c_int = size_of::<z_stream>() as c_int;

/// About what zlib allocates for a stream of each kind. The heap is told, so that it collects forgotten streams.
pub const DEFLATER_BYTES: usize = 262 << 10;
pub const INFLATER_BYTES: usize = 40 << 10;
/// How long a thread that is out of memory waits for forgotten streams to be cleaned up.
const CLEANER_PATIENCE: Duration = Duration::from_secs(1);

/// One of zlib's functions, for the direction that the stream was made for. zlib refuses one for the other.
type Function = unsafe extern "C" fn(*mut z_stream) -> c_int;
type FunctionOfBytes = unsafe extern "C" fn(*mut z_stream, *const u8, uInt) -> c_int;

#[derive(Clone, Copy)]
pub struct Stream<'e>(Address<'e>);

pub enum Step {
    Inflate,
    Deflate { flush: c_int },
    Reconfigure { level: c_int, strategy: c_int },
}

/// What came of a [`Step`].
pub struct Progress {
    pub status: c_int,
    pub read: i32,
    pub written: i32,
}

impl Progress {
    /// As the library unpacks it: two counts of 31 bits, and two flags.
    pub fn packed(&self, finished: bool, last_flag: bool) -> i64 {
        i64::from(self.read)
            | i64::from(self.written) << 31
            | i64::from(finished) << 62
            | i64::from(last_flag) << 63
    }
}

impl<'e> FromArgument<'e> for Stream<'e> {
    const LETTER: u8 = b'J';

    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Stream<'e>> {
        // SAFETY: by the caller's contract.
        unsafe { Address::from_argument(env, bits) }.map(Stream)
    }
}

fn window_bits(raw: bool) -> c_int {
    if raw { -WINDOW_BITS } else { WINDOW_BITS }
}

pub fn new_inflater(env: Env, raw: bool) -> Result<i64> {
    // SAFETY: the stream is zeroed, and has this size.
    new(env, INFLATER_BYTES, |stream| unsafe {
        libz_sys::inflateInit2_(stream, window_bits(raw), libz_sys::zlibVersion(), SIZE)
    })
}

pub fn new_deflater(env: Env, level: i32, strategy: i32, raw: bool) -> Result<i64> {
    // SAFETY: the stream is zeroed, and has this size.
    new(env, DEFLATER_BYTES, |stream| unsafe {
        let (method, version) = (libz_sys::Z_DEFLATED, libz_sys::zlibVersion());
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

fn new(env: Env, bytes: usize, initialize: impl Fn(*mut z_stream) -> c_int) -> Result<i64> {
    let heap = &env.vm().heap;
    let mut outcome = allocate(&initialize);
    if outcome == Err(Z_MEM_ERROR) {
        heap.collect(env.thread(), Reason::ExternalAlloc);
        heap.run_finalization(env.thread(), Some(CLEANER_PATIENCE));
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

/// Returns the address of a new stream, or else zlib's status.
fn allocate(initialize: impl Fn(*mut z_stream) -> c_int) -> std::result::Result<i64, c_int> {
    // SAFETY: it only allocates.
    let stream = unsafe { libc::calloc(1, size_of::<z_stream>()) };
    let address = os::handle(stream).map_err(|_| Z_MEM_ERROR)?;
    let status = initialize(stream.cast());
    if status == Z_OK {
        return Ok(address);
    }
    // SAFETY: nothing else has the address.
    unsafe { libc::free(stream) };
    Err(status)
}

impl Stream<'_> {
    fn raw(self) -> *mut z_stream {
        self.0.as_ptr()
    }

    pub fn advance(self, env: Env, step: Step, input: Buffer, output: Buffer) -> Progress {
        // SAFETY: the stream is live and locked, and zlib keeps within the two buffers.
        env.blocking(move || unsafe {
            let stream = self.raw();
            ((*stream).next_in, (*stream).avail_in) = (input.as_ptr(), input.len() as uInt);
            ((*stream).next_out, (*stream).avail_out) = (output.as_ptr(), output.len() as uInt);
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

    pub fn set_dictionary(
        self,
        env: Env,
        function: FunctionOfBytes,
        dictionary: Buffer,
    ) -> Result<()> {
        // SAFETY: the stream is live and locked; the pointer and the length are the buffer's.
        let status = env.blocking(|| unsafe {
            function(self.raw(), dictionary.as_ptr(), dictionary.len() as uInt)
        });
        if status == Z_OK {
            Ok(())
        } else {
            Err(self.throw(env, errors::ILLEGAL_ARGUMENT))
        }
    }

    pub fn checksum(self) -> i32 {
        // SAFETY: the stream is live and locked.
        unsafe { (*self.raw()).adler as i32 }
    }

    pub fn reset(self, env: Env, function: Function) -> Result<()> {
        // SAFETY: the stream is live and locked.
        if unsafe { function(self.raw()) } == Z_OK {
            Ok(())
        } else {
            Err(self.throw(env, errors::INTERNAL))
        }
    }

    /// `bytes` is what the heap was told when the stream was made.
    pub fn end(self, env: Env, function: Function, bytes: usize) {
        env.vm().heap.register_native_free(bytes);
        // SAFETY: the stream is live, and the library forgets its address.
        unsafe {
            function(self.raw());
            libc::free(self.raw().cast());
        }
    }

    /// With zlib's message for the last error, if it has one.
    pub fn throw(self, env: Env, class: &str) -> Thrown {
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
