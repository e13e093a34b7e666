//! The natives that open, bind, connect, accept and poll sockets. Most belong to `sun.nio.ch.Net`.

use std::net::SocketAddr;
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout};
use nix::sys::socket::{
    self, AddressFamily, MsgFlags, SockFlag, SockType, SockaddrLike, getsockopt, setsockopt,
    sockopt,
};
use vm_interp::api::{ClassNatives, Env, Obj, ObjArray, Result, natives};

use super::address::{self, new_address, new_socket_address};
use super::{checked, options};
use crate::channels::{count_or_status, status};
use crate::io::close_number;
use crate::os::{self, Fd, FdObject, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/Net" {
        "initIDs" => crate::nothing,
        "socket0" => open,
        "bind0" => bind,
        "listen" => listen,
        "connect0" => connect,
        "pollConnect" => await_connection,
        "accept" => accept,
        "shutdown" => shut_down,
        "localPort" => |env: Env, FdObject(fd): FdObject| {
            local(env, fd).map(|address| i32::from(address.port()))
        },
        "remotePort" => |env: Env, FdObject(fd): FdObject| remote_port(env, fd),
        "localInetAddress" => local_address,
        "remoteInetAddress" => remote_address,
        "available" => |env: Env, FdObject(fd): FdObject| checked(env, fd.queued()),
        "sendOOB" => send_urgent,
        "discardOOB" => discard_urgent,
        "poll" => |env: Env, FdObject(fd): FdObject, events: i32, millis: i64| {
            poll(env, fd, PollFlags::from_bits_retain(events as i16), millis)
                .map(|ready| i32::from(ready.bits()))
        },
        "pollinValue" => |_: Env| libc::POLLIN,
        "polloutValue" => |_: Env| libc::POLLOUT,
        "pollerrValue" => |_: Env| libc::POLLERR,
        "pollhupValue" => |_: Env| libc::POLLHUP,
        "pollnvalValue" => |_: Env| libc::POLLNVAL,
        "pollconnValue" => |_: Env| libc::POLLOUT,
    }
    "sun/nio/ch/UnixAsynchronousSocketChannelImpl" {
        "checkConnect" => check_pending_error,
    }
    "java/net/SocketCleanable" {
        "cleanupClose0" => close_number,
    }
};

/// The result of a successful connect or accept. An unfinished one returns a negative `IOStatus`
/// code instead.
const DONE: i32 = 1;

/// Implements `Net.socket0`. Opens a TCP socket if `stream` is set, or else a UDP socket. An IPv6
/// socket also handles IPv4.
fn open(env: Env, ipv6: bool, stream: bool, reuse_address: bool) -> Result<Fd> {
    let open = || {
        let family = if ipv6 {
            AddressFamily::Inet6
        } else {
            AddressFamily::Inet
        };
        let kind = if stream {
            SockType::Stream
        } else {
            SockType::Datagram
        };
        let socket = socket::socket(family, kind, SockFlag::SOCK_CLOEXEC, None)?;
        if ipv6 {
            setsockopt(&socket, sockopt::Ipv6V6Only, &false)?;
        }
        if reuse_address {
            setsockopt(&socket, sockopt::ReuseAddr, &true)?;
        }
        Ok(Fd::from(socket))
    };
    let socket = checked(env, open())?;
    if !stream {
        options::set_multicast_defaults(socket, ipv6);
    }
    Ok(socket)
}

/// Implements `Net.bind0`.
fn bind(
    env: Env,
    FdObject(fd): FdObject,
    ipv6: bool,
    _exclusive: bool,
    host: Obj,
    port: i32,
) -> Result<()> {
    checked(
        env,
        socket::bind(fd.0, &address::to_kernel(host, port, ipv6)?),
    )
}

/// Implements `Net.listen`.
fn listen(env: Env, FdObject(fd): FdObject, backlog: i32) -> Result<()> {
    // SAFETY: the call takes no pointer.
    checked(env, Errno::result(unsafe { libc::listen(fd.0, backlog) })).map(drop)
}

/// Implements `Net.connect0`.
fn connect(env: Env, ipv6: bool, FdObject(fd): FdObject, host: Obj, port: i32) -> Result<i32> {
    connect_to(env, fd, &address::to_kernel(host, port, ipv6)?)
}

/// Connects a socket of any family. Returns [`DONE`] or an `IOStatus` code.
pub fn connect_to(env: Env, fd: Fd, address: &(impl SockaddrLike + Sync)) -> Result<i32> {
    match env.blocking(|| socket::connect(fd.0, address)) {
        Err(Errno::EINPROGRESS) => Ok(status::UNAVAILABLE.into()),
        Err(Errno::EINTR) => Ok(status::INTERRUPTED.into()),
        result => checked(env, result).map(|()| DONE),
    }
}

/// Implements `Net.pollConnect`. Waits up to `millis` for a connection that is in progress, and
/// returns whether it has been made.
fn await_connection(env: Env, FdObject(fd): FdObject, millis: i64) -> Result<bool> {
    let ready = poll(env, fd, PollFlags::POLLOUT, millis)?;
    if ready.is_empty() {
        return Ok(false);
    }
    check_pending_error(env, fd)?;
    if ready.contains(PollFlags::POLLHUP) {
        Err(super::throw(env, Errno::ENOTCONN))
    } else {
        Ok(true)
    }
}

/// Implements `UnixAsynchronousSocketChannelImpl.checkConnect`. Throws the socket's pending error,
/// if it has one.
fn check_pending_error(env: Env, fd: Fd) -> Result<()> {
    match checked(env, getsockopt(&fd, sockopt::SocketError))? {
        0 => Ok(()),
        error => Err(super::throw(env, Errno::from_raw(error))),
    }
}

