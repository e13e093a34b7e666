//! Collects and numbers every string, type, prototype and member that a file's classes name.
//!
//! The format requires these tables to be sorted, so no index is known until all the classes have
//! been seen. The *pool* therefore first collects the items, then sorts them, and only then answers
//! requests for an item's index. Adding an item also adds its parts: the field `LA;->x:I` brings in
//! the types `LA;` and `I`, and the strings `LA;`, `I` and `x`.

use std::borrow::Cow;
use std::sync::Arc;

use super::table::Table;
use super::{
    Annotation, CallSite, Class, Code, MemberRef, MethodHandle, Operand, Signature, Text, Value,
    WriteError,
};
use crate::Mutf8;

/// The most items that a table can have, since instructions hold 16-bit indices. Only the table of
/// strings may be larger.
const INDEX_LIMIT: usize = 1 << 16;

/// A member's class, name and descriptor.
pub(super) type Member<'a> = [&'a [u8]; 3];

impl MemberRef {
    /// Returns the key under which the pool holds this member.
    pub(super) fn key(&self) -> Member<'_> {
        [&self.class, &self.name, &self.descriptor]
    }
}

/// The tables of one dex file. Types and prototypes are held as their descriptors.
#[derive(Default)]
pub(super) struct Pool<'a> {
    pub strings: Table<Cow<'a, [u8]>>,
    pub types: Table<&'a [u8]>,
    pub protos: Table<&'a [u8]>,
    pub fields: Table<Member<'a>>,
    pub methods: Table<Member<'a>>,
    pub handles: Table<&'a MethodHandle>,
    /// The memory address of each item of `call_sites`, in the same order. A call site describes
    /// how the VM finds the target of an `invoke-custom`. The VM does this separately for each call
    /// site, so two with equal contents may get different targets and must not be merged. They are
    /// therefore compared by address.
    site_addresses: Table<*const CallSite>,
    pub call_sites: Vec<&'a CallSite>,
    /// The name of the table that had no room for the next class, if not all classes fitted.
    pub overflow: Option<&'static str>,
    /// The last malformed descriptor that was added, which [`Pool::collect`] reports.
    bad_descriptor: Option<&'a [u8]>,
}

impl<'a> Pool<'a> {
    /// Builds the pool for as many classes from the start of `classes` as fit in one file. Returns
    /// it with the number of those classes.
    pub fn collect(classes: &'a [Class]) -> Result<(Pool<'a>, usize), WriteError> {
        let mut pool = Pool::default();
        let mut class_count = 0;
        for class in classes {
            let before = pool.sizes();
            pool.add_class(class);
            if let Some(descriptor) = pool.bad_descriptor {
                return Err(WriteError::BadDescriptor(Text::from_mutf8(descriptor)));
            }
            pool.overflow = pool.full_table();
            if pool.overflow.is_some() {
                pool.truncate(before);
                break;
            }
            class_count += 1;
        }
        pool.sort();
        Ok((pool, class_count))
    }

    /// Returns the index of a string. Like the next three lookups, it panics if none of the
    /// collected classes names the item.
    pub fn string(&self, text: &[u8]) -> u32 {
        self.strings.index(text)
    }

    pub fn type_(&self, descriptor: &[u8]) -> u32 {
        self.types.index(descriptor)
    }

    pub fn proto(&self, descriptor: &[u8]) -> u32 {
        self.protos.index(descriptor)
    }

    pub fn call_site(&self, site: &Arc<CallSite>) -> u32 {
        self.site_addresses.index(&Arc::as_ptr(site))
    }

