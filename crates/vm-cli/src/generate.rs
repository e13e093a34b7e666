//! `minidvm generate`: the files that a package installs beside the executable.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, Command, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

/// The text of the man page's section on exit statuses.
const EXIT_STATUS: &str = "The program's own; 1 after an uncaught exception, or when verify finds a failure; \
    2 for a usage error or an unreadable input; 124 after --timeout; 128 plus the number of SIGINT or SIGTERM.";

#[derive(Args)]
pub struct Generate {
    what: Document,
}

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    /// The man page
    Man,
    /// Completions for Bash
    Bash,
    /// Completions for Zsh
    Zsh,
    /// Completions for fish
    Fish,
    /// The licence and notices of the embedded class library
    Notices,
}

impl Generate {
    /// Prints the requested document. `grammar` describes minidvm's commands and options.
    pub fn execute(self, mut grammar: Command) -> Result<i32> {
        // clap_complete panics if a write fails, so it gets a buffer.
        let mut text = Vec::new();
        let mut completions =
            |shell| clap_complete::generate(shell, &mut grammar, "minidvm", &mut text);
        match self.what {
            Document::Bash => completions(Shell::Bash),
            Document::Zsh => completions(Shell::Zsh),
            Document::Fish => completions(Shell::Fish),
            Document::Man => man_page(grammar, &mut text)?,
            Document::Notices => text.extend(vm_image::notices().as_bytes()),
        }
        io::stdout().write_all(&text)?;
        Ok(0)
    }
}

/// Writes one man page for all the commands. Each command gets one section, in which its synopsis
/// and its options are subsections.
fn man_page(grammar: Command, page: &mut Vec<u8>) -> io::Result<()> {
    let mut grammar = grammar.disable_help_subcommand(true);
    grammar.build();
    let top = Man::new(grammar.clone()).source(concat!("minidvm ", env!("CARGO_PKG_VERSION")));
    top.render_title(page)?;
    top.render_name_section(page)?;
    top.render_synopsis_section(page)?;

    for command in grammar.get_subcommands() {
        let usage = command
            .clone()
            .render_usage()
            .to_string()
            .replace("Usage: ", "");
        let man = Man::new(command.clone().override_usage(usage));
        let mut sections = Vec::new();
        man.render_description_section(&mut sections)?;
        man.render_synopsis_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        writeln!(
            page,
            ".SH \"MINIDVM {}\"",
            command.get_name().to_uppercase()
        )?;
        page.extend(
            String::from_utf8_lossy(&sections)
                .replace(".SH DESCRIPTION\n", "")
                .replace(".SH ", ".SS ")
                .bytes(),
        );
    }

    // Escapes the characters that are special in roff, the language of man pages.
    let literal = |text: &str| text.replace('\\', "\\e").replace('-', "\\-");
    writeln!(page, ".SH \"EXIT STATUS\"\n{}", literal(EXIT_STATUS))?;
    let help = grammar
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let examples = help
        .split_once("Examples:\n")
        .map_or("", |(_, examples)| examples);
    writeln!(page, ".SH EXAMPLES\n.nf\n{}\n.fi", literal(examples))
}
