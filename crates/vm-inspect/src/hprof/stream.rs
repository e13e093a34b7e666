//! The framing of a dump: records, and the segments that hold the heap's entries. Numbers are big-endian.
//!
//! The first error ends all writing, and [`Stream::finish`] returns it.

use std::io::{self, Write};

use super::HprofFormat;
use crate::system;

/// `hprof-conv` knows no other size, and a reference has no more bits.
const ID_SIZE: u32 = 4;
const HEAP_DUMP_SEGMENT: u8 = 0x1c;
const HEAP_DUMP_END: u8 = 0x2c;
const HEAP_DUMP_INFO: u8 = 0xfe;
/// A segment ends after the entry that takes it past this. A multiple of every element's size.
const SEGMENT_SIZE: usize = 256 << 10;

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

    /// IDs and 4-byte numbers.
    pub fn words(&mut self, words: &[u32]) -> &mut Bytes {
        self.0
            .extend(words.iter().flat_map(|word| word.to_be_bytes()));
        self
    }

    /// Values of `width` bytes each, given in the machine's order.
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

pub struct Stream<'a> {
    out: &'a mut dyn Write,
    outcome: io::Result<()>,
    segment: Bytes,
    /// Android's letter and name for the space that the entries are in, and the one that this segment last announced.
    space: Option<[u32; 2]>,
    announced: Option<[u32; 2]>,
}

impl<'a> Stream<'a> {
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

    /// A record that comes before the segments.
    pub fn record(&mut self, tag: u8, words: &[u32], text: &str) {
        self.head(tag, 4 * words.len() + text.len());
        self.write(&Bytes::default().words(words).raw(text.as_bytes()).0);
    }

    pub fn set_space(&mut self, space: Option<[u32; 2]>) {
        self.space = space;
    }

    /// Starts an entry, whose body the caller appends.
    pub fn entry(&mut self, tag: u8) -> &mut Bytes {
        if self.segment.0.len() >= SEGMENT_SIZE {
            self.end_segment(&[], 1);
        }
        if let Some(space) = self.space.filter(|_| self.space != self.announced) {
            self.segment.raw(&[HEAP_DUMP_INFO]).words(&space);
            self.announced = self.space;
        }
        self.segment.raw(&[tag])
    }

    /// Ends an array's entry. A large array passes through in pieces.
    pub fn elements(&mut self, elements: &[u8], width: usize) {
        if elements.len() > SEGMENT_SIZE {
            self.end_segment(elements, width);
        } else {
            self.segment.values(elements, width);
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.segment.0.is_empty() {
            self.end_segment(&[], 1);
        }
        self.head(HEAP_DUMP_END, 0);
        self.outcome
    }

    fn end_segment(&mut self, last_elements: &[u8], width: usize) {
        let mut buffer = std::mem::take(&mut self.segment);
        self.head(HEAP_DUMP_SEGMENT, buffer.0.len() + last_elements.len());
        for piece in last_elements.chunks(SEGMENT_SIZE).chain([&[][..]]) {
            self.write(&buffer.values(piece, width).0);
            buffer.0.clear();
        }
        (self.segment, self.announced) = (buffer, None);
    }

    /// The heap is under 4 GiB, so the length fits.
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
