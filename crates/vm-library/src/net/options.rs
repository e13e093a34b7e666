//! The natives for socket options and for membership of multicast groups.
//!
//! For an option whose value is an integer, the class library passes the kernel's own level and
//! option numbers.

use libc::{
    IPPROTO_IP, IPPROTO_IPV6, SO_LINGER, SO_RCVBUF, SO_SNDBUF, SOL_SOCKET, in_addr, in6_addr,
};
use nix::errno::Errno;
use vm_interp::api::{Array, ClassNatives, Env, Result, natives};

use super::{SOCKET_EXCEPTION, checked};
use crate::os::{Fd, FdObject, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/Net" {
        "getIntOption0" => get_option,
        "setIntOption0" => set_option,
        "joinOrDrop4" => join_or_drop_ipv4,
        "joinOrDrop6" => join_or_drop_ipv6,
        "blockOrUnblock4" => block_or_unblock_ipv4,
        "blockOrUnblock6" => block_or_unblock_ipv6,
        "setInterface4" => |env: Env, FdObject(fd): FdObject, address: i32| {
            checked(env, set(fd, IPPROTO_IP, libc::IP_MULTICAST_IF, ipv4(address)))
        },
        "getInterface4" => |env: Env, FdObject(fd): FdObject| {
            checked(env, get(fd, IPPROTO_IP, libc::IP_MULTICAST_IF))
                .map(|[address]| i32::from_be(address))
        },
        "setInterface6" => |env: Env, FdObject(fd): FdObject, index: i32| {
            checked(env, set(fd, IPPROTO_IPV6, libc::IPV6_MULTICAST_IF, index))
        },
        "getInterface6" => |env: Env, FdObject(fd): FdObject| {
            checked(env, get(fd, IPPROTO_IPV6, libc::IPV6_MULTICAST_IF)).map(|[index]| index)
        },
    }
};

/// Java's value of `SO_LINGER` when lingering is off.
const NO_LINGER: i32 = -1;

/// Sets an option. `T` must be the C type that the kernel expects for it.
fn set<T>(fd: Fd, level: i32, name: i32, value: T) -> nix::Result<()> {
    // SAFETY: the pointer and the length both describe `value`.
    Errno::result(unsafe {
        libc::setsockopt(
            fd.0,
            level,
            name,
            (&raw const value).cast(),
            size_of::<T>() as u32,
        )
    })
    .map(drop)
}

/// Reads an option whose value consists of `INTS` integers.
fn get<const INTS: usize>(fd: Fd, level: i32, name: i32) -> nix::Result<[i32; INTS]> {
    let mut value = [0; INTS];
    let mut length = size_of_val(&value) as u32;
    // SAFETY: the pointer and the length both describe `value`.
    Errno::result(unsafe {
        libc::getsockopt(fd.0, level, name, value.as_mut_ptr().cast(), &mut length)
    })
    .map(|_| value)
}

/// Gives a datagram socket Java's defaults: it receives only from groups that it has joined itself,
/// and its multicasts stay on the local network.
pub fn set_multicast_defaults(fd: Fd, ipv6: bool) {
    // Errors are ignored, because a kernel without multicast neither has nor needs these options.
    _ = set(fd, IPPROTO_IP, libc::IP_MULTICAST_ALL, 0);
    if ipv6 {
        _ = set(fd, IPPROTO_IPV6, libc::IPV6_MULTICAST_ALL, 0);
        _ = set(fd, IPPROTO_IPV6, libc::IPV6_MULTICAST_HOPS, 1);
    }
}

/// Implements `Net.getIntOption0`. If `as_java_sees_it` is set, a buffer size is converted back to
/// the value that was set.
fn get_option(
    env: Env,
    FdObject(fd): FdObject,
    as_java_sees_it: bool,
    level: i32,
    name: i32,
) -> Result<i32> {
    let value = match (level, name) {
        (SOL_SOCKET, SO_LINGER) => {
            get(fd, level, name).map(|[on, seconds]| if on == 0 { NO_LINGER } else { seconds })
        }
        // Linux doubles the size that it is given, to allow for its own bookkeeping.
        (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF) if as_java_sees_it => {
            get(fd, level, name).map(|[size]| size / 2)
        }
        _ => get(fd, level, name).map(|[value]| value),
    };
    value.or_throw(env, SOCKET_EXCEPTION)
}

/// Implements `Net.setIntOption0`.
fn set_option(
    env: Env,
    FdObject(fd): FdObject,
    _: bool,
    level: i32,
    name: i32,
    value: i32,
) -> Result<()> {
    let result = match (level, name) {
        (SOL_SOCKET, SO_LINGER) => set(
            fd,
            level,
            name,
            libc::linger {
                l_onoff: (value != NO_LINGER).into(),
                l_linger: value.max(0),
            },
        ),
        _ => set(fd, level, name, value),
    };
    result.or_throw(env, SOCKET_EXCEPTION)
}