    /// Parses a method descriptor that the pool holds, and has therefore already checked.
    pub fn signature(descriptor: &[u8]) -> Signature<'_> {
        Signature::parse(descriptor).expect("checked when it was collected")
    }

    /// Returns the size of each table, in the order that [`Pool::truncate`] takes.
    fn sizes(&self) -> [usize; 7] {
        [
            self.strings.items.len(),
            self.types.items.len(),
            self.protos.items.len(),
            self.fields.items.len(),
            self.methods.items.len(),
            self.handles.items.len(),
            self.call_sites.len(),
        ]
    }

    /// Returns the name of a table that has more items than the format allows, if there is one.
    fn full_table(&self) -> Option<&'static str> {
        let [_, types, protos, fields, methods, handles, call_sites] = self.sizes();
        // The last 16-bit index of a type or a prototype is reserved to mean "none", so those two
        // tables can hold one item fewer than the others.
        let tables = [
            (methods, "methods"),
            (fields, "fields"),
            (types + 1, "types"),
            (protos + 1, "method signatures"),
            (handles, "method handles"),
            (call_sites, "call sites"),
        ];
        tables
            .into_iter()
            .find(|&(size, _)| size > INDEX_LIMIT)
            .map(|(_, name)| name)
    }

    /// Shrinks the tables to earlier sizes, which undoes the addition of a class.
    fn truncate(
        &mut self,
        [strings, types, protos, fields, methods, handles, call_sites]: [usize; 7],
    ) {
        self.strings.truncate(strings);
        self.types.truncate(types);
        self.protos.truncate(protos);
        self.fields.truncate(fields);
        self.methods.truncate(methods);
        self.handles.truncate(handles);
        self.site_addresses.truncate(call_sites);
        self.call_sites.truncate(call_sites);
    }

    /// Sorts the tables as the format requires. The order of the steps matters: types are sorted by
    /// their string indices, prototypes by their type indices, and members by the indices of their
    /// class, name and type or prototype.
    fn sort(&mut self) {
        let Pool {
            strings,
            types,
            protos,
            fields,
            methods,
            ..
        } = self;
        strings.sort_by(Cow::clone, |a, b| Mutf8::new(a).cmp(Mutf8::new(b)));
        types.sort_by(|descriptor| strings.index(*descriptor), Ord::cmp);

        let proto_key = |descriptor: &&[u8]| -> Vec<u32> {
            let signature = Pool::signature(descriptor);
            let descriptors = [&signature.result].into_iter().chain(&signature.parameters);
            descriptors.map(|name| types.index(*name)).collect()
        };
        protos.sort_by(proto_key, Ord::cmp);

        let field_key = |&[class, name, ty]: &Member<'a>| {
            (types.index(class), strings.index(name), types.index(ty))
        };
        fields.sort_by(field_key, Ord::cmp);

        let method_key = |&[class, name, proto]: &Member<'a>| {
            (types.index(class), strings.index(name), protos.index(proto))
        };
        methods.sort_by(method_key, Ord::cmp);
    }

    /// Adds everything that a class names.
    fn add_class(&mut self, class: &'a Class) {
        self.add_type(&class.descriptor);
        for supertype in class.superclass.iter().chain(&class.interfaces) {
            self.add_type(supertype);
        }
        if let Some(name) = &class.source_file {
            self.add_string(name);
        }
        self.add_annotations(&class.annotations);

        for field in &class.fields {
            self.add_field([&class.descriptor, &field.name, &field.descriptor]);
            if let Some(value) = &field.value {
                self.add_value(value);
            }
            self.add_annotations(&field.annotations);
        }

        for method in &class.methods {
            self.add_method([&class.descriptor, &method.name, &method.descriptor]);
            self.add_annotations(&method.annotations);
            for annotations in &method.parameter_annotations {
                self.add_annotations(annotations);
            }
            if let Some(code) = &method.code {
                self.add_code(code);
            }
        }
    }

    fn add_code(&mut self, code: &'a Code) {
        for (descriptor, _) in code.tries.iter().flat_map(|range| &range.catches) {
            self.add_type(descriptor);
        }
        for instruction in &code.instructions {
            match &instruction.operand {
                Operand::None | Operand::Literal(_) | Operand::Target(_) => {}
                Operand::Switch(_) | Operand::ArrayData(_) => {}
                Operand::String(text) => self.add_string(text),
                Operand::Type(descriptor) => self.add_type(descriptor),
                Operand::Field(field) => self.add_field(field.key()),
                Operand::Method(method) => self.add_method(method.key()),
                Operand::Polymorphic(call) => {
                    let (method, descriptor) = &**call;
                    self.add_method(method.key());
                    self.add_proto(descriptor);
                }
                Operand::Proto(descriptor) => self.add_proto(descriptor),
                Operand::MethodHandle(handle) => self.add_handle(handle),
                Operand::CallSite(site) => self.add_call_site(site),
            }
        }
    }

    fn add_string(&mut self, text: &'a [u8]) {
        self.strings.insert(Cow::Borrowed(text));
    }

    fn add_type(&mut self, descriptor: &'a [u8]) {
        if self.types.insert(descriptor) {
            self.add_string(descriptor);
            if descriptor != b"V" && !super::is_field_type(descriptor) {
                self.bad_descriptor = Some(descriptor);
            }
        }
    }

    fn add_proto(&mut self, descriptor: &'a [u8]) {
        if !self.protos.insert(descriptor) {
            return;
        }
        let Some(signature) = Signature::parse(descriptor) else {
            self.bad_descriptor = Some(descriptor);
            return;
        };
        self.strings.insert(Cow::Owned(signature.shorty()));
        self.add_type(signature.result);
        for parameter in signature.parameters {
            self.add_type(parameter);
        }
    }

    fn add_field(&mut self, field @ [class, name, descriptor]: Member<'a>) {
        if self.fields.insert(field) {
            self.add_type(class);
            self.add_string(name);
            self.add_type(descriptor);
        }
    }

    fn add_method(&mut self, method @ [class, name, descriptor]: Member<'a>) {
        if self.methods.insert(method) {
            self.add_type(class);
            self.add_string(name);
            self.add_proto(descriptor);
        }
    }

    fn add_handle(&mut self, handle: &'a MethodHandle) {
        self.handles.insert(handle);
        if handle.kind.is_field() {
            self.add_field(handle.member.key())
        } else {
            self.add_method(handle.member.key())
        }
    }

    fn add_call_site(&mut self, site: &'a Arc<CallSite>) {
        if self.site_addresses.insert(Arc::as_ptr(site)) {
            self.call_sites.push(site);
            self.add_handle(&site.bootstrap);
            self.add_string(&site.name);
            self.add_proto(&site.descriptor);
            for argument in &site.arguments {
                self.add_value(argument);
            }
        }
    }

    fn add_annotations(&mut self, annotations: &'a [Annotation]) {
        for annotation in annotations {
            self.add_elements(&annotation.descriptor, &annotation.elements);
        }
    }

    /// Adds an annotation's type, and the names and values of its elements.
    fn add_elements(&mut self, descriptor: &'a Text, elements: &'a [(Text, Value)]) {
        self.add_type(descriptor);
        for (name, value) in elements {
            self.add_string(name);
            self.add_value(value);
        }
    }

    fn add_value(&mut self, value: &'a Value) {
        match value {
            Value::Null | Value::Boolean(_) | Value::Char(_) => {}
            Value::Byte(_) | Value::Short(_) | Value::Int(_) | Value::Long(_) => {}
            Value::Float(_) | Value::Double(_) => {}
            Value::String(text) => self.add_string(text),
            Value::Type(descriptor) => self.add_type(descriptor),
            Value::MethodType(descriptor) => self.add_proto(descriptor),
            Value::MethodHandle(handle) => self.add_handle(handle),
            Value::Field(field) | Value::Enum(field) => self.add_field(field.key()),
            Value::Method(method) => self.add_method(method.key()),
            Value::Array(values) => {
                for value in values {
                    self.add_value(value);
                }
            }
            Value::Annotation(descriptor, elements) => self.add_elements(descriptor, elements),
        }
    }
}
