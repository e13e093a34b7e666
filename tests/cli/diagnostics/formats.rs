//! Parses the heap dumps (HPROF) and method traces (Android's `.trace` format) that the VM writes,
//! so that tests can check their contents. The parsers panic on a malformed file.

use std::collections::HashMap;
use std::path::Path;

/// The bytes that have not been parsed yet.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).expect("the file is cut short")
    }

    /// Reads a big-endian number of `size` bytes.
    fn number(&mut self, size: usize) -> usize {
        self.take(size)
            .iter()
            .fold(0, |number, &byte| number << 8 | usize::from(byte))
    }
}

/// An instance or an array in a heap dump.
pub struct Object {
    /// The name of the class. For a primitive array, this is instead HPROF's code for the element
    /// type, in decimal.
    pub class: String,
    /// The raw bytes of the fields or elements.
    pub values: Vec<u8>,
    /// The names of the methods that allocated it, innermost first.
    pub stack: Vec<String>,
    /// The name of the heap that contains the object, such as `app`. Only Android's variant of the
    /// format records it.
    pub space: Option<String>,
}

/// A parsed heap dump. The maps are keyed by the ids with which records refer to each other.
#[derive(Default)]
pub struct HeapDump {
    pub version: String,
    pub objects: Vec<Object>,
    strings: HashMap<usize, String>,
    classes: HashMap<usize, String>,
    frames: HashMap<usize, String>,
    traces: HashMap<usize, Vec<String>>,
}

impl HeapDump {
    pub fn read(path: &Path) -> HeapDump {
        let bytes = std::fs::read(path).unwrap();
        let mut input = Input(&bytes);
        // The header has 31 bytes, of which the first 18 name the format and its version.
        let mut dump = HeapDump {
            version: String::from_utf8_lossy(&input.take(31)[..18]).into(),
            ..HeapDump::default()
        };
        let mut tags = Vec::new();
        while !input.0.is_empty() {
            let (tag, _, length) = (input.number(1), input.number(4), input.number(4));
            dump.record(tag, Input(input.take(length)));
            tags.push(tag);
        }
        // The file must end with the heap segments (0x1c) and then the end record (0x2c).
        tags.dedup();
        assert_eq!(
            tags[tags.iter().position(|&tag| tag == 0x1c).unwrap()..],
            [0x1c, 0x2c]
        );
        dump
    }

    pub fn of_class(&self, name: &str) -> Vec<&Object> {
        self.objects
            .iter()
            .filter(|object| object.class == name)
            .collect()
    }

    /// Parses one top-level record. The tags are 0x01 for a string, 0x02 for a loaded class, 0x04
    /// for a stack frame, 0x05 for a stack trace, 0x1c for a heap segment and 0x2c for the end.
    fn record(&mut self, tag: usize, mut body: Input) {
        if tag == 0x1c {
            let mut space = None;
            while !body.0.is_empty() {
                self.entry(&mut body, &mut space);
            }
        } else if tag == 0x01 {
            self.strings
                .insert(body.number(4), String::from_utf8_lossy(body.0).into());
        } else {
            let words: Vec<usize> = body.0.chunks(4).map(|word| Input(word).number(4)).collect();
            match (tag, &words[..]) {
                (0x02, &[_, id, _, name]) => {
                    _ = self.classes.insert(id, self.strings[&name].clone())
                }
                (0x04, &[id, name, _, _, _, _]) => {
                    _ = self.frames.insert(id, self.strings[&name].clone())
                }
                (0x05, [serial, _, _, frames @ ..]) => {
                    self.traces.insert(
                        *serial,
                        frames.iter().map(|id| self.frames[id].clone()).collect(),
                    );
                }
                (0x2c, []) => {}
                _ => panic!("record {tag:#x} with {words:?}"),
            }
        }
    }

