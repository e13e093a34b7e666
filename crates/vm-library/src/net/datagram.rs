//! The natives that send and receive UDP datagrams. The class library keeps both the data and the
//! peer's `sockaddr` in native memory, and passes their addresses.

use nix::errno::Errno;
use vm_interp::api::{ClassNatives, Env, Result, natives};

use super::checked;
use crate::channels::count_or_status;
use crate::os::{Address, FdObject, transferred};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/DatagramChannelImpl" {
        "receive0" => receive,
        "send0" => send,
        "disconnect0" => disconnect,
    }
    "java/net/DatagramPacket" {
        "init" => crate::nothing,
    }
};

/// Implements `DatagramChannelImpl.receive0`. Stores one datagram in `into` and its source in
/// `sender`. Returns its length, or a negative `IOStatus` code.
fn receive(
    env: Env,
    FdObject(fd): FdObject,
    into: Address,
    room: i32,
    sender: Address,
    connected: bool,
) -> Result<i32> {
    loop {
        let mut length = size_of::<libc::sockaddr_in6>() as libc::socklen_t;
        let receive = || {
            // SAFETY: `DatagramChannelImpl` passes a buffer of `room` bytes, and a `sender` with
            // room for an IPv6 address.
            transferred(unsafe {
                libc::recvfrom(
                    fd.0,
                    into.as_ptr(),
                    room as usize,
                    0,
                    sender.as_ptr(),
                    &mut length,
                )
            })
        };
        match env.blocking(receive) {
            // This error means that an earlier datagram was sent to a closed port. Java reports it
            // only on a connected socket. This socket is not connected, so ignore the error and try
            // again.
            Err(Errno::ECONNREFUSED) if !connected => {}
            result => return outcome(env, result),
        }
    }
}

/// Implements `DatagramChannelImpl.send0`. Sends `count` bytes to `target`, a `sockaddr` of
/// `length` bytes. Returns the count sent, or a negative `IOStatus` code.
fn send(
    env: Env,
    FdObject(fd): FdObject,
    from: Address,
    count: i32,
    target: Address,
    length: i32,
) -> Result<i32> {
    let send = || {
        // SAFETY: `DatagramChannelImpl` passes a buffer of `count` bytes and an address of `length`
        // bytes.
        transferred(unsafe {
            libc::sendto(
                fd.0,
                from.as_ptr(),
                count as usize,
                0,
                target.as_ptr(),
                length as u32,
            )
        })
    };
    outcome(env, env.blocking(send))
}

/// Converts the result of a send or a receive to a count, an `IOStatus` code or an exception.
fn outcome(env: Env, result: nix::Result<usize>) -> Result<i32> {
    let count = result.map(|count| count as i32);
    match count {
        Err(Errno::ECONNREFUSED) => {
            Err(env.throw_with("java/net/PortUnreachableException", None, None))
        }
        Err(Errno::EAGAIN | Errno::EINTR) => count_or_status(env, count),
        _ => checked(env, count),
    }
}

/// Implements `DatagramChannelImpl.disconnect0`. Connecting to an address of family `AF_UNSPEC`
/// ends a socket's association with its peer.
fn disconnect(env: Env, FdObject(fd): FdObject) -> Result<()> {
    let nowhere = libc::sockaddr {
        sa_family: libc::AF_UNSPEC as libc::sa_family_t,
        sa_data: [0; 14],
    };
    checked(
        env,
        // SAFETY: the pointer and the length both describe `nowhere`.
        Errno::result(unsafe { libc::connect(fd.0, &nowhere, size_of_val(&nowhere) as u32) }),
    )
    .map(drop)
}
