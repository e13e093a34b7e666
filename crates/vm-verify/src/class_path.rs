//! The classes of a list of dex files, for verifying without a VM.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::{AccessFlags, ClassDef, ClassDefIdx, Dex, MemberIdx, Mutf8, Mutf8Buf};

use crate::hierarchy::{Hierarchy, MAX_DEPTH};
use crate::members::{Member, compare, owner, sorted_members};
use crate::references::OBJECT;

/// The first definition of a class wins. Threads may share it: the [`Hierarchy`] is `&ClassPath`.
#[derive(Clone, Debug)]
pub struct ClassPath<'a> {
    files: Vec<Dex<'a>>,
    classes: FxHashMap<&'a Mutf8, Definition>,
    /// For each class of each file.
    members: Vec<Vec<LazyMembers>>,
}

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
    Found {
        class: &'a Mutf8,
        flags: AccessFlags,
    },
    Lacking,
    /// A class that might have it is missing, or is junk.
    Unknown,
}

/// The supertypes of a class, as far as they are on the path.
pub(crate) struct Supertypes<'a> {
    /// Each one once, the missing ones too. The class itself is among them only if it is in a cycle.
    pub names: Vec<&'a Mutf8>,
    pub is_complete: bool,
}

impl<'a> ClassPath<'a> {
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

    pub fn definition(&self, class: &Mutf8) -> Option<Definition> {
        self.classes.get(class).copied()
    }

    pub(crate) fn find(&self, class: &Mutf8) -> Option<(&Dex<'a>, ClassDef<'a>)> {
        let Definition { file, class } = self.definition(class)?;
        Some((&self.files[file], self.files[file].class_def(class)))
    }

    pub(crate) fn flags(&self, class: &Mutf8) -> Option<AccessFlags> {
        self.find(class).map(|(_, def)| def.access)
    }

    /// Looks among the members that `class` declares for one with the name and type that `member` of `dex` has.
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
            Err(_) => Lookup::Lacking,
        }
    }

    /// A class and its superclasses, up to `Object` or the first missing one. It ends even if they form a cycle.
    pub(crate) fn ancestry<'c>(&self, class: &'c Mutf8) -> impl Iterator<Item = &'c Mutf8>
    where
        'a: 'c,
    {
        std::iter::successors(Some(class), |class| self.parent(class)).take(MAX_DEPTH)
    }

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
                _ => supertypes.is_complete &= class == OBJECT,
            }
            next = supertypes.names.get(visited).copied();
            visited += 1;
        }
        supertypes
    }

    fn parent(&self, class: &Mutf8) -> Option<&'a Mutf8> {
        let (dex, def) = self.find(class)?;
        def.superclass.map(|ty| dex.descriptor(ty))
    }

    /// Looks for a member in the class that the reference names, and then in its superclasses.
    pub(crate) fn find_in_ancestry(&self, dex: &Dex<'_>, member: MemberIdx) -> Lookup<'a> {
        let named = dex.descriptor(owner(dex, member));
        let mut lookups = self
            .ancestry(named)
            .map(|class| self.declared(class, dex, member));
        lookups
            .find(|&lookup| lookup != Lookup::Lacking)
            .unwrap_or(Lookup::Lacking)
    }
}

impl Hierarchy for &ClassPath<'_> {
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool> {
        self.flags(class).map(AccessFlags::is_interface)
    }

    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool> {
        // The classes of a chain that is cut short can no more be loaded than missing ones.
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
        } else {
            supertypes.is_complete.then_some(false)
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
