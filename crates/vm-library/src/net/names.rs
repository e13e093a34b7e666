//! The natives for name lookup, which use the C library's resolver, and for
//! `InetAddress.isReachable`.

use std::ffi::CStr;
use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, SocketAddrV6, TcpStream, ToSocketAddrs};
use std::time::Duration;

use nix::sys::socket::{SockaddrLike, SockaddrStorage};
use vm_interp::api::{Array, ClassNatives, Env, Obj, ObjArray, Result, errors, natives};

use super::address::{INET_ADDRESS, ip_from_bytes, new_address};
use crate::os::{self, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/net/Inet4AddressImpl" {
        "getLocalHostName" => host_name,
        "lookupAllHostAddr" => look_up_ipv4,
        "getHostByAddr" => name_of,
        "isReachable0" => |env: Env, _: Obj, ip: Array<u8>, millis: i32| {
            is_reachable(env, ip, 0, millis)
        },
    }
    "java/net/Inet6AddressImpl" {
        "getLocalHostName" => host_name,
        "lookupAllHostAddr" => look_up_any,
        "getHostByAddr" => name_of,
        "isReachable0" => |env: Env, _: Obj, ip: Array<u8>, scope: i32, millis: i32| {
            is_reachable(env, ip, scope, millis)
        },
    }
    "sun/net/dns/ResolverConfigurationImpl" {
        "fallbackDomain0" => |env: Env| {
            host_name(env).map(|name| name.split_once('.').map(|(_, domain)| domain.to_owned()))
        },
    }
};

const UNKNOWN_HOST: &str = "java/net/UnknownHostException";

/// Implements `Inet4AddressImpl.getLocalHostName` and `Inet6AddressImpl.getLocalHostName`.
fn host_name(env: Env) -> Result<String> {
    Ok(nix::unistd::gethostname()
        .or_throw(env, UNKNOWN_HOST)?
        .to_string_lossy()
        .into_owned())
}

/// Implements `Inet4AddressImpl.lookupAllHostAddr`. Returns the host's IPv4 addresses.
fn look_up_ipv4<'e>(env: Env<'e>, _: Obj, name: Obj) -> Result<ObjArray<'e>> {
    look_up(env, name, |addresses| addresses.retain(SocketAddr::is_ipv4))
}

/// Implements `Inet6AddressImpl.lookupAllHostAddr`. Returns all the host's addresses, in the order
/// that `java.net.preferIPv6Addresses` asks for.
fn look_up_any<'e>(env: Env<'e>, _: Obj, name: Obj) -> Result<ObjArray<'e>> {
    const PREFER_IPV4: i32 = 0;
    const PREFER_IPV6: i32 = 1;
    let preference = env.get_static(INET_ADDRESS, "preferIPv6Address")?.int();
    look_up(env, name, |addresses| match preference {
        PREFER_IPV4 => addresses.sort_by_key(SocketAddr::is_ipv6),
        PREFER_IPV6 => addresses.sort_by_key(SocketAddr::is_ipv4),
        _ => {}
    })
}

/// Resolves a host name to an array of distinct `InetAddress` objects, which `arrange` may filter
/// or sort. Throws `UnknownHostException` if none is left.
fn look_up<'e>(
    env: Env<'e>,
    name: Obj,
    arrange: impl FnOnce(&mut Vec<SocketAddr>),
) -> Result<ObjArray<'e>> {
    let text = name.copyable_string()?.text();
    let found = env
        .blocking(|| (text.as_str(), 0).to_socket_addrs())
        .map_err(|error| {
            // Rust puts a prefix before the resolver's message. Keep only the message.
            env.throw(
                UNKNOWN_HOST,
                format_args!(
                    "{text}: {}",
                    error.to_string().rsplit(": ").next().unwrap_or_default()
                ),
            )
        })?;
    let mut addresses = Vec::new();
    for address in found {
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    arrange(&mut addresses);
    if addresses.is_empty() {
        return Err(env.throw(
            UNKNOWN_HOST,
            format_args!("{text}: No address associated with hostname"),
        ));
    }
    env.object_array_from(env.boot_class(INET_ADDRESS)?, addresses, |env, address| {
        new_address(env, Some(name), address)
    })
}

/// Implements `Inet4AddressImpl.getHostByAddr` and `Inet6AddressImpl.getHostByAddr`. Looks up the
/// host name of an IP address.
fn name_of(env: Env, _: Obj, ip: Array<u8>) -> Result<String> {
    let address = SockaddrStorage::from(SocketAddr::new(ip_from_bytes(ip)?, 0));
    let mut name = [0u8; libc::NI_MAXHOST as usize];
    // SAFETY: `address` is passed with its own length, and `name` has `NI_MAXHOST` bytes.
    let status = env.blocking(|| unsafe {
        let into = name.as_mut_ptr().cast();
        let no_service = std::ptr::null_mut();
        libc::getnameinfo(
            address.as_ptr(),
            address.len(),
            into,
            libc::NI_MAXHOST,
            no_service,
            0,
            libc::NI_NAMEREQD,
        )
    });
    match CStr::from_bytes_until_nul(&name) {
        Ok(name) if status == 0 => Ok(name.to_string_lossy().into_owned()),
        _ => Err(env.throw_with(UNKNOWN_HOST, None, None)),
    }
}

/// Implements `isReachable0` of both `InetAddressImpl` classes. It connects to the TCP echo port,
/// as the JDK does when it may not send a ping. A refused connection also shows that the host is
/// reachable.
fn is_reachable(env: Env, ip: Array<u8>, scope: i32, millis: i32) -> Result<bool> {
    const ECHO_PORT: u16 = 7;
    let address = match ip_from_bytes(ip)? {
        IpAddr::V6(ip) => SocketAddrV6::new(ip, ECHO_PORT, 0, scope.max(0) as u32).into(),
        ip => SocketAddr::new(ip, ECHO_PORT),
    };
    let Err(error) = env.blocking(|| {
        TcpStream::connect_timeout(&address, Duration::from_millis(millis.max(1) as u64))
    }) else {
        return Ok(true);
    };
    match error.kind() {
        ErrorKind::ConnectionRefused => Ok(true),
        ErrorKind::TimedOut
        | ErrorKind::HostUnreachable
        | ErrorKind::NetworkUnreachable
        | ErrorKind::AddrNotAvailable => Ok(false),
        _ => Err(os::throw(env, errors::IO, os::errno(error))),
    }
}
