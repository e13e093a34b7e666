//! The `minidvm` executable. It parses the command line and runs one of the commands.
//!
//! This crate chooses the flags, messages and exit statuses that a user sees. It starts its VMs
//! through the library crate `minidvm`: see the module `launch`.

mod allocator;
mod analysis;
mod args;
mod call;
mod class_files;
mod dex;
mod diagnostics;
mod dump;
mod embedder;
mod ending;
mod generate;
mod input;
mod javac;
mod launch;
mod messages;
mod options;
mod output;
mod panics;
mod progress;
mod run;
mod sandbox;
mod suggest;
mod verify;
mod zygote;

use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use args::Command;
use diagnostics::startup;

fn main() {
    panics::abort_on_panic();
    startup::hold_signals();
    sandbox::note_first_environment();

    let outcome = start_logging()
        .and_then(|()| args::parse(std::env::args_os().skip(1).collect()))
        .and_then(execute);

    // A signal that arrived during start-up takes precedence over an error. Ctrl-C also kills a
    // `javac` that this process has started, and that failure should not be reported.
    let status = startup::deferred_exit_status().unwrap_or_else(|| messages::status_of(outcome));
    std::process::exit(status)
}

/// Runs a command, and returns the exit status.
fn execute(command: Command) -> Result<i32> {
    // `main` has blocked the signals that end the process or ask for diagnostics. `run` and `call`
    // handle both kinds, and the fork server (`zygote`) handles only the second. The signals that
    // the command does not handle are unblocked here, and have their usual effect again.
    match command {
        Command::Run(_) | Command::Call(_) => {}
        Command::Zygote(_) => startup::release_signals(&startup::ENDING),
        _ => startup::release_signals(&startup::HANDLED),
    }

    match command {
        Command::Run(run) => run.execute(),
        Command::Call(call) => call.execute(),
        Command::Verify(verify) => verify.execute(),
        Command::Dump(dump) => dump.execute(),
        Command::Dex(convert) => convert.execute(),
        Command::Zygote(server) => {
            // `serve` returns only in a forked child, which then runs its client's command line.
            let child = server.serve()?;
            let Command::Run(run) = args::parse(child.words)? else {
                bail!("a fork server only runs programs")
            };
            run.run_here(Some(&child.main))
        }
        Command::Generate(generate) => generate.execute(Command::command()),
    }
}

/// Sends `tracing` events to stderr if `MINIDVM_LOG` is set. Its value is a level, such as `debug`,
/// or a level for each crate, such as `vm_jit=debug,vm_interp=debug`.
///
/// Without the variable no subscriber is installed, and each event costs one load and a branch.
fn start_logging() -> Result<()> {
    let Ok(filter) = std::env::var("MINIDVM_LOG") else {
        return Ok(());
    };
    let targets: Targets = filter.parse().context("MINIDVM_LOG")?;
    let uptime = tracing_subscriber::fmt::time::uptime();
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(uptime)
        .with_writer(std::io::stderr);
    let subscriber = tracing_subscriber::registry().with(lines).with(targets);
    Ok(tracing::subscriber::set_global_default(subscriber)?)
}
