//! Helpers for the files that diagnostics write. If such a file cannot be written, the error is
//! reported at once, the program keeps running, and the process later exits with a failing status.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Error, Result};
use vm_inspect::{Files, Fill};

use crate::messages::{self, USAGE_STATUS};
use crate::output::{self, Destination, OutputFile};

/// A shared flag that records whether any diagnostic has failed.
#[derive(Clone, Default)]
pub struct Failures(Arc<AtomicBool>);

impl Failures {
    /// If `outcome` is an error, prints it and sets the flag.
    pub fn note<T>(&self, outcome: Result<T, impl Into<Error>>) {
        if let Err(error) = outcome {
            messages::complain(format_args!("{:#}", error.into()));
            self.0.store(true, Relaxed);
        }
    }

    /// Returns the status to exit with, given the program's `status`. A success becomes a failure
    /// if the flag is set. Only the low byte of a status reaches the parent process.
    pub fn exit_status(&self, status: i32) -> i32 {
        if status as u8 == 0 && self.0.load(Relaxed) {
            USAGE_STATUS
        } else {
            status
        }
    }
}

/// The file of `--events`. It reports its own write errors to [`Failures`].
pub struct EventStream {
    destination: Destination,
    file: OutputFile,
    failures: Failures,
}

impl EventStream {
    pub fn open(destination: Destination, failures: Failures) -> Result<EventStream> {
        let file = destination
            .create()
            .with_context(|| destination.path().display().to_string())?;
        Ok(EventStream {
            destination,
            file,
            failures,
        })
    }

    /// Runs `operation` on the file, and reports its error together with the file's name.
    fn noting<T>(
        &mut self,
        operation: impl FnOnce(&mut OutputFile) -> io::Result<T>,
    ) -> io::Result<T> {
        operation(&mut self.file).map_err(|error| {
            let kind = error.kind();
            self.failures
                .note(Err::<(), _>(error).context(self.destination.path().display().to_string()));
            kind.into()
        })
    }
}

impl Write for EventStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.noting(|file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.noting(OutputFile::flush)
    }
}

/// Writes the files that no command-line option names, such as a heap dump whose path the program
/// chooses while it runs. The VM's own process opens these files, so writing them fails in the
/// sandbox.
pub struct ProgramFiles;

impl Files for ProgramFiles {
    fn check(&self, path: &Path) -> io::Result<()> {
        output::undeclared(path).map(drop)
    }

    fn write(&self, path: &Path, fill: Fill) -> io::Result<()> {
        let mut file = output::undeclared(path)?.create()?;
        fill(&mut file)?;
        file.commit().map(drop)
    }
}
