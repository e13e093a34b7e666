//! Field and method resolution (JVM specification, section 5.4.3): finding the member that a class,
//! a name and a type refer to. Nothing here loads a class.
//!
//! A method is sought in the class, then in its superclasses, and last in its superinterfaces. A
//! field is sought in the class, then in its superinterfaces, and then likewise in the superclass.
//! For example, `ArrayList.toString` resolves to the method that `AbstractCollection` declares.
//!
//! Each class's members are found by binary search. That is sound because the dex format sorts
//! members by name and then by type. The format also sorts its tables of strings and types and
//! forbids duplicates in them, so within one file, comparing indices is the same as comparing text.

use std::cmp::Ordering;

use vm_dex::{AccessFlags, Dex, FieldId, Mutf8, ProtoIdx, StringIdx};

use crate::meta::{ClassRef, DexUnit, Field, Method};

/// A method's name and signature, by which the method is looked up.
#[derive(Clone, Copy)]
pub enum Selector<'a> {
    /// The name and the signature as indices into a dex file. A search among that file's own
    /// methods compares only indices, and reads no string.
    Id(&'static DexUnit, StringIdx, ProtoIdx),
    /// The name, and a signature such as `(I)V`.
    Text(&'a Mutf8, &'a Mutf8),
}

impl<'a> Selector<'a> {
    /// Makes a selector from Rust strings. They must contain no NUL and no character above U+FFFF,
    /// because UTF-8 and the dex format's modified UTF-8 encode those differently.
    pub fn text(name: &'a str, signature: &'a str) -> Selector<'a> {
        Selector::Text(
            Mutf8::new(name.as_bytes()),
            Mutf8::new(signature.as_bytes()),
        )
    }

    fn name(self) -> &'a Mutf8 {
        match self {
            Selector::Id(unit, name, _) => unit.dex().string(name),
            Selector::Text(name, _) => name,
        }
    }

    /// Returns whether this selector's signature is the same as `proto` of the file `dex`.
    fn has_signature(self, dex: &Dex, proto: ProtoIdx) -> bool {
        let proto = dex.proto(proto);
        let parameters = proto.parameters.iter().map(|ty| dex.descriptor(ty));
        let result = dex.descriptor(proto.return_type);
        match self {
            Selector::Id(unit, _, own) => {
                let dex = unit.dex();
                let own = dex.proto(own);
                own.parameters
                    .iter()
                    .map(|ty| dex.descriptor(ty))
                    .eq(parameters)
                    && dex.descriptor(own.return_type) == result
            }
            Selector::Text(_, text) => {
                // This matches the text piece by piece, to avoid building a string.
                let parts = [&b"("[..]]
                    .into_iter()
                    .chain(parameters.map(Mutf8::as_bytes));
                let mut parts = parts.chain([b")", result.as_bytes()]);
                parts
                    .try_fold(text.as_bytes(), |rest, part| rest.strip_prefix(part))
                    .is_some_and(<[u8]>::is_empty)
            }
        }
    }
}

/// Returns the position of the method that matches `selector`. `methods` must be either the direct
/// or the virtual methods of a class that `unit` defines.
pub(super) fn position_of(unit: &DexUnit, methods: &[Method], selector: Selector) -> Option<usize> {
    let dex = unit.dex();
    let id = |method: &Method| dex.method_id(method.index());
    if let Selector::Id(from, name, proto) = selector
        && std::ptr::eq(from.file(), unit.file())
    {
        return methods
            .binary_search_by_key(&(name.0, proto.0), |method| {
                (id(method).name.0, id(method).proto.0)
            })
            .ok();
    }
    if methods.is_empty() {
        return None;
    }
    // The selector is text or comes from another dex file, so its indices cannot be compared.
    // Search by name, and then try each overload.
    let name = selector.name();
    let first =
        methods.partition_point(|method| compare(dex.string(id(method).name), name).is_lt());
    let mut overloads = methods[first..]
        .iter()
        .take_while(|method| dex.string(id(method).name) == name);
    overloads
        .position(|method| selector.has_signature(dex, id(method).proto))
        .map(|offset| first + offset)
}

/// Compares names in the order in which a dex file sorts its strings. Comparing bytes gives that
/// order for every character but NUL, and no member's name contains a NUL.
fn compare(a: &Mutf8, b: &Mutf8) -> Ordering {
    a.as_bytes().cmp(b.as_bytes())
}

impl Method {
    pub fn selector(&self) -> Selector<'static> {
        let id = self.dex().method_id(self.index());
        Selector::Id(self.unit(), id.name, id.proto)
    }

    /// Returns whether this method has the selector's name and signature.
    pub fn matches(&self, selector: Selector) -> bool {
        position_of(self.unit(), std::slice::from_ref(self), selector).is_some()
    }
}

impl ClassRef {
    fn find_among(self, methods: &'static [Method], selector: Selector) -> Option<&'static Method> {
        position_of(self.unit()?, methods, selector).map(|position| &methods[position])
    }

    pub(crate) fn declared_virtual_method(self, selector: Selector) -> Option<&'static Method> {
        self.find_among(self.virtual_methods(), selector)
    }

