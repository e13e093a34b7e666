//! The outcome of a call, as it is printed.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use vm_interp::{Env, Obj};

use crate::analysis::marshal;
use crate::analysis::value::Value;

/// The process's stdout, for lines of JSON and nothing else.
pub(super) struct Answers(File);

impl Answers {
    /// From now on, what the program writes to its stdout goes to stderr.
    pub fn take_stdout() -> io::Result<Answers> {
        let ours = io::stdout().as_fd().try_clone_to_owned()?;
        nix::unistd::dup2_stdout(io::stderr())?;
        Ok(Answers(ours.into()))
    }

    /// Writes the object with these members, at once.
    pub fn send(&mut self, env: Env, members: &str) -> io::Result<()> {
        env.blocking(|| self.0.write_all(format!("{{{members}}}\n").as_bytes()))
    }
}

/// The member `"result"`, or else `"error"`, which takes the pending exception.
pub(super) fn outcome(env: Env, result: vm_interp::Result<Value>) -> String {
    match result {
        Ok(value) => format!(r#""result": {}"#, value.json()),
        Err(_) => env.scope(|env| {
            let thrown = env.take_exception().expect("an error leaves an exception pending");
            error(&thrown.class().name(), &message_of(thrown))
        }),
    }
}

pub(super) fn error(class: &str, message: &Value) -> String {
    format!(r#""error": {{"class": {}, "message": {}}}"#, Value::string(class).json(), message.json())
}

/// A wrapper without a message of its own, such as `ExceptionInInitializerError`, is explained by its cause.
fn message_of(thrown: Obj) -> Value {
    let ask = |name, signature| thrown.call(name, signature, &[]).map(|answer| answer.object());
    let text = ask("getMessage", "()Ljava/lang/String;").and_then(|message| match message {
        Some(message) => Ok(Some(message)),
        None => ask("getCause", "()Ljava/lang/Throwable;"),
    });
    text.and_then(|text| text.map_or(Ok(Value::Null), marshal::text_of)).unwrap_or_else(|_| {
        thrown.env().take_exception();
        Value::Null
    })
}

/// A floating-point number becomes Java's text for it, which is not Rust's.
pub(super) fn as_java_prints(env: Env, value: Value) -> vm_interp::Result<Value> {
    if !matches!(value, Value::Float(_) | Value::Double(_)) {
        return Ok(value);
    }
    let boxed = marshal::import(env, env.vm().boot_loader(), &value, b'L')?;
    boxed.object().map_or(Ok(value), marshal::text_of)
}
