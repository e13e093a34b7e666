//! What a dump defines before its segments: strings, classes, frames and stack traces. Each is written once.

use rustc_hash::FxHashMap;
use vm_heap::{ObjRef, Space};
use vm_interp::{Class, Field, Method};

use super::HprofFormat;
use super::stream::Stream;
use crate::site::Site;

const STRING: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const STACK_FRAME: u8 = 0x04;
const STACK_TRACE: u8 = 0x05;
const NATIVE_LINE: i32 = -3;

/// The serial number of the trace with no frames, which is defined first.
pub const EMPTY_TRACE: u32 = 1;

#[derive(Default)]
pub struct Catalog {
    strings: FxHashMap<String, u32>,
    class_serials: FxHashMap<&'static Class, u32>,
    /// By method and line.
    frames: FxHashMap<(&'static Method, i32), u32>,
    /// By thread and frames.
    traces: FxHashMap<(u32, Vec<u32>), u32>,
    /// Empty in the standard format.
    spaces: Vec<(Space, [u32; 2])>,
}

impl Catalog {
    pub fn new(stream: &mut Stream, format: HprofFormat, classes: &[&'static Class]) -> Catalog {
        let mut catalog = Catalog::default();
        catalog.define_trace(stream, 0, &[]);
        classes
            .iter()
            .filter(|class| !class.is_primitive())
            .for_each(|class| catalog.define_class(stream, format, class));
        if format == HprofFormat::Android {
            for (space, letter) in [(Space::Zygote, b'Z'), (Space::App, b'A')] {
                let name = catalog.define_string(stream, space.name());
                catalog.spaces.push((space, [letter.into(), name]));
            }
        }
        catalog
    }

    /// Returns its serial number. `thread` is 0 for a trace that is no thread's.
    pub fn define_trace(&mut self, stream: &mut Stream, thread: u32, stack: &[Site]) -> u32 {
        let frames = stack
            .iter()
            .map(|&site| self.define_frame(stream, site))
            .collect();
        let next = self.traces.len() as u32 + 1;
        *self
            .traces
            .entry((thread, frames))
            .or_insert_with_key(|(_, frames)| {
                stream.record(
                    STACK_TRACE,
                    &[&[next, thread, frames.len() as u32][..], frames].concat(),
                    "",
                );
                next
            })
    }

    pub fn name_of(&self, field: &Field) -> u32 {
        self.strings[&*field.name().to_str()]
    }

    /// For an instance field of `java.lang.Class`.
    pub fn mirror_name_of(&self, field: &Field) -> u32 {
        self.strings[&mirror_name(field)]
    }

    pub fn space(&self, space: Space) -> Option<[u32; 2]> {
        self.spaces
            .iter()
            .find(|(known, _)| *known == space)
            .map(|&(_, words)| words)
    }

    fn define_string(&mut self, stream: &mut Stream, text: &str) -> u32 {
        self.strings.get(text).copied().unwrap_or_else(|| {
            let id = self.strings.len() as u32 + 1;
            stream.record(STRING, &[id], text);
            self.strings.insert(text.to_owned(), id);
            id
        })
    }

    fn define_class(&mut self, stream: &mut Stream, format: HprofFormat, class: &'static Class) {
        let descriptor = class.descriptor().to_str();
        let name = match format {
            HprofFormat::Android => self.define_string(stream, &class.to_string()),
            HprofFormat::Standard if class.is_array() => self.define_string(stream, &descriptor),
            HprofFormat::Standard => {
                self.define_string(stream, &descriptor[1..descriptor.len() - 1])
            }
        };
        let serial = self.class_serials.len() as u32 + 1;
        self.class_serials.insert(class, serial);
        stream.record(
            LOAD_CLASS,
            &[serial, class_id(class), EMPTY_TRACE, name],
            "",
        );
        for field in class.fields() {
            self.define_string(stream, &field.name().to_str());
            if class.is_boot_class("java/lang/Class") {
                self.define_string(stream, &mirror_name(field));
            }
        }
    }

    fn define_frame(&mut self, stream: &mut Stream, site: Site) -> u32 {
        let (method, file) = (site.method, site.file());
        let line = match file {
            _ if method.is_native() => NATIVE_LINE,
            Some(_) => site.line().max(0),
            None => 0,
        };
        self.frames
            .get(&(method, line))
            .copied()
            .unwrap_or_else(|| {
                let id = self.frames.len() as u32 + 1;
                let texts: [&str; 3] = [
                    &method.name().to_str(),
                    &method.signature(),
                    file.as_deref().unwrap_or("<unknown>"),
                ];
                let [name, signature, file] = texts.map(|text| self.define_string(stream, text));
                stream.record(
                    STACK_FRAME,
                    &[
                        id,
                        name,
                        signature,
                        file,
                        self.class_serials[method.class()],
                        line as u32,
                    ],
                    "",
                );
                self.frames.insert((method, line), id);
                id
            })
    }
}

/// Its mirror's address. A class that has not needed a mirror gets an ID that no object can have.
pub fn class_id(class: &Class) -> u32 {
    class
        .existing_mirror()
        .map_or(class.word() | 4, ObjRef::bits)
}

fn mirror_name(field: &Field) -> String {
    format!("<{}>", field.name())
}
