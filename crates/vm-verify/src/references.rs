//! Decides how reference types merge where paths meet, and whether a value of one type may be used
//! as another type.
//!
//! A classic bytecode verifier merges two classes into their least common superclass, which means
//! loading both. This one uses *set types* (union types) instead: the merged type is the set of all
//! classes that arrive, and a use of the register checks each member of the set. That is sound
//! because the value belongs to one of the members, and every member must pass.
//!
//! ```text
//!       sget-object v0, circle    # v0 is a Circle.
//!       if-eqz v1, end
//!       sget-object v0, square    # v0 is a Square.
//! end:  return-object v0          # v0 is a Circle or a Square. Both must fit the return type.
//! ```
//!
//! A set that grows beyond [`MAX_MEMBERS`] is *widened*: it is replaced by the common superclass of
//! its members. A widened type only moves up the hierarchy in later merges, so merging terminates.
//!
//! A value *fits* a type if it may be used where that type is expected. Interface types are not
//! enforced: as in ART and the JVM, any reference fits an interface, and `invoke-interface` checks
//! its receiver at run time.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::{Dex, MemberIdx, Mutf8, Mutf8Buf, descriptor};

use crate::descriptors::OBJECT;
use crate::hierarchy::{Hierarchy, MAX_DEPTH};
use crate::rules::Rules;

/// Stands for a common superclass that cannot be determined because a class is missing. No real
/// class can have this descriptor.
const UNKNOWN: &Mutf8 = Mutf8::new(b"L.;");

/// The largest set that is not widened. The limit keeps the time to verify a huge switch linear in
/// its size.
const MAX_MEMBERS: usize = 16;

/// Identifies a reference type in the [`ReferenceTypes`] of one method. Equal types have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RefId(u32);

/// The members of a set type. Each id stands for a [`Reference::Named`].
type Members = SmallVec<[RefId; 4]>;

/// The type of a register that holds an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Reference<'a> {
    /// The class, interface or array type with this descriptor.
    Named(Cow<'a, Mutf8>),
    /// A set type. The value has one of these named types, which are sorted by id.
    OneOf(Members),
    /// A set that grew too large, and was replaced by the common superclass of its members. The id
    /// is that of the superclass. Merging it with any type gives `Object` or another widened type,
    /// never a set.
    Widened(RefId),
}

/// Says whether a value may be used where some type is expected. The variants are ordered from best
/// to worst, so that the answer for a set is the maximum of the answers for its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Yes,
    /// The answer depends on a class that is missing.
    Unknown,
    No,
}

/// The table of the reference types that occur in one method.
pub(crate) struct ReferenceTypes<'a, 'h> {
    pub hierarchy: &'h mut dyn Hierarchy,
    rules: Rules,
    /// The types, indexed by [`RefId`].
    types: Vec<Reference<'a>>,
    /// The inverse of `types`.
    ids: FxHashMap<Reference<'a>, RefId>,
    /// The cached results of [`fit`], by source type and target descriptor.
    fits: FxHashMap<(RefId, &'a Mutf8), Fit>,
}

impl<'a, 'h> ReferenceTypes<'a, 'h> {
    pub fn new(hierarchy: &'h mut dyn Hierarchy, rules: Rules) -> Self {
        ReferenceTypes {
            hierarchy,
            rules,
            types: Vec::new(),
            ids: FxHashMap::default(),
            fits: FxHashMap::default(),
        }
    }

    /// Returns the id of the type with this descriptor.
    pub fn named(&mut self, descriptor: &'a Mutf8) -> RefId {
        self.intern(Reference::Named(Cow::Borrowed(descriptor)))
    }

    /// Returns the id of a type, and adds the type to the table if it is new.
    fn intern(&mut self, reference: Reference<'a>) -> RefId {
        *self.ids.entry(reference).or_insert_with_key(|reference| {
            self.types.push(reference.clone());
            RefId(self.types.len() as u32 - 1)
        })
    }

    /// Returns the named types that a value of type `id` may have.
    fn members(&self, id: RefId) -> Members {
        match &self.types[id.0 as usize] {
            Reference::Named(_) => Members::from_elem(id, 1),
            Reference::OneOf(members) => members.clone(),
            Reference::Widened(class) => Members::from_elem(*class, 1),
        }
    }

