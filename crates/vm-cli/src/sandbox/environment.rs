//! Removes the user's environment variables, which may hold tokens and passwords, from the
//! process's memory.
//!
//! Unsetting a variable only drops a pointer to it. Its text stays at the top of the main thread's
//! stack, where a Java program could read it through `Unsafe`, so this module overwrites the text.
//! It takes care never to copy a variable that is being removed.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

unsafe extern "C" {
    static environ: *mut *mut c_char;
}

/// The value of `environ` when the process started. A child of the fork server replaces `environ`
/// with its client's variables, but the server's variables are still in memory and must be erased
/// too.
static FIRST_LIST: AtomicPtr<*mut c_char> = AtomicPtr::new(std::ptr::null_mut());

/// Whether a sandboxed program may see the variable `name`. Only the variables that select the time
/// zone and the locale are kept.
pub fn is_kept_variable(name: &[u8]) -> bool {
    matches!(name, b"TZ" | b"LANG" | b"LANGUAGE" | b"LOCPATH") || name.starts_with(b"LC_")
}

/// Records where the initial environment is. It must be called before anything changes the
/// environment.
pub fn note_first_environment() {
    // SAFETY: the C library initialises `environ` before `main`, and no other thread exists yet.
    FIRST_LIST.store(unsafe { environ }, Relaxed);
}

/// Overwrites every variable with zeros, and then restores the variables that the sandbox keeps.
///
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

        // If a name occurs twice, `getenv` finds the first entry. Setting them in reverse keeps
        // that value.
        for (name, value) in kept.iter().rev() {
            std::env::set_var(OsStr::from_bytes(name), OsStr::from_bytes(value));
        }
    }
}

/// Splits an entry `NAME=value` into copies of its name and value, if the sandbox keeps it.
fn copy_if_kept(entry: &CStr) -> Option<(Vec<u8>, Vec<u8>)> {
    let entry = entry.to_bytes();
    let (name, rest) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
    is_kept_variable(name).then(|| (name.to_vec(), rest[1..].to_vec()))
}

/// Returns the entries of an environment list.
///
/// # Safety
/// `list` must be null, or point to an array that ends with a null pointer.
unsafe fn entries(list: *mut *mut c_char) -> Vec<*mut c_char> {
    if list.is_null() {
        return Vec::new();
    }

    (0..)
        // SAFETY: the caller guarantees a final null pointer, and `take_while` stops there.
        .map(|index| unsafe { *list.add(index) })
        .take_while(|entry| !entry.is_null())
        .collect()
}
