//! Finding members by name and type, in the order of the JVM specification, section 5.4.3. Nothing here loads a class.

use std::cmp::Ordering;

use vm_dex::{AccessFlags, Dex, FieldId, Mutf8, ProtoIdx, StringIdx};

use crate::meta::{ClassRef, DexUnit, Field, Method};

/// A method's name and signature.
#[derive(Clone, Copy)]
pub enum Selector<'a> {
    /// Within one file, comparing indices is enough, and touches no string.
    Id(&'static DexUnit, StringIdx, ProtoIdx),
    /// The signature is like `(I)V`.
    Text(&'a Mutf8, &'a Mutf8),
}

impl<'a> Selector<'a> {
    /// For names with no NUL and no character beyond the basic plane, which read the same in both encodings.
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

    fn has_signature(self, dex: &Dex, proto: ProtoIdx) -> bool {
        let proto = dex.proto(proto);
        let parameters = proto.parameters.iter().map(|ty| dex.descriptor(ty));
        let result = dex.descriptor(proto.return_type);
        match self {
            Selector::Id(unit, _, own) => {
                let (dex, own) = (unit.dex(), unit.dex().proto(own));
                own.parameters
                    .iter()
                    .map(|ty| dex.descriptor(ty))
                    .eq(parameters)
                    && dex.descriptor(own.return_type) == result
            }
            Selector::Text(_, text) => {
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

/// Searches one of a class's two lists of methods, which `unit` defines.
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

/// The order of a dex file's strings. It is that of their bytes, except for NUL, which no name has.
fn compare(a: &Mutf8, b: &Mutf8) -> Ordering {
    a.as_bytes().cmp(b.as_bytes())
}

impl Method {
    pub fn selector(&self) -> Selector<'static> {
        let id = self.dex().method_id(self.index());
        Selector::Id(self.unit(), id.name, id.proto)
    }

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

    pub fn declared_method(self, selector: Selector) -> Option<&'static Method> {
        self.declared_virtual_method(selector)
            .or_else(|| self.declared_direct_method(selector))
    }

    /// The method that a reference through this class or interface means.
    pub fn resolve_method(self, selector: Selector) -> Option<&'static Method> {
        // An interface has only the public methods of `Object`.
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

    /// A method inherited from a superinterface; a default one, if there is a choice.
    pub(crate) fn interface_method(self, selector: Selector) -> Option<&'static Method> {
        let candidates = self.most_specific_methods(selector);
        candidates
            .iter()
            .find(|method| !method.is_abstract())
            .or(candidates.first())
            .copied()
    }

    /// The matching methods of superinterfaces that no other such method overrides.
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

    /// With no `descriptor`, a field of any type.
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

    /// The field that a reference through this class means.
    pub fn resolve_field(self, name: &Mutf8, descriptor: Option<&Mutf8>) -> Option<&'static Field> {
        self.search_fields(|class| class.declared_field(name, descriptor))
    }

    /// As [`ClassRef::resolve_field`], for a reference in `unit`.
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

    fn search_fields(
        self,
        declared: impl Fn(ClassRef) -> Option<&'static Field>,
    ) -> Option<&'static Field> {
        self.ancestry().find_map(|class| {
            let interfaces = class
                .interfaces()
                .iter()
                .flat_map(|direct| [direct].into_iter().chain(direct.all_interfaces()));
            declared(class).or_else(|| {
                interfaces
                    .into_iter()
                    .find_map(|interface| declared(*interface))
            })
        })
    }

    /// A field that the library declares in this class or a superclass. A program's own fields never hide it.
    ///
    /// # Panics
    /// If there is none: the VM and its library are built together.
    #[track_caller]
    pub fn field(self, name: &str) -> &'static Field {
        let declared = |class: ClassRef| class.declared_field(Mutf8::new(name.as_bytes()), None);
        match self.library_ancestor().ancestry().find_map(declared) {
            Some(field) => field,
            None => panic!("{self} has no field {name}"),
        }
    }
}
