//! The record of a class. A class is loaded and linked in a single step, and after that it changes
//! only through atomics.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::OnceLock;

use vm_dex::{AccessFlags, ClassDef, ClassDefIdx, Mutf8, Shorty, descriptor};
use vm_heap::{Memory, RootSlot, Shape};

use super::layout::Statics;
use super::select::ImplementationCache;
use super::subtype::Supertypes;
use crate::meta::{ClassId, DexUnit, Field, Initialization, Loader, Method, Slice};

/// A record in the metadata arena. An object's header holds its id.
#[repr(C)]
pub struct Class {
    /// First, for that is where the heap looks.
    pub(crate) shape: Shape,
    pub(super) supertypes: Supertypes,
    pub(crate) component: Option<ClassRef>,
    pub(super) vtable: Slice<&'static Method>,
    pub(crate) implementations: ImplementationCache,
    pub(crate) init: Initialization,
    pub(crate) mirror: RootSlot,
    pub(crate) flags: AccessFlags,
    pub(crate) visibility: Visibility,
    pub(crate) descriptor: &'static Mutf8,
    pub(crate) loader: &'static Loader,
    /// `None` for an array or a primitive type.
    pub(super) source: Option<(&'static DexUnit, ClassDefIdx)>,
    pub(crate) superclass: Option<ClassRef>,
    pub(crate) interfaces: &'static [ClassRef],
    pub(crate) members: Members,
    pub(super) array: OnceLock<ClassRef>,
    pub(crate) nest_host: OnceLock<ClassRef>,
}

/// Each list is in the dex file's order: by name, then by type.
#[derive(Default)]
pub(crate) struct Members {
    /// The static ones first.
    pub(super) fields: &'static [Field],
    pub(super) static_fields: usize,
    pub(crate) statics: Statics,
    /// The direct ones first.
    pub(super) methods: &'static [Method],
    pub(super) direct_methods: usize,
}

/// A loaded class. Two are equal if they are the same class.
///
/// Today a class lives as long as its VM. All code reaches classes through this type, so that
/// unloading them has one place to change.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ClassRef(pub(super) &'static Class);

impl Deref for ClassRef {
    type Target = Class;

    #[inline(always)]
    fn deref(&self) -> &Class {
        self.0
    }
}

impl ClassRef {
    /// Returns the class with this id.
    ///
    /// # Safety
    /// `id` must come from [`ClassRef::id`], or from the header of a live object, in this memory.
    #[inline(always)]
    pub unsafe fn from_id(memory: Memory, id: ClassId) -> ClassRef {
        // SAFETY: the caller has promised that the record of a class lies at this offset.
        let class = ClassRef(unsafe { &*memory.metadata(id.bits()).cast() });
        debug_assert!(class.id() == id, "{id:?} names no class");
        class
    }

