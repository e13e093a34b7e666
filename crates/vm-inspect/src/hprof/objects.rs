//! Writes a heap dump's entries for classes, instances and arrays.

use vm_dex::Shorty;
use vm_heap::{ObjRef, Space};
use vm_interp::api::{ClassRef, Field};

use super::catalog::{Catalog, EMPTY_TRACE, class_id};
use super::root;
use super::stream::Stream;
use crate::snapshot::{Snapshot, width};

const CLASS_DUMP: u8 = 0x20;
const INSTANCE_DUMP: u8 = 0x21;
const OBJECT_ARRAY_DUMP: u8 = 0x22;
const PRIMITIVE_ARRAY_DUMP: u8 = 0x23;

/// Writes the entries for classes, instances and arrays to a dump.
pub struct Objects<'a, 'h, 's> {
    heap: &'a Snapshot<'h>,
    catalog: &'a Catalog,
    stream: &'a mut Stream<'s>,
    /// Returns the serial number of the stack trace that allocated an object.
    trace_of: &'a dyn Fn(ObjRef) -> u32,
}

impl<'a, 'h, 's> Objects<'a, 'h, 's> {
    pub fn new(
        heap: &'a Snapshot<'h>,
        catalog: &'a Catalog,
        stream: &'a mut Stream<'s>,
        trace_of: &'a dyn Fn(ObjRef) -> u32,
    ) -> Self {
        Objects {
            heap,
            catalog,
            stream,
            trace_of,
        }
    }

    /// Writes two entries for a class: one that makes it a GC root, and one that lists its static
    /// values and its instance fields.
    ///
    /// HPROF has no place for the references in the class's mirror (its `java.lang.Class` object),
    /// such as cached reflection data. They are listed among the static fields, with their names in
    /// angle brackets. Otherwise their targets would look unreachable.
    pub fn write_class(&mut self, class: ClassRef) {
        if class.is_primitive() {
            return;
        }

        let heap = self.heap;
        let catalog = self.catalog;
        let mirror = class.existing_mirror();
        let value_of = |field: &Field| match mirror {
            Some(mirror) => heap.field_bytes(mirror, field),
            None => &[0; 8][..width(field.shorty())],
        };
        let is_set = |field: &&Field| field.shorty() == Shorty::Object && value_of(field) != [0; 4];
        let mirror_fields = heap
            .env()
            .well_known()
            .class
            .instance_fields()
            .iter()
            .filter(is_set);
        let statics: Vec<(u32, &Field)> = (class
            .static_fields()
            .iter()
            .map(|field| (catalog.name_of(field), field)))
        .chain(mirror_fields.map(|field| (catalog.mirror_name_of(field), field)))
        .take(u16::MAX.into())
        .collect();
        let loader = heap.env().scope(|env| {
            class
                .loader()
                .object(env)
                .map_or(0, |loader| loader.raw().bits())
        });
        let superclass = class.superclass().map_or(0, class_id);
        let trace = mirror.map_or(EMPTY_TRACE, self.trace_of);
        let instance_size = if class.is_array() {
            0
        } else {
            class.shape().size()
        };

        self.stream
            .set_space(catalog.space(mirror.map_or(Space::App, |mirror| heap.space(mirror))));
        self.stream
            .entry(root::STICKY_CLASS)
            .words(&[class_id(class)]);
        let entry = self.stream.entry(CLASS_DUMP);
        // The zeros stand for the signers, the protection domain, two reserved IDs, and the size of
        // the constant pool.
        entry
            .words(&[
                class_id(class),
                trace,
                superclass,
                loader,
                0,
                0,
                0,
                0,
                instance_size,
            ])
            .short(0);
        entry.short(statics.len() as u16);
        for (name, field) in statics {
            entry
                .words(&[name])
                .raw(&[type_code(field.shorty())])
                .values(value_of(field), width(field.shorty()));
        }
        entry.short(class.instance_fields().len() as u16);
        for field in class.instance_fields() {
            entry
                .words(&[catalog.name_of(field)])
                .raw(&[type_code(field.shorty())]);
        }
    }

    /// Writes the entry of an instance or an array. It skips mirrors, which [`Self::write_class`]
    /// covers.
    pub fn write_object(&mut self, object: ObjRef) {
        if self.heap.mirrored(object).is_some() {
            return;
        }

        let class = self.heap.object(object).class();
        let id_and_trace = [object.bits(), (self.trace_of)(object)];
        self.stream
            .set_space(self.catalog.space(self.heap.space(object)));
        match class.component().map(ClassRef::shorty) {
            None => self.write_instance(object, class, id_and_trace),
            Some(shorty) => self.write_array(object, class, id_and_trace, shorty),
        }
    }

    fn write_instance(&mut self, object: ObjRef, class: ClassRef, id_and_trace: [u32; 2]) {
        let fields = || class.ancestry().flat_map(ClassRef::instance_fields);
        let length: usize = fields().map(|field| width(field.shorty())).sum();
        let entry = self.stream.entry(INSTANCE_DUMP).words(&id_and_trace);
        entry.words(&[class_id(class), length as u32]);
        for field in fields() {
            entry.values(self.heap.field_bytes(object, field), width(field.shorty()));
        }
    }

    /// Writes an array. `shorty` is the one-letter code of its element type.
    fn write_array(
        &mut self,
        array: ObjRef,
        class: ClassRef,
        id_and_trace: [u32; 2],
        shorty: Shorty,
    ) {
        let elements = self.heap.elements(array);
        let length = (elements.len() / width(shorty)) as u32;
        if shorty == Shorty::Object {
            let entry = self.stream.entry(OBJECT_ARRAY_DUMP).words(&id_and_trace);
            entry.words(&[length, class_id(class)]);
        } else {
            let entry = self.stream.entry(PRIMITIVE_ARRAY_DUMP).words(&id_and_trace);
            entry.words(&[length]).raw(&[type_code(shorty)]);
        }
        self.stream.elements(elements, width(shorty));
    }
}

/// Converts a shorty, dex's one-letter code for a type, to HPROF's code for that type. Every
/// reference type has code 2.
fn type_code(shorty: Shorty) -> u8 {
    match shorty {
        Shorty::Boolean => 4,
        Shorty::Char => 5,
        Shorty::Float => 6,
        Shorty::Double => 7,
        Shorty::Byte => 8,
        Shorty::Short => 9,
        Shorty::Int => 10,
        Shorty::Long => 11,
        _ => 2,
    }
}
