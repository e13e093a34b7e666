//! `minidvm verify`: checks every class of a file without running it, and prints the failures.

mod checker;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use rustc_hash::FxHashSet;
use serde_json::json;
use vm_dex::disassemble::printable;
use vm_verify::Rules;

use crate::input::{Code, open_class_path, open_program};
use crate::messages::is_closed_pipe;
use crate::options::ClassPathOption;
use checker::{Failure, Findings};

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    class_path: ClassPathOption,
    /// Print each failure as a line of JSON
    #[arg(long)]
    json: bool,
    /// Hide the methods and classes that fail in this file too
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// A dex file, APK, bundle, jar, class file or folder
    file: PathBuf,
}

impl Verify {
    /// Runs the command. Returns the exit status, which is 1 if anything failed.
    pub fn execute(self) -> Result<i32> {
        let open = |path| Code::of(open_program(path, &self.class_path)?);
        let program = open_program(&self.file, &self.class_path)?;
        let code = Code::of(program)?;
        for file in program
            .dex_files()
            .iter()
            .filter(|file| file.dex.is_converter_output())
        {
            // A dex file that `minidvm dex` wrote has so far been validated only by the JVM's more
            // lenient rules. A device makes no such exception, so validate it by ART's rules too.
            file.dex.validate().with_context(|| file.origin.clone())?;
        }

        // Class files are checked by the JVM's rules instead of ART's. They would be converted by
        // another dex compiler, such as D8, before they reached an Android device. It therefore
        // does not matter whether ART would accept our converter's output.
        let rules = if program.dex_files().is_empty() {
            Rules::ClassFile
        } else {
            Rules::Device
        };
        let libraries = Code::of_all(&open_class_path(&self.class_path)?)?;
        let baseline = self.baseline.as_deref().map(open).transpose()?;

        rayon::ThreadPoolBuilder::new()
            .build_global()
            .context("cannot start the threads that verify")?;
        let Findings {
            mut failures,
            methods,
            deferred,
        } = Findings::of(&code, &libraries, rules);
        if let Some(baseline) = baseline
            && !failures.is_empty()
        {
            let old = Findings::of(&baseline, &libraries, rules).failures;
            let known: FxHashSet<_> = old.iter().map(Failure::subject).collect();
            failures.retain(|failure| !known.contains(&failure.subject()));
        }

        // A reader such as `head` may close the pipe early. The exit status still reports failures.
        if let Err(error) = self.print(&failures)
            && !is_closed_pipe(&error)
        {
            return Err(error.into());
        }

        let failed = failures
            .iter()
            .map(Failure::subject)
            .collect::<FxHashSet<_>>()
            .len();
        let _ = writeln!(
            io::stderr(),
            "{} checked, {failed} failed, {} deferred",
            count(methods, "method"),
            count(deferred, "check")
        );
        Ok((failed > 0).into())
    }

    /// Prints one line on stdout for each failure.
    fn print(&self, failures: &[Failure]) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        for Failure {
            class,
            place,
            message,
        } in failures
        {
            let line = match place {
                _ if self.json => {
                    let (method, pc) = place.clone().unzip();
                    let [class, method, pc, message] =
                        [json!(class), json!(method), json!(pc), json!(message)];
                    format!(
                        r#"{{"class": {class}, "method": {method}, "pc": {pc}, "message": {message}}}"#
                    )
                }
                Some((method, pc)) => format!("{class}->{method} @{pc:#06x}: {message}"),
                None => format!("{class}: {message}"),
            };
            writeln!(out, "{}", printable(&line))?;
        }
        out.flush()
    }
}

/// Formats a number with a noun, in the plural unless the number is 1.
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