    /// Returns the descriptor of a named type, or an empty string for a set or a widened type.
    fn name(&self, id: RefId) -> &Mutf8 {
        name_in(&self.types, id)
    }

    /// Formats a type for an error message.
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

    /// Returns the shorty of an array's elements: the letter of their primitive type, or `L` for
    /// references. Returns `None` if the value might be something other than an array, or if the
    /// members of a set disagree about the shorty.
    pub fn element_shorty(&self, id: RefId) -> Option<u8> {
        let mut shorties = self
            .members(id)
            .into_iter()
            .map(|member| descriptor::component(self.name(member)).map(descriptor::shorty_letter));
        let first = shorties.next()?;
        if shorties.all(|shorty| shorty == first) {
            first
        } else {
            None
        }
    }

    /// Returns the element type of `id`, which must be an array of references.
    pub fn component(&mut self, id: RefId) -> RefId {
        let mut components = Members::new();
        for member in self.members(id) {
            // A descriptor that is borrowed from the dex file need not be copied.
            let component = match &self.types[member.0 as usize] {
                Reference::Named(Cow::Borrowed(name)) => {
                    descriptor::component(name).map(Cow::Borrowed)
                }
                _ => {
                    descriptor::component(self.name(member)).map(|name| Cow::Owned(name.to_owned()))
                }
            };
            let component = component.unwrap_or(Cow::Borrowed(OBJECT));
            components.push(self.intern(Reference::Named(component)));
        }
        self.one_of(components)
    }

    /// Returns the set type of `members`, or the member itself if there is only one.
    fn one_of(&mut self, mut members: Members) -> RefId {
        members.sort_unstable();
        members.dedup();
        if let [only] = members[..] {
            only
        } else {
            self.intern(Reference::OneOf(members))
        }
    }

    /// Returns a type that covers the values of both `a` and `b`.
    pub fn merge(&mut self, a: RefId, b: RefId) -> RefId {
        let mut members = self.members(a);
        members.extend(self.members(b));
        // `Object` covers every other member.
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

        // Widen: replace the members with their common superclass.
        let mut common = self.name(members[0]).to_owned();
        for &member in &members[1..] {
            common = common_superclass(self.hierarchy, &common, name_in(&self.types, member));
        }
        let class = self.intern(Reference::Named(Cow::Owned(common)));
        self.intern(Reference::Widened(class))
    }

    /// Returns whether a value of type `id` may be used where the type `target` is expected.
    pub fn fit(&mut self, id: RefId, target: &'a Mutf8) -> Fit {
        if target == OBJECT || self.name(id) == target {
            return Fit::Yes;
        }

        let verdicts = self.members(id).into_iter().map(|member| {
            let ask = || fit(self.hierarchy, name_in(&self.types, member), target);
            *self.fits.entry((member, target)).or_insert_with(ask)
        });
        let verdict = verdicts.max().unwrap_or(Fit::Yes);
        // The test above lets any reference fit an interface, even as the element of an array. ART
        // is stricter about arrays.
        if verdict == Fit::Yes && target.first() == b'[' && !self.elements_implement(id, target) {
            return Fit::No;
        }
        verdict
    }

