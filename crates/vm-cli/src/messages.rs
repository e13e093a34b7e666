//! The messages that minidvm itself prints, as opposed to the Java program's output: its version
//! and its errors. An error gets one line on stderr and exit status 2.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use anyhow::Result;
use vm_dex::disassemble::printable;

/// The text that `--version` prints after the program's name.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!(
        "{} with the class library of OpenJDK {}",
        env!("CARGO_PKG_VERSION"),
        vm_image::JDK_VERSION
    )
});

/// The exit status for a usage error or an input that cannot be read.
pub const USAGE_STATUS: i32 = 2;

/// Returns the exit status for the outcome of a command, and prints the error if there is one.
pub fn status_of(outcome: Result<i32>) -> i32 {
    match outcome {
        Ok(status) => status,
        // A closed pipe is not a failure: the reader, such as `head`, has seen all that it wants.
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => 0,
        Err(error) => {
            complain(format_args!("{error:#}"));
            USAGE_STATUS
        }
    }
}

/// Prints `message` as one line on stderr. Control characters are escaped, because the message may
/// contain names from an untrusted file. Rust's suffix "(os error N)" is removed.
pub fn complain(message: impl Display) {
    let mut message = message.to_string();
    if let Some(number) = message.rfind(" (os error ") {
        message.truncate(number);
    }
    // If stderr is gone too, there is nobody left to tell.
    let _ = io::stderr().write_all(format!("minidvm: {}\n", printable(&message)).as_bytes());
}

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
