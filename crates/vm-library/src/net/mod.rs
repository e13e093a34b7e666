//! The natives of sockets, network interfaces and name lookup. `java.net`'s sockets are written over `sun.nio.ch`'s.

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
use vm_interp::{Env, Natives, Result, Thrown};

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
    tables.into_iter().for_each(|table| natives.register(table));
}

/// Throws the kind of `SocketException` that goes with an error.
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

fn checked<T>(env: Env, result: nix::Result<T>) -> Result<T> {
    result.map_err(|errno| throw(env, errno))
}
