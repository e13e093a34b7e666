//! The dispatchers, which read and write native memory for files, pipes and sockets.

use nix::errno::Errno;
use vm_interp::{ClassNatives, Env, Result, natives};

use super::{count_or_status, status};
use crate::os::{Address, FdObject, mapped_files, transferred};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/FileDispatcherImpl" {
        "read0" => read::<File>,
        "readv0" => read_scattered::<File>,
        "pread0" => read_at,
        "write0" => write::<File>,
        "writev0" => write_gathered::<File>,
        "pwrite0" => write_at,
    }
    "sun/nio/ch/SocketDispatcher" {
        "read0" => read::<Socket>,
        "readv0" => read_scattered::<Socket>,
    }
    "sun/nio/ch/DatagramDispatcher" {
        "read0" => read::<Datagram>,
        "readv0" => read_scattered::<Datagram>,
        "write0" => write::<Datagram>,
        "writev0" => write_gathered::<Datagram>,
    }
};

/// Dispatchers differ only in the one error that has an exception of its own.
trait Dispatcher {
    /// The error, and the class and message of its exception.
    const SPECIAL: Option<(Errno, &str, Option<&str>)>;

    fn write(env: Env, system_call: impl FnOnce() -> nix::Result<usize> + Send) -> Result<i64> {
        let result = env.blocking(system_call);
        match Self::SPECIAL {
            Some((errno, class, message)) if result == Err(errno) => {
                Err(env.throw_with(class, message, None))
            }
            _ => count_or_status(env, result.map(|count| count as i64)),
        }
    }

    fn read(env: Env, system_call: impl FnOnce() -> nix::Result<usize> + Send) -> Result<i64> {
        Self::write(env, system_call).map(|count| {
            if count == 0 {
                status::END_OF_FILE.into()
            } else {
                count
            }
        })
    }
}

enum File {}
enum Socket {}
enum Datagram {}

impl Dispatcher for File {
    const SPECIAL: Option<(Errno, &str, Option<&str>)> = None;
}

impl Dispatcher for Socket {
    const SPECIAL: Option<(Errno, &str, Option<&str>)> = Some((
        Errno::ECONNRESET,
        "sun/net/ConnectionResetException",
        Some("Connection reset"),
    ));
}

impl Dispatcher for Datagram {
    const SPECIAL: Option<(Errno, &str, Option<&str>)> = Some((
        Errno::ECONNREFUSED,
        "java/net/PortUnreachableException",
        None,
    ));
}

fn read<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    into: Address,
    length: i32,
) -> Result<i32> {
    D::read(env, || into.buffer(length).read_from(fd)).map(|count| count as i32)
}

fn write<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    from: Address,
    length: i32,
) -> Result<i32> {
    D::write(env, || from.buffer(length).write_to(fd)).map(|count| count as i32)
}

fn read_scattered<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    vectors: Address,
    count: i32,
) -> Result<i64> {
    check_vectors(env, vectors, count)?;
    // SAFETY: the library vouches for the vectors and their count.
    let read = D::read(env, || {
        transferred(unsafe { libc::readv(fd.0, vectors.as_ptr(), count) })
    });
    check_vectors(env, vectors, count).and(read)
}

fn write_gathered<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    vectors: Address,
    count: i32,
) -> Result<i64> {
    check_vectors(env, vectors, count)?;
    // SAFETY: the library vouches for the vectors and their count.
    let written = D::write(env, || {
        transferred(unsafe { libc::writev(fd.0, vectors.as_ptr(), count) })
    });
    check_vectors(env, vectors, count).and(written)
}

/// Throws if one of the buffers lies in the lost pages of a mapped file.
fn check_vectors(env: Env, vectors: Address, count: i32) -> Result<()> {
    if mapped_files::any_damaged() {
        for index in 0..count.max(0) as usize {
            // SAFETY: the library vouches for the vectors and their count.
            let vector = unsafe { vectors.as_ptr::<libc::iovec>().add(index).read() };
            mapped_files::check(env, vector.iov_base.addr(), vector.iov_len)?;
        }
    }
    Ok(())
}

fn read_at(
    env: Env,
    FdObject(fd): FdObject,
    into: Address,
    length: i32,
    position: i64,
) -> Result<i32> {
    // SAFETY: the library vouches for the address and the length.
    let read =
        || transferred(unsafe { libc::pread(fd.0, into.as_ptr(), length as usize, position) });
    File::read(env, read).map(|count| count as i32)
}

fn write_at(
    env: Env,
    FdObject(fd): FdObject,
    from: Address,
    length: i32,
    position: i64,
) -> Result<i32> {
    // SAFETY: the library vouches for the address and the length.
    let write =
        || transferred(unsafe { libc::pwrite(fd.0, from.as_ptr(), length as usize, position) });
    File::write(env, write).map(|count| count as i32)
}
