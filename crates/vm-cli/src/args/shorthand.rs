//! Expands the shorthands of the command line into a form that `clap` can parse.
//!
//! It moves the command to the front, and supplies `run` if there is none. It translates
//! `dalvikvm`'s options. It also finds the last *operand* (an argument that is not an option) that
//! minidvm itself reads, and inserts `--` before it. The arguments after that operand then reach
//! the Java program even if they look like options. For example, `-ea app.dex -v` becomes
//! `run --ea -- app.dex -v`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use clap::{Arg, Command};

use super::dalvikvm;
use crate::suggest;

/// Returns `words` with the shorthands expanded. `grammar` says which commands and options exist.
pub(super) fn spell_out(grammar: &Command, words: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut words = words.into_iter();
    let mut command = None;
    let mut spelled = Vec::new();
    let mut operands = 0;

    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        if text == "--" {
            spelled.push(word);
            break;
        } else if text.starts_with('-') && text != "-" {
            let options = dalvikvm::translate(&text)?.map_or(vec![word], |ours| {
                ours.into_iter().map(OsString::from).collect()
            });
            let wants_value = options
                .last()
                .is_some_and(|last| takes_value(grammar, &last.to_string_lossy()));
            spelled.extend(options);
            if wants_value {
                spelled.extend(words.next());
            }
        } else if command.is_none()
            && operands == 0
            && (text == "help" || grammar.find_subcommand(&text).is_some())
        {
            command = Some(text);
        } else {
            operands += 1;
            if command.is_none() && !spelled.iter().any(|option| option == dalvikvm::NAMED_CLASS) {
                refuse_mistyped_command(grammar, &text)?;
            }
            // The last operand that minidvm reads is FILE for `run`, and METHOD for `call`.
            let last_of_ours = matches!(
                (command.as_deref(), operands),
                (None | Some("run"), 1) | (Some("call"), 2)
            );
            if last_of_ours {
                spelled.extend(["--".into(), word]);
                break;
            }
            spelled.push(word);
        }
    }

    // With an explicit command, `-cp` is only another spelling of `--cp`, and the operand is a
    // file.
    spelled.retain(|word| command.is_none() || word != dalvikvm::NAMED_CLASS);
    Ok([command.as_deref().unwrap_or("run").into()]
        .into_iter()
        .chain(spelled)
        .chain(words)
        .collect())
}

/// Whether `option` takes the next argument as its value. This searches the options of all the
/// commands, because the command may not be known yet, and an option means the same in every
/// command that has it.
fn takes_value(grammar: &Command, option: &str) -> bool {
    let is_named = |argument: &&Arg| match option.strip_prefix("--") {
        Some(long) => argument.get_long() == Some(long),
        None => argument
            .get_short()
            .is_some_and(|short| option.chars().eq(['-', short])),
    };
    let mut arguments = grammar.get_subcommands().flat_map(Command::get_arguments);
    arguments
        .find(is_named)
        .is_some_and(|argument| argument.get_action().takes_values())
}

/// Fails with a suggestion if `word` is probably a mistyped command: it has only letters, and no
/// file has that name.
fn refuse_mistyped_command(grammar: &Command, word: &str) -> Result<()> {
    if word.bytes().all(|byte| byte.is_ascii_alphabetic()) && !Path::new(word).exists() {
        let advice = suggest::nearest(word, grammar.get_subcommands().map(Command::get_name));
        bail!("{word}: no such file or command{advice}");
    }
    Ok(())
}
