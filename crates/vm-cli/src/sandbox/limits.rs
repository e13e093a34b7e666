//! The sandbox's resource limits. The filter denies `setrlimit`, so they cannot be raised again.
//!
//! The kernel cannot limit the memory that a process uses, only what it maps. So the cap is kept in two parts. The
//! heap's mapping is mostly unused, and the heap itself bounds how much of it comes into use. All else, such as `malloc`
//! and stacks, counts in full against `RLIMIT_DATA`, which leaves it the rest of the cap.

use std::io::Read;
use std::os::fd::RawFd;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::fstat;
use nix::unistd::{SysconfVar, sysconf};

use super::borrow;
use crate::allocator;
use crate::output::quota::{ALWAYS_ALLOWED, room_on_disk};

/// What comes into use later and `RLIMIT_DATA` does not count: the executable's pages, compiled code, the first stack.
const UNCOUNTED_MEMORY: usize = 48 << 20;
/// The addresses that the same may take. Most are the code cache's.
const UNCOUNTED_ADDRESSES: usize = 256 << 20;
/// Each open pipe, or file of `java.home`, takes memory in the kernel.
const MOST_DESCRIPTORS: u64 = 256;

/// How much memory the process may take beyond the heap's objects.
pub struct MemoryCap {
    /// `--sandbox-memory`
    pub margin: usize,
    /// The part of the margin that the heap may take, for its gaps and its tables.
    pub heap_overhead: usize,
    /// The size of the heap's mapping, or 0 if that has been made.
    pub heap_to_map: usize,
    /// What other options have asked for, on top of the margin.
    pub extra: usize,
}

pub(super) fn impose(memory: &MemoryCap, outputs: &[RawFd]) -> Result<()> {
    cap_memory(memory)?;
    // No core fits in one byte. The kernel also takes this very value to forbid piping one to a program.
    lower(Resource::RLIMIT_CORE, 1)?;
    lower(Resource::RLIMIT_NOFILE, MOST_DESCRIPTORS)?;
    lower(Resource::RLIMIT_FSIZE, largest_file(outputs)?)
}

fn cap_memory(cap: &MemoryCap) -> Result<()> {
    let now = Usage::read().context("/proc/self/statm")?;
    // A very large input or heap could use up the margin, and the VM cannot run in nothing.
    let rest = cap
        .margin
        .saturating_sub(cap.heap_overhead + now.resident + UNCOUNTED_MEMORY)
        .max(cap.margin / 4);
    let growth = rest
        .saturating_add(cap.heap_to_map)
        .saturating_add(cap.extra);
    // Each further arena of `malloc` would reserve 64 MB of addresses.
    // SAFETY: it only sets a parameter.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    allocator::keep_reserve()?;
    lower(
        Resource::RLIMIT_DATA,
        now.data.saturating_add(growth) as u64,
    )?;
    // Code that has taken over the VM could make mappings of kinds that the first limit leaves out.
    lower(
        Resource::RLIMIT_AS,
        (now.mapped + UNCOUNTED_ADDRESSES).saturating_add(growth) as u64,
    )
}

/// The size up to which the files among `outputs` can all grow without filling a disk.
fn largest_file(outputs: &[RawFd]) -> Result<u64> {
    let mut files = Vec::new();
    let mut longest = 0;
    let mut least_room = None;
    for output in outputs.iter().copied().map(borrow) {
        let status = fstat(output)?;
        if status.st_mode & libc::S_IFMT == libc::S_IFREG
            && !files.contains(&(status.st_dev, status.st_ino))
        {
            files.push((status.st_dev, status.st_ino));
            longest = longest.max(status.st_size as u64);
            least_room = Some(
                room_on_disk(output)
                    .unwrap_or(u64::MAX)
                    .min(least_room.unwrap_or(u64::MAX)),
            );
        }
    }
    let share = least_room.map_or(0, |room| room / files.len() as u64);
    // The kernel compares the limit with signed offsets.
    Ok(longest
        .saturating_add(share.max(ALWAYS_ALLOWED))
        .min(i64::MAX as u64))
}

/// Sets a limit, unless the user's own is lower.
fn lower(resource: Resource, limit: u64) -> Result<()> {
    let (soft, hard) = getrlimit(resource)?;
    let limit = limit.min(if resource == Resource::RLIMIT_CORE {
        hard
    } else {
        soft
    });
    Ok(setrlimit(resource, limit, limit)?)
}

/// The process's memory, in bytes.
struct Usage {
    mapped: usize,
    resident: usize,
    /// The private, writable mappings.
    data: usize,
}

impl Usage {
    fn read() -> Result<Usage> {
        let mut text = String::with_capacity(128);
        std::fs::File::open("/proc/self/statm")?.read_to_string(&mut text)?;
        let page_size = sysconf(SysconfVar::PAGE_SIZE)?.context("no page size")? as usize;
        let field = |index| -> Result<usize> {
            Ok(text
                .split_whitespace()
                .nth(index)
                .context("too few fields")?
                .parse::<usize>()?
                * page_size)
        };
        Ok(Usage {
            mapped: field(0)?,
            resident: field(1)?,
            data: field(5)?,
        })
    }
}
