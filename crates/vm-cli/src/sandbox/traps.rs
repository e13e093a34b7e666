//! Two system calls that the filter traps, so that a signal handler can make them in its own way. The handler has no
//! rights of its own: a program that replaces it can open nothing more.
//!
//! Some C libraries make both `stat` and `fstat` with `newfstatat`, and tell them apart by an empty path, which a
//! filter cannot read. The handler makes the true `fstat` in its place, of a file that it opens if there is a path.
//!
//! Landlock checks an `openat` only after the kernel has found the file, so the error would tell whether any path
//! exists. The handler gives the same error for all.

use std::ffi::{CStr, OsStr, c_char, c_int, c_long, c_void};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// The filter does not trap an `openat` with this mode. It creates no file, so the kernel ignores the mode.
pub(super) const HANDLERS_MODE: c_int = 0o7777;

/// The folders that hold all the readable files.
static ROOTS: OnceLock<Vec<PathBuf>> = OnceLock::new();

pub(super) fn install(roots: Vec<PathBuf>) -> nix::Result<()> {
    ROOTS.get_or_init(|| roots);
    // SAFETY: the handler allocates nothing and takes no lock.
    unsafe {
        sigaction(
            Signal::SIGSYS,
            &SigAction::new(
                SigHandler::SigAction(on_trap),
                SaFlags::empty(),
                SigSet::empty(),
            ),
        )
    }?;
    // The parent may have blocked it, and a trap would then kill the process.
    SigSet::from(Signal::SIGSYS).thread_unblock()
}

extern "C" fn on_trap(_signal: c_int, _info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's context, which is this handler's alone until it returns.
    let context = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let (number, [folder, path, third], result) = registers(context);
    let path = path as *const c_char;
    // SAFETY: both calls take null or a C string there, and the caller vouched for it.
    let path = if path.is_null() {
        c""
    } else {
        unsafe { CStr::from_ptr(path) }
    };
    let outcome = match number {
        libc::SYS_openat => {
            open(folder as c_int, path, third as c_int).map(|file| file.into_raw_fd().into())
        }
        // SAFETY: the caller vouched for the buffer.
        libc::SYS_newfstatat => unsafe { stat(folder as c_int, path, third as *mut libc::stat) },
        _ => return,
    };
    *result = outcome.unwrap_or_else(|error| -(error as i64)) as _;
}

fn open(folder: c_int, path: &CStr, flags: c_int) -> nix::Result<OwnedFd> {
    if climbs(Path::new(OsStr::from_bytes(path.to_bytes()))) {
        return Err(Errno::EACCES);
    }
    // SAFETY: the path is a C string, and the kernel checks the rest.
    match Errno::result(unsafe {
        libc::syscall(
            libc::SYS_openat,
            folder,
            path.as_ptr(),
            flags,
            HANDLERS_MODE,
        )
    }) {
        // SAFETY: the kernel has just made it.
        Ok(file) => Ok(unsafe { OwnedFd::from_raw_fd(file as c_int) }),
        Err(Errno::EMFILE) => Err(Errno::EMFILE),
        Err(_) => Err(Errno::EACCES),
    }
}

/// Whether the path has a `..` that the user did not write. One that leads to a readable file by way of some folder
/// would show that this folder exists.
fn climbs(path: &Path) -> bool {
    let has_parent_step = |path: &Path| path.components().any(|part| part == Component::ParentDir);
    let mut below_roots = ROOTS
        .get()
        .into_iter()
        .flatten()
        .filter_map(|root| path.strip_prefix(root).ok());
    has_parent_step(path) && below_roots.all(has_parent_step)
}

/// # Safety
/// `buffer` must have room for a `stat`.
unsafe fn stat(descriptor: c_int, path: &CStr, buffer: *mut libc::stat) -> nix::Result<i64> {
    // SAFETY: by the contract.
    let fstat = |descriptor: c_int| {
        Errno::result(unsafe { libc::syscall(libc::SYS_fstat, descriptor, buffer) })
    };
    if path.is_empty() {
        return fstat(descriptor);
    }
    fstat(open(descriptor, path, libc::O_RDONLY | libc::O_NONBLOCK)?.as_raw_fd())
}

/// The number of the trapped call, its first three arguments, and the place for its result.
#[cfg(target_arch = "x86_64")]
fn registers(context: &mut libc::mcontext_t) -> (c_long, [i64; 3], &mut i64) {
    let arguments = [libc::REG_RDI, libc::REG_RSI, libc::REG_RDX]
        .map(|register| context.gregs[register as usize]);
    let result = &mut context.gregs[libc::REG_RAX as usize];
    (*result, arguments, result)
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &mut libc::mcontext_t) -> (c_long, [u64; 3], &mut u64) {
    (
        context.regs[8] as c_long,
        [context.regs[0], context.regs[1], context.regs[2]],
        &mut context.regs[0],
    )
}
