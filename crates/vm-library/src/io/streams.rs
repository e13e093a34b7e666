//! The natives of `FileInputStream`, `FileOutputStream` and `RandomAccessFile`. The kernel reads
//! and writes Java arrays directly, without a copy.

use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::fstat;
use nix::unistd::{Whence, ftruncate, lseek};
use vm_interp::api::{Array, ClassNatives, Env, Obj, Result, errors, natives};

use crate::os::{self, Buffer, Fd, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/io/FileInputStream" {
        "initIDs" => crate::nothing,
        "open0" => open_input,
        "read0" => read_byte,
        "readBytes" => read_bytes,
        "length0" => length,
        "position0" => position,
        "skip0" => skip,
        "available0" => available,
    }
    "java/io/FileOutputStream" {
        "initIDs" => crate::nothing,
        "open0" => open_output,
        "write" "(IZ)V" => write_byte,
        "writeBytes" => write_bytes,
    }
    "java/io/RandomAccessFile" {
        "initIDs" => crate::nothing,
        "open0" => open_random_access,
        "read0" => read_byte,
        "readBytes" "([BII)I" => read_bytes,
        "write0" => write_byte,
        "writeBytes" "([BII)V" => write_bytes,
        "getFilePointer" => position,
        "seek0" => seek,
        "length" => length,
        "setLength" => set_length,
    }
};

const END_OF_FILE: i32 = -1;

/// Implements `FileInputStream.open0`, which opens a file for reading.
fn open_input(env: Env, this: Obj, path: String) -> Result<()> {
    open(env, this, &path, OFlag::O_RDONLY)
}

/// Implements `FileOutputStream.open0`, which opens or creates a file for writing.
fn open_output(env: Env, this: Obj, path: String, append: bool) -> Result<()> {
    let old_content = if append {
        OFlag::O_APPEND
    } else {
        OFlag::O_TRUNC
    };
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | old_content;
    open(env, this, &path, flags)
}

/// Implements `RandomAccessFile.open0`, which opens a file in the mode that the constructor was
/// given.
fn open_random_access(env: Env, this: Obj, path: String, mode: i32) -> Result<()> {
    // The bits of `mode`, as `RandomAccessFile` defines them.
    const READ_WRITE: i32 = 2;
    const SYNC: i32 = 4;
    const DATA_SYNC: i32 = 8;

    let mut flags = OFlag::O_RDONLY;
    if mode & READ_WRITE != 0 {
        flags |= OFlag::O_RDWR | OFlag::O_CREAT;
    }
    if mode & SYNC != 0 {
        flags |= OFlag::O_SYNC;
    }
    if mode & DATA_SYNC != 0 {
        flags |= OFlag::O_DSYNC;
    }
    open(env, this, &path, flags)
}

/// Opens a file, and stores the descriptor in the stream's `FileDescriptor`. Throws
/// `FileNotFoundException` for any failure, and for a folder.
fn open(env: Env, stream: Obj, path: &str, flags: OFlag) -> Result<()> {
    let descriptor = descriptor(env, stream)?;
    let opened = os::call(env, || {
        let file = os::path::open(Path::new(path), flags, os::NEW_FILE_MODE)?;
        let is_folder =
            fstat(&file).is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFDIR);
        if is_folder {
            Err(Errno::EISDIR)
        } else {
            Ok(Fd::from(file))
        }
    });

    let not_found = |errno| {
        env.throw(
            "java/io/FileNotFoundException",
            format!("{path} ({})", os::describe(errno)),
        )
    };
    opened.map_err(not_found)?.store_in(descriptor);
    descriptor.set("append", flags.contains(OFlag::O_APPEND));
    Ok(())
}

/// Returns the `FileDescriptor` of a stream.
fn descriptor<'e>(env: Env, stream: Obj<'e>) -> Result<Obj<'e>> {
    stream
        .get("fd")
        .object()
        .ok_or_else(|| env.throw_null_pointer())
}

/// Makes a system call on a stream's descriptor. Throws `IOException` if the stream is closed or
/// the call fails.
fn call<T>(env: Env, stream: Obj, system_call: impl Fn(Fd) -> nix::Result<T> + Sync) -> Result<T> {
    match Fd::of(descriptor(env, stream)?) {
        Fd::CLOSED => Err(env.throw(errors::IO, "Stream Closed")),
        fd => os::call(env, || system_call(fd)).or_io_exception(env),
    }
}

