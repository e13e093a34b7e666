//! Writes zip files, such as a jar of converted dex files.

use std::io::{self, Write};

use miniz_oxide::deflate::compress_to_vec;
use rawzip::{CompressionMethod, ZipArchiveWriter};

/// The level of compression, which is zlib's default.
const DEFLATE_LEVEL: u8 = 6;

/// Writes a zip to `W`. It records no timestamps, so the same entries always give the same bytes.
pub struct ZipWriter<W: Write>(ZipArchiveWriter<W>);

impl<W: Write> ZipWriter<W> {
    pub fn new(output: W) -> Self {
        Self(ZipArchiveWriter::new(output))
    }

    /// Adds a compressed entry.
    pub fn add_deflated(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(
            name,
            bytes,
            CompressionMethod::DEFLATE,
            &compress_to_vec(bytes, DEFLATE_LEVEL),
        )
    }

    /// Adds an entry without compressing it.
    pub fn add_stored(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(name, bytes, CompressionMethod::STORE, bytes)
    }

    /// Writes the zip's directory, and returns the output.
    pub fn finish(self) -> io::Result<W> {
        self.0.finish().map_err(io::Error::other)
    }

    /// Adds an entry. `bytes` is its contents, and `packed` is the result of compressing them with
    /// `method`.
    fn add(
        &mut self,
        name: &str,
        bytes: &[u8],
        method: CompressionMethod,
        packed: &[u8],
    ) -> io::Result<()> {
        let (mut entry, config) = self
            .0
            .new_file(name)
            .compression_method(method)
            .start()
            .map_err(io::Error::other)?;
        entry.write_all(packed)?;

        // The zip must record the size and CRC of the uncompressed bytes. The `rawzip` crate
        // computes both for the data that passes through the writer returned by `config.wrap`. The
        // uncompressed bytes are therefore sent through that writer, and then discarded.
        let mut measure = config.wrap(io::sink());
        measure.write_all(bytes)?;
        let (_, descriptor) = measure.finish().map_err(io::Error::other)?;
        entry.finish(descriptor).map_err(io::Error::other)?;
        Ok(())
    }
}
