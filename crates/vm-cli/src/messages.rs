//! What minidvm says in its own name: its version, and trouble, which gets one line on stderr and exit status 2.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use anyhow::Result;
use vm_dex::disassemble::printable;

pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!(
        "{} with the class library of OpenJDK {}",
        env!("CARGO_PKG_VERSION"),
        vm_image::JDK_VERSION
    )
});

/// For a usage error or an input that cannot be read.
pub const USAGE_STATUS: i32 = 2;

/// The exit status of a command, whose error this reports.
pub fn status_of(outcome: Result<i32>) -> i32 {
    match outcome {
        Ok(status) => status,
        // The reader, such as `head`, has seen all that it wants.
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => 0,
        Err(error) => {
            complain(format_args!("{error:#}"));
            USAGE_STATUS
        }
    }
}

/// One line on stderr, whatever names from a file the message holds.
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
