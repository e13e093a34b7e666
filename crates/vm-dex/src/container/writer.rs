//! Writes zips.

use std::io::{self, Write};

use miniz_oxide::deflate::compress_to_vec;
use rawzip::{CompressionMethod, ZipArchiveWriter};

/// zlib's default.
const DEFLATE_LEVEL: u8 = 6;

/// Writes no times, so the same entries always give the same bytes.
pub struct ZipWriter<W: Write>(ZipArchiveWriter<W>);

impl<W: Write> ZipWriter<W> {
    pub fn new(output: W) -> Self {
        Self(ZipArchiveWriter::new(output))
    }

    pub fn add_deflated(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(
            name,
            bytes,
            CompressionMethod::DEFLATE,
            &compress_to_vec(bytes, DEFLATE_LEVEL),
        )
    }

    pub fn add_stored(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(name, bytes, CompressionMethod::STORE, bytes)
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.finish().map_err(io::Error::other)
    }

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
        let mut measure = config.wrap(io::sink());
        measure.write_all(bytes)?;
        let (_, descriptor) = measure.finish().map_err(io::Error::other)?;
        entry.finish(descriptor).map_err(io::Error::other)?;
        Ok(())
    }
}