    pub fn declared_direct_method(self, selector: Selector) -> Option<&'static Method> {
        self.find_among(self.direct_methods(), selector)
    }

    /// Returns the matching method that this class itself declares, ignoring inherited methods.
    pub fn declared_method(self, selector: Selector) -> Option<&'static Method> {
        self.declared_virtual_method(selector)
            .or_else(|| self.declared_direct_method(selector))
    }

    /// Resolves a method reference: searches this type and then its supertypes for `selector`.
    pub fn resolve_method(self, selector: Selector) -> Option<&'static Method> {
        // Of the methods of `Object`, an interface inherits only the public ones.
        let inherits = |method: &&Method| {
            !self.is_interface()
                || method.class() == self
                || method.flags().contains(AccessFlags::PUBLIC)
        };
        self.ancestry()
            .find_map(|class| class.declared_method(selector))
            .filter(inherits)
            .or_else(|| self.interface_method(selector))
    }

    /// Returns a matching method that this type inherits from a superinterface. It prefers a
    /// default method to an abstract one.
    pub(crate) fn interface_method(self, selector: Selector) -> Option<&'static Method> {
        let candidates = self.most_specific_methods(selector);
        candidates
            .iter()
            .find(|method| !method.is_abstract())
            .or(candidates.first())
            .copied()
    }

    /// Returns the *maximally specific* methods: it collects the matching method of each
    /// superinterface, and drops any that is overridden by another of them.
    pub(super) fn most_specific_methods(self, selector: Selector) -> Vec<&'static Method> {
        let declarations = self
            .all_interfaces()
            .iter()
            .filter_map(|class| class.declared_virtual_method(selector));
        let all: Vec<&Method> = declarations.collect();
        let is_overridden = |method: &Method| {
            all.iter()
                .any(|&other| other != method && other.class().is_subtype_of(method.class()))
        };
        all.iter()
            .copied()
            .filter(|method| !is_overridden(method))
            .collect()
    }

    /// Returns the field of this name that this class itself declares. If `descriptor` is `None`,
    /// the field may have any type.
    pub fn declared_field(
        self,
        name: &Mutf8,
        descriptor: Option<&Mutf8>,
    ) -> Option<&'static Field> {
        [self.instance_fields(), self.static_fields()]
            .into_iter()
            .find_map(|fields| {
                let first = fields.partition_point(|field| compare(field.name(), name).is_lt());
                let mut named = fields[first..]
                    .iter()
                    .take_while(|field| field.name() == name);
                named.find(|field| {
                    descriptor.is_none_or(|descriptor| field.descriptor() == descriptor)
                })
            })
    }

    /// Resolves a field reference: searches this class and then its supertypes for `name`. If
    /// `descriptor` is `None`, the field may have any type.
    pub fn resolve_field(self, name: &Mutf8, descriptor: Option<&Mutf8>) -> Option<&'static Field> {
        self.search_fields(|class| class.declared_field(name, descriptor))
    }

    /// Does the same as [`ClassRef::resolve_field`] for the field reference `id` of `unit`. In
    /// classes from the same file it compares indices instead of strings.
    pub(crate) fn resolve_field_id(self, unit: &DexUnit, id: FieldId) -> Option<&'static Field> {
        let dex = unit.dex();
        self.search_fields(|class| {
            if !std::ptr::eq(class.unit()?.file(), unit.file()) {
                return class.declared_field(dex.string(id.name), Some(dex.descriptor(id.ty)));
            }
            let key = |id: FieldId| (id.name.0, id.ty.0);
            [class.instance_fields(), class.static_fields()]
                .into_iter()
                .find_map(|fields| {
                    fields
                        .binary_search_by_key(&key(id), |field| key(dex.field_id(field.index)))
                        .ok()
                        .map(|at| &fields[at])
                })
        })
    }

    /// Calls `declared` on this class and its supertypes in the order of field resolution, and
    /// returns the first field that it finds.
    fn search_fields(
        self,
        declared: impl Fn(ClassRef) -> Option<&'static Field>,
    ) -> Option<&'static Field> {
        for class in self.ancestry() {
            if let Some(field) = declared(class) {
                return Some(field);
            }
            for direct in class.interfaces() {
                for &interface in [direct].into_iter().chain(direct.all_interfaces()) {
                    if let Some(field) = declared(interface) {
                        return Some(field);
                    }
                }
            }
        }
        None
    }

    /// Returns a field that the class library declares in this class or a superclass. Fields that a
    /// program's subclass declares are ignored, so a field of the same name there cannot hide the
    /// class library's field.
    ///
    /// # Panics
    /// Panics if there is no such field. That is a bug, because the VM and its class library are
    /// built together.
    #[track_caller]
    pub fn field(self, name: &str) -> &'static Field {
        let declared = |class: ClassRef| class.declared_field(Mutf8::new(name.as_bytes()), None);
        match self.library_ancestor().ancestry().find_map(declared) {
            Some(field) => field,
            None => panic!("{self} has no field {name}"),
        }
    }
}
