//! The natives for sockets, network interfaces and name lookup.
//!
//! The class library builds the sockets of `java.net` on top of `sun.nio.ch`, so most of these
//! natives belong to that package.

mod address;
mod datagram;
mod host;
mod inherited;
mod interfaces;
mod names;
mod options;
mod socket;
mod unix_domain;

use nix::errno::Errno;
use vm_interp::api::{Env, Natives, Result, Thrown};

use crate::os;

const SOCKET_EXCEPTION: &str = "java/net/SocketException";

pub(crate) fn register(natives: &Natives) {
    let tables = [
        address::NATIVES,
        datagram::NATIVES,
        host::NATIVES,
        inherited::NATIVES,
        interfaces::NATIVES,
        names::NATIVES,
        options::NATIVES,
        socket::NATIVES,
        unix_domain::NATIVES,
    ];
    for table in tables {
        natives.register(table);
    }
}

/// Throws the exception that the JDK uses for this error of a socket.
fn throw(env: Env, errno: Errno) -> Thrown {
    let class = match errno {
        Errno::EPROTO => "java/net/ProtocolException",
        Errno::ECONNREFUSED | Errno::ETIMEDOUT | Errno::ENOTCONN => "java/net/ConnectException",
        Errno::EHOSTUNREACH => "java/net/NoRouteToHostException",
        Errno::EADDRINUSE | Errno::EADDRNOTAVAIL | Errno::EACCES => "java/net/BindException",
        _ => SOCKET_EXCEPTION,
    };
    os::throw(env, class, errno)
}

/// Turns a failed system call into the exception that [`throw`] chooses.
fn checked<T>(env: Env, result: nix::Result<T>) -> Result<T> {
    result.map_err(|errno| throw(env, errno))
}
