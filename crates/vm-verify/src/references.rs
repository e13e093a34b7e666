//! Reference types: how they merge, and which fits where.
//!
//! Where paths meet, a register gets the set of the classes that arrive, not their common superclass. That needs no
//! class loaded, and a use checks each member instead.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::{Dex, MemberIdx, Mutf8, Mutf8Buf, descriptor};

use crate::Rules;
use crate::hierarchy::{Hierarchy, MAX_DEPTH};

pub(crate) const OBJECT: &Mutf8 = Mutf8::new(b"Ljava/lang/Object;");
pub(crate) const THROWABLE: &Mutf8 = Mutf8::new(b"Ljava/lang/Throwable;");
/// The common superclass of classes of which one is missing. No class can have this name.
const UNKNOWN: &Mutf8 = Mutf8::new(b"L.;");

/// Larger sets give way to a common superclass, which keeps the verification of a huge switch linear.
const MAX_MEMBERS: usize = 16;

/// A reference type, interned for one method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RefId(u32);

type Members = SmallVec<[RefId; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Reference<'a> {
    Named(Cow<'a, Mutf8>),
    /// Any of these named types, which are sorted.
    OneOf(Members),
    /// The named superclass that stands for too large a set. It merges upwards only, so that merging ends.
    Widened(RefId),
}

/// Ordered so that the verdict on a set is the worst of its members'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Yes,
    /// A missing class would tell.
    Unknown,
    No,
}

pub(crate) struct References<'a, 'h> {
    pub hierarchy: &'h mut dyn Hierarchy,
    rules: Rules,
    types: Vec<Reference<'a>>,
    ids: FxHashMap<Reference<'a>, RefId>,
    /// The hierarchy's answers, by named type and target.
    fits: FxHashMap<(RefId, &'a Mutf8), Fit>,
}

impl<'a, 'h> References<'a, 'h> {
    pub fn new(hierarchy: &'h mut dyn Hierarchy, rules: Rules) -> Self {
        References {
            hierarchy,
            rules,
            types: Vec::new(),
            ids: FxHashMap::default(),
            fits: FxHashMap::default(),
        }
    }

    pub fn named(&mut self, descriptor: &'a Mutf8) -> RefId {
        self.intern(Reference::Named(Cow::Borrowed(descriptor)))
    }

    fn intern(&mut self, reference: Reference<'a>) -> RefId {
        *self.ids.entry(reference).or_insert_with_key(|reference| {
            self.types.push(reference.clone());
            RefId(self.types.len() as u32 - 1)
        })
    }

    /// The named types that a value may have.
    fn members(&self, id: RefId) -> Members {
        match &self.types[id.0 as usize] {
            Reference::Named(_) => Members::from_elem(id, 1),
            Reference::OneOf(members) => members.clone(),
            Reference::Widened(class) => Members::from_elem(*class, 1),
        }
    }

    /// The descriptor of a named type. A set has none.
    fn name(&self, id: RefId) -> &Mutf8 {
        name_in(&self.types, id)
    }

    pub fn describe(&self, id: RefId) -> String {
        let names = self
            .members(id)
            .into_iter()
            .map(|member| match self.name(member) {
                name if descriptor::element(name) == UNKNOWN => "a missing class".into(),
                name => descriptor::source_form(name),
            });
        names.collect::<Vec<_>>().join(" or ")
    }

    /// The first byte of the descriptor of an array's elements, with `L` for any reference. `None` if the value may be
    /// no array, or an array of different kinds.
    pub fn element_letter(&self, id: RefId) -> Option<u8> {
        let letter =
            |member| descriptor::component(self.name(member)).map(descriptor::shorty_letter);
        self.members(id)
            .into_iter()
            .map(letter)
            .reduce(|a, b| a.filter(|_| a == b))?
    }

    /// The type of the elements of an array of references.
    pub fn component(&mut self, id: RefId) -> RefId {
        let members = self.members(id).into_iter().map(|member| {
            let component = match &self.types[member.0 as usize] {
                Reference::Named(Cow::Borrowed(name)) => {
                    descriptor::component(name).map(Cow::Borrowed)
                }
                _ => {
                    descriptor::component(self.name(member)).map(|name| Cow::Owned(name.to_owned()))
                }
            };
            self.intern(Reference::Named(component.unwrap_or(Cow::Borrowed(OBJECT))))
        });
        let members = members.collect();
        self.one_of(members)
    }

