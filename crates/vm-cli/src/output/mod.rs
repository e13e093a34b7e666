//! The files that minidvm writes for its user.
//!
//! Every destination is declared, and checked, before the program starts. That keeps a long run from ending in an
//! unwritable path, and gives the sandbox a closed list: inside it, the bytes go to a scribe process that writes
//! these destinations and nothing else.
//!
//! ```text
//! let dump = outputs.file(path)?;      // before the VM starts
//! let mut file = dump.create()?;       // at any time, on any thread
//! file.write_all(bytes)?;
//! file.commit()?;                      // only now does `path` change
//! ```

pub mod escape;
mod local;
pub mod quota;
mod scribe;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};

use local::{LocalFile, Rule};
use scribe::{RemoteFile, Scribe};

/// Large enough that a heap dump spends its time on objects and not on round trips to the scribe.
const BUFFER_SIZE: usize = 256 << 10;

/// The destinations of one run.
#[derive(Default)]
pub struct Outputs {
    inputs: Vec<PathBuf>,
    rules: Vec<Arc<Rule>>,
    scribe: Arc<OnceLock<Scribe>>,
}

impl Outputs {
    /// Destinations that may not replace any of these files.
    pub fn sparing(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Outputs {
        Outputs {
            inputs: inputs
                .into_iter()
                .map(|path| path.as_ref().to_owned())
                .collect(),
            ..Outputs::default()
        }
    }

    /// A file that is replaced whole or not at all.
    pub fn file(&mut self, path: &Path) -> Result<Destination> {
        self.declare(path, Rule::Whole(path.to_owned()))
    }

    /// A file that may be read as it grows. If a write fails, its name gets `.partial` added.
    pub fn log(&mut self, path: &Path) -> Result<Destination> {
        self.declare(path, Rule::Log(path.to_owned()))
    }

    /// A folder, made if need be, whose files are named by their SHA-1.
    pub fn by_hash(&mut self, folder: &Path, extension: &'static str) -> Result<Destination> {
        self.declare(
            folder,
            Rule::ByHash {
                folder: folder.to_owned(),
                extension,
            },
        )
    }

    /// Hands every destination to a new process, and returns the descriptors that lead to it.
    /// No other thread may be running.
    pub fn start_scribe(self) -> io::Result<Vec<std::os::fd::RawFd>> {
        if self.rules.is_empty() {
            return Ok(Vec::new());
        }
        let scribe = Scribe::start(&self.rules)?;
        Ok(self.scribe.get_or_init(|| scribe).descriptors().into())
    }

    fn declare(&mut self, path: &Path, rule: Rule) -> Result<Destination> {
        rule.check().with_context(|| path.display().to_string())?;
        let is_input = self
            .inputs
            .iter()
            .any(|input| input.is_file() && rule.would_replace(input));
        ensure!(
            !is_input,
            "{}: the output would replace this input",
            path.display()
        );
        let is_taken = self
            .rules
            .iter()
            .any(|other| rule.would_replace(other.path()));
        ensure!(
            !is_taken,
            "{}: another option names this file too",
            path.display()
        );
        let rule = Arc::new(rule);
        self.rules.push(rule.clone());
        Ok(Destination {
            number: self.rules.len() as u32 - 1,
            is_stream: rule.is_stream(),
            rule,
            scribe: self.scribe.clone(),
        })
    }
}

/// A file that is replaced whole or not at all, by this very process. The sandbox denies that.
pub fn undeclared(path: &Path) -> io::Result<Destination> {
    let rule = Rule::Whole(path.to_owned());
    rule.check().map(|()| Destination {
        number: 0,
        is_stream: rule.is_stream(),
        rule: Arc::new(rule),
        scribe: Arc::default(),
    })
}

/// A place that may be written, any number of times.
#[derive(Clone)]
pub struct Destination {
    number: u32,
    is_stream: bool,
    rule: Arc<Rule>,
    scribe: Arc<OnceLock<Scribe>>,
}

impl Destination {
    pub fn path(&self) -> &Path {
        self.rule.path()
    }

    /// Whether it is a pipe or a device, to which a write can block.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    pub fn create(&self) -> io::Result<OutputFile> {
        let sink = match self.scribe.get() {
            Some(scribe) => Sink::Remote(scribe.create(self.number)?),
            None => Sink::Local(self.rule.create()?),
        };
        Ok(OutputFile(BufWriter::with_capacity(BUFFER_SIZE, sink)))
    }

    /// Creates, fills and commits a file. The error names the destination.
    pub fn write(&self, fill: impl FnOnce(&mut OutputFile) -> io::Result<()>) -> Result<PathBuf> {
        let written = self.create().and_then(|mut file| {
            fill(&mut file)?;
            file.commit()
        });
        written.with_context(|| self.path().display().to_string())
    }
}

/// A buffered file on its way to a destination. Dropped without [`Self::commit`], it leaves nothing behind.
pub struct OutputFile(BufWriter<Sink>);

impl OutputFile {
    /// Gives the file its final name, and returns that name.
    pub fn commit(self) -> io::Result<PathBuf> {
        match self.0.into_inner()? {
            Sink::Local(file) => file.commit(),
            Sink::Remote(file) => file.commit(),
        }
    }
}

impl Write for OutputFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

enum Sink {
    Local(LocalFile),
    Remote(RemoteFile),
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Sink::Local(file) => file.append(bytes),
            Sink::Remote(file) => file.append(bytes),
        }
        .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
