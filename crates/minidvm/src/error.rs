//! The errors that the crate returns, and how a Java exception becomes one.

use std::io;
use std::path::PathBuf;

use vm_interp::api::{self, Obj, Thrown, args};

/// The result of an operation on a VM.
pub type Result<T> = std::result::Result<T, Error>;

/// The reason why an operation on a VM failed. The VM stays usable, except after [`Error::Exit`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Java code threw an exception.
    #[error("{class}{}", after_colon(.message))]
    Java {
        /// The name of the exception's class, such as `java.io.IOException`.
        class: String,
        /// The result of the exception's `getMessage`.
        message: Option<String>,
        /// The text that `printStackTrace` writes, which includes the causes. It is empty if that
        /// method failed, as it may when the heap is full.
        stack_trace: String,
    },
    /// Java code called `System.exit` or `Runtime.halt` with this status. The process goes on, and
    /// every later operation on the VM returns this error too.
    #[error("the Java program has exited with status {0}")]
    Exit(i32),
    /// An entry of the class path could not be opened.
    #[error("{}: {reason}", .path.display())]
    ClassPath {
        /// The entry, as it was given.
        path: PathBuf,
        /// What is wrong with the entry.
        reason: String,
    },
    /// The VM could not start. The message says why.
    #[error("{0}")]
    Start(String),
    /// A name matches no class, method or field that can be used in that way, or it matches several
    /// methods equally well.
    #[error("{0}")]
    Lookup(String),
    /// A value cannot be converted to the type that is needed.
    #[error("{0}")]
    Conversion(String),
    /// An [`Object`](crate::Object) was passed to a VM other than the one that it came from.
    #[error("the object belongs to another VM")]
    WrongVm,
    /// The calling thread cannot run Java code, usually because it has too little stack left.
    #[error("this thread cannot run Java code: {0}")]
    Thread(io::Error),
}

/// Returns the message with a colon before it, or an empty string if there is no message.
fn after_colon(message: &Option<String>) -> String {
    match message {
        Some(message) => format!(": {message}"),
        None => String::new(),
    }
}

/// The failure of a step inside the VM. The type lets `?` pass on both kinds of failure.
pub enum Failure {
    /// An exception is pending on the thread.
    Thrown,
    Error(Error),
}

impl From<Thrown> for Failure {
    fn from(_: Thrown) -> Failure {
        Failure::Thrown
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Error(error)
    }
}

/// The result of a step inside the VM.
pub type Outcome<T> = std::result::Result<T, Failure>;

/// Turns the outcome of a step into the result that the caller sees, and leaves no exception
/// pending. An exit overrides any outcome, because `System.exit` works by throwing a
/// `java.lang.Error`, and Java code may have caught that and returned normally.
pub(crate) fn finish<T>(env: api::Env, outcome: Outcome<T>) -> Result<T> {
    let exception = env.take_exception();
    check_not_exited(env.vm())?;

    match outcome {
        Ok(value) => Ok(value),
        Err(Failure::Error(error)) => Err(error),
        Err(Failure::Thrown) => Err(java_error(exception.expect("an exception was thrown"))),
    }
}

/// Returns [`Error::Exit`] if the VM's program has exited.
pub(crate) fn check_not_exited(vm: &api::Vm) -> Result<()> {
    match vm.exit_status() {
        Some(status) => Err(Error::Exit(status)),
        None => Ok(()),
    }
}

/// Describes an exception. Any further exception that its own methods throw is dropped.
fn java_error(exception: Obj) -> Error {
    let env = exception.env();
    let message = exception
        .call("getMessage", "()Ljava/lang/String;", &[])
        .unwrap_or_else(|_| exception.get("detailMessage"));
    env.take_exception();

    let stack_trace = stack_trace_of(exception).unwrap_or_default();
    env.take_exception();

    Error::Java {
        class: exception.class().name(),
        message: message.object().map(Obj::text),
        stack_trace,
    }
}

/// Returns the text that the exception's `printStackTrace` writes.
fn stack_trace_of(exception: Obj) -> api::Result<String> {
    let env = exception.env();
    let buffer = env.construct(env.boot_class("java/io/StringWriter")?, "()V", &[])?;
    let print_writer = env.boot_class("java/io/PrintWriter")?;
    let writer = env.construct(print_writer, "(Ljava/io/Writer;)V", args![buffer])?;
    exception.call("printStackTrace", "(Ljava/io/PrintWriter;)V", args![writer])?;

    let text = buffer.call("toString", "()Ljava/lang/String;", &[])?;
    Ok(text.object().map(Obj::text).unwrap_or_default())
}