    /// Returns the address of the record, for compiled code to read its fields.
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.0).expose_provenance()
    }

    #[inline(always)]
    pub fn id(self) -> ClassId {
        self.supertypes.id
    }

    #[inline(always)]
    pub fn shape(self) -> &'static Shape {
        &self.0.shape
    }

    pub fn descriptor(self) -> &'static Mutf8 {
        self.descriptor
    }

    /// The type in its short form.
    #[inline]
    pub fn shorty(self) -> Shorty {
        Shorty::of(self.descriptor)
    }

    /// As `Class.getName` has it.
    pub fn name(self) -> String {
        let element = self
            .component
            .map_or(self, |component| component.element_type());
        match self.component {
            None => self.to_string(),
            Some(_) if element.is_primitive() => self.descriptor.to_string(),
            Some(_) => format!(
                "{}L{element};",
                "[".repeat(descriptor::dimensions(self.descriptor))
            ),
        }
    }

    /// As in the class's definition. A nested class has its modifiers in an annotation.
    pub fn flags(self) -> AccessFlags {
        self.flags
    }

    /// The defining loader; for an array, its element type's.
    pub fn loader(self) -> &'static Loader {
        self.loader
    }

    /// `None` for an array or a primitive type.
    pub fn unit(self) -> Option<&'static DexUnit> {
        self.source.map(|(unit, _)| unit)
    }

    pub fn definition(self) -> Option<(&'static DexUnit, ClassDef<'static>)> {
        self.source
            .map(|(unit, index)| (unit, unit.dex().class_def(index)))
    }

    pub fn source_file(self) -> Option<&'static Mutf8> {
        self.definition()
            .and_then(|(unit, def)| Some(unit.dex().string(def.source_file?)))
    }

    /// `Object` for an interface too.
    pub fn superclass(self) -> Option<ClassRef> {
        self.superclass
    }

    /// This class, then its superclasses.
    pub fn ancestry(self) -> impl Iterator<Item = ClassRef> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// Those that the class names itself.
    pub fn interfaces(self) -> &'static [ClassRef] {
        self.interfaces
    }

    #[inline(always)]
    pub fn component(self) -> Option<ClassRef> {
        self.component
    }

    /// The type that remains when all of an array type's dimensions are removed. Any other type is its own.
    pub(crate) fn element_type(self) -> ClassRef {
        self.component.map_or(self, ClassRef::element_type)
    }

    #[inline(always)]
    pub fn vtable(self) -> &'static [&'static Method] {
        self.vtable.whole()
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.component.is_some()
    }

    /// `void` counts.
    #[inline]
    pub fn is_primitive(self) -> bool {
        self.descriptor.len() == 1
    }

    #[inline]
    pub fn is_interface(self) -> bool {
        self.flags.is_interface()
    }

    /// Whether no class can extend this one. An interface can be implemented even if its file flags it as final.
    pub fn is_final(self) -> bool {
        self.flags.contains(AccessFlags::FINAL) && !self.is_interface()
    }

    /// Whether every instance of this type has exactly this class.
    pub fn has_no_subtypes(self) -> bool {
        self.component.map_or(
            self.is_final() || self.is_primitive(),
            ClassRef::has_no_subtypes,
        )
    }

    /// No loader finds it by name.
    pub fn is_hidden(self) -> bool {
        self.visibility == Visibility::Hidden
    }

    /// Whether it is the library's, and so trusted.
    pub fn is_boot(self) -> bool {
        self.loader.is_boot()
    }

    /// Whether it is the library's class with a name like `java/lang/Object`.
    pub fn is_boot_class(self, name: &str) -> bool {
        matches!(self.descriptor.as_bytes(), [b'L', own @ .., b';'] if own == name.as_bytes())
            && self.is_boot()
    }

    /// The nearest of this class and its superclasses that is the library's.
    pub fn library_ancestor(self) -> ClassRef {
        self.ancestry()
            .find(|class| class.is_boot())
            .unwrap_or(self)
    }

    pub fn fields(self) -> &'static [Field] {
        self.members.fields
    }

    pub fn static_fields(self) -> &'static [Field] {
        &self.members.fields[..self.members.static_fields]
    }

    pub fn instance_fields(self) -> &'static [Field] {
        &self.members.fields[self.members.static_fields..]
    }

    pub fn methods(self) -> &'static [Method] {
        self.members.methods
    }

    /// Static and private methods, and constructors.
    pub fn direct_methods(self) -> &'static [Method] {
        &self.members.methods[..self.members.direct_methods]
    }

    pub fn virtual_methods(self) -> &'static [Method] {
        &self.members.methods[self.members.direct_methods..]
    }
}

/// The source form: `java.lang.Object[]`.
impl fmt::Display for ClassRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.component {
            Some(component) => write!(f, "{component}[]"),
            None if self.is_hidden() => write!(
                f,
                "{}/{:#018x}",
                descriptor::source_form(self.descriptor),
                self.id().bits()
            ),
            None => f.write_str(&descriptor::source_form(self.descriptor)),
        }
    }
}

/// Classes, fields and methods are equal only to themselves.
macro_rules! by_identity {
    ($($type:ty: $record:ty),*) => {$(
        impl PartialEq for $type {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                let (this, other): (&$record, &$record) = (self, other);
                std::ptr::eq(this, other)
            }
        }

        impl Eq for $type {}

        impl Hash for $type {
            fn hash<H: Hasher>(&self, state: &mut H) {
                let record: &$record = self;
                std::ptr::hash(record, state);
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

by_identity!(ClassRef: Class, Field: Field, Method: Method);

/// The class of a member. Members are made before their class is written, and used only afterwards.
#[derive(Clone, Copy)]
pub(super) struct Owner(pub NonNull<Class>);

// SAFETY: it stands for a `ClassRef`.
unsafe impl Sync for Owner {}
// SAFETY: as above.
unsafe impl Send for Owner {}

impl Owner {
    #[inline(always)]
    pub fn get(self) -> ClassRef {
        // SAFETY: see the type.
        ClassRef(unsafe { self.0.as_ref() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// The defining loader knows the class by its name.
    Named,
    /// No loader finds the class by name; only its own file does.
    Unlisted,
    /// As `Unlisted`, and it is a hidden class to Java code: `isHidden` is true, and its name ends in a unique number.
    Hidden,
}
