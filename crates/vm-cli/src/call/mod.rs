//! `minidvm call`: calls methods of a program without running its `main`.
//!
//! It has three modes. By default it calls one method once. With `--batch` it makes one call for
//! each line of a file. With `--all-sites` it finds every *call site* of a method (every
//! instruction that invokes it), and repeats each call whose arguments are constants.

mod answer;
mod batch;
mod caller;
mod constants;
mod invoke;
mod receiver;
mod sites;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use vm_interp::api::{Env, Loader};

use crate::analysis::argument;
use crate::analysis::catalog::{Catalog, MethodName};
use crate::analysis::stand_ins::StandIns;
use crate::analysis::stubs::Stub;
use crate::analysis::value::{Value, json_list};
use crate::diagnostics::{out_of_memory_advice, startup};
use crate::input::{name_of, open_class_path, open_program};
use crate::launch::Launch;
use crate::options::VmFlags;
use crate::{messages, progress, sandbox};
use answer::Answers;
use batch::Batch;
use caller::Caller;
use invoke::{Invoker, Target};
use sites::Site;

/// The end of `minidvm call --help`.
const VALUES: &str = "\
Arguments and stubs' values:
  -7  0x1f  1.5  true         numbers and booleans
  'a\\n\\ud800'                 a char or a String, with Java's escapes
  hex:0a1b  base64:Chs=       a byte[]
  '[1, 2]'                    any array, as JSON
  null                        any reference

Examples:
  minidvm call app.apk com.x.Crypt.decode hex:0a1b 7
  minidvm call --all-sites --stub java.lang.System.loadLibrary= app.apk com.x.Crypt.decode";

#[derive(Args)]
#[command(after_help = VALUES)]
pub struct Call {
    /// The method sees this one, written a.B.f, as its caller
    #[arg(long, value_name = "METHOD")]
    caller: Option<String>,
    /// Answer each line {"method", "args", "caller"} of this JSON Lines file; - is stdin
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "all_sites"])]
    batch: Option<PathBuf>,
    /// Run every call of METHOD in FILE that has constant arguments
    #[arg(long, conflicts_with_all = ["args", "caller"])]
    all_sites: bool,
    /// A dex file, APK, bundle, jar, class file, folder or .java file
    file: PathBuf,
    /// a.B.f, or 'La/B;->f(I[B)V'
    #[arg(required_unless_present = "batch")]
    method: Option<String>,
    /// One for each parameter
    args: Vec<String>,
    #[command(flatten)]
    flags: VmFlags,
}

/// The work to do once the VM has started. The command line has been checked by then, so that a
/// mistake in it is reported without booting a VM.
enum Job {
    One(Target, Vec<Value>),
    Batch(Batch),
    AllSites(Target, Vec<Site>),
}

impl Call {
    /// Runs the command, and returns its exit status.
    pub fn execute(self) -> Result<i32> {
        startup::defer_signals(self.flags.diagnostics.timeout);
        let program = open_program(&self.file, &self.flags.class_path)?;
        let class_path = [vec![program], open_class_path(&self.flags.class_path)?].concat();
        let class_path = crate::input::with_dependencies(class_path, self.flags.is_sandboxed(true));
        let catalog = Catalog::new(&class_path)?;

        let caller = self
            .caller
            .as_deref()
            .map(Caller::parse)
            .transpose()
            .context("--caller")?;
        let job = match &self.batch {
            Some(path) => Job::Batch(Batch::open(path).with_context(|| name_of(path))?),
            None => self.plan(&catalog).with_context(|| name_of(&self.file))?,
        };

        let is_sandboxed = self.flags.is_sandboxed(true);
        let mut launch = Launch::new(&self.flags, name_of(&self.file), class_path, is_sandboxed);
        launch
            .descriptors
            .outputs
            .push(Answers::open()?.descriptor());
        // Verify only the methods that run. Other methods of the same class may use Android
        // classes. Those are missing here, or are replaced by empty generated classes (stand-ins),
        // so such methods could fail verification and make the whole class unusable.
        launch.verify_whole_classes = false;
        if !matches!(job, Job::One(..)) {
            launch.stubs = Stub::refusing_exit(&catalog)?;
        }
        if let Job::Batch(batch) = &job {
            launch.descriptors.inputs.push(batch.descriptor());
        }

        let mut stand_ins = StandIns::new(&catalog);
        stand_ins.add_supertypes();
        launch.add_stubs(&catalog, stand_ins)?;

        launch.run(|env, loader| {
            let status = job.run(env, loader, &catalog, caller.as_ref())?;
            if let Some(thrown) = env.take_exception() {
                answer::print_trace(thrown);
                if let Some(advice) = out_of_memory_advice(thrown, is_sandboxed) {
                    messages::complain(advice);
                }
            }
            crate::ending::exit(env, status)
        })
    }

