//! Diagnostics' files, and what follows when one cannot be written: a message at once, and a failing exit status.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Error, Result};
use vm_inspect::{Files, Fill};

use crate::messages::{self, USAGE_STATUS};
use crate::output::{self, Destination, OutputFile};

#[derive(Clone, Default)]
pub struct Failures(Arc<AtomicBool>);

impl Failures {
    pub fn note<T>(&self, outcome: Result<T, impl Into<Error>>) {
        if let Err(error) = outcome {
            messages::complain(format_args!("{:#}", error.into()));
            self.0.store(true, Relaxed);
        }
    }

    /// A status that already says failure is kept.
    pub fn exit_status(&self, status: i32) -> i32 {
        if status as u8 == 0 && self.0.load(Relaxed) {
            USAGE_STATUS
        } else {
            status
        }
    }
}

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

/// Files that no option has named. This process writes them itself, so the sandbox denies them.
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
