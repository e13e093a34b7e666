//! The runtime: everything that needs a thread's [`Env`].
//!
//! Loading a class can run Java code, running code can throw, and throwing loads classes. These
//! parts really do need each other, and they are the one cycle in this crate. They run methods only
//! through the [`Engine`] trait, and so do not depend on the interpreter.
//!
//! | Part | Modules |
//! | --- | --- |
//! | The VM itself | `vm`, `engine`, `embedder`, `well_known`, `extensions` |
//! | Objects, as Rust code sees them | `env`, `natives`, `intern`, `math` |
//! | Classes | `class`: loading, verification, initialisation and resolution |
//! | Threads | `threads`, `monitor`, `frames` |
//! | Exceptions | `throw`, `errors` |
//! | What the collector needs of the VM | `gc` |
//! | Events for diagnostic tools | `events` |

mod class;
mod embedder;
mod engine;
mod env;
pub mod errors;
mod events;
mod extensions;
mod frames;
mod gc;
mod intern;
pub mod math;
mod monitor;
mod natives;
mod threads;
mod throw;
mod vm;
mod well_known;

pub use self::class::{ClassSource, Definition, ReferenceKind};
pub(crate) use self::class::{Defining, HANDLE_NATIVES};
pub(crate) use self::engine::Engine;
pub use self::env::{Array, Element, Env, Obj, ObjArray, Value};
pub(crate) use self::env::{Chars, HandleScopeLink, NamedFields};
pub(crate) use self::events::Watch;
pub use self::events::{CallStep, EventSink, LockStep, Probes};
pub(crate) use self::extensions::Extensions;
pub use self::frames::Frame;
pub(crate) use self::gc::Roots;
pub use self::gc::{Root, RootTable};
pub(crate) use self::intern::InternTable;
pub(crate) use self::monitor::{CountedLocks, MonitorTable};
pub use self::natives::{
    Arguments, Binder, ClassNatives, FromArgument, IntoReturn, Native, NativeFn, Natives,
    RawNative, Returned,
};
pub(crate) use self::threads::JavaStatus;
pub use self::threads::{Attached, CurrentThread, Thread, ThreadList, native_stack_size};
pub(crate) use self::throw::kind_name;
pub use self::throw::{Result, Thrown};
pub use self::vm::{TICK_PERIOD, Vm, VmOptions};
pub(crate) use self::well_known::TextLayout;
pub use self::well_known::{HandleLayout, WellKnown};
pub(crate) use crate::__args as args;

pub use self::embedder::{Embedder, QuietEmbedder};
