//! The `minidvm` executable: everything that a person sees. Flags, messages and exit statuses are chosen here, and
//! nowhere below.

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
    // Ctrl-C reaches `javac` too, whose failure is then no news.
    std::process::exit(
        startup::deferred_exit_status().unwrap_or_else(|| messages::status_of(outcome)),
    )
}

/// Returns the exit status.
fn execute(command: Command) -> Result<i32> {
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
            let child = server.serve()?;
            let Command::Run(run) = args::parse(child.words)? else {
                bail!("a fork server only runs programs")
            };
            run.run_here(Some(&child.main))
        }
        Command::Generate(generate) => generate.execute(Command::command()),
    }
}

/// `MINIDVM_LOG=debug`, or by module as in `vm_heap=trace,vm_interp::api::class=debug`. Without it no subscriber exists,
/// and each event costs one load and a branch.
fn start_logging() -> Result<()> {
    let Ok(filter) = std::env::var("MINIDVM_LOG") else {
        return Ok(());
    };
    let targets: Targets = filter.parse().context("MINIDVM_LOG")?;
    let uptime = tracing_subscriber::fmt::time::uptime();
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(uptime)
        .with_writer(std::io::stderr);
    Ok(tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(lines).with(targets),
    )?)
}
