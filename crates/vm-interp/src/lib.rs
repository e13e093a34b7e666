//! The VM proper: classes, threads, monitors, frames, exceptions and the interpreter. Internal to minidvm.
//!
//! | Part | Modules |
//! | --- | --- |
//! | The whole | `vm`, `known` (what the VM knows of the library), `metadata`, `extensions` |
//! | Classes | `class`: loading, layout, dispatch, resolution, initialisation |
//! | Threads | `thread`, `monitor`, `stack`, `frames` |
//! | Running code | `interp`, `throw`, `errors`, `math` |
//! | Native code's view | `env` (handles, fields, calls), `natives` (the registry), `intern` |
//! | The collector's view | `gc`, `fork` |
//! | Diagnostics' view | `events` |
//! | The compiler's view | `compiler` |

mod class;
pub mod compiler;
mod env;
pub mod errors;
mod event_count;
mod events;
mod extensions;
mod fork;
mod frames;
mod gc;
mod intern;
mod interp;
mod known;
pub mod math;
mod metadata;
mod monitor;
mod natives;
mod stack;
mod sync;
mod thread;
mod throw;
mod vm;

pub use class::{
    Class, ClassSource, Definition, DexFile, DexUnit, Field, InitState, Loader, Method, Selector,
    Visibility,
};
pub use env::{Array, Element, Env, Obj, ObjArray, Value};
pub use events::{CallStep, EventSink, LockStep, Probes};
pub use frames::Frame;
pub use gc::RootTable;
pub use interp::{Code, DISPATCH, Receivers, ReferenceKind};
pub use known::Known;
pub use monitor::lock_word;
pub use natives::{
    Arguments, Binder, ClassNatives, FromArgument, IntoReturn, Native, NativeFn, Natives, RawNative,
};
pub use thread::{Attached, State, Thread, ThreadId, ThreadList, native_stack_size};
pub use throw::{Result, Thrown};
pub use vm::{Vm, VmOptions};
