//! Keeps `fstat` working while `stat` is denied.
//!
//! Some C libraries make both with `newfstatat`, and tell them apart by an empty path, which a filter cannot read.
//! So the filter traps that call, and a signal handler makes the true `fstat` in its place, of a file that it opens
//! if there is a path. The handler has no rights of its own: a program that replaces it gains nothing.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, mem, ptr};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

pub(super) fn emulate() -> io::Result<()> {
    // SAFETY: zero is a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for.
    let status = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_newfstatat as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGSYS, &action, ptr::null_mut())
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

extern "C" fn on_newfstatat(_signal: c_int, _info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's context, which is this handler's alone until it returns.
    let context = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let ([descriptor, path, buffer], result) = registers(context);
    // SAFETY: these are the arguments of a call of `newfstatat`, whose caller vouched for them.
    let outcome = unsafe { stat(descriptor as c_int, path as *const c_char, buffer as *mut libc::stat) };
    *result = outcome.unwrap_or_else(|error| -(error as i64)) as _;
}

/// # Safety
/// `path` must be null or a C string, and `buffer` must have room for a `stat`.
unsafe fn stat(descriptor: c_int, path: *const c_char, buffer: *mut libc::stat) -> nix::Result<i64> {
    // SAFETY: by the contract.
    let fstat = |descriptor: c_int| Errno::result(unsafe { libc::syscall(libc::SYS_fstat, descriptor, buffer) });
    // SAFETY: by the contract.
    let path = if path.is_null() { c"" } else { unsafe { CStr::from_ptr(path) } };
    if path.is_empty() || descriptor == -1 {
        return fstat(descriptor);
    }
    // SAFETY: it is only handed to the kernel, which checks it.
    let folder = unsafe { BorrowedFd::borrow_raw(descriptor) };
    fstat(openat(folder, path, OFlag::O_RDONLY | OFlag::O_NONBLOCK, Mode::empty())?.as_raw_fd())
}

/// The first three arguments of the trapped call, and the place for its result.
#[cfg(target_arch = "x86_64")]
fn registers(context: &mut libc::mcontext_t) -> ([i64; 3], &mut i64) {
    let arguments = [libc::REG_RDI, libc::REG_RSI, libc::REG_RDX].map(|register| context.gregs[register as usize]);
    (arguments, &mut context.gregs[libc::REG_RAX as usize])
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &mut libc::mcontext_t) -> ([u64; 3], &mut u64) {
    ([context.regs[0], context.regs[1], context.regs[2]], &mut context.regs[0])
}
