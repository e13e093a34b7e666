//! What lets a person see inside a running program. Internal to minidvm; `docs/diagnostics.md` has the formats.
//!
//! An [`Inspector`] is the VM's event sink. It writes to streams that it is given, and opens no file itself.
//!
//! No lock of this crate is held across a safepoint, so whoever has suspended the other threads finds them all free.
//!
//! | Part | Modules |
//! | --- | --- |
//! | The whole | `inspector`, `vm_debug` (its Java face) |
//! | Threads | `thread_dump`, `locks`, `trace` |
//! | The heap | `snapshot`, `hprof`, `allocations` |
//! | Over time | `event_log`, `report` |
//! | Shared | `site`, `sparse`, `system` |

mod allocations;
mod event_log;
mod hprof;
mod inspector;
mod locks;
mod report;
mod site;
mod snapshot;
mod sparse;
mod system;
mod thread_dump;
mod trace;
mod vm_debug;

pub use hprof::HprofFormat;
pub use inspector::{Files, Fill, Inspector, OutOfMemoryAction, Settings};
pub use system::cpu_time_of;
pub use trace::Trace;
pub use vm_debug::install;
