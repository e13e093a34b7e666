//! Catches panics in the compiler, so that a bug in it leaves one method interpreted instead of
//! ending the process.
//!
//! That is safe because a compilation changes nothing that the program can see until its code is
//! complete.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
/// Whether this thread is inside [`catch`].
    static IS_COMPILING: Cell<bool> = const { Cell::new(false) };
    /// The source location and the message of this thread's last caught panic.
    static REPORT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Wraps the current panic hook, which may abort the process, so that it is not called for a panic
/// inside [`catch`]. It is still called for all other panics.
pub fn exempt_compiler() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if IS_COMPILING.get() {
                REPORT.set(panic.to_string())
            } else {
                previous_hook(panic)
            }
        }));
    });
}

/// Runs `compile`, and returns the panic's location and message as an error if it panics.
pub fn catch<T>(compile: impl FnOnce() -> T) -> Result<T, String> {
    IS_COMPILING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(compile));
    IS_COMPILING.set(false);
    result.map_err(|_| REPORT.take())
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{self, Command};

    use super::*;

    /// A hook belongs to the whole process, so the test runs itself again in a process of its own.
    #[test]
    fn only_a_panic_outside_the_compiler_reaches_the_hook_that_aborts() {
        const IS_CHILD: &str = "MINIDVM_TEST_PANICS";
        if std::env::var_os(IS_CHILD).is_some() {
            panic::set_hook(Box::new(|_| process::abort()));
            exempt_compiler();
            println!(
                "caught: {}",
                catch(|| panic!("a fault in a pass")).unwrap_err()
            );
            panic!("a fault elsewhere");
        }
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "only_a_panic_outside_the_compiler"])
            .env(IS_CHILD, "1")
            .output()
            .unwrap();
        let printed = String::from_utf8(child.stdout).unwrap();
        assert!(
            printed.contains("caught: panicked at") && printed.contains("a fault in a pass"),
            "{printed}"
        );
        assert_eq!(child.status.signal(), Some(libc::SIGABRT));
    }
}