    /// Applies ART's rule that an array may be used as an array of an interface only if its element
    /// class implements that interface. Safety does not depend on this rule, so the result is true
    /// whenever the answer is in doubt.
    fn elements_implement(&mut self, id: RefId, target: &Mutf8) -> bool {
        if self.rules == Rules::ClassFile
            || matches!(self.types[id.0 as usize], Reference::Widened(_))
        {
            return true;
        }

        let names: SmallVec<[&Mutf8; 4]> = self
            .members(id)
            .into_iter()
            .map(|member| name_in(&self.types, member))
            .collect();

        // `Rules::Dex` lets an `Object[]` pass, because javac generates such code. Given
        // `<T extends Object & Face>` and `T[][] rows`, each row has the erased type `Object[]`,
        // but javac compiles `for (Face[] row : rows)` without a cast.
        let is_excused =
            |name: &Mutf8| self.rules == Rules::Dex && descriptor::element(name) == OBJECT;
        if names.iter().any(|name| {
            !is_excused(name) && is_assignable(self.hierarchy, name, target) == Some(false)
        }) {
            return false;
        }

        // ART merges arrays of several classes into an array of their common superclass, and
        // rejects the method if that superclass does not implement the interface. Only
        // `Rules::Device` imitates that, and only if every element type is known to be a class.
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

    /// Returns whether `class` is known not to be a subtype of the type `id`. The result is always
    /// false for a set or a widened type.
    pub fn excludes(&mut self, id: RefId, class: &Mutf8) -> bool {
        let Reference::Named(name) = &self.types[id.0 as usize] else {
            return false;
        };
        is_assignable(self.hierarchy, class, name) == Some(false)
    }

    /// Returns whether every value of type `id` is an instance of the class that declares the field
    /// or method `member`.
    pub fn has_member(&mut self, id: RefId, dex: &Dex<'_>, member: MemberIdx) -> bool {
        let Some(class) = self.hierarchy.declaring_class(dex, member) else {
            return false;
        };
        self.members(id)
            .into_iter()
            .all(|member| fit(self.hierarchy, name_in(&self.types, member), &class) == Fit::Yes)
    }

    /// Returns whether `name` is an array type or a class that exists, as opposed to an interface
    /// or a missing class.
    pub fn is_known_class_or_array(&mut self, name: &Mutf8) -> bool {
        name.first() == b'[' || name == OBJECT || self.hierarchy.is_interface(name) == Some(false)
    }
}

/// Does the same as [`ReferenceTypes::name`], but borrows only the list of types, so that the
/// caller can use the hierarchy at the same time.
fn name_in<'t>(types: &'t [Reference<'_>], id: RefId) -> &'t Mutf8 {
    match &types[id.0 as usize] {
        Reference::Named(name) => name,
        Reference::OneOf(_) | Reference::Widened(_) => Mutf8::EMPTY,
    }
}

/// Returns whether a value of the named type `source` may be used where `target` is expected.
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

    // Any reference fits an interface, because `invoke-interface` checks its receiver at run time.
    let is_interface = hierarchy.is_interface(target);
    if is_interface == Some(true) {
        return Fit::Yes;
    }
    // `target` is not `Object`, so neither `Object` nor an array is a subclass of it.
    let is_subclass = if source == OBJECT || source_component.is_some() {
        Some(false)
    } else if source == UNKNOWN {
        None
    } else {
        hierarchy.is_subclass(source, target)
    };
    // If `source` is not a subclass, the answer is `No` only if the class `target` was found. A
    // missing `target` might be an interface, which any reference would fit.
    match (is_subclass, is_interface) {
        (Some(true), _) => Fit::Yes,
        (Some(false), Some(_)) => Fit::No,
        _ => Fit::Unknown,
    }
}

/// Returns whether `source` is a subtype of `target` by the rules of `instance-of`. Unlike [`fit`],
/// this requires that a class really implements an interface. Returns `None` if the answer depends
/// on a missing class.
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
        // Apart from `Object`, these two interfaces are an array's only supertypes that are not
        // arrays.
        (Some(_), None) => {
            Some(target == "Ljava/lang/Cloneable;" || target == "Ljava/io/Serializable;")
        }
        _ if source == UNKNOWN || target == UNKNOWN => None,
        // The types differ, and `source` is not an array. It can be a subtype only if it is a class
        // or interface below `Object`, and `target` is a class or interface too.
        _ if source == OBJECT || source.first() != b'L' || target.first() != b'L' => Some(false),
        _ if hierarchy.is_interface(target)? => hierarchy.implements(source, target),
        _ => hierarchy.is_subclass(source, target),
    }
}

/// Returns the most specific class or array type that covers both `a` and `b`, ignoring interfaces.
/// [`UNKNOWN`] stands in for a class that cannot be determined.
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
            if a == UNKNOWN || b == UNKNOWN {
                return UNKNOWN.to_owned();
            }
            lowest_ancestor(hierarchy, a, b).unwrap_or_else(|| UNKNOWN.to_owned())
        }
        _ => OBJECT.to_owned(),
    }
}

/// Walks up from the class `a` to the first class that is `b` or a superclass of `b`. Returns
/// `None` if a class is missing or the hierarchy is cyclic.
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
