//! Runs the code of `.dex`, `.apk` and `.jar` files inside a Rust program.
//!
//! A [`Builder`] makes a [`Vm`]. [`Vm::with`] gives any thread an [`Env`], through which the thread
//! calls Java methods and uses fields. This example calls the method that decrypts an app's
//! strings:
//!
//! ```
//! let vm = minidvm::Vm::builder()
//!     .class_path("../../programs/notes/app.apk")
//!     .build()?;
//!
//! let secret: &[u8] = b"\xe1\x19\x04\x3a\x3c\x1d\x48\x62\xe7\x19";
//! let key = 0x1122_3344_5566_7788_i64;
//! let text: String = vm.with(|env| env.call_static("com.example.notes.c.a", (secret, key)))?;
//! assert_eq!(text, "inbox.json");
//! # Ok::<(), minidvm::Error>(())
//! ```
//!
//! [`ToJava`] and [`FromJava`] list the types that cross between the languages. Any other Java
//! object is held as an [`Object`]. An exception, or a call of `System.exit`, becomes an [`Error`].
//!
//! A process may have several VMs. Each has its own heap, classes and system properties:
//!
//! ```
//! use minidvm::{Error, Object, Vm};
//!
//! let first = Vm::builder().class_path("../../programs/hello.dex").build()?;
//! let second = Vm::builder().property("colour", "green").jit(false).build()?;
//! first.run_main("Hello", &["Rust"])?;
//!
//! let colour = |vm: &Vm| -> minidvm::Result<Option<String>> {
//!     vm.with(|env| env.call_static("java.lang.System.getProperty", ("colour",)))
//! };
//! assert_eq!(colour(&first)?, None);
//! assert_eq!(colour(&second)?.as_deref(), Some("green"));
//!
//! let list: Object = first.with(|env| env.new_object("java.util.ArrayList", ()))?;
//! let size = second.with(|env| env.call::<i32>(&list, "size", ()));
//! assert!(matches!(size, Err(Error::WrongVm)));
//! # Ok::<(), Error>(())
//! ```
//!
//! # Limits
//!
//! - **A VM lasts as long as the process.** Dropping a [`Vm`] gives back none of its memory, and
//!   stops none of its threads. Make a few VMs and keep them.
//! - **There is no sandbox and no time limit.** Java code has the rights of the process. It shares
//!   the process's files and standard streams, and native libraries or `sun.misc.Unsafe` let it
//!   corrupt the process's memory. Run code that you do not trust with the `minidvm` executable.
//! - **`System.exit` stops only the thread that calls it,** by throwing a `java.lang.Error`. On a
//!   thread that Java code started, that error is printed like any uncaught exception. A call that
//!   is in progress on another thread runs to its end, and then returns [`Error::Exit`].
//! - **Mapping a file in Java installs a handler for `SIGBUS`,** which forwards unrelated signals.
//!   The handler aborts if a mapped file is truncated while the process is out of memory.
//! - **Android's framework classes are absent,** and this crate cannot replace missing classes or
//!   methods as the executable's `--stub` does.
//! - **A VM that cannot go on panics,** after it has sent the cause to its [log](Builder::log). The
//!   causes are a fault in the VM, a native library's call of `FatalError`, and a lack of memory
//!   for classes. Rust aborts if that panic unwinds into a frame of compiled or C code.
//!
//! # Features
//!
//! The default feature `jit` includes the JIT compiler. The first VM that uses the compiler wraps
//! the process's panic hook, so that the hook does not see the panics that the compiler catches.

#![warn(missing_docs)]

mod builder;
mod convert;
mod embedder;
mod env;
mod error;
#[doc(hidden)]
pub mod internal;
mod members;
mod native_stack;
mod object;
mod thread;
mod vm;

pub use builder::Builder;
pub use convert::{Arguments, FromJava, ToJava};
pub use env::Env;
pub use error::{Error, Result};
pub use object::Object;
pub use vm::Vm;
