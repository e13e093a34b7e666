//! The classes of a list of dex files, for verifying without a VM.

use rustc_hash::FxHashMap;
use vm_dex::{ClassDef, ClassDefIdx, Dex, MemberIdx, Mutf8, Mutf8Buf};

use crate::Hierarchy;
use crate::members::{declares, owner};
use crate::references::OBJECT;

/// The first definition of a class wins. Threads may share it: the [`Hierarchy`] is `&ClassPath`.
#[derive(Clone, Debug)]
pub struct ClassPath<'a> {
    files: Vec<Dex<'a>>,
    classes: FxHashMap<&'a Mutf8, Definition>,
}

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
        ClassPath { files, classes }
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
        // A longer chain is a cycle, and its classes can no more be loaded than missing ones.
        for _ in 0..self.classes.len() {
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
        for _ in 0..self.classes.len() {
            let (home, def) = self.find(class)?;
            if declares(home, &home.class_data(&def).ok()?, dex, member) {
                return Some(class.to_owned());
            }
            class = home.descriptor(def.superclass?);
        }
        None
    }
}
