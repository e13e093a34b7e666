//! `System.inheritedChannel`: a socket that the process was given as its standard input.

use nix::fcntl::OFlag;
use nix::sys::socket::{
    AddressFamily, SockType, SockaddrLike, SockaddrStorage, getpeername, getsockname, getsockopt,
    sockopt,
};
use nix::sys::stat::Mode;
use vm_interp::{Array, ClassNatives, Env, Obj, Result, natives};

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

const UNKNOWN: i32 = -1;

/// The library's numbers for the three kinds of access are the kernel's.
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

fn kind(_: Env, fd: Fd) -> i32 {
    match getsockopt(&fd, sockopt::SockType) {
        Ok(SockType::Stream) => 1,
        Ok(SockType::Datagram) => 2,
        _ => UNKNOWN,
    }
}

fn family(_: Env, fd: Fd) -> i32 {
    match getsockname::<SockaddrStorage>(fd.0).map(|address| address.family()) {
        Ok(Some(AddressFamily::Inet)) => 1,
        Ok(Some(AddressFamily::Inet6)) => 2,
        Ok(Some(AddressFamily::Unix)) => 3,
        _ => UNKNOWN,
    }
}

fn peer_address(env: Env, fd: Fd) -> Result<Option<Obj>> {
    socket::remote(fd)
        .ok()
        .map(|address| new_address(env, None, address))
        .transpose()
}

fn peer_path(env: Env, fd: Fd) -> Result<Array<u8>> {
    unix_domain::path_of(env, checked(env, getpeername(fd.0))?)
}
