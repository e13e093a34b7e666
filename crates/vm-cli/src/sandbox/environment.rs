//! Removes the user's environment, where tokens and passwords live, from the process's memory.
//!
//! Unsetting a variable only drops a pointer. The text stays at the top of the first stack, where `Unsafe` could read
//! it, so it is overwritten there. Nothing here copies a variable that is not kept.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

unsafe extern "C" {
    static environ: *mut *mut c_char;
}

/// The list that the kernel made. A fork server's child has since replaced it with its client's.
static FIRST_LIST: AtomicPtr<*mut c_char> = AtomicPtr::new(std::ptr::null_mut());

/// Whether a sandboxed program gets this variable. The time zone and the locale come from those that it does.
pub fn is_kept_variable(name: &[u8]) -> bool {
    matches!(name, b"TZ" | b"LANG" | b"LANGUAGE" | b"LOCPATH") || name.starts_with(b"LC_")
}

/// Must be called before anything changes the environment.
pub fn note_first_environment() {
    // SAFETY: the C library has set it before `main`.
    FIRST_LIST.store(unsafe { environ }, Relaxed);
}

/// # Safety
/// No other thread may be running.
pub(super) unsafe fn scrub() {
    // SAFETY: both lists end in null and hold writable C strings, which no other thread reads.
    unsafe {
        let present = entries(environ);
        let kept: Vec<_> = present
            .iter()
            .filter_map(|&entry| copy_if_kept(CStr::from_ptr(entry)))
            .collect();
        for entry in present.into_iter().chain(entries(FIRST_LIST.load(Relaxed))) {
            entry.write_bytes(0, libc::strlen(entry));
        }
        libc::clearenv();
        // Of two entries with one name the first counts.
        for (name, value) in kept.iter().rev() {
            std::env::set_var(OsStr::from_bytes(name), OsStr::from_bytes(value));
        }
    }
}

/// The name and the value in an entry `NAME=value`.
fn copy_if_kept(entry: &CStr) -> Option<(Vec<u8>, Vec<u8>)> {
    let entry = entry.to_bytes();
    let (name, rest) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
    is_kept_variable(name).then(|| (name.to_vec(), rest[1..].to_vec()))
}

/// # Safety
/// `list` must be null, or an array that ends in null.
unsafe fn entries(list: *mut *mut c_char) -> Vec<*mut c_char> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: by the contract.
    (0..)
        .map(|index| unsafe { *list.add(index) })
        .take_while(|entry| !entry.is_null())
        .collect()
}
