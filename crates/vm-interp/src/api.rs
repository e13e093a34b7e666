//! The safe interface to the VM, for native methods and for embedders. An *embedder* is a Rust
//! program that creates a VM and runs Java code in it.
//!
//! An embedder makes a [`Vm`] from its implementation of [`Embedder`], attaches a thread, and gets
//! an [`Env`]. Through the `Env` it reaches Java objects by handles ([`Obj`]). A handle keeps its
//! object alive until the scope in which it was made ends, and a [`Root`] keeps an object for
//! longer. Native methods are listed with [`natives!`].
//!
//! Some of these types also have `unsafe` methods, which [`raw`](crate::raw) lists.

pub use crate::interp::DISPATCH;
pub use crate::meta::{
    ClassId, ClassRef, DexFile, DexUnit, Field, Loader, Method, MethodId, Selector, Visibility,
};
pub use crate::runtime::{
    Arguments, Array, Attached, Binder, CallStep, ClassNatives, ClassSource, CurrentThread,
    Definition, Element, Embedder, Env, EventSink, Frame, FromArgument, IntoReturn, LockStep,
    Native, NativeFn, Natives, Obj, ObjArray, Probes, QuietEmbedder, RawNative, ReferenceKind,
    Result, Returned, Root, Thread, ThreadList, Thrown, Value, Vm, VmOptions, WellKnown, errors,
    math, native_stack_size,
};
pub use crate::thread::{State, ThreadId};
#[doc(inline)]
pub use crate::{__args as args, __natives as natives};
