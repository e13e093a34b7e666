//! The framing of a heap dump: its header, its records, and the segments that hold the heap's
//! entries. All numbers are big-endian.
//!
//! After the first I/O error nothing more is written, and [`Stream::finish`] returns that error.

use std::io::{self, Write};

use super::HprofFormat;
use crate::system;

/// The size of an ID in bytes. References have 32 bits, and `hprof-conv` accepts no other size.
const ID_SIZE: u32 = 4;
const HEAP_DUMP_SEGMENT: u8 = 0x1c;
const HEAP_DUMP_END: u8 = 0x2c;
/// The tag of Android's entry that names the heap space of the entries after it.
const HEAP_DUMP_INFO: u8 = 0xfe;
/// A segment is ended as soon as an entry has brought it to this many bytes. The number is a
/// multiple of every element size, so a large array can be cut into pieces of this size.
const SEGMENT_SIZE: usize = 256 << 10;

/// A buffer that appends values in HPROF's byte order.
#[derive(Default)]
pub struct Bytes(Vec<u8>);

impl Bytes {
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Bytes {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn short(&mut self, value: u16) -> &mut Bytes {
        self.raw(&value.to_be_bytes())
    }

    /// Appends IDs or 4-byte numbers.
    pub fn words(&mut self, words: &[u32]) -> &mut Bytes {
        self.0
            .extend(words.iter().flat_map(|word| word.to_be_bytes()));
        self
    }

    /// Appends values of `width` bytes each, which are given in the machine's byte order.
    pub fn values(&mut self, values: &[u8], width: usize) -> &mut Bytes {
        let start = self.0.len();
        self.0.extend_from_slice(values);
        if cfg!(target_endian = "little") && width > 1 {
            self.0[start..]
                .chunks_exact_mut(width)
                .for_each(<[u8]>::reverse);
        }
        self
    }
}

/// A dump that is being written.
pub struct Stream<'a> {
    out: &'a mut dyn Write,
    /// The first error, if there has been one.
    outcome: io::Result<()>,
    /// The entries of the current segment, which is written once its length is known.
    segment: Bytes,
    /// The ID and name of the heap space that new entries belong to (Android's dialect only).
    space: Option<[u32; 2]>,
    /// The space that the last [`HEAP_DUMP_INFO`] entry of the current segment named.
    announced: Option<[u32; 2]>,
}

impl<'a> Stream<'a> {
    /// Writes the file's header, and returns the stream.
    pub fn start(out: &'a mut dyn Write, format: HprofFormat) -> Stream<'a> {
        let mut stream = Stream {
            out,
            outcome: Ok(()),
            segment: Bytes::default(),
            space: None,
            announced: None,
        };
        stream.write(match format {
            HprofFormat::Standard => b"JAVA PROFILE 1.0.2\0",
            HprofFormat::Android => b"JAVA PROFILE 1.0.3\0",
        });
        stream.write(&ID_SIZE.to_be_bytes());
        stream.write(&(system::since_1970().as_millis() as u64).to_be_bytes());
        stream
    }

    /// Writes a record that consists of `words` and then `text`. It must precede all segments.
    pub fn record(&mut self, tag: u8, words: &[u32], text: &str) {
        self.head(tag, 4 * words.len() + text.len());
        self.write(&Bytes::default().words(words).raw(text.as_bytes()).0);
    }

    /// Sets the heap space of the entries that follow.
    pub fn set_space(&mut self, space: Option<[u32; 2]>) {
        self.space = space;
    }

    /// Starts an entry, whose body the caller appends.
    pub fn entry(&mut self, tag: u8) -> &mut Bytes {
        if self.segment.0.len() >= SEGMENT_SIZE {
            self.end_segment(&[], 1);
        }
        if let Some(space) = self.space
            && self.space != self.announced
        {
            self.segment.raw(&[HEAP_DUMP_INFO]).words(&space);
            self.announced = self.space;
        }
        self.segment.raw(&[tag])
    }

    /// Appends an array's elements, which end its entry. A large array also ends the segment, so
    /// that it can be written in pieces and is never copied whole.
    pub fn elements(&mut self, elements: &[u8], width: usize) {
        if elements.len() > SEGMENT_SIZE {
            self.end_segment(elements, width);
        } else {
            self.segment.values(elements, width);
        }
    }

    /// Writes the last segment and the end record, and returns the first error of the whole dump.
    pub fn finish(mut self) -> io::Result<()> {
        if !self.segment.0.is_empty() {
            self.end_segment(&[], 1);
        }
        self.head(HEAP_DUMP_END, 0);
        self.outcome
    }

    /// Writes the current segment, followed by `last_elements`, which complete its last entry.
    fn end_segment(&mut self, last_elements: &[u8], width: usize) {
        let mut buffer = std::mem::take(&mut self.segment);
        self.head(HEAP_DUMP_SEGMENT, buffer.0.len() + last_elements.len());
        // The empty piece makes sure that the buffer is written even if there are no elements.
        for piece in last_elements.chunks(SEGMENT_SIZE).chain([&[][..]]) {
            self.write(&buffer.values(piece, width).0);
            buffer.0.clear();
        }
        self.segment = buffer;
        self.announced = None;
    }

    /// Writes a record's header. `length` fits in 32 bits because the heap is under 4 GiB.
    fn head(&mut self, tag: u8, length: usize) {
        const TIME_SINCE_HEADER: u32 = 0;
        self.write(
            &Bytes::default()
                .raw(&[tag])
                .words(&[TIME_SINCE_HEADER, length as u32])
                .0,
        );
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(bytes);
        }
    }
}
