//! The tables of one dex file: everything that its classes name, numbered in the order that the format demands.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    Annotation, CallSite, Class, Code, MemberRef, MethodHandle, Operand, Signature, Text, Value,
    WriteError,
};
use crate::Mutf8;

/// Instructions index every table but the strings with 16 bits.
const INDEX_LIMIT: usize = 1 << 16;

/// A member's class, name and descriptor.
pub(super) type Member<'a> = [&'a [u8]; 3];

impl MemberRef {
    pub(super) fn key(&self) -> Member<'_> {
        [&self.class, &self.name, &self.descriptor]
    }
}

/// A set whose items are numbered: by arrival at first, and finally by [`Table::sort_by`].
pub(super) struct Table<K> {
    pub items: Vec<K>,
    indices: FxHashMap<K, u32>,
}

impl<K> Default for Table<K> {
    fn default() -> Self {
        Table {
            items: Vec::new(),
            indices: FxHashMap::default(),
        }
    }
}

impl<K: Clone + Eq + Hash> Table<K> {
    /// Whether the item is new.
    fn insert(&mut self, item: K) -> bool {
        let next = self.items.len() as u32;
        let is_new = *self.indices.entry(item.clone()).or_insert(next) == next;
        if is_new {
            self.items.push(item);
        }
        is_new
    }

    pub fn index<Q: Eq + Hash + ?Sized>(&self, item: &Q) -> u32
    where
        K: Borrow<Q>,
    {
        self.indices[item]
    }

    fn truncate(&mut self, length: usize) {
        for item in self.items.drain(length..) {
            self.indices.remove(&item);
        }
    }

    fn sort_by<S>(&mut self, key: impl Fn(&K) -> S, compare: impl Fn(&S, &S) -> Ordering) {
        let mut keyed: Vec<(S, usize)> = self.items.iter().map(key).zip(0..).collect();
        keyed.sort_unstable_by(|a, b| compare(&a.0, &b.0));
        let mut ranks = vec![0; keyed.len()];
        for (rank, &(_, arrival)) in keyed.iter().enumerate() {
            ranks[arrival] = rank as u32;
        }
        self.indices
            .values_mut()
            .for_each(|index| *index = ranks[*index as usize]);
        self.items = keyed
            .iter()
            .map(|&(_, arrival)| self.items[arrival].clone())
            .collect();
    }
}

#[derive(Default)]
pub(super) struct Pool<'a> {
    pub strings: Table<Cow<'a, [u8]>>,
    pub types: Table<&'a [u8]>,
    pub protos: Table<&'a [u8]>,
    pub fields: Table<Member<'a>>,
    pub methods: Table<Member<'a>>,
    pub handles: Table<&'a MethodHandle>,
    /// Call sites differ by identity, not by content. The two run in parallel.
    site_addresses: Table<*const CallSite>,
    pub call_sites: Vec<&'a CallSite>,
    /// The table that had no room for the next class.
    pub overflow: Option<&'static str>,
    bad_descriptor: Option<&'a [u8]>,
}

impl<'a> Pool<'a> {
    /// The pool of as many leading classes as fit in one file, and their number.
    pub fn collect(classes: &'a [Class]) -> Result<(Pool<'a>, usize), WriteError> {
        let mut pool = Pool::default();
        let mut taken = 0;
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
            taken += 1;
        }
        pool.sort();
        Ok((pool, taken))
    }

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

    /// Takes apart a descriptor of `protos`.
    pub fn signature(descriptor: &[u8]) -> Signature<'_> {
        Signature::parse(descriptor).expect("checked when it was collected")
    }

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

    fn full_table(&self) -> Option<&'static str> {
        let [_, types, protos, fields, methods, handles, call_sites] = self.sizes();
        // Readers keep the last type and proto index to mean "none".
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
            [signature.result]
                .iter()
                .chain(&signature.parameters)
                .map(|name| types.index(*name))
                .collect()
        };
        protos.sort_by(proto_key, Ord::cmp);
        fields.sort_by(
            |&[class, name, of]| (types.index(class), strings.index(name), types.index(of)),
            Ord::cmp,
        );
        methods.sort_by(
            |&[class, name, of]| (types.index(class), strings.index(name), protos.index(of)),
            Ord::cmp,
        );
    }

    fn add_class(&mut self, class: &'a Class) {
        for descriptor in [&class.descriptor]
            .into_iter()
            .chain(&class.superclass)
            .chain(&class.interfaces)
        {
            self.add_type(descriptor);
        }
        class
            .source_file
            .iter()
            .for_each(|name| self.add_string(name));
        self.add_annotations(&class.annotations);
        for field in &class.fields {
            self.add_field([&class.descriptor, &field.name, &field.descriptor]);
            field.value.iter().for_each(|value| self.add_value(value));
            self.add_annotations(&field.annotations);
        }
        for method in &class.methods {
            self.add_method([&class.descriptor, &method.name, &method.descriptor]);
            self.add_annotations(&method.annotations);
            method
                .parameter_annotations
                .iter()
                .for_each(|set| self.add_annotations(set));
            method.code.iter().for_each(|code| self.add_code(code));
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
                    self.add_method(call.0.key());
                    self.add_proto(&call.1);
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
        signature
            .parameters
            .iter()
            .for_each(|parameter| self.add_type(parameter));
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
            site.arguments
                .iter()
                .for_each(|argument| self.add_value(argument));
        }
    }

    fn add_annotations(&mut self, annotations: &'a [Annotation]) {
        annotations
            .iter()
            .for_each(|annotation| self.add_elements(&annotation.descriptor, &annotation.elements));
    }

    fn add_elements(&mut self, descriptor: &'a Text, elements: &'a [(Text, Value)]) {
        self.add_type(descriptor);
        for (name, value) in elements {
            self.add_string(name);
            self.add_value(value);
        }
    }

    fn add_value(&mut self, value: &'a Value) {
        match value {
            Value::Null | Value::Boolean(_) | Value::Byte(_) | Value::Short(_) | Value::Char(_) => {
            }
            Value::Int(_) | Value::Long(_) | Value::Float(_) | Value::Double(_) => {}
            Value::String(text) => self.add_string(text),
            Value::Type(descriptor) => self.add_type(descriptor),
            Value::MethodType(descriptor) => self.add_proto(descriptor),
            Value::MethodHandle(handle) => self.add_handle(handle),
            Value::Field(field) | Value::Enum(field) => self.add_field(field.key()),
            Value::Method(method) => self.add_method(method.key()),
            Value::Array(values) => values.iter().for_each(|value| self.add_value(value)),
            Value::Annotation(descriptor, elements) => self.add_elements(descriptor, elements),
        }
    }
}
