//! A class hierarchy that is read straight from a list of dex files, so that code can be verified
//! without a running VM.
//!
//! Classes are named by their descriptors, such as `Ljava/lang/String;`. A class is *missing* if
//! none of the files defines it. A *member* is a field or a method, and a *member reference* is an
//! entry in a dex file's tables that gives the class, name and type of a member.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::{AccessFlags, ClassDef, ClassDefIdx, Dex, MemberIdx, Mutf8, Mutf8Buf};

use crate::descriptors::OBJECT;
use crate::hierarchy::{Hierarchy, MAX_DEPTH};
use crate::members::{Member, compare, owner, sorted_members};

/// An index of the classes in a list of dex files. If several files define a class, the first
/// definition is used.
///
/// [`Hierarchy`] is implemented for `&ClassPath`, so that several threads can share one index.
#[derive(Clone, Debug)]
pub struct ClassPath<'a> {
    files: Vec<Dex<'a>>,
    classes: FxHashMap<&'a Mutf8, Definition>,
    /// The members of each class, indexed by file and then by class definition.
    members: Vec<Vec<LazyMembers>>,
}

/// The sorted members of one class, read on first use. The value is `None` if the class's data is
/// malformed.
type LazyMembers = OnceLock<Option<Box<[Member]>>>;

/// Where a class is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// The file's position in the class path.
    pub file: usize,
    pub class: ClassDefIdx,
}

/// The outcome of a search for a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookup<'a> {
    /// The member is declared by `class`, with these flags.
    Found {
        class: &'a Mutf8,
        flags: AccessFlags,
    },
    /// The member certainly does not exist.
    Absent,
    /// A class that might declare the member is missing or malformed.
    Unknown,
}

/// The superclasses and interfaces of a class, direct and indirect, as far as the class path knows
/// them.
pub(crate) struct Supertypes<'a> {
    /// The descriptor of each supertype, including the missing ones, without duplicates. The class
    /// itself is listed only if it inherits from itself.
    pub names: Vec<&'a Mutf8>,
    /// Whether the class and all its supertypes were found, so that `names` leaves nothing out.
    pub is_complete: bool,
}

impl<'a> ClassPath<'a> {
    /// Indexes the classes of `files`.
    pub fn new(files: impl IntoIterator<Item = Dex<'a>>) -> ClassPath<'a> {
        let files: Vec<Dex<'a>> = files.into_iter().collect();
        let mut classes = FxHashMap::default();
        classes.reserve(files.iter().map(|dex| dex.class_count() as usize).sum());

        for (file, dex) in files.iter().enumerate() {
            for (class, def) in dex.class_defs() {
                classes
                    .entry(dex.descriptor(def.class))
                    .or_insert(Definition { file, class });
            }
        }

        let members = files
            .iter()
            .map(|dex| vec![OnceLock::new(); dex.class_count() as usize])
            .collect();
        ClassPath {
            files,
            classes,
            members,
        }
    }

    pub fn files(&self) -> &[Dex<'a>] {
        &self.files
    }

    /// Returns where the class with this descriptor is defined, or `None` if it is missing.
    pub fn definition(&self, class: &Mutf8) -> Option<Definition> {
        self.classes.get(class).copied()
    }

    /// Returns the definition of a class, together with the file that holds it.
    pub(crate) fn find(&self, class: &Mutf8) -> Option<(&Dex<'a>, ClassDef<'a>)> {
        let Definition { file, class } = self.definition(class)?;
        Some((&self.files[file], self.files[file].class_def(class)))
    }

    /// Returns the access flags of a class, or `None` if it is missing.
    pub(crate) fn flags(&self, class: &Mutf8) -> Option<AccessFlags> {
        self.find(class).map(|(_, def)| def.access)
    }

    /// Checks whether `class` itself declares a field or method with the same name and type as
    /// `member`, which is a member reference in `dex`. That file need not be the one that defines
    /// `class`.
    pub(crate) fn declared(&self, class: &Mutf8, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'a> {
        let Some((&name, &Definition { file, class })) = self.classes.get_key_value(class) else {
            return Lookup::Unknown;
        };

        let home = &self.files[file];
        let Some(members) =
            self.members[file][class.index()].get_or_init(|| sorted_members(home, class))
        else {
            return Lookup::Unknown;
        };
        match members.binary_search_by(|own| compare((home, own.index), (dex, member))) {
            Ok(position) => Lookup::Found {
                class: name,
                flags: members[position].flags,
            },
            Err(_) => Lookup::Absent,
        }
    }

    /// Iterates over a class and then its superclasses, up to `Object` or the first missing class.
    /// The iteration ends even if the classes form a cycle.
    pub(crate) fn ancestry<'c>(&self, class: &'c Mutf8) -> impl Iterator<Item = &'c Mutf8>
    where
        'a: 'c,
    {
        std::iter::successors(Some(class), |class| self.parent(class)).take(MAX_DEPTH)
    }

