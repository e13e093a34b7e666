//! Writes the files that the user asks minidvm for, such as heap dumps and traces.
//!
//! A *destination* is a file or folder that an option names. Every destination is declared and
//! checked before the program starts. A long run therefore cannot end with the discovery that a
//! path is unwritable, and the sandbox gets a fixed list of what may be written. A sandboxed VM
//! sends the bytes to the *writer process*, which runs outside the sandbox and writes only these
//! destinations.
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
mod writer_process;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};

use local::{LocalFile, WritePolicy};
use writer_process::{RemoteFile, WriterProcess};

/// The size of an output file's buffer. It is large so that a heap dump needs few round trips to
/// the writer process.
const BUFFER_SIZE: usize = 256 << 10;

/// The destinations of one run.
#[derive(Default)]
pub struct Outputs {
    /// The input files, which no destination may replace.
    inputs: Vec<PathBuf>,
    /// The declared destinations. The writer process identifies each by its index here.
    policies: Vec<Arc<WritePolicy>>,
    /// The connection to the writer process, once that has been started.
    writer: Arc<OnceLock<WriterProcess>>,
}

impl Outputs {
    /// Returns an empty set of destinations, which will refuse any that would replace one of
    /// `inputs`.
    pub fn sparing(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Outputs {
        Outputs {
            inputs: inputs
                .into_iter()
                .map(|path| path.as_ref().to_owned())
                .collect(),
            ..Outputs::default()
        }
    }

    /// Declares a file that is replaced either completely or not at all.
    pub fn file(&mut self, path: &Path) -> Result<Destination> {
        self.declare(path, WritePolicy::Whole(path.to_owned()))
    }

    /// Declares a file that may be read as it grows. If a write fails, `.partial` is added to its
    /// name.
    pub fn log(&mut self, path: &Path) -> Result<Destination> {
        self.declare(path, WritePolicy::Log(path.to_owned()))
    }

    /// Declares a folder, which is created if necessary, whose files are named after their SHA-1.
    pub fn by_hash(&mut self, folder: &Path, extension: &'static str) -> Result<Destination> {
        self.declare(
            folder,
            WritePolicy::ByHash {
                folder: folder.to_owned(),
                extension,
            },
        )
    }

    /// Starts the writer process, which writes every destination from now on, and returns the
    /// descriptors of the pipes to it.
    ///
    /// # Safety
    /// No other thread may be running.
    pub unsafe fn start_writer_process(self) -> io::Result<Vec<std::os::fd::RawFd>> {
        if self.policies.is_empty() {
            return Ok(Vec::new());
        }
        // SAFETY: the caller guarantees that no other thread is running.
        let writer = unsafe { WriterProcess::start(&self.policies) }?;
        Ok(self.writer.get_or_init(|| writer).descriptors().into())
    }

    /// Adds a destination, after checking that it is writable and replaces no input or other
    /// output.
    fn declare(&mut self, path: &Path, policy: WritePolicy) -> Result<Destination> {
        policy.check().with_context(|| path.display().to_string())?;

        let is_input = self
            .inputs
            .iter()
            .any(|input| input.is_file() && policy.would_replace(input));
        ensure!(
            !is_input,
            "{}: the output would replace this input",
            path.display()
        );

        let is_taken = self
            .policies
            .iter()
            .any(|other| policy.would_replace(other.path()));
        ensure!(
            !is_taken,
            "{}: another option names this file too",
            path.display()
        );

        let policy = Arc::new(policy);
        self.policies.push(policy.clone());
        Ok(Destination {
            number: self.policies.len() as u32 - 1,
            is_stream: policy.is_stream(),
            policy,
            writer: self.writer.clone(),
        })
    }
}

/// Returns a destination for a file that no option declared. The file is replaced completely or not
/// at all. This process writes the file directly, which fails in the sandbox.
pub fn undeclared(path: &Path) -> io::Result<Destination> {
    let policy = WritePolicy::Whole(path.to_owned());
    policy.check().map(|()| Destination {
        number: 0,
        is_stream: policy.is_stream(),
        policy: Arc::new(policy),
        writer: Arc::default(),
    })
}

/// A file or folder that has been checked and may be written any number of times.
#[derive(Clone)]
pub struct Destination {
    /// The index by which the writer process knows this destination.
    number: u32,
    is_stream: bool,
    policy: Arc<WritePolicy>,
    writer: Arc<OnceLock<WriterProcess>>,
}

impl Destination {
    pub fn path(&self) -> &Path {
        self.policy.path()
    }

    /// Whether the destination is a pipe or a device, to which a write can block.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// Starts a new file, through the writer process if there is one.
    pub fn create(&self) -> io::Result<OutputFile> {
        let sink = match self.writer.get() {
            Some(writer) => Sink::Remote(writer.create(self.number)?),
            None => Sink::Local(self.policy.create()?),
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

/// A buffered file that is being written to a destination. If it is dropped without
/// [`Self::commit`], its temporary file is removed.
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

/// Where an [`OutputFile`]'s bytes go: to a file of this process, or to the writer process.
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
