//! Sets the sandbox's resource limits. The seccomp filter denies `setrlimit`, so the program cannot
//! raise them again.
//!
//! Resource limits restrict the memory that a process maps, not the memory that it uses. The memory
//! cap is therefore enforced in two parts. The Java heap has a large, mostly unused mapping, and
//! the heap itself limits how much of that it uses. Everything else, such as `malloc` and thread
//! stacks, counts in full against `RLIMIT_DATA`, which is set to allow the rest of the cap.

use std::io::Read;
use std::os::fd::RawFd;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::fstat;
use nix::unistd::{SysconfVar, sysconf};

use super::borrow;
use crate::allocator;
use crate::output::quota::{ALWAYS_ALLOWED, room_on_disk};

/// An allowance for memory that comes into use later and that `RLIMIT_DATA` does not count: the
/// executable's pages, compiled code and the main thread's stack.
const UNCOUNTED_MEMORY: usize = 48 << 20;
/// An allowance for the address space that the executable, compiled code and the main thread's
/// stack take. The JIT's cache of compiled code takes most of it.
const UNCOUNTED_ADDRESSES: usize = 256 << 20;
/// The limit on open descriptors. Each open pipe, and each open file of `java.home` (which is kept
/// in memory), takes kernel memory that the other limits do not count.
const MOST_DESCRIPTORS: u64 = 256;

/// How much memory the process may take beyond the heap's objects.
pub struct MemoryCap {
    /// The value of `--sandbox-memory`, in bytes.
    pub margin: usize,
    /// The part of the margin that the heap may lose to fragmentation or use for its metadata.
    pub heap_overhead: usize,
    /// The size of the heap's mapping if the heap has not been mapped yet, and 0 if it has.
    pub heap_to_map: usize,
    /// The memory that other options, such as `--trace`, need in addition to the margin.
    pub extra: usize,
}

/// Limits memory, core dumps, the number of descriptors, and the size of the files among `outputs`.
pub(super) fn impose(memory: &MemoryCap, outputs: &[RawFd]) -> Result<()> {
    cap_memory(memory)?;
    // Disable core dumps. A limit of 0 would still let the kernel pipe a dump to a program; the
    // special value 1 forbids that too, and no dump fits in one byte.
    lower(Resource::RLIMIT_CORE, 1)?;
    lower(Resource::RLIMIT_NOFILE, MOST_DESCRIPTORS)?;
    lower(Resource::RLIMIT_FSIZE, largest_file(outputs)?)
}

/// Limits how much the process's mappings may grow from their present size.
fn cap_memory(cap: &MemoryCap) -> Result<()> {
    let now = Usage::read().context("/proc/self/statm")?;
    // A very large input or heap could use up the whole margin. The VM needs some memory to run, so
    // it always gets at least a quarter of the margin.
    let rest = cap
        .margin
        .saturating_sub(cap.heap_overhead + now.resident + UNCOUNTED_MEMORY)
        .max(cap.margin / 4);
    let growth = rest
        .saturating_add(cap.heap_to_map)
        .saturating_add(cap.extra);

    // Use one `malloc` arena, because each additional arena would reserve 64 MB of address space.
    // SAFETY: `mallopt` takes no pointer, and only sets a parameter of the allocator.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    allocator::keep_reserve()?;
    lower(
        Resource::RLIMIT_DATA,
        now.data.saturating_add(growth) as u64,
    )?;
    // Code that has taken over the VM could make shared or read-only mappings, which `RLIMIT_DATA`
    // does not count. Limit the whole address space too.
    lower(
        Resource::RLIMIT_AS,
        (now.mapped + UNCOUNTED_ADDRESSES).saturating_add(growth) as u64,
    )
}

/// Returns a size to which all the regular files among `outputs` can grow without filling a disk.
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
            let room = room_on_disk(output).unwrap_or(u64::MAX);
            least_room = Some(room.min(least_room.unwrap_or(u64::MAX)));
        }
    }

    // The kernel applies the same size limit to every file. Take the least room that any of the
    // files' disks has, and divide it by the number of files. The limit is that share plus the
    // current length of the longest file.
    let share = least_room.map_or(0, |room| room / files.len() as u64);
    // The kernel compares the limit with signed file offsets, so it must fit in an `i64`.
    Ok(longest
        .saturating_add(share.max(ALWAYS_ALLOWED))
        .min(i64::MAX as u64))
}

/// Sets both the soft and the hard limit of `resource`, but never above the user's own limit.
fn lower(resource: Resource, limit: u64) -> Result<()> {
    let (soft, hard) = getrlimit(resource)?;
    // Core dumps are an exception. Their soft limit is usually 0, and must rise to 1, the special
    // value that also stops the kernel from piping a dump to a program.
    let limit = limit.min(if resource == Resource::RLIMIT_CORE {
        hard
    } else {
        soft
    });
    Ok(setrlimit(resource, limit, limit)?)
}

/// The process's current memory usage, in bytes.
struct Usage {
    /// The size of all its mappings.
    mapped: usize,
    /// The part of them that is in physical memory.
    resident: usize,
    /// The size of its private, writable mappings.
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
