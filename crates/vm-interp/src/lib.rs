//! The core of the VM: classes, threads, monitors, exceptions and the interpreter. This crate is
//! internal to minidvm.
//!
//! Other crates use it through one of three public modules:
//!
//! | Module | Users | Safety |
//! | --- | --- | --- |
//! | [`api`] | native methods and embedders | It is safe. |
//! | [`raw`] | JNI, the inspector, a debugger | The caller must keep each function's contract. |
//! | [`abi`] | a compiler | Compiled code must keep the contracts. |
//!
//! The implementation has six layers. Each uses only the layers listed above it, which
//! `tests/layers.rs` checks.
//!
//! | Layer | What it holds |
//! | --- | --- |
//! | `meta` | the records of classes, methods and fields; layout, subtype tests and lookup |
//! | `thread` | thread states, suspension, parking, stack memory and lock words |
//! | `runtime` | handles, class loading and initialisation, exceptions, monitors, roots, natives |
//! | `invoke` | `invoke-custom`, method handles and `VarHandle`s |
//! | `tiering` | the interface to a compiler, and the samples and profiles that guide it |
//! | `interp` | the interpreter, exception unwinding, and calls into and out of compiled code |

pub mod abi;
pub mod api;
pub mod raw;

mod interp;
mod invoke;
mod meta;
mod runtime;
mod thread;
mod tiering;
