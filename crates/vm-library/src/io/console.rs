//! The natives of `java.io.Console`.

use std::io::{IsTerminal, stderr, stdin, stdout};

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use vm_interp::api::{ClassNatives, Env, Result, natives};

use crate::os::OrThrow;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/io/Console" {
        "encoding" => |_: Env| String::from("UTF-8"),
        "echo" => set_echo,
        "ttyStatus" => terminals,
        // Older updates of JDK 17 call this instead of `ttyStatus`.
        "istty" => |_: Env| stdin().is_terminal() && stdout().is_terminal(),
    }
};

/// Implements `Console.ttyStatus`. Returns a mask of the standard streams that are terminals: bit 0
/// for input, bit 1 for output and bit 2 for errors.
fn terminals(_: Env) -> i32 {
    i32::from(stdin().is_terminal())
        | i32::from(stdout().is_terminal()) << 1
        | i32::from(stderr().is_terminal()) << 2
}

/// Implements `Console.echo`. Turns the terminal's echo on or off, and returns whether it was on.
fn set_echo(env: Env, on: bool) -> Result<bool> {
    let mut settings = tcgetattr(stdin()).or_io_exception(env)?;
    let was_on = settings.local_flags.contains(LocalFlags::ECHO);
    settings.local_flags.set(LocalFlags::ECHO, on);
    tcsetattr(stdin(), SetArg::TCSANOW, &settings).or_io_exception(env)?;
    Ok(was_on)
}
