//! The natives of `java.net.NetworkInterface`.
//!
//! Java sees only the interfaces that have an IP address. An *alias* such as `eth0:1` appears as a
//! virtual child of its interface.

use std::net::{IpAddr, SocketAddr, SocketAddrV6};
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::{InterfaceFlags, if_nametoindex};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrStorage, socket};
use vm_interp::api::{Array, ClassNatives, Env, Obj, ObjArray, Result, args, natives};

use super::address::{INET_ADDRESS, from_kernel, ip_of, new_address};
use super::{SOCKET_EXCEPTION, host};
use crate::os::{self, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/net/NetworkInterface" {
        "init" => crate::nothing,
        "getAll" => all,
        "getByName0" => by_name,
        "getByIndex0" => by_index,
        "getByInetAddress0" => by_address,
        "boundInetAddress0" => is_local,
        "isUp0" => |env: Env, name: String| {
            has(env, &name, InterfaceFlags::IFF_UP | InterfaceFlags::IFF_RUNNING)
        },
        "isLoopback0" => |env: Env, name: String| has(env, &name, InterfaceFlags::IFF_LOOPBACK),
        "isP2P0" => |env: Env, name: String| has(env, &name, InterfaceFlags::IFF_POINTOPOINT),
        "supportsMulticast0" => |env: Env, name: String| {
            has(env, &name, InterfaceFlags::IFF_MULTICAST)
        },
        "getMacAddr0" => hardware_address,
        "getMTU0" => largest_packet,
    }
};

const NETWORK_INTERFACE: &str = "java/net/NetworkInterface";

/// One IP address of an interface.
struct Binding {
    /// The name of the interface, or of the alias, that has the address.
    label: String,
    /// The kernel's index of the interface.
    index: u32,
    ip: IpAddr,
    prefix_length: u32,
    broadcast: Option<IpAddr>,
}

impl Binding {
    fn interface(&self) -> &str {
        without_alias(&self.label)
    }

    /// Returns whether the address is on the interface or the alias called `name`. An interface
    /// includes the addresses of its aliases.
    fn belongs_to(&self, name: &str) -> bool {
        self.label == name || self.interface() == name
    }
}

fn without_alias(label: &str) -> &str {
    label
        .split_once(':')
        .map_or(label, |(interface, _)| interface)
}

/// Returns the kernel's list of all addresses of all interfaces, including link-layer ones.
fn entries(env: Env) -> Result<Vec<InterfaceAddress>> {
    os::call(env, || getifaddrs().map(Iterator::collect)).or_throw(env, SOCKET_EXCEPTION)
}

/// Returns the IP addresses that the program may see. They are in the JDK's order, which is the
/// reverse of the kernel's.
fn bindings(env: Env) -> Result<Vec<Binding>> {
    let ip = |address: Option<SockaddrStorage>| Some(from_kernel(address?).ok()?.ip());
    let binding = |entry: InterfaceAddress| {
        Some(Binding {
            ip: ip(entry.address)?,
            index: if_nametoindex(without_alias(&entry.interface_name)).ok()?,
            prefix_length: match ip(entry.netmask)? {
                IpAddr::V4(mask) => mask.to_bits().count_ones(),
                IpAddr::V6(mask) => mask.to_bits().count_ones(),
            },
            broadcast: ip(entry.broadcast).filter(IpAddr::is_ipv4),
            label: entry.interface_name,
        })
    };
    let ipv6 = host::uses_ipv6(env)?;
    Ok(entries(env)?
        .into_iter()
        .rev()
        .filter_map(binding)
        .filter(|binding| ipv6 || binding.ip.is_ipv4())
        .collect())
}

/// Returns `names` in their order, without repetitions.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut distinct = Vec::new();
    for name in names {
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    distinct
}

/// Creates the `NetworkInterface` called `name`, with its addresses and its aliases. At least one
/// of `all` must belong to it.
fn new_interface<'e>(env: Env<'e>, name: &str, all: &[Binding]) -> Result<Obj<'e>> {
    let own: Vec<_> = all
        .iter()
        .filter(|binding| binding.belongs_to(name))
        .collect();
    let class = env.boot_class(NETWORK_INTERFACE)?;
    let label = env.string(name)?;
    let addresses = env.new_object_array(env.boot_class(INET_ADDRESS)?, own.len())?;
    let signature = "(Ljava/lang/String;I[Ljava/net/InetAddress;)V";
    let interface = env.construct(
        class,
        signature,
        args![label, own[0].index as i32, addresses],
    )?;

    let details = env.boot_class("java/net/InterfaceAddress")?;
    let bindings = env.object_array_from(
        details,
        own.iter().enumerate(),
        |env, (position, binding)| {
            let address = new_bound_address(env, binding, interface)?;
            addresses.store(position, Some(address))?;
            let broadcast = binding
                .broadcast
                .map(|ip| new_address(env, None, SocketAddr::new(ip, 0)))
                .transpose()?;
            let details = env.construct(details, "()V", &[])?;
            details.set("address", address);
            details.set("broadcast", broadcast);
            details.set("maskLength", binding.prefix_length as i16);
            Ok(details)
        },
    )?;

    let aliases = distinct(
        own.iter()
            .map(|binding| binding.label.as_str())
            .filter(|label| *label != name),
    );
    let children = env.object_array_from(class, aliases, |env, alias| {
        let child = new_interface(env, alias, all)?;
        child.set("parent", interface);
        Ok(child)
    })?;

    interface.set("displayName", label);
    interface.set("bindings", bindings);
    interface.set("childs", children);
    interface.set("virtual", name != without_alias(name));
    Ok(interface)
}

