//! Converts between Java's `InetAddress` objects and the kernel's socket addresses.
//!
//! The natives here tell the class library the layout of `sockaddr`, so that its Java code can read
//! and write such addresses in native memory.

use std::mem::offset_of;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use libc::{sockaddr_in, sockaddr_in6};
use nix::errno::Errno;
use nix::sys::socket::SockaddrStorage;
use vm_interp::api::{Array, ClassNatives, Env, Obj, Result, args, errors, natives};

use super::SOCKET_EXCEPTION;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/net/InetAddress" { "init" => crate::nothing }
    "java/net/Inet4Address" { "init" "()V" => crate::nothing }
    "java/net/Inet6Address" { "init" "()V" => crate::nothing }
    "sun/nio/ch/NativeSocketAddress" {
        "AFINET" => |_: Env| libc::AF_INET,
        "AFINET6" => |_: Env| libc::AF_INET6,
        "sizeofSockAddr4" => |_: Env| size_of::<sockaddr_in>() as i32,
        "sizeofSockAddr6" => |_: Env| size_of::<sockaddr_in6>() as i32,
        "sizeofFamily" => |_: Env| size_of::<libc::sa_family_t>() as i32,
        "offsetFamily" => |_: Env| offset_of!(libc::sockaddr, sa_family) as i32,
        "offsetSin4Port" => |_: Env| offset_of!(sockaddr_in, sin_port) as i32,
        "offsetSin4Addr" => |_: Env| offset_of!(sockaddr_in, sin_addr) as i32,
        "offsetSin6Port" => |_: Env| offset_of!(sockaddr_in6, sin6_port) as i32,
        "offsetSin6Addr" => |_: Env| offset_of!(sockaddr_in6, sin6_addr) as i32,
        "offsetSin6ScopeId" => |_: Env| offset_of!(sockaddr_in6, sin6_scope_id) as i32,
        "offsetSin6FlowInfo" => |_: Env| offset_of!(sockaddr_in6, sin6_flowinfo) as i32,
    }
};

pub const INET_ADDRESS: &str = "java/net/InetAddress";

/// Converts 4 or 16 bytes to an IP address. Throws for any other length.
pub fn ip_from_bytes(bytes: Array<u8>) -> Result<IpAddr> {
    let octets = bytes.to_vec();
    let ip = <[u8; 4]>::try_from(&*octets)
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(&*octets).map(IpAddr::from));
    ip.map_err(|_| {
        bytes
            .object()
            .env()
            .throw(errors::ILLEGAL_ARGUMENT, "an address has 4 bytes or 16")
    })
}

/// Returns the IP address of an `InetAddress`.
pub fn ip_of(address: Obj) -> Result<IpAddr> {
    let bytes = address
        .call("getAddress", "()[B", &[])?
        .object()
        .and_then(Obj::as_array);
    ip_from_bytes(bytes.ok_or_else(|| address.env().throw_null_pointer())?)
}

/// Converts an `InetAddress` and a port to a socket address. If `for_ipv6` is set, an IPv4 address
/// is mapped into IPv6. If it is not set, passing an IPv6 address throws `SocketException`.
pub fn to_kernel(address: Obj, port: i32, for_ipv6: bool) -> Result<SockaddrStorage> {
    let port = port as u16;
    let (ip, scope) = match ip_of(address)? {
        IpAddr::V4(ip) if !for_ipv6 => return Ok(SocketAddr::from((ip, port)).into()),
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv6Addr::UNSPECIFIED, 0),
        IpAddr::V4(ip) => (ip.to_ipv6_mapped(), 0),
        IpAddr::V6(ip) if for_ipv6 => (ip, address.call("getScopeId", "()I", &[])?.int() as u32),
        IpAddr::V6(_) => {
            return Err(address
                .env()
                .throw(SOCKET_EXCEPTION, "Protocol family unavailable"));
        }
    };
    Ok(SocketAddrV6::new(ip, port, 0, scope).into())
}

/// Converts the kernel's socket address to Rust's. Fails unless it is an IPv4 or IPv6 address.
pub fn from_kernel(address: SockaddrStorage) -> nix::Result<SocketAddr> {
    let ipv4 = address.as_sockaddr_in().map(|&address| address.into());
    ipv4.or_else(|| address.as_sockaddr_in6().map(|&address| address.into()))
        .ok_or(Errno::EAFNOSUPPORT)
}

/// Creates an `InetAddress`. `name` is the host name that was looked up, if any. An IPv4 address
/// that is mapped into IPv6 becomes a plain `Inet4Address`.
pub fn new_address<'e>(env: Env<'e>, name: Option<Obj>, address: SocketAddr) -> Result<Obj<'e>> {
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => {
            let class = env.boot_class("java/net/Inet4Address")?;
            env.construct(
                class,
                "(Ljava/lang/String;I)V",
                args![name, ip.to_bits() as i32],
            )
        }
        IpAddr::V6(ip) => {
            const NO_SCOPE: i32 = -1;
            let scope = match address {
                SocketAddr::V6(address) if address.scope_id() != 0 => address.scope_id() as i32,
                _ => NO_SCOPE,
            };
            let class = env.boot_class("java/net/Inet6Address")?;
            let octets = env.array_from(&ip.octets())?;
            env.construct(
                class,
                "(Ljava/lang/String;[BI)V",
                args![name, octets, scope],
            )
        }
    }
}

/// Creates an `InetSocketAddress`.
pub fn new_socket_address(env: Env, address: SocketAddr) -> Result<Obj> {
    let class = env.boot_class("java/net/InetSocketAddress")?;
    let host = new_address(env, None, address)?;
    env.construct(
        class,
        "(Ljava/net/InetAddress;I)V",
        args![host, i32::from(address.port())],
    )
}
