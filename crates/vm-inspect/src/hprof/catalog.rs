//! The definitions at the start of a heap dump: strings, classes, stack frames and stack traces.
//!
//! HPROF gives each of these an ID or a serial number, by which the heap's entries refer to it. The
//! catalog writes each definition once and remembers its number.

use rustc_hash::FxHashMap;
use vm_heap::{ObjRef, Space};
use vm_interp::api::{ClassRef, Field, Method};

use super::HprofFormat;
use super::stream::Stream;
use crate::site::Site;

// The tags of the records that this module writes.
const STRING: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const STACK_FRAME: u8 = 0x04;
const STACK_TRACE: u8 = 0x05;

/// The line number that HPROF uses for a frame of a native method.
const NATIVE_LINE: i32 = -3;
/// The bit that is set in the ID of a class that has no mirror (`java.lang.Class` object) yet.
/// Objects are 8-aligned, so no address has this bit.
const NO_MIRROR_BIT: u32 = 4;

/// The serial number of the trace with no frames, which is defined first.
pub const EMPTY_TRACE: u32 = 1;

/// The IDs and serial numbers of everything that has been defined.
#[derive(Default)]
pub struct Catalog {
    strings: FxHashMap<String, u32>,
    class_serials: FxHashMap<ClassRef, u32>,
    /// The ID of each frame, keyed by method and line.
    frames: FxHashMap<(&'static Method, i32), u32>,
    /// The serial number of each trace, keyed by thread and frame IDs.
    traces: FxHashMap<(u32, Vec<u32>), u32>,
    /// For each heap space, Android's ID for it and the string ID of its name. The standard format
    /// has no spaces, so the list is then empty.
    spaces: Vec<(Space, [u32; 2])>,
}

impl Catalog {
    /// Defines the empty trace, each of `classes`, and the names of the spaces.
    pub fn new(stream: &mut Stream, format: HprofFormat, classes: &[ClassRef]) -> Catalog {
        let mut catalog = Catalog::default();
        catalog.define_trace(stream, 0, &[]);
        for class in classes.iter().filter(|class| !class.is_primitive()) {
            catalog.define_class(stream, format, *class);
        }
        if format == HprofFormat::Android {
            for (space, letter) in [(Space::Zygote, b'Z'), (Space::App, b'A')] {
                let name = catalog.define_string(stream, space.name());
                catalog.spaces.push((space, [letter.into(), name]));
            }
        }
        catalog
    }

    /// Defines a stack trace unless it exists, and returns its serial number. `thread` is 0 for an
    /// allocation's trace, which belongs to no thread.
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

    /// Returns the string ID of a field's name.
    pub fn name_of(&self, field: &Field) -> u32 {
        self.strings[&*field.name().to_str()]
    }

    /// Returns the string ID of the field's name in angle brackets, such as `<name>`. The dump
    /// lists the instance fields of a `java.lang.Class` object under such names, among the static
    /// fields of the class that the object stands for.
    pub fn mirror_name_of(&self, field: &Field) -> u32 {
        self.strings[&mirror_name(field)]
    }

    /// Returns Android's ID for `space` and the string ID of its name, or `None` in the standard
    /// format.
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

    /// Defines a class, its name, and the names of its fields.
    fn define_class(&mut self, stream: &mut Stream, format: HprofFormat, class: ClassRef) {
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

    /// Defines a stack frame unless it exists, and returns its ID.
    fn define_frame(&mut self, stream: &mut Stream, site: Site) -> u32 {
        let method = site.method;
        let file = site.file();
        let line = match file {
            _ if method.is_native() => NATIVE_LINE,
            Some(_) => site.line().max(0),
            None => 0,
        };
        if let Some(&id) = self.frames.get(&(method, line)) {
            return id;
        }

        let id = self.frames.len() as u32 + 1;
        let name = self.define_string(stream, &method.name().to_str());
        let signature = self.define_string(stream, &method.signature());
        let file = self.define_string(stream, file.as_deref().unwrap_or("<unknown>"));
        let class = self.class_serials[&method.class()];
        stream.record(
            STACK_FRAME,
            &[id, name, signature, file, class, line as u32],
            "",
        );
        self.frames.insert((method, line), id);
        id
    }
}

/// Returns a class's ID in the dump, which is the address of its mirror (its `java.lang.Class`
/// object). A class that has no mirror yet gets an ID that no object can have.
pub fn class_id(class: ClassRef) -> u32 {
    class
        .existing_mirror()
        .map_or(class.id().bits() | NO_MIRROR_BIT, ObjRef::bits)
}

fn mirror_name(field: &Field) -> String {
    format!("<{}>", field.name())
}
