//! Prints the outcome of a call: the value that the method returned, or the exception that it
//! threw.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::OnceLock;

use vm_dex::Shorty;
use vm_interp::api::{Env, Obj, args};

use crate::analysis::marshal;
use crate::analysis::value::Value;
use crate::output::escape::for_terminal;

/// The stream on which results are printed. It is a duplicate of the process's stdout, so results
/// still appear if the Java program closes `System.out`.
pub(super) struct Answers {
    file: &'static File,
    is_terminal: bool,
}

impl Answers {
    /// Duplicates stdout, or reuses the duplicate that an earlier call made. The first call must
    /// come before the sandbox is entered, because the sandbox forbids duplicating stdout.
    pub fn open() -> io::Result<Answers> {
        static COPY: OnceLock<File> = OnceLock::new();
        let file = match COPY.get() {
            Some(file) => file,
            None => {
                let copy = io::stdout().as_fd().try_clone_to_owned()?;
                COPY.get_or_init(|| copy.into())
            }
        };
        Ok(Answers {
            file,
            is_terminal: file.is_terminal(),
        })
    }

    /// Reserves stdout for answers, which are lines of JSON. From now on, what the Java program
    /// writes to its stdout goes to stderr.
    pub fn take_stdout() -> io::Result<Answers> {
        let answers = Answers::open()?;
        nix::unistd::dup2_stdout(io::stderr())?;
        Ok(answers)
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// Writes one line that holds a JSON object. `members` is the text between its braces.
    pub fn send(&mut self, env: Env, members: &str) -> io::Result<()> {
        self.print(env, format!("{{{members}}}\n"))
    }

    /// Writes `text`. Control characters are escaped if stdout is a terminal.
    pub fn print(&mut self, env: Env, text: String) -> io::Result<()> {
        let text = if self.is_terminal {
            for_terminal(text.as_bytes())
        } else {
            text
        };
        env.blocking(|| self.file.write_all(text.as_bytes()))
    }
}

/// Prints the stack trace of `thrown` on stderr, even if the program has closed or replaced
/// `System.err`. If `printStackTrace` throws, only the class and the message are printed.
pub(super) fn print_trace(thrown: Obj) {
    let env = thrown.env();
    let trace = trace_of(thrown).unwrap_or_else(|_| {
        env.take_exception();
        let message = thrown
            .get("detailMessage")
            .object()
            .map(|message| format!(": {}", message.text()));
        format!("{}{}\n", thrown.class(), message.unwrap_or_default())
    });

    let trace = if io::stderr().is_terminal() {
        for_terminal(trace.as_bytes())
    } else {
        trace
    };

    // If stderr is gone, there is nobody left to tell.
    let _ = env.blocking(|| io::stderr().write_all(trace.as_bytes()));
}

/// Returns the text that `thrown.printStackTrace` writes.
fn trace_of(thrown: Obj) -> vm_interp::api::Result<String> {
    let env = thrown.env();
    let text = env.construct(env.boot_class("java/io/StringWriter")?, "()V", &[])?;
    let writer = env.construct(
        env.boot_class("java/io/PrintWriter")?,
        "(Ljava/io/Writer;)V",
        args![text],
    )?;
    thrown.call("printStackTrace", "(Ljava/io/PrintWriter;)V", args![writer])?;
    Ok(text
        .call("toString", "()Ljava/lang/String;", &[])?
        .object()
        .map(Obj::text)
        .unwrap_or_default())
}

/// Formats `result` as the JSON member `"result"` or, if the call threw, as the member `"error"`.
/// In that case it clears the thread's pending exception.
pub(super) fn outcome(env: Env, result: vm_interp::api::Result<Value>) -> String {
    match result {
        Ok(value) => format!(r#""result": {}"#, value.json()),
        Err(_) => env.scope(|env| {
            let thrown = env
                .take_exception()
                .expect("an error leaves an exception pending");
            error(&thrown.class().name(), &message_of(thrown))
        }),
    }
}

/// Formats the JSON member `"error"`.
pub(super) fn error(class: &str, message: &Value) -> String {
    format!(
        r#""error": {{"class": {}, "message": {}}}"#,
        Value::string(class).json(),
        message.json()
    )
}

/// Returns the message of `thrown`. An exception without a message, such as
/// `ExceptionInInitializerError`, is described by its cause instead. Returns null if it has
/// neither, or if asking for them throws.
fn message_of(thrown: Obj) -> Value {
    let ask = |name, signature| {
        thrown
            .call(name, signature, &[])
            .map(|answer| answer.object())
    };
    let text = ask("getMessage", "()Ljava/lang/String;").and_then(|message| match message {
        Some(message) => Ok(Some(message)),
        None => ask("getCause", "()Ljava/lang/Throwable;"),
    });
    text.and_then(|text| text.map_or(Ok(Value::Null), marshal::text_of))
        .unwrap_or_else(|_| {
            thrown.env().take_exception();
            Value::Null
        })
}

/// Converts a floating-point value to the string that Java prints for it, because Rust formats such
/// numbers differently. Other values are returned unchanged.
pub(super) fn as_java_prints(env: Env, value: Value) -> vm_interp::api::Result<Value> {
    if !matches!(value, Value::Float(_) | Value::Double(_)) {
        return Ok(value);
    }

    let boxed = marshal::import(env, env.vm().boot_loader(), &value, Shorty::Object)?;
    boxed.object().map_or(Ok(value), marshal::text_of)
}