    /// Looks up the method named on the command line, and reads its arguments or finds its call
    /// sites.
    fn plan(&self, catalog: &Catalog) -> Result<Job> {
        let target = Target::find(
            catalog,
            &MethodName::parse(self.method.as_deref().unwrap_or_default())?,
        )?;
        if self.all_sites {
            let sites = sites::find(catalog, &target.method);
            return Ok(Job::AllSites(target, sites));
        }

        let arguments = argument::read_all(&target.parameters, &self.args, argument::from_word);
        let arguments = arguments.with_context(|| target.method.to_string())?;
        Ok(Job::One(target, arguments))
    }
}

impl Job {
    /// Does the job, and returns the exit status. If the call of a [`Job::One`] throws, the
    /// exception stays pending so that the caller can print it.
    fn run(
        self,
        env: Env,
        loader: &'static Loader,
        catalog: &Catalog,
        caller: Option<&Caller>,
    ) -> Result<i32> {
        let mut invoker = Invoker::new(loader);
        match self {
            Job::One(target, arguments) => {
                return call_once(env, &mut invoker, &target, &arguments, caller);
            }
            Job::Batch(batch) => batch.answer(env, &mut invoker, catalog, caller)?,
            Job::AllSites(target, sites) => call_sites(env, &mut invoker, &target, &sites)?,
        }
        Ok(0)
    }
}

/// Calls `target` and prints its result. Returns the exit status, which is 1 if the method threw.
fn call_once(
    env: Env,
    invoker: &mut Invoker,
    target: &Target,
    arguments: &[Value],
    caller: Option<&Caller>,
) -> Result<i32> {
    let result = invoker
        .call(env, target, arguments, caller)
        .and_then(|value| answer::as_java_prints(env, value));
    let Ok(result) = result else {
        return Ok(1);
    };

    if !target.method.signature.ends_with(")V") {
        Answers::open()?.print(env, format!("{}\n", result.plain()))?;
    }
    Ok(0)
}

/// Repeats the call at each site, and prints one line of JSON with its outcome or with the reason
/// why it was skipped.
fn call_sites(env: Env, invoker: &mut Invoker, target: &Target, sites: &[Site]) -> Result<()> {
    let mut answers = Answers::take_stdout()?;
    let bar = progress::bar("Calling", sites.len());
    for (done, site) in (1..).zip(sites) {
        let outcome = match &site.operands {
            Ok((receiver, arguments)) => {
                let result = invoker.call_at(env, target, site, receiver, arguments);
                format!(
                    r#""args": {}, {}"#,
                    in_ascii(&json_list(arguments).to_string()),
                    answer::outcome(env, result)
                )
            }
            Err(reason) => format!(r#""skipped": {}"#, Value::string(reason).json()),
        };

        let place = Value::string(&site.dex.smali_method(site.caller));
        let members = format!(r#""site": {}, "pc": {}, {outcome}"#, place.json(), site.pc);
        bar.suspend(|| answers.send(env, &members))?;
        bar.inc(1);
        sandbox::show_progress(done, sites.len());
    }
    Ok(())
}

/// Escapes every character of `json` that is not ASCII. Arguments are often ciphertext, which is
/// easier to read in escapes, and `minidvm dump` shows it that way too.
fn in_ascii(json: &str) -> String {
    let escaped = |unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escaped).collect()
}
