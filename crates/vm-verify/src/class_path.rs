//! The classes of a list of dex files, for verifying without a VM.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use vm_dex::{ClassDef, ClassDefIdx, Dex, MemberIdx, Mutf8, Mutf8Buf};

use crate::hierarchy::{Hierarchy, MAX_DEPTH};
use crate::members::{compare, owner, sorted_members};
use crate::references::OBJECT;

/// The first definition of a class wins. Threads may share it: the [`Hierarchy`] is `&ClassPath`.
#[derive(Clone, Debug)]
pub struct ClassPath<'a> {
    files: Vec<Dex<'a>>,
    classes: FxHashMap<&'a Mutf8, Definition>,
    /// For each class of each file.
    members: Vec<Vec<LazyMembers>>,
}

type LazyMembers = OnceLock<Option<Box<[MemberIdx]>>>;

/// Where a class is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// The file's position in the class path.
    pub file: usize,
    pub class: ClassDefIdx,
}

impl<'a> ClassPath<'a> {
    pub fn new(files: impl IntoIterator<Item = Dex<'a>>) -> ClassPath<'a> {
        let files: Vec<Dex<'a>> = files.into_iter().collect();
        let mut classes = FxHashMap::default();
        classes.reserve(files.iter().map(|dex| dex.class_count() as usize).sum());
        for (file, dex) in files.iter().enumerate() {
            for (class, def) in dex.class_defs() {
                classes.entry(dex.descriptor(def.class)).or_insert(Definition { file, class });
            }
        }
        let members = files.iter().map(|dex| vec![OnceLock::new(); dex.class_count() as usize]).collect();
        ClassPath { files, classes, members }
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

    /// Whether a class has a member with the name and type that `member` of `dex` has. `None` if the class is junk.
    pub(crate) fn declares(
        &self,
        Definition { file, class }: Definition,
        dex: &Dex<'_>,
        member: MemberIdx,
    ) -> Option<bool> {
        let home = &self.files[file];
        let members = self.members[file][class.index()].get_or_init(|| sorted_members(home, class)).as_ref()?;
        Some(members.binary_search_by(|&own| compare((home, own), (dex, member))).is_ok())
    }

    fn parent(&self, class: &Mutf8) -> Option<&'a Mutf8> {
        let (dex, def) = self.find(class)?;
        def.superclass.map(|ty| dex.descriptor(ty))
    }
}

impl Hierarchy for &ClassPath<'_> {
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool> {
        self.find(class).map(|(_, def)| def.access.is_interface())
    }

    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool> {
        let mut current = class;
        // The classes of a longer chain can no more be loaded than missing ones.
        for _ in 0..MAX_DEPTH {
            current = self.parent(current)?;
            if current == ancestor || current == OBJECT {
                return Some(current == ancestor);
            }
        }
        None
    }

    fn superclass(&mut self, class: &Mutf8) -> Option<Mutf8Buf> {
        self.parent(class).map(Mutf8::to_owned)
    }

    fn declaring_class(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<Mutf8Buf> {
        let mut class = dex.descriptor(owner(dex, member));
        for _ in 0..MAX_DEPTH {
            if self.declares(self.definition(class)?, dex, member)? {
                return Some(class.to_owned());
            }
            class = self.parent(class)?;
        }
        None
    }
}