/// Returns a range of `array`, or throws the plain `IndexOutOfBoundsException` that streams
/// specify.
fn buffer<'e>(env: Env, array: Array<'e, u8>, offset: i32, length: i32) -> Result<Buffer<'e>> {
    Buffer::in_array(array, offset, length)
        .map_err(|_| env.throw_with(errors::INDEX_OUT_OF_BOUNDS, None, None))
}

/// Implements `read0` of `FileInputStream` and `RandomAccessFile`. Returns the next byte, or -1 at
/// the end of the file.
fn read_byte(env: Env, this: Obj) -> Result<i32> {
    call(env, this, |fd| {
        let mut byte = [0];
        match nix::unistd::read(fd, &mut byte)? {
            0 => Ok(END_OF_FILE),
            _ => Ok(byte[0].into()),
        }
    })
}

/// Implements `readBytes` of `FileInputStream` and `RandomAccessFile`. Returns the number of bytes
/// that it read, or -1 at the end of the file.
fn read_bytes(env: Env, this: Obj, array: Array<u8>, offset: i32, length: i32) -> Result<i32> {
    let buffer = buffer(env, array, offset, length)?;
    if length == 0 {
        return Ok(0);
    }
    match call(env, this, |fd| buffer.read_from(fd))? {
        0 => Ok(END_OF_FILE),
        count => Ok(count as i32),
    }
}

/// Implements `FileOutputStream.write` and `RandomAccessFile.write0`, which write one byte.
fn write_byte(env: Env, this: Obj, byte: i32) -> Result<()> {
    call(env, this, |fd| nix::unistd::write(fd, &[byte as u8])).map(drop)
}

/// Implements `writeBytes` of `FileOutputStream` and `RandomAccessFile`. It repeats the system call
/// until the whole range is written.
fn write_bytes(env: Env, this: Obj, array: Array<u8>, offset: i32, length: i32) -> Result<()> {
    let mut rest = buffer(env, array, offset, length)?;
    while rest.len() > 0 {
        rest = rest.skip(call(env, this, |fd| rest.write_to(fd))?);
    }
    Ok(())
}

/// Implements `FileInputStream.length0` and `RandomAccessFile.length`. Returns the size of the file
/// in bytes.
fn length(env: Env, this: Obj) -> Result<i64> {
    call(env, this, Fd::size)
}

/// Implements `RandomAccessFile.setLength`. Truncates or extends the file, and moves the position
/// back if it lies past the new end.
fn set_length(env: Env, this: Obj, length: i64) -> Result<()> {
    call(env, this, |fd| {
        ftruncate(fd, length)?;
        fd.seek(fd.position()?.min(length)).map(drop)
    })
}

/// Implements `FileInputStream.position0` and `RandomAccessFile.getFilePointer`. Returns the
/// current offset in the file.
fn position(env: Env, this: Obj) -> Result<i64> {
    call(env, this, Fd::position)
}

/// Implements `RandomAccessFile.seek0`, which moves to an offset from the start of the file.
fn seek(env: Env, this: Obj, position: i64) -> Result<()> {
    call(env, this, |fd| fd.seek(position)).map(drop)
}

/// Implements `FileInputStream.skip0`. Moves the position by `count` bytes, even past the end, and
/// returns `count`.
fn skip(env: Env, this: Obj, count: i64) -> Result<i64> {
    call(env, this, |fd| lseek(fd, count, Whence::SeekCur)).map(|_| count)
}

/// Implements `FileInputStream.available0`. Returns the number of bytes that a pipe, socket or
/// terminal has ready, or that are left in a file.
fn available(env: Env, this: Obj) -> Result<i32> {
    call(env, this, |fd| {
        let is_stream = matches!(
            fstat(fd)?.st_mode & libc::S_IFMT,
            libc::S_IFCHR | libc::S_IFIFO | libc::S_IFSOCK
        );
        if is_stream && let Ok(count) = fd.queued() {
            return Ok(count);
        }

        let remaining = fd.size()? - fd.position()?;
        Ok(remaining.clamp(0, i32::MAX.into()) as i32)
    })
}