    fn one_of(&mut self, mut members: Members) -> RefId {
        members.sort_unstable();
        members.dedup();
        if let [only] = members[..] {
            only
        } else {
            self.intern(Reference::OneOf(members))
        }
    }

    pub fn merge(&mut self, a: RefId, b: RefId) -> RefId {
        let mut members = self.members(a);
        members.extend(self.members(b));
        if let Some(&object) = members.iter().find(|&&member| self.name(member) == OBJECT) {
            return object;
        }
        members.sort_unstable();
        members.dedup();
        let widened = [a, b]
            .iter()
            .any(|id| matches!(self.types[id.0 as usize], Reference::Widened(_)));
        if !widened && members.len() <= MAX_MEMBERS {
            return self.one_of(members);
        }
        let mut common = self.name(members[0]).to_owned();
        for &member in &members[1..] {
            common = common_superclass(self.hierarchy, &common, name_in(&self.types, member));
        }
        let class = self.intern(Reference::Named(Cow::Owned(common)));
        self.intern(Reference::Widened(class))
    }

    /// Whether a value of type `id` may go where `target` is declared.
    pub fn fit(&mut self, id: RefId, target: &'a Mutf8) -> Fit {
        if target == OBJECT || self.name(id) == target {
            return Fit::Yes;
        }
        let verdicts = self.members(id).into_iter().map(|member| {
            let ask = || fit(self.hierarchy, name_in(&self.types, member), target);
            *self.fits.entry((member, target)).or_insert_with(ask)
        });
        let verdict = verdicts.max().unwrap_or(Fit::Yes);
        if verdict == Fit::Yes && target.first() == b'[' && !self.elements_implement(id, target) {
            return Fit::No;
        }
        verdict
    }

    /// Applies ART's rule that an array passes for an array of an interface only if its elements' class implements
    /// that. Safety does not rest on the rule, so whatever is in doubt passes.
    fn elements_implement(&mut self, id: RefId, target: &Mutf8) -> bool {
        if self.rules == Rules::ClassFile
            || matches!(self.types[id.0 as usize], Reference::Widened(_))
        {
            return true;
        }
        let names: SmallVec<[&Mutf8; 4]> = self
            .members(id)
            .into_iter()
            .map(|it| name_in(&self.types, it))
            .collect();
        // javac passes an `Object[]` where the array's type variable has an interface as a second bound.
        let is_excused =
            |name: &Mutf8| self.rules == Rules::Dex && descriptor::element(name) == OBJECT;
        if names.iter().any(|name| {
            !is_excused(name) && is_assignable(self.hierarchy, name, target) == Some(false)
        }) {
            return false;
        }
        // ART merges arrays of classes into an array of their common superclass, which may lack the interface.
        let mut is_of_class =
            |name: &&Mutf8| self.hierarchy.is_interface(descriptor::element(name)) == Some(false);
        if self.rules != Rules::Device || names.len() == 1 || !names.iter().all(&mut is_of_class) {
            return true;
        }
        let merged = names[1..].iter().fold(names[0].to_owned(), |a, b| {
            common_superclass(self.hierarchy, &a, b)
        });
        is_assignable(self.hierarchy, &merged, target) != Some(false)
    }

    /// Whether `class` is known to be no subtype of the type `id`.
    pub fn excludes(&mut self, id: RefId, class: &Mutf8) -> bool {
        let Reference::Named(name) = &self.types[id.0 as usize] else {
            return false;
        };
        is_assignable(self.hierarchy, class, name) == Some(false)
    }

    /// Whether a value of type `id` is of the class that declares `member`.
    pub fn has_member(&mut self, id: RefId, dex: &Dex<'_>, member: MemberIdx) -> bool {
        let Some(class) = self.hierarchy.declaring_class(dex, member) else {
            return false;
        };
        self.members(id)
            .into_iter()
            .all(|it| fit(self.hierarchy, name_in(&self.types, it), &class) == Fit::Yes)
    }

