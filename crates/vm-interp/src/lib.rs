//! The VM proper: classes, threads, monitors, exceptions and the interpreter. Internal to minidvm.
//!
//! Other crates use one of three surfaces:
//!
//! | Surface | For | Safety |
//! | --- | --- | --- |
//! | [`api`] | natives and embedders | safe |
//! | [`raw`] | JNI, the inspector, a debugger | the caller keeps contracts |
//! | [`abi`] | a compiler | compiled code keeps contracts |
//!
//! Behind them are six layers. Each uses only those before it, which `tests/layers.rs` checks.
//!
//! | Layer | What it holds |
//! | --- | --- |
//! | `meta` | the records of classes, methods and fields; layout, subtypes, lookup and selection |
//! | `thread` | thread states, suspension, parking, stack memory and lock words |
//! | `runtime` | handles, loading, initialisation, throwing, monitors, roots and natives |
//! | `invoke` | call sites, method handles and `VarHandle`s |
//! | `tiering` | the seam for a compiler, samples and profiles |
//! | `interp` | translation, handlers, linking, unwinding and transitions to compiled code |

pub mod abi;
pub mod api;
pub mod raw;

mod interp;
mod invoke;
mod meta;
mod runtime;
mod thread;
mod tiering;
