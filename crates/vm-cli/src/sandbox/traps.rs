//! Emulates two system calls in a `SIGSYS` handler, because the seccomp filter cannot make them
//! safe by itself. The filter *traps* these calls: it raises the signal instead of running them.
//! The handler has no special rights: Landlock, the kernel's file access control, checks its calls
//! too. A program that replaces the handler therefore cannot open any additional file.
//!
//! `newfstatat`: some C libraries use this call for both `stat` and `fstat`. The two differ only in
//! whether the path is empty, and a filter cannot read the path. The handler calls the real `fstat`
//! instead. If there is a path, it first opens the file, which Landlock checks.
//!
//! `openat`: Landlock checks access only after the kernel has found the file, so the error code
//! would reveal whether a path exists. The handler returns the same error for a missing file as for
//! a forbidden one.

use std::ffi::{CStr, OsStr, c_char, c_int, c_long, c_void};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// The `mode` argument that marks an `openat` as the handler's own, which the filter does not trap.
/// The kernel ignores the mode, because the call creates no file.
pub(super) const HANDLERS_MODE: c_int = 0o7777;

/// The folders that hold all the readable files.
static ROOTS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Installs the handler. `roots` are the folders that contain the readable files.
pub(super) fn install(roots: Vec<PathBuf>) -> nix::Result<()> {
    ROOTS.get_or_init(|| roots);

    let action = SigAction::new(
        SigHandler::SigAction(on_trap),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler allocates nothing and takes no lock, so it may interrupt any code.
    unsafe { sigaction(Signal::SIGSYS, &action) }?;

    // The parent process may have blocked `SIGSYS`, and a trap would then kill this process.
    SigSet::from(Signal::SIGSYS).thread_unblock()
}

/// Handles `SIGSYS`: performs the trapped call, and stores its result in the register where the
/// interrupted code expects it.
extern "C" fn on_trap(_signal: c_int, _info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the context of the interrupted thread, and nothing else accesses it
    // until this handler returns.
    let context = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let (number, [folder, path, third], result) = registers(context);
    let path = path as *const c_char;
    let path = if path.is_null() {
        c""
    } else {
        // SAFETY: the second argument of both trapped calls is a C string, which the interrupted
        // code keeps alive until the call returns.
        unsafe { CStr::from_ptr(path) }
    };

    let outcome = match number {
        libc::SYS_openat => {
            open(folder as c_int, path, third as c_int).map(|file| file.into_raw_fd().into())
        }
        // SAFETY: the third argument of `newfstatat` is a buffer with room for a `stat`.
        libc::SYS_newfstatat => unsafe { stat(folder as c_int, path, third as *mut libc::stat) },
        _ => return,
    };
    // A raw system call reports an error as the negated error number.
    *result = outcome.unwrap_or_else(|error| -(error as i64)) as _;
}

/// Opens `path` relative to `folder`. Every failure except running out of descriptors is reported
/// as `EACCES`.
fn open(folder: c_int, path: &CStr, flags: c_int) -> nix::Result<OwnedFd> {
    if has_foreign_parent_step(Path::new(OsStr::from_bytes(path.to_bytes()))) {
        return Err(Errno::EACCES);
    }

    // SAFETY: `path` is a valid C string, and the kernel checks the other arguments.
    let result = unsafe {
        libc::syscall(
            libc::SYS_openat,
            folder,
            path.as_ptr(),
            flags,
            HANDLERS_MODE,
        )
    };
    match Errno::result(result) {
        // SAFETY: the kernel has just created this descriptor, so nothing else owns it.
        Ok(file) => Ok(unsafe { OwnedFd::from_raw_fd(file as c_int) }),
        Err(Errno::EMFILE) => Err(Errno::EMFILE),
        Err(_) => Err(Errno::EACCES),
    }
}

/// Whether `path` has a `..` component that must be refused. If `path` starts with one of the
/// [`ROOTS`], a `..` inside that root is allowed, because the user wrote it on the class path. Any
/// other `..` is refused, because opening `/secret/../readable` would reveal whether `/secret`
/// exists.
fn has_foreign_parent_step(path: &Path) -> bool {
    let has_parent_step = |path: &Path| path.components().any(|part| part == Component::ParentDir);
    let mut below_roots = ROOTS
        .get()
        .into_iter()
        .flatten()
        .filter_map(|root| path.strip_prefix(root).ok());
    has_parent_step(path) && below_roots.all(has_parent_step)
}

/// Emulates `newfstatat`, and writes the file's status to `buffer`.
///
/// # Safety
/// `buffer` must be valid for writing a `stat`.
unsafe fn stat(descriptor: c_int, path: &CStr, buffer: *mut libc::stat) -> nix::Result<i64> {
    let fstat = |descriptor: c_int| {
        // SAFETY: the caller guarantees that `buffer` is valid for writing a `stat`.
        Errno::result(unsafe { libc::syscall(libc::SYS_fstat, descriptor, buffer) })
    };
    if path.is_empty() {
        return fstat(descriptor);
    }
    fstat(open(descriptor, path, libc::O_RDONLY | libc::O_NONBLOCK)?.as_raw_fd())
}

/// Returns the number of the trapped call, its first three arguments, and the register for its
/// result.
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