    pub fn is_known_class_or_array(&mut self, name: &Mutf8) -> bool {
        name.first() == b'[' || name == OBJECT || self.hierarchy.is_interface(name) == Some(false)
    }
}

fn name_in<'t>(types: &'t [Reference<'_>], id: RefId) -> &'t Mutf8 {
    match &types[id.0 as usize] {
        Reference::Named(name) => name,
        Reference::OneOf(_) | Reference::Widened(_) => Mutf8::EMPTY,
    }
}

pub(crate) fn fit(hierarchy: &mut dyn Hierarchy, source: &Mutf8, target: &Mutf8) -> Fit {
    if source == target {
        return Fit::Yes;
    }
    if !descriptor::is_reference(source) || !descriptor::is_reference(target) {
        return Fit::No;
    }
    if target == OBJECT {
        return Fit::Yes;
    }
    let source_component = descriptor::component(source);
    if let Some(target_component) = descriptor::component(target) {
        return source_component.map_or(Fit::No, |component| {
            fit(hierarchy, component, target_component)
        });
    }
    // As in ART and the JVM, anything passes for an interface, and `invoke-interface` checks its receiver.
    let is_interface = hierarchy.is_interface(target);
    if is_interface == Some(true) {
        return Fit::Yes;
    }
    let is_subclass = match source {
        _ if source == OBJECT || source_component.is_some() => Some(false),
        _ if source == UNKNOWN => None,
        _ => hierarchy.is_subclass(source, target),
    };
    match (is_subclass, is_interface) {
        (Some(true), _) => Fit::Yes,
        (Some(false), Some(_)) => Fit::No,
        _ => Fit::Unknown,
    }
}

/// Whether `source` is a subtype of `target` by the rules of `instance-of`, which are strict about interfaces.
pub(crate) fn is_assignable(
    hierarchy: &mut dyn Hierarchy,
    source: &Mutf8,
    target: &Mutf8,
) -> Option<bool> {
    if source == target || target == OBJECT && descriptor::is_reference(source) {
        return Some(true);
    }
    match (descriptor::component(source), descriptor::component(target)) {
        (Some(source), Some(target)) => is_assignable(hierarchy, source, target),
        (Some(_), None) => {
            Some(target == "Ljava/lang/Cloneable;" || target == "Ljava/io/Serializable;")
        }
        _ if source == UNKNOWN || target == UNKNOWN => None,
        _ if source == OBJECT || source.first() != b'L' || target.first() != b'L' => Some(false),
        _ if hierarchy.is_interface(target)? => hierarchy.implements(source, target),
        _ => hierarchy.is_subclass(source, target),
    }
}

fn common_superclass(hierarchy: &mut dyn Hierarchy, a: &Mutf8, b: &Mutf8) -> Mutf8Buf {
    if a == b {
        return a.to_owned();
    }
    match (descriptor::component(a), descriptor::component(b)) {
        (Some(a), Some(b)) if descriptor::is_reference(a) && descriptor::is_reference(b) => {
            let mut array = Mutf8Buf::from("[");
            array.push(&common_superclass(hierarchy, a, b));
            array
        }
        (None, None) if a != OBJECT && b != OBJECT => {
            let known = a != UNKNOWN && b != UNKNOWN;
            known
                .then(|| lowest_ancestor(hierarchy, a, b))
                .flatten()
                .unwrap_or_else(|| UNKNOWN.to_owned())
        }
        _ => OBJECT.to_owned(),
    }
}

fn lowest_ancestor(hierarchy: &mut dyn Hierarchy, a: &Mutf8, b: &Mutf8) -> Option<Mutf8Buf> {
    let mut ancestor = a.to_owned();
    for _ in 0..MAX_DEPTH {
        if *ancestor == *OBJECT || *ancestor == *b || hierarchy.is_subclass(b, &ancestor)? {
            return Some(ancestor);
        }
        ancestor = hierarchy.superclass(&ancestor)?;
    }
    None
}
