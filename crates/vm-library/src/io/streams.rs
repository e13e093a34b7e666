//! `FileInputStream`, `FileOutputStream` and `RandomAccessFile`. The kernel reads and writes their arrays in place.

use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::{Mode, fstat};
use nix::unistd::{Whence, ftruncate, lseek};
use vm_interp::{Array, ClassNatives, Env, Obj, Result, errors, natives};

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

fn open_input(env: Env, this: Obj, path: String) -> Result<()> {
    open(env, this, &path, OFlag::O_RDONLY)
}

fn open_output(env: Env, this: Obj, path: String, append: bool) -> Result<()> {
    open(
        env,
        this,
        &path,
        OFlag::O_WRONLY
            | OFlag::O_CREAT
            | if append {
                OFlag::O_APPEND
            } else {
                OFlag::O_TRUNC
            },
    )
}

fn open_random_access(env: Env, this: Obj, path: String, mode: i32) -> Result<()> {
    let meanings = [
        (2, OFlag::O_RDWR | OFlag::O_CREAT),
        (4, OFlag::O_SYNC),
        (8, OFlag::O_DSYNC),
    ];
    open(
        env,
        this,
        &path,
        meanings
            .into_iter()
            .filter(|(bit, _)| mode & bit != 0)
            .map(|(_, flags)| flags)
            .collect(),
    )
}

fn open(env: Env, stream: Obj, path: &str, flags: OFlag) -> Result<()> {
    let descriptor = descriptor(env, stream)?;
    let opened = os::call(env, || {
        let file = os::path::open(Path::new(path), flags, Mode::from_bits_retain(0o666))?;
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

fn descriptor<'e>(env: Env, stream: Obj<'e>) -> Result<Obj<'e>> {
    stream
        .get("fd")
        .object()
        .ok_or_else(|| env.throw_null_pointer())
}

/// Makes a system call on a stream that must be open.
fn call<T>(env: Env, stream: Obj, system_call: impl Fn(Fd) -> nix::Result<T> + Sync) -> Result<T> {
    match Fd::of(descriptor(env, stream)?) {
        Fd::CLOSED => Err(env.throw(errors::IO, "Stream Closed")),
        fd => os::call(env, || system_call(fd)).or_io_exception(env),
    }
}

fn buffer<'e>(env: Env, array: Array<'e, u8>, offset: i32, length: i32) -> Result<Buffer<'e>> {
    Buffer::in_array(array, offset, length)
        .map_err(|_| env.throw_with(errors::INDEX_OUT_OF_BOUNDS, None, None))
}

fn read_byte(env: Env, this: Obj) -> Result<i32> {
    call(env, this, |fd| {
        let mut byte = [0];
        Ok(if nix::unistd::read(fd, &mut byte)? == 0 {
            END_OF_FILE
        } else {
            byte[0].into()
        })
    })
}

fn read_bytes(env: Env, this: Obj, array: Array<u8>, offset: i32, length: i32) -> Result<i32> {
    let buffer = buffer(env, array, offset, length)?;
    if length == 0 {
        return Ok(0);
    }
    call(env, this, |fd| buffer.read_from(fd)).map(|count| {
        if count == 0 {
            END_OF_FILE
        } else {
            count as i32
        }
    })
}

fn write_byte(env: Env, this: Obj, byte: i32) -> Result<()> {
    call(env, this, |fd| nix::unistd::write(fd, &[byte as u8])).map(drop)
}

fn write_bytes(env: Env, this: Obj, array: Array<u8>, offset: i32, length: i32) -> Result<()> {
    let mut rest = buffer(env, array, offset, length)?;
    while rest.len() > 0 {
        rest = rest.skip(call(env, this, |fd| rest.write_to(fd))?);
    }
    Ok(())
}

fn length(env: Env, this: Obj) -> Result<i64> {
    call(env, this, Fd::size)
}

fn set_length(env: Env, this: Obj, length: i64) -> Result<()> {
    call(env, this, |fd| {
        ftruncate(fd, length)?;
        fd.seek(fd.position()?.min(length)).map(drop)
    })
}

fn position(env: Env, this: Obj) -> Result<i64> {
    call(env, this, Fd::position)
}

fn seek(env: Env, this: Obj, position: i64) -> Result<()> {
    call(env, this, |fd| fd.seek(position)).map(drop)
}

fn skip(env: Env, this: Obj, count: i64) -> Result<i64> {
    call(env, this, |fd| lseek(fd, count, Whence::SeekCur)).map(|_| count)
}

fn available(env: Env, this: Obj) -> Result<i32> {
    call(env, this, |fd| {
        let is_stream = matches!(
            fstat(fd)?.st_mode & libc::S_IFMT,
            libc::S_IFCHR | libc::S_IFIFO | libc::S_IFSOCK
        );
        match is_stream.then(|| fd.queued()) {
            Some(Ok(count)) => Ok(count),
            _ => Ok((fd.size()? - fd.position()?).clamp(0, i32::MAX.into()) as i32),
        }
    })
}
