//! The host's settings that take reading its files: the time zone and the locale.
//!
//! They are looked up when the program first asks for them, unless [`capture_host_settings`] has done so before.

use std::sync::OnceLock;

use crate::locale::Locales;
use crate::time_zone::Zone;

/// These describe the process and not a VM, as the environment that they come from does.
static ZONE: OnceLock<Zone> = OnceLock::new();
static LOCALES: OnceLock<Locales> = OnceLock::new();

/// Reads the host's time zone and locale now, for a process that is about to lose its access to files.
///
/// A fork server must not call this, or its children would have its settings and not their clients'.
pub fn capture_host_settings() {
    ZONE.get_or_init(Zone::of_host);
    LOCALES.get_or_init(Locales::of_host);
}

pub(crate) fn zone() -> Zone {
    ZONE.get().cloned().unwrap_or_else(Zone::of_host)
}

pub(crate) fn locales() -> Locales {
    LOCALES.get().cloned().unwrap_or_else(Locales::of_host)
}