/// Converts an IPv4 address from a Java `int` to network byte order.
fn ipv4(address: i32) -> in_addr {
    in_addr {
        s_addr: (address as u32).to_be(),
    }
}

fn ipv6(address: Array<u8>) -> in6_addr {
    let mut octets = [0; 16];
    address.read(0, &mut octets);
    in6_addr { s6_addr: octets }
}

/// Builds the option value that identifies one source (a sending host) of an IPv4 multicast group.
fn ipv4_source(group: i32, interface: i32, source: i32) -> libc::ip_mreq_source {
    libc::ip_mreq_source {
        imr_multiaddr: ipv4(group),
        imr_interface: ipv4(interface),
        imr_sourceaddr: ipv4(source),
    }
}

/// Builds the option value that identifies one source (a sending host) of an IPv6 multicast group.
fn ipv6_source(group: Array<u8>, interface: i32, source: Array<u8>) -> libc::group_source_req {
    let stored = |address| {
        let family = libc::AF_INET6 as libc::sa_family_t;
        let address = libc::sockaddr_in6 {
            sin6_family: family,
            sin6_port: 0,
            sin6_flowinfo: 0,
            sin6_addr: ipv6(address),
            sin6_scope_id: 0,
        };
        // SAFETY: all zeros are a valid `sockaddr_storage`, and that type has the size and the
        // alignment for any socket address.
        unsafe {
            let mut storage: libc::sockaddr_storage = std::mem::zeroed();
            (&raw mut storage)
                .cast::<libc::sockaddr_in6>()
                .write(address);
            storage
        }
    };
    libc::group_source_req {
        gsr_interface: interface as u32,
        gsr_group: stored(group),
        gsr_source: stored(source),
    }
}

/// Implements `Net.joinOrDrop4`. Joins or leaves a group. A `source` of zero means all sources.
fn join_or_drop_ipv4(
    env: Env,
    join: bool,
    FdObject(fd): FdObject,
    group: i32,
    interface: i32,
    source: i32,
) -> Result<i32> {
    let result = if source == 0 {
        let name = if join {
            libc::IP_ADD_MEMBERSHIP
        } else {
            libc::IP_DROP_MEMBERSHIP
        };
        set(
            fd,
            IPPROTO_IP,
            name,
            libc::ip_mreq {
                imr_multiaddr: ipv4(group),
                imr_interface: ipv4(interface),
            },
        )
    } else {
        let name = if join {
            libc::IP_ADD_SOURCE_MEMBERSHIP
        } else {
            libc::IP_DROP_SOURCE_MEMBERSHIP
        };
        set(fd, IPPROTO_IP, name, ipv4_source(group, interface, source))
    };
    checked(env, result).map(|()| 0)
}

/// Implements `Net.joinOrDrop6`. Joins or leaves a group. A null `source` means all sources.
fn join_or_drop_ipv6(
    env: Env,
    join: bool,
    FdObject(fd): FdObject,
    group: Array<u8>,
    interface: i32,
    source: Option<Array<u8>>,
) -> Result<i32> {
    let result = if let Some(source) = source {
        let name = if join {
            libc::MCAST_JOIN_SOURCE_GROUP
        } else {
            libc::MCAST_LEAVE_SOURCE_GROUP
        };
        set(
            fd,
            IPPROTO_IPV6,
            name,
            ipv6_source(group, interface, source),
        )
    } else {
        let name = if join {
            libc::IPV6_ADD_MEMBERSHIP
        } else {
            libc::IPV6_DROP_MEMBERSHIP
        };
        set(
            fd,
            IPPROTO_IPV6,
            name,
            libc::ipv6_mreq {
                ipv6mr_multiaddr: ipv6(group),
                ipv6mr_interface: interface as u32,
            },
        )
    };
    checked(env, result).map(|()| 0)
}

/// Implements `Net.blockOrUnblock4`. Blocks or unblocks one source of a group.
fn block_or_unblock_ipv4(
    env: Env,
    block: bool,
    FdObject(fd): FdObject,
    group: i32,
    interface: i32,
    source: i32,
) -> Result<i32> {
    let name = if block {
        libc::IP_BLOCK_SOURCE
    } else {
        libc::IP_UNBLOCK_SOURCE
    };
    checked(
        env,
        set(fd, IPPROTO_IP, name, ipv4_source(group, interface, source)),
    )
    .map(|()| 0)
}

/// Implements `Net.blockOrUnblock6`. Blocks or unblocks one source of a group.
fn block_or_unblock_ipv6(
    env: Env,
    block: bool,
    FdObject(fd): FdObject,
    group: Array<u8>,
    interface: i32,
    source: Array<u8>,
) -> Result<i32> {
    let name = if block {
        libc::MCAST_BLOCK_SOURCE
    } else {
        libc::MCAST_UNBLOCK_SOURCE
    };
    checked(
        env,
        set(
            fd,
            IPPROTO_IPV6,
            name,
            ipv6_source(group, interface, source),
        ),
    )
    .map(|()| 0)
}
