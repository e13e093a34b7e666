//! The outcome of a call, as it is printed.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::OnceLock;

use vm_dex::Shorty;
use vm_interp::api::{Env, Obj, args};

use crate::analysis::marshal;
use crate::analysis::value::Value;
use crate::output::escape::for_terminal;

/// The process's stdout, for results. It has a descriptor of its own, which the program cannot close.
pub(super) struct Answers {
    file: &'static File,
    is_terminal: bool,
}

impl Answers {
    /// The first call must come before the sandbox, in which stdout cannot be copied.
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

    /// For lines of JSON and nothing else. From now on, what the program writes to its stdout goes to stderr.
    pub fn take_stdout() -> io::Result<Answers> {
        let answers = Answers::open()?;
        nix::unistd::dup2_stdout(io::stderr())?;
        Ok(answers)
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// Writes the object with these members, at once.
    pub fn send(&mut self, env: Env, members: &str) -> io::Result<()> {
        self.print(env, format!("{{{members}}}\n"))
    }

    pub fn print(&mut self, env: Env, text: String) -> io::Result<()> {
        let text = if self.is_terminal {
            for_terminal(text.as_bytes())
        } else {
            text
        };
        env.blocking(|| self.file.write_all(text.as_bytes()))
    }
}

/// Prints the trace on stderr, even if the program has closed or replaced `System.err`.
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

/// The member `"result"`, or else `"error"`, which takes the pending exception.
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

pub(super) fn error(class: &str, message: &Value) -> String {
    format!(
        r#""error": {{"class": {}, "message": {}}}"#,
        Value::string(class).json(),
        message.json()
    )
}

/// A wrapper without a message of its own, such as `ExceptionInInitializerError`, is explained by its cause.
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

/// A floating-point number becomes Java's text for it, which is not Rust's.
pub(super) fn as_java_prints(env: Env, value: Value) -> vm_interp::api::Result<Value> {
    if !matches!(value, Value::Float(_) | Value::Double(_)) {
        return Ok(value);
    }
    let boxed = marshal::import(env, env.vm().boot_loader(), &value, Shorty::Object)?;
    boxed.object().map_or(Ok(value), marshal::text_of)
}
