//! Captures the host's time zone and locale before the sandbox takes away access to files.
//!
//! Finding either setting reads files. Normally that happens when the program first asks for it.

use crate::{locale, time_zone};

/// Reads the host's time zone and locale now, for a process that is about to lose its access to
/// files.
///
/// A fork server must not call this, or its children would get the server's settings instead of
/// those of their clients.
pub fn capture_host_settings() {
    time_zone::capture();
    locale::capture();
}
