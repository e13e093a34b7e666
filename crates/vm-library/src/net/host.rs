//! The natives that tell the class library what the host's network stack supports, and how it is
//! configured.

use std::fs;

use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use vm_interp::api::{ClassNatives, Env, Result, args, natives};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/net/InetAddressImplFactory" {
        "isIPv6Supported" => uses_ipv6,
    }
    "sun/nio/ch/Net" {
        "isIPv6Available0" => uses_ipv6,
        // The remaining answers are the same on every Linux system.
        "isReusePortAvailable0" => |_: Env| true,
        "isExclusiveBindAvailable" => |_: Env| ABSENT,
        "shouldShutdownWriteBeforeClose0" => |_: Env| false,
        "shouldSetBothIPv4AndIPv6Options0" => |_: Env| true,
        "canIPv6SocketJoinIPv4Group0" => |_: Env| true,
        "canJoin6WithIPv4Group0" => |_: Env| false,
        "canUseIPv6OptionsWithIPv4LocalAddress0" => |_: Env| true,
    }
    "sun/net/PortConfig" {
        "getLower0" => |env: Env| ephemeral_port(env, 0),
        "getUpper0" => |env: Env| ephemeral_port(env, 1),
    }
    "sun/net/spi/DefaultProxySelector" {
        // Reports that the desktop's proxy settings cannot be read. Proxies that are set by system
        // properties still work.
        "init" => |_: Env| false,
    }
};

/// The result that tells the class library that a feature or a setting is missing.
const ABSENT: i32 = -1;

/// Implements `InetAddressImplFactory.isIPv6Supported` and `Net.isIPv6Available0`. Returns whether
/// the host has an IPv6 address and `java.net.preferIPv4Stack` is not set.
pub fn uses_ipv6(env: Env) -> Result<bool> {
    let property = env.string("java.net.preferIPv4Stack")?;
    let declined = env.call_static(
        "java/lang/Boolean",
        "getBoolean",
        "(Ljava/lang/String;)Z",
        args![property],
    )?;
    let is_present = || {
        socket(
            AddressFamily::Inet6,
            SockType::Stream,
            SockFlag::SOCK_CLOEXEC,
            None,
        )
        .is_ok()
            && fs::read("/proc/net/if_inet6").is_ok_and(|addresses| !addresses.is_empty())
    };
    Ok(!declined.boolean() && env.blocking(is_present))
}

/// Implements `PortConfig.getLower0` (`end` is 0) and `getUpper0` (`end` is 1). Returns that end of
/// the range from which the kernel picks ports.
fn ephemeral_port(env: Env, end: usize) -> i32 {
    let range = env
        .blocking(|| fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range"))
        .unwrap_or_default();
    range
        .split_whitespace()
        .nth(end)
        .and_then(|port| port.parse().ok())
        .unwrap_or(ABSENT)
}
