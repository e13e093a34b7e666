//! Parses the command line. Shorthands, such as leaving out `run` or using `dalvikvm`'s options,
//! are expanded before `clap` sees the arguments.

mod dalvikvm;
mod shorthand;

use std::ffi::OsString;

use anyhow::{Result, anyhow};
use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser};

use crate::messages::VERSION;
use crate::options::VmFlags;
use crate::{call, dex, dump, generate, run, verify, zygote};

/// The arguments that ask for help or the version. A command line with only these is not expanded.
const ABOUT_MINIDVM: [&str; 5] = ["-h", "--help", "help", "-V", "--version"];

const USAGE: &str = "minidvm [run] [OPTIONS] FILE [ARGS]...
       minidvm COMMAND [OPTIONS] ...
       minidvm -cp PATHS [-X...] CLASS [ARGS]...";

const EXAMPLES: &str = "\
FILE is a dex file, an APK, a bundle of split APKs, a jar, a class file, a folder of class files or a .java file.
These options are those of run and call; 'minidvm COMMAND --help' lists all of a command's.

Examples:
  minidvm app.dex one two                            Run main with two arguments
  minidvm --log-gc --heap-max 64m app.apk            Watch the collector
  minidvm call app.apk com.x.Crypt.decode hex:0a1b   Run one method, in the sandbox
  minidvm verify --baseline old.apk new.apk          Find what a rewriter broke
  minidvm dump --class com.x.Crypt app.apk           Disassemble a class
  minidvm dex classes/ -o app.dex                    Convert class files";

/// A Dalvik virtual machine: runs, verifies and disassembles dex files and APKs
#[derive(Parser)]
#[command(name = "minidvm", version = VERSION.as_str(), override_usage = USAGE, after_help = EXAMPLES)]
#[command(arg_required_else_help = true, args_override_self = true)]
pub enum Command {
    /// Run a program
    Run(run::Run),
    /// Run one method and print its result
    Call(call::Call),
    /// Verify every method by ART's rules, and run nothing
    Verify(verify::Verify),
    /// Disassemble
    Dump(dump::Dump),
    /// Convert class files, jars or Java source to dex
    Dex(dex::Convert),
    /// Boot and preload once, then fork for each 'run --zygote'
    Zygote(zygote::Zygote),
    /// Print the man page, shell completions or licence notices
    Generate(generate::Generate),
}

/// Parses `words`, the arguments after the executable's name. If they ask for help or the version,
/// this prints it and ends the process.
pub fn parse(mut words: Vec<OsString>) -> Result<Command> {
    let mut grammar = Command::command();
    if words
        .iter()
        .all(|word| ABOUT_MINIDVM.iter().any(|known| word == known))
    {
        // Since `run` may be left out, its options belong on the first page of help.
        grammar = VmFlags::augment_args(grammar);
    } else {
        words = shorthand::spell_out(&grammar, words)?;
    }

    let matches =
        grammar.try_get_matches_from([OsString::from("minidvm")].into_iter().chain(words));
    matches
        .and_then(|mut matches| Command::from_arg_matches_mut(&mut matches))
        .map_err(|error| {
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            {
                error.exit();
            }
            anyhow!(one_line(&error.to_string()))
        })
}

/// Shortens clap's error of several paragraphs to one line, with the complaint and the likely fix.
fn one_line(message: &str) -> String {
    let paragraphs = message.trim_start_matches("error: ").split("\n\n");
    let lines = paragraphs
        .take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more"))
        .flat_map(str::lines);
    let kept: Vec<&str> = lines
        .map(str::trim)
        .filter(|line| !line.starts_with("tip: to pass"))
        .collect();
    kept.join(" ").replace(" tip:", ";")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled_out(line: &str) -> String {
        let words = shorthand::spell_out(
            &Command::command(),
            line.split(' ').map(OsString::from).collect(),
        );
        words.unwrap().join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn the_grammar_is_consistent() {
        Command::command().debug_assert();
    }

    #[test]
    fn run_may_follow_its_options_or_be_left_out() {
        assert_eq!(
            spelled_out("--main dump run a.dex"),
            "run --main dump -- a.dex"
        );
        assert_eq!(
            spelled_out("-D a=b a.dex verify"),
            "run -D a=b -- a.dex verify"
        );
    }

    #[test]
    fn what_follows_the_file_or_the_method_is_the_programs() {
        assert_eq!(
            spelled_out("run a.dex --ea -- -Xint"),
            "run -- a.dex --ea -- -Xint"
        );
        assert_eq!(
            spelled_out("call a.dex --all-sites A.f -7"),
            "call a.dex --all-sites -- A.f -7"
        );
    }

    #[test]
    fn dalvikvms_options_become_ours() {
        assert_eq!(
            spelled_out("-Xmx1m -cp a:b -ea -Dk=v Main -cp"),
            "run --heap-max=1m --named-class --cp a:b --ea -Dk=v -- Main -cp"
        );
        assert_eq!(
            spelled_out("verify -cp a.jar b.dex"),
            "verify --cp a.jar b.dex"
        );
    }
}
