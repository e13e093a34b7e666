//! The natives behind `System.inheritedChannel`, which gives a program the socket that its process
//! received as standard input.

use nix::fcntl::OFlag;
use nix::sys::socket::{
    AddressFamily, SockType, SockaddrLike, SockaddrStorage, getpeername, getsockname, getsockopt,
    sockopt,
};
use nix::sys::stat::Mode;
use vm_interp::api::{Array, ClassNatives, Env, Obj, Result, natives};

use super::address::new_address;
use super::{checked, socket, unix_domain};
use crate::io::close_number;
use crate::os::{self, Fd, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/InheritedChannel" {
        "initIDs" => crate::nothing,
        "dup" => |env: Env, fd: Fd| fd.duplicate().or_io_exception(env),
        "dup2" => |env: Env, from: Fd, to: Fd| to.redirect_to(from).or_io_exception(env),
        "open0" => open,
        "close0" => close_number,
        "soType0" => kind,
        "addressFamily" => family,
        "isConnected" => |_: Env, fd: Fd| getpeername::<SockaddrStorage>(fd.0).is_ok(),
        "inetPeerAddress0" => peer_address,
        "peerPort0" => socket::remote_port,
        "unixPeerAddress0" => peer_path,
    }
};

/// The number that `InheritedChannel` uses for an unknown socket type or address family.
const UNKNOWN: i32 = -1;

/// Implements `InheritedChannel.open0`. `access` is `O_RDONLY`, `O_WRONLY` or `O_RDWR`, with the
/// kernel's values.
fn open(env: Env, path: String, access: i32) -> Result<Fd> {
    let open = || {
        os::path::open(
            path.as_ref(),
            OFlag::from_bits_retain(access),
            Mode::empty(),
        )
    };
    os::call(env, open).map(Fd::from).or_io_exception(env)
}

/// Implements `InheritedChannel.soType0`. Returns the socket's type, as one of that class's
/// constants.
fn kind(_: Env, fd: Fd) -> i32 {
    const STREAM: i32 = 1;
    const DATAGRAM: i32 = 2;

    match getsockopt(&fd, sockopt::SockType) {
        Ok(SockType::Stream) => STREAM,
        Ok(SockType::Datagram) => DATAGRAM,
        _ => UNKNOWN,
    }
}

/// Implements `InheritedChannel.addressFamily`. Returns the socket's address family, as one of that
/// class's constants.
fn family(_: Env, fd: Fd) -> i32 {
    const INET: i32 = 1;
    const INET6: i32 = 2;
    const UNIX: i32 = 3;

    match getsockname::<SockaddrStorage>(fd.0).map(|address| address.family()) {
        Ok(Some(AddressFamily::Inet)) => INET,
        Ok(Some(AddressFamily::Inet6)) => INET6,
        Ok(Some(AddressFamily::Unix)) => UNIX,
        _ => UNKNOWN,
    }
}

/// Implements `InheritedChannel.inetPeerAddress0`. Returns null if the socket has no IP peer.
fn peer_address(env: Env, fd: Fd) -> Result<Option<Obj>> {
    socket::remote(fd)
        .ok()
        .map(|address| new_address(env, None, address))
        .transpose()
}

/// Implements `InheritedChannel.unixPeerAddress0`. Returns the bytes of the peer's path.
fn peer_path(env: Env, fd: Fd) -> Result<Array<u8>> {
    unix_domain::path_of(env, checked(env, getpeername(fd.0))?)
}