    /// Parses one entry of a heap segment. `space` is the name of the heap that the segment is
    /// currently listing.
    fn entry(&mut self, body: &mut Input, space: &mut Option<String>) {
        // The size in bytes of a value, indexed by HPROF's code for its type.
        let width = |code| [0, 0, 4, 0, 1, 2, 4, 8, 1, 2, 4, 8][code];
        let (tag, _id) = (body.number(1), body.number(4));
        match tag {
            // The first three arms skip GC roots, which have 0, 4 or 8 bytes after the id.
            0xff | 0x05 | 0x07 | 0x89..=0x8d => {}
            0x01 | 0x04 => _ = body.take(4),
            0x03 | 0x08 | 0x8e => _ = body.take(8),
            // Android's entry that names the heap of the objects that follow.
            0xfe => *space = Some(self.strings[&body.number(4)].clone()),
            // A class: a fixed part, then the static fields, which have values, and then the
            // instance fields, which have none.
            0x20 => {
                body.take(34);
                for has_value in [1, 0] {
                    for _ in 0..body.number(2) {
                        assert!(self.strings.contains_key(&body.number(4)));
                        let code = body.number(1);
                        body.take(has_value * width(code));
                    }
                }
            }
            _ => {
                // An instance (0x21), an object array (0x22) or a primitive array (0x23). `word` is
                // the class id of an instance, or the length of an array.
                let (stack, word) = (self.traces[&body.number(4)].clone(), body.number(4));
                let (class, length) = match (tag, body.number(if tag == 0x23 { 1 } else { 4 })) {
                    (0x21, length) => (self.classes[&word].clone(), length),
                    (0x22, class) => (self.classes[&class].clone(), 4 * word),
                    (0x23, code) => (code.to_string(), width(code) * word),
                    _ => panic!("entry {tag:#x}"),
                };
                self.objects.push(Object {
                    class,
                    values: body.take(length).into(),
                    stack,
                    space: space.clone(),
                });
            }
        }
    }
}

/// A parsed method trace.
pub struct Trace {
    /// The text at the start of the file, which lists the options, the threads and the methods.
    pub text: String,
    /// For each thread name and method name, how often the method was entered, returned, and was
    /// left by an exception.
    counts: HashMap<(String, String), [usize; 3]>,
}

impl Trace {
    pub fn read(path: &Path) -> Trace {
        let bytes = std::fs::read(path).unwrap();
        let (text, binary) =
            bytes.split_at(bytes.windows(9).position(|it| it == b"*end\nSLOW").unwrap());
        let text = String::from_utf8(text.into()).unwrap();
        let rows = text.lines().filter_map(|line| line.split_once('\t'));
        let names: HashMap<&str, &str> = rows
            .map(|(id, rest)| (id, rest.split('\t').nth(1).unwrap_or(rest)))
            .collect();
        // The binary part follows the line `*end`. It has a 32-byte header and 14-byte records.
        let records = binary[5 + 32..].chunks(14);
        assert!(text.contains(&format!("\nnum-method-calls={}\n", records.len())));

        let (mut counts, mut stacks) = (
            HashMap::<_, [usize; 3]>::new(),
            HashMap::<u16, Vec<u32>>::new(),
        );
        for record in records {
            let thread = u16::from_le_bytes([record[0], record[1]]);
            // The low two bits are the action: 0 to enter, 1 to return and 2 to unwind. The other
            // bits identify the method.
            let word = u32::from_le_bytes(record[2..6].try_into().unwrap());
            let (method, stack) = (word & !3, stacks.entry(thread).or_default());
            if word == method {
                stack.push(method);
            } else {
                assert_eq!(stack.pop(), Some(method), "calls must nest");
            }
            let key = (
                names[&*thread.to_string()].into(),
                names[&*format!("{method:#010x}")].into(),
            );
            counts.entry(key).or_default()[word as usize & 3] += 1;
        }
        Trace { text, counts }
    }

    /// Returns how often `thread` entered `method`, returned from it, and left it by an exception.
    pub fn count(&self, thread: &str, method: &str) -> [usize; 3] {
        self.counts
            .get(&(thread.into(), method.into()))
            .copied()
            .unwrap_or_default()
    }
}
