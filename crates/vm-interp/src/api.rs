//! The safe surface: what a native method or an embedder uses.
//!
//! An embedder makes a [`Vm`] with its [`Embedder`], attaches a thread, and gets an [`Env`]. Through
//! that it reaches objects by handles ([`Obj`]), which live as long as their scope. A [`Root`] keeps
//! an object for longer. Native methods are listed with [`natives!`].
//!
//! Some of these types also have `unsafe` methods, whose contracts [`raw`](crate::raw) explains.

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
