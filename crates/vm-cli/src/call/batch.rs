//! `call --batch`: a request a line, an answer a line.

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

const EXPECTED: &str =
    r#"each line must be a JSON object in UTF-8, such as {"method": "a.B.f", "args": [1]}"#;

pub(super) struct Batch(BufReader<File>);

struct Request {
    target: Rc<Target>,
    arguments: Vec<Value>,
    caller: Option<Caller>,
}

/// Remembers the methods that it has found, since a batch names few, and those often.
struct Reader<'c> {
    catalog: &'c Catalog,
    targets: HashMap<String, Rc<Target>>,
    /// How many lines it has been given.
    lines: usize,
    /// How many of those were JSON objects that name a method.
    requests: usize,
}

impl Batch {
    /// With `-`, the program gets an empty stdin, so that it cannot eat requests.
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

    /// Answers each line but the empty ones. `caller` is for the lines that name none.
    ///
    /// A bad line gets an error as its answer, and the batch goes on. Input that is not JSON Lines at all is an error of
    /// the whole batch, since a script would otherwise take the run for a success.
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
        while env
            .blocking(|| self.0.read_until(b'\n', &mut line))
            .context("--batch")?
            > 0
        {
            let text = line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&line)
                .trim_ascii();
            if reader.lines == 0 && text.starts_with(b"[") {
                bail!(
                    "--batch: the input is a JSON array, but {EXPECTED}; jq -c '.[]' converts it"
                );
            }
            if !text.is_empty() {
                let members = match reader.request(text) {
                    Ok(Request {
                        target,
                        arguments,
                        caller: own,
                    }) => answer::outcome(
                        env,
                        invoker.call(env, &target, &arguments, own.as_ref().or(caller)),
                    ),
                    Err(error) => answer::error("usage", &Value::string(&format!("{error:#}"))),
                };
                answers.send(env, &members)?;
            }
            line.clear();
        }
        ensure!(
            reader.lines == 0 || reader.requests > 0,
            "--batch: no line can be read; {EXPECTED}"
        );
        Ok(())
    }
}

impl Reader<'_> {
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

    fn target(&mut self, name: String) -> Result<Rc<Target>> {
        if let Some(target) = self.targets.get(&name) {
            return Ok(target.clone());
        }
        let target = Rc::new(Target::find(self.catalog, &MethodName::parse(&name)?)?);
        self.targets.insert(name, target.clone());
        Ok(target)
    }
}