    /// Collects all supertypes of `class` by a breadth-first search, in which the list of names
    /// also serves as the queue. `visited` counts the names that have been taken from that queue.
    pub(crate) fn supertypes(&self, class: &Mutf8) -> Supertypes<'a> {
        let mut supertypes = Supertypes {
            names: Vec::new(),
            is_complete: true,
        };
        let mut seen = FxHashSet::default();
        let mut next = Some(class);
        let mut visited = 0;
        while let Some(class) = next {
            match self.find(class) {
                Some((dex, def)) if visited < MAX_DEPTH => {
                    let direct = def
                        .interfaces
                        .iter()
                        .chain(def.superclass)
                        .map(|ty| dex.descriptor(ty));
                    supertypes
                        .names
                        .extend(direct.filter(|&name| seen.insert(name)));
                }
                // The class is missing, or the search has reached its limit, so the class's own
                // supertypes stay unknown. Only `Object` is known to have none.
                _ => supertypes.is_complete &= class == OBJECT,
            }
            next = supertypes.names.get(visited).copied();
            visited += 1;
        }
        supertypes
    }

    /// Returns the direct superclass, or `None` if `class` is missing or has none.
    fn parent(&self, class: &Mutf8) -> Option<&'a Mutf8> {
        let (dex, def) = self.find(class)?;
        def.superclass.map(|ty| dex.descriptor(ty))
    }

    /// Searches for a member in the class that the reference `member` names, and then in the
    /// superclasses of that class. A missing class ends the search with [`Lookup::Unknown`].
    pub(crate) fn find_in_ancestry(&self, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'a> {
        let named = dex.descriptor(owner(dex, member));
        let mut lookups = self
            .ancestry(named)
            .map(|class| self.declared(class, dex, member));
        lookups
            .find(|&lookup| lookup != Lookup::Absent)
            .unwrap_or(Lookup::Absent)
    }
}

impl Hierarchy for &ClassPath<'_> {
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool> {
        self.flags(class).map(AccessFlags::is_interface)
    }

    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool> {
        // Walk up the superclasses until `ancestor` or `Object` appears. If neither does, a
        // superclass is missing or the superclasses form a cycle. The class cannot be loaded in
        // either case, and the answer is unknown.
        let end = self
            .ancestry(class)
            .skip(1)
            .find(|&above| above == ancestor || above == OBJECT)?;
        Some(end == ancestor)
    }

    fn implements(&mut self, class: &Mutf8, interface: &Mutf8) -> Option<bool> {
        let supertypes = self.supertypes(class);
        if supertypes.names.contains(&interface) {
            Some(true)
        } else if supertypes.is_complete {
            Some(false)
        } else {
            None
        }
    }

    fn superclass(&mut self, class: &Mutf8) -> Option<Mutf8Buf> {
        self.parent(class).map(Mutf8::to_owned)
    }

    fn declaring_class(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<Mutf8Buf> {
        let Lookup::Found { class, .. } = self.find_in_ancestry(dex, member) else {
            return None;
        };
        Some(class.to_owned())
    }

    fn own_member(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<AccessFlags> {
        let Lookup::Found { flags, .. } =
            self.declared(dex.descriptor(owner(dex, member)), dex, member)
        else {
            return None;
        };
        Some(flags)
    }
}
