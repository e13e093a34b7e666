//! `call --batch`: reads one JSON request from each line of a file, calls the method that the
//! request names, and prints one line of JSON as the answer.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::value::RawValue;
use vm_interp::api::Env;

use super::answer::{self, Answers};
use super::caller::Caller;
use super::invoke::{Invoker, Target};
use crate::analysis::argument;
use crate::analysis::catalog::{Catalog, MethodName};
use crate::analysis::value::Value;

/// The end of the error messages about input that is not JSON Lines.
const EXPECTED: &str =
    r#"each line must be a JSON object in UTF-8, such as {"method": "a.B.f", "args": [1]}"#;

/// The open file of requests.
pub(super) struct Batch(BufReader<File>);

/// One parsed line of the batch.
struct Request {
    target: Rc<Target>,
    arguments: Vec<Value>,
    caller: Option<Caller>,
}

/// Parses the lines of a batch into requests.
struct Reader<'c> {
    catalog: &'c Catalog,
    /// The methods found so far, by name. A batch usually calls a few methods many times.
    targets: HashMap<String, Rc<Target>>,
    /// The number of non-empty lines parsed so far.
    lines: usize,
    /// The number of those lines that were JSON objects with a `"method"` member.
    requests: usize,
}

impl Batch {
    /// Opens the file of requests. The path `-` means stdin. The Java program then gets an empty
    /// stdin, so that it cannot consume requests.
    pub fn open(path: &Path) -> Result<Batch> {
        let file = if path == "-" {
            let ours = io::stdin().as_fd().try_clone_to_owned()?;
            nix::unistd::dup2_stdin(io::pipe()?.0)?;
            ours.into()
        } else {
            File::open(path)?
        };
        ensure!(
            !file.metadata()?.is_dir(),
            io::Error::from_raw_os_error(libc::EISDIR)
        );
        Ok(Batch(BufReader::new(file)))
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.get_ref().as_raw_fd()
    }

    /// Answers each non-empty line. `caller` is the method that is to appear as the caller in stack
    /// traces, for the requests that do not name one.
    ///
    /// A bad line gets an error as its answer, and the batch goes on. Input that is not JSON Lines
    /// at all is an error of the whole batch, since a script would otherwise take the run for a
    /// success.
    pub fn answer(
        mut self,
        env: Env,
        invoker: &mut Invoker,
        catalog: &Catalog,
        caller: Option<&Caller>,
    ) -> Result<()> {
        let mut answers = Answers::take_stdout()?;
        let mut reader = Reader {
            catalog,
            targets: HashMap::new(),
            lines: 0,
            requests: 0,
        };

        let mut line = Vec::new();
        loop {
            line.clear();
            let length = env
                .blocking(|| self.0.read_until(b'\n', &mut line))
                .context("--batch")?;
            if length == 0 {
                break;
            }

            let byte_order_mark = "\u{feff}".as_bytes();
            let text = line
                .strip_prefix(byte_order_mark)
                .unwrap_or(&line)
                .trim_ascii();
            if text.is_empty() {
                continue;
            }
            if reader.lines == 0 && text.starts_with(b"[") {
                bail!(
                    "--batch: the input is a JSON array, but {EXPECTED}; jq -c '.[]' converts it"
                );
            }

            let members = match reader.request(text) {
                Ok(request) => {
                    let caller = request.caller.as_ref().or(caller);
                    let result = invoker.call(env, &request.target, &request.arguments, caller);
                    answer::outcome(env, result)
                }
                Err(error) => answer::error("usage", &Value::string(&format!("{error:#}"))),
            };
            answers.send(env, &members)?;
        }

        ensure!(
            reader.lines == 0 || reader.requests > 0,
            "--batch: no line can be read; {EXPECTED}"
        );
        Ok(())
    }
}

impl Reader<'_> {
    /// Parses one line, and looks up the method that it names.
    fn request(&mut self, line: &[u8]) -> Result<Request> {
        self.lines += 1;
        let members: HashMap<String, &RawValue> =
            serde_json::from_slice(line).context("not a JSON object in UTF-8")?;
        let member = |key| members.get(key).map_or("null", |value| value.get());
        let text = |key| {
            serde_json::from_str::<Option<String>>(member(key))
                .context(format!("\"{key}\" must be text"))
        };
        let Some(method) = text("method")? else {
            bail!("\"method\" is missing")
        };
        self.requests += 1;
        let items: Option<Vec<&RawValue>> =
            serde_json::from_str(member("args")).context("\"args\" must be an array")?;

        let target = self.target(method)?;
        let arguments = argument::read_all(
            &target.parameters,
            &items.unwrap_or_default(),
            argument::from_json,
        );
        let arguments = arguments.with_context(|| target.method.to_string())?;
        Ok(Request {
            target,
            arguments,
            caller: text("caller")?.as_deref().map(Caller::parse).transpose()?,
        })
    }

    /// Looks up the method called `name`, and caches it.
    fn target(&mut self, name: String) -> Result<Rc<Target>> {
        if let Some(target) = self.targets.get(&name) {
            return Ok(target.clone());
        }
        let target = Rc::new(Target::find(self.catalog, &MethodName::parse(&name)?)?);
        self.targets.insert(name, target.clone());
        Ok(target)
    }
}