/// Implements `Net.accept`. Stores the new connection in the `FileDescriptor` `into`, and the
/// peer's address in `peer[0]`.
fn accept(env: Env, FdObject(listener): FdObject, into: Obj, peer: ObjArray) -> Result<i32> {
    accept_with(env, listener, into, |address| {
        let address = address::from_kernel(address).or_io_exception(env)?;
        peer.store(0, Some(new_socket_address(env, address)?))
    })
}

/// Accepts a connection of any family, stores it in the `FileDescriptor` `into`, and passes the
/// peer's address to `report_peer`. Returns [`DONE`] or an `IOStatus` code.
pub fn accept_with<A: SockaddrLike + Send>(
    env: Env,
    listener: Fd,
    into: Obj,
    report_peer: impl FnOnce(A) -> Result<()>,
) -> Result<i32> {
    let accepted = loop {
        match env.blocking(|| accept_once(listener)) {
            // The peer gave up before it was accepted. Wait for the next connection.
            Err(Errno::ECONNABORTED) => {}
            accepted => break accepted,
        }
    };
    match accepted {
        Ok((connection, peer)) => {
            if let Err(thrown) = report_peer(peer) {
                _ = connection.close(env);
                return Err(thrown);
            }
            connection.store_in(into);
            Ok(DONE)
        }
        Err(errno) => count_or_status(env, Err(errno)),
    }
}

/// Calls `accept4`, and returns the connection with the peer's address. Asking for the address
/// later would fail if the peer had reset the connection by then.
fn accept_once<A: SockaddrLike>(listener: Fd) -> nix::Result<(Fd, A)> {
    let mut peer = std::mem::MaybeUninit::<libc::sockaddr_storage>::zeroed();
    let peer = peer.as_mut_ptr().cast();
    let mut length = size_of::<libc::sockaddr_storage>() as libc::socklen_t;
    // SAFETY: `peer` has room for any address, and the kernel sets `length` to the length of the
    // address that it writes.
    unsafe {
        let connection = Errno::result(libc::accept4(
            listener.0,
            peer,
            &mut length,
            libc::SOCK_CLOEXEC,
        ))?;
        Ok((
            Fd(connection),
            A::from_raw(peer, Some(length)).ok_or(Errno::EAFNOSUPPORT)?,
        ))
    }
}

/// Implements `Net.shutdown`. `how` has the kernel's values, such as `SHUT_RD`.
fn shut_down(env: Env, FdObject(fd): FdObject, how: i32) -> Result<()> {
    // SAFETY: the call takes no pointer.
    match Errno::result(unsafe { libc::shutdown(fd.0, how) }) {
        Ok(_) | Err(Errno::ENOTCONN) => Ok(()),
        Err(errno) => Err(super::throw(env, errno)),
    }
}

/// Returns the address that the socket is bound to.
fn local(env: Env, fd: Fd) -> Result<SocketAddr> {
    checked(
        env,
        socket::getsockname(fd.0).and_then(address::from_kernel),
    )
}

/// Returns the address of the socket's peer.
pub fn remote(fd: Fd) -> nix::Result<SocketAddr> {
    socket::getpeername(fd.0).and_then(address::from_kernel)
}

/// Implements `Net.remotePort` and `InheritedChannel.peerPort0`.
pub fn remote_port(env: Env, fd: Fd) -> Result<i32> {
    checked(env, remote(fd)).map(|address| address.port().into())
}

/// Implements `Net.localInetAddress`.
fn local_address(env: Env, FdObject(fd): FdObject) -> Result<Obj> {
    new_address(env, None, local(env, fd)?)
}

/// Implements `Net.remoteInetAddress`.
fn remote_address(env: Env, FdObject(fd): FdObject) -> Result<Obj> {
    new_address(env, None, checked(env, remote(fd))?)
}

/// Implements `Net.poll`. Waits for `events`, and returns those that are ready. The result is empty
/// after a timeout or a signal. A negative `millis` means no time limit.
fn poll(env: Env, fd: Fd, events: PollFlags, millis: i64) -> Result<PollFlags> {
    let timeout = if millis < 0 {
        PollTimeout::NONE
    } else {
        PollTimeout::try_from(millis).unwrap_or(PollTimeout::MAX)
    };
    let mut entries = [PollFd::new(fd.as_fd(), events)];
    match env.blocking(|| nix::poll::poll(&mut entries, timeout)) {
        Err(Errno::EINTR) => Ok(PollFlags::empty()),
        result => checked(env, result).map(|_| entries[0].revents().unwrap_or(events)),
    }
}

/// Implements `Net.sendOOB`. Sends one byte of TCP urgent data.
fn send_urgent(env: Env, FdObject(fd): FdObject, byte: i8) -> Result<i32> {
    count_or_status(
        env,
        env.blocking(|| socket::send(fd.0, &[byte as u8], MsgFlags::MSG_OOB))
            .map(|count| count as i32),
    )
}

/// Implements `Net.discardOOB`. Discards the pending urgent byte, of which TCP keeps at most one,
/// and returns whether there was one.
fn discard_urgent(env: Env, FdObject(fd): FdObject) -> Result<bool> {
    match os::call(env, || socket::recv(fd.0, &mut [0], MsgFlags::MSG_OOB)) {
        Err(Errno::EAGAIN | Errno::EINVAL) => Ok(false),
        result => result.map(|count| count > 0).or_io_exception(env),
    }
}
