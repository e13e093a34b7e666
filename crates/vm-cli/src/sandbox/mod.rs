//! The sandbox. The kernel enforces it on every thread, so neither `Unsafe` nor native code gets round it.
//!
//! seccomp allows a short list of system calls, none of which takes a path or an address. Only when the user has
//! named folders that the program must read is `openat` allowed too, and Landlock then confines it to those.

mod fstat;
mod syscalls;

use std::os::fd::RawFd;
use std::path::PathBuf;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
};

use crate::output::Outputs;

/// Enters the sandbox for good. No other thread may be running. Descriptors other than the standard three
/// and `open` are closed.
pub fn enter(outputs: Outputs, readable: &[PathBuf], open: &[RawFd]) -> Result<()> {
    let confine = || -> Result<()> {
        close_all_but([open, &outputs.start_scribe()?].concat())?;
        if !readable.is_empty() {
            confine_to(readable).context("Landlock")?;
        }
        fstat::emulate()?;
        syscalls::restrict(!readable.is_empty()).context("seccomp")
    };
    confine().context("this kernel cannot enforce the sandbox; --no-sandbox runs without it")
}

fn confine_to(readable: &[PathBuf]) -> Result<()> {
    // The first version of Landlock is enough: what the later ones add, seccomp denies.
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile | AccessFs::ReadDir))?
        .restrict_self()?;
    Ok(())
}

/// A descriptor that the shell left open would be a way out.
fn close_all_but(mut kept: Vec<RawFd>) -> std::io::Result<()> {
    kept.extend([libc::STDERR_FILENO, RawFd::MAX]);
    kept.sort_unstable();
    for (first, last) in kept.windows(2).map(|pair| (pair[0] + 1, pair[1] - 1)) {
        // SAFETY: input files are mapped or read whole by now, so no value in this process owns such a descriptor.
        if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } != 0 {
            return Err(std::io::Error::last_os_error());
        }
    }
    Ok(())
}
