//! The natives of the dispatchers, the classes through which channels read and write native memory.
//! There is a dispatcher for files and pipes, one for stream sockets, and one for datagram sockets.
//!
//! Every call comes from `sun.nio.ch.IOUtil` or from a socket implementation, which passes a range
//! of a direct buffer that it keeps alive until the call returns.

use nix::errno::Errno;
use vm_interp::api::{ClassNatives, Env, Result, natives};

use super::{count_or_status, status};
use crate::os::{Address, FdObject, mapped_files, transferred};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/FileDispatcherImpl" {
        "read0" => unchecked!(read::<File>; env, fd, into, length),
        "readv0" => unchecked!(read_scattered::<File>; env, fd, vectors, count),
        "pread0" => unchecked!(read_at; env, fd, into, length, position),
        "write0" => unchecked!(write::<File>; env, fd, from, length),
        "writev0" => unchecked!(write_gathered::<File>; env, fd, vectors, count),
        "pwrite0" => unchecked!(write_at; env, fd, from, length, position),
    }
    "sun/nio/ch/SocketDispatcher" {
        "read0" => unchecked!(read::<Socket>; env, fd, into, length),
        "readv0" => unchecked!(read_scattered::<Socket>; env, fd, vectors, count),
    }
    "sun/nio/ch/DatagramDispatcher" {
        "read0" => unchecked!(read::<Datagram>; env, fd, into, length),
        "readv0" => unchecked!(read_scattered::<Datagram>; env, fd, vectors, count),
        "write0" => unchecked!(write::<Datagram>; env, fd, from, length),
        "writev0" => unchecked!(write_gathered::<Datagram>; env, fd, vectors, count),
    }
};

/// A kind of dispatcher. The kinds differ only in which error, if any, has an exception class of
/// its own.
trait Dispatcher {
    /// The error that is not thrown as a plain `IOException`, with the class and message of its
    /// exception.
    const SPECIAL: Option<(Errno, &str, Option<&str>)>;

    /// Makes a system call that writes, and returns the number of bytes or a status.
    fn write(env: Env, system_call: impl FnOnce() -> nix::Result<usize> + Send) -> Result<i64> {
        let result = env.blocking(system_call);
        match Self::SPECIAL {
            Some((errno, class, message)) if result == Err(errno) => {
                Err(env.throw_with(class, message, None))
            }
            _ => count_or_status(env, result.map(|count| count as i64)),
        }
    }

    /// Makes a system call that reads, and returns the number of bytes or a status. A count of zero
    /// becomes the status for the end of the file.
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

/// Implements each dispatcher's `read0`, which reads into one buffer.
///
/// # Safety
/// `into` must point to `length` writable bytes.
unsafe fn read<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    into: Address,
    length: i32,
) -> Result<i32> {
    // SAFETY: `IOUtil` and `NioSocketImpl` pass the free part of a live direct buffer.
    let into = unsafe { into.buffer(length) };
    D::read(env, || into.read_from(fd)).map(|count| count as i32)
}

/// Implements each dispatcher's `write0`, which writes from one buffer.
///
/// # Safety
/// `from` must point to `length` readable bytes.
unsafe fn write<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    from: Address,
    length: i32,
) -> Result<i32> {
    // SAFETY: `IOUtil` and `NioSocketImpl` pass the filled part of a live direct buffer.
    let from = unsafe { from.buffer(length) };
    D::write(env, || from.write_to(fd)).map(|count| count as i32)
}

/// Implements each dispatcher's `readv0`, which reads into several buffers.
///
/// # Safety
/// `vectors` must point to `count` `iovec` structures that describe writable memory.
unsafe fn read_scattered<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    vectors: Address,
    count: i32,
) -> Result<i64> {
    // SAFETY: `IOUtil.read` fills an `IOVecWrapper` with `count` ranges of live direct buffers.
    unsafe {
        check_vectors(env, vectors, count)?;
        let read = D::read(env, || {
            transferred(libc::readv(fd.0, vectors.as_ptr(), count))
        });
        check_vectors(env, vectors, count).and(read)
    }
}

/// Implements each dispatcher's `writev0`, which writes from several buffers.
///
/// # Safety
/// `vectors` must point to `count` `iovec` structures that describe readable memory.
unsafe fn write_gathered<D: Dispatcher>(
    env: Env,
    FdObject(fd): FdObject,
    vectors: Address,
    count: i32,
) -> Result<i64> {
    // SAFETY: `IOUtil.write` fills an `IOVecWrapper` with `count` ranges of live direct buffers.
    unsafe {
        check_vectors(env, vectors, count)?;
        let written = D::write(env, || {
            transferred(libc::writev(fd.0, vectors.as_ptr(), count))
        });
        check_vectors(env, vectors, count).and(written)
    }
}

/// Throws if one of the buffers lies in a part of a mapped file that no longer exists, as after the
/// file was truncated. See [`mapped_files`].
///
/// # Safety
/// `vectors` must point to `count` `iovec` structures.
unsafe fn check_vectors(env: Env, vectors: Address, count: i32) -> Result<()> {
    if mapped_files::any_damaged() {
        for index in 0..count.max(0) as usize {
            // SAFETY: the caller guarantees `count` structures, and `index` is below `count`.
            let vector = unsafe { vectors.as_ptr::<libc::iovec>().add(index).read() };
            mapped_files::check(env, vector.iov_base.addr(), vector.iov_len)?;
        }
    }
    Ok(())
}

/// Implements `FileDispatcherImpl.pread0`, which reads at a position without moving the file's own
/// position.
///
/// # Safety
/// `into` must point to `length` writable bytes.
unsafe fn read_at(
    env: Env,
    FdObject(fd): FdObject,
    into: Address,
    length: i32,
    position: i64,
) -> Result<i32> {
    // SAFETY: `IOUtil.readIntoNativeBuffer` passes the remaining bytes of a live direct buffer.
    let read =
        || transferred(unsafe { libc::pread(fd.0, into.as_ptr(), length as usize, position) });
    File::read(env, read).map(|count| count as i32)
}

/// Implements `FileDispatcherImpl.pwrite0`, which writes at a position without moving the file's
/// own position.
///
/// # Safety
/// `from` must point to `length` readable bytes.
unsafe fn write_at(
    env: Env,
    FdObject(fd): FdObject,
    from: Address,
    length: i32,
    position: i64,
) -> Result<i32> {
    // SAFETY: `IOUtil.writeFromNativeBuffer` passes the remaining bytes of a live direct buffer.
    let write =
        || transferred(unsafe { libc::pwrite(fd.0, from.as_ptr(), length as usize, position) });
    File::write(env, write).map(|count| count as i32)
}
