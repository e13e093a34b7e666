//! Datagrams with an address, which the library keeps in native memory in the kernel's form.

use nix::errno::Errno;
use vm_interp::{ClassNatives, Env, Result, natives};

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
            // SAFETY: the library vouches for the buffer, and leaves room for an address of either family.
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
            // The answer to something that was sent earlier, of which only a connected socket may tell.
            Err(Errno::ECONNREFUSED) if !connected => {}
            result => return outcome(env, result),
        }
    }
}

fn send(
    env: Env,
    FdObject(fd): FdObject,
    from: Address,
    count: i32,
    target: Address,
    length: i32,
) -> Result<i32> {
    // SAFETY: the library vouches for the buffer and the address, and for their lengths.
    let send = || {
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

fn disconnect(env: Env, FdObject(fd): FdObject) -> Result<()> {
    let nowhere = libc::sockaddr {
        sa_family: libc::AF_UNSPEC as libc::sa_family_t,
        sa_data: [0; 14],
    };
    // SAFETY: the pointer and the length are the address's.
    checked(
        env,
        Errno::result(unsafe { libc::connect(fd.0, &nowhere, size_of_val(&nowhere) as u32) }),
    )
    .map(drop)
}
