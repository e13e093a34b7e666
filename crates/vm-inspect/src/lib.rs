//! Diagnostics for a running program: thread dumps, lock profiling, heap dumps, method traces, an
//! event log and an HTML report. The crate is internal to minidvm; `docs/users/diagnostics.md`
//! describes the formats.
//!
//! An [`Inspector`] receives the VM's events. It writes to streams that it is given, and opens no
//! file itself.
//!
//! No thread holds a lock of this crate across a safepoint. A thread that has suspended all the
//! others can therefore take any of these locks without deadlock.
//!
//! | Part | Modules |
//! | --- | --- |
//! | Entry points | `inspector`, `vm_debug` (the natives of `dalvik.system.VMDebug`) |
//! | Threads | `thread_dump`, `locks`, `trace` |
//! | The heap | `snapshot`, `hprof`, `ddm`, `allocations` |
//! | Records of the whole run | `event_log`, `report` |
//! | Helpers | `site`, `sparse`, `system` |

mod allocations;
mod ddm;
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
