//! The natives for Unix domain sockets. Java passes such a socket's address as the bytes of a path.

use std::os::unix::ffi::OsStrExt;

use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};
use vm_interp::api::{Array, ClassNatives, Env, Obj, ObjArray, Result, natives};

use super::socket::{accept_with, connect_to};
use super::{SOCKET_EXCEPTION, checked};
use crate::os::{Fd, FdObject};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/UnixDomainSockets" {
        "init" => |_: Env| true,
        "socket0" => open,
        "bind0" => |env: Env, FdObject(fd): FdObject, path: Array<u8>| {
            checked(env, socket::bind(fd.0, &address(path)?))
        },
        "connect0" => |env: Env, FdObject(fd): FdObject, path: Array<u8>| {
            connect_to(env, fd, &address(path)?)
        },
        "accept0" => accept,
        "localAddress0" => local_path,
    }
};

/// Converts the bytes of a path to a socket address. Throws if the path is too long.
fn address(path: Array<u8>) -> Result<UnixAddr> {
    UnixAddr::new(&path.try_to_vec(0..path.len())?[..]).map_err(|_| {
        path.object()
            .env()
            .throw(SOCKET_EXCEPTION, "Unix domain path too long")
    })
}

/// Returns the bytes of an address's path. The array is empty for an unnamed socket.
pub fn path_of(env: Env, address: UnixAddr) -> Result<Array<u8>> {
    env.array_from(
        address
            .path()
            .map_or(&[], |path| path.as_os_str().as_bytes()),
    )
}

/// Implements `UnixDomainSockets.socket0`.
fn open(env: Env) -> Result<Fd> {
    checked(
        env,
        socket::socket(
            AddressFamily::Unix,
            SockType::Stream,
            SockFlag::SOCK_CLOEXEC,
            None,
        ),
    )
    .map(Fd::from)
}

/// Implements `UnixDomainSockets.accept0`. Stores the new connection in the `FileDescriptor`
/// `into`, and the peer's path in `peer[0]`.
fn accept(env: Env, FdObject(listener): FdObject, into: Obj, peer: ObjArray) -> Result<i32> {
    accept_with(env, listener, into, |address| {
        peer.store(0, Some(path_of(env, address)?.object()))
    })
}

/// Implements `UnixDomainSockets.localAddress0`.
fn local_path(env: Env, FdObject(fd): FdObject) -> Result<Array<u8>> {
    path_of(env, checked(env, socket::getsockname(fd.0))?)
}