/// Creates the `InetAddress` of a binding. An IPv6 address gets `interface` as its scope.
fn new_bound_address<'e>(env: Env<'e>, binding: &Binding, interface: Obj) -> Result<Obj<'e>> {
    let IpAddr::V6(ip) = binding.ip else {
        return new_address(env, None, SocketAddr::new(binding.ip, 0));
    };
    let address = new_address(env, None, SocketAddrV6::new(ip, 0, 0, binding.index).into())?;
    if ip.to_ipv4_mapped().is_none()
        && let Some(holder) = address.get("holder6").object()
    {
        holder.set("scope_ifname", interface);
        holder.set("scope_ifname_set", true);
    }
    Ok(address)
}

/// Implements `NetworkInterface.getAll`. Returns null if there is no interface.
fn all(env: Env) -> Result<Option<ObjArray>> {
    let bindings = bindings(env)?;
    let names = distinct(bindings.iter().map(Binding::interface));
    let class = env.boot_class(NETWORK_INTERFACE)?;
    let interfaces = env.object_array_from(class, names, |env, name| {
        new_interface(env, name, &bindings)
    })?;
    Ok((!interfaces.is_empty()).then_some(interfaces))
}

/// Calls `select` on each binding until it returns a name, and returns the interface or the alias
/// of that name.
fn find<'e>(env: Env<'e>, select: impl Fn(&Binding) -> Option<&str>) -> Result<Option<Obj<'e>>> {
    let bindings = bindings(env)?;
    let Some(name) = bindings.iter().find_map(select) else {
        return Ok(None);
    };
    let interface = new_interface(env, without_alias(name), &bindings)?;
    let children = interface
        .get("childs")
        .object()
        .and_then(Obj::as_object_array)
        .into_iter()
        .flat_map(ObjArray::iter);
    let alias = children.flatten().find(|child| {
        child
            .get("name")
            .object()
            .is_some_and(|label| label.text() == name)
    });
    Ok(alias.or(Some(interface)))
}

/// Implements `NetworkInterface.getByName0`.
fn by_name(env: Env, name: String) -> Result<Option<Obj>> {
    find(env, |binding| {
        [&binding.label, binding.interface()]
            .into_iter()
            .find(|candidate| *candidate == name)
    })
}

/// Implements `NetworkInterface.getByIndex0`.
fn by_index(env: Env, index: i32) -> Result<Option<Obj>> {
    find(env, |binding| {
        (binding.index == index as u32).then(|| binding.interface())
    })
}

/// Implements `NetworkInterface.getByInetAddress0`.
fn by_address<'e>(env: Env<'e>, address: Obj) -> Result<Option<Obj<'e>>> {
    let ip = ip_of(address)?;
    find(env, |binding| {
        (binding.ip == ip).then(|| binding.interface())
    })
}

/// Implements `NetworkInterface.boundInetAddress0`. Returns whether an interface has this address.
fn is_local(env: Env, address: Obj) -> Result<bool> {
    let ip = ip_of(address)?;
    Ok(bindings(env)?.iter().any(|binding| binding.ip == ip))
}

/// Implements `NetworkInterface.isUp0` and the other tests of an interface's flags. Returns whether
/// all of `flags` are set.
fn has(env: Env, name: &str, flags: InterfaceFlags) -> Result<bool> {
    let entry = entries(env)?
        .into_iter()
        .find(|entry| entry.interface_name == name);
    entry
        .map(|entry| entry.flags.contains(flags))
        .ok_or(Errno::ENODEV)
        .or_throw(env, SOCKET_EXCEPTION)
}

/// Implements `NetworkInterface.getMacAddr0`. Returns null for an interface without a MAC address,
/// such as the loopback interface.
fn hardware_address<'e>(
    env: Env<'e>,
    _ip: Option<Obj>,
    name: String,
) -> Result<Option<Array<'e, u8>>> {
    let own = entries(env)?
        .into_iter()
        .filter(|entry| entry.interface_name == without_alias(&name));
    let address = own
        .filter_map(|entry| entry.address?.as_link_addr()?.addr())
        .find(|address| *address != [0; 6]);
    address.map(|address| env.array_from(&address)).transpose()
}

/// Implements `NetworkInterface.getMTU0`. Returns the interface's maximum transmission unit.
fn largest_packet(env: Env, name: String) -> Result<i32> {
    let ask = || {
        let socket = socket(
            AddressFamily::Inet,
            SockType::Datagram,
            SockFlag::SOCK_CLOEXEC,
            None,
        )?;
        let mut ifr_name = [0; libc::IFNAMSIZ];
        for (to, from) in ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.bytes()) {
            *to = from as libc::c_char;
        }
        // SAFETY: all zeros are a valid `ifreq`. `SIOCGIFMTU` reads its zero-terminated name, and
        // writes the union's `ifru_mtu` member.
        unsafe {
            let mut request = libc::ifreq {
                ifr_name,
                ..std::mem::zeroed()
            };
            Errno::result(libc::ioctl(
                socket.as_raw_fd(),
                libc::SIOCGIFMTU as _,
                &raw mut request,
            ))?;
            Ok(request.ifr_ifru.ifru_mtu)
        }
    };
    os::call(env, ask).or_throw(env, SOCKET_EXCEPTION)
}
