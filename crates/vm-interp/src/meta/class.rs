//! The record of a class, and [`ClassRef`], through which all code refers to it.
//!
//! A record is complete when it is made: its supertypes are loaded, and its fields and vtable are
//! laid out. After that it changes only through atomics.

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

/// The record of a class, an interface, an array type or a primitive type. It lies in the metadata
/// arena, and the header of each instance holds its id.
#[repr(C)]
pub struct Class {
    /// The size of an instance and the offsets of its references. The collector expects this field
    /// at the start of the record.
    pub(crate) shape: Shape,
    pub(super) supertypes: Supertypes,
    /// The type of an array's items. It is `None` if this is not an array type.
    pub(crate) component: Option<ClassRef>,
    pub(super) vtable: Slice<&'static Method>,
    pub(crate) implementations: ImplementationCache,
    pub(crate) init: Initialization,
    /// The class's `java.lang.Class` object. The slot is empty until the object is first needed.
    pub(crate) mirror: RootSlot,
    pub(crate) flags: AccessFlags,
    pub(crate) visibility: Visibility,
    pub(crate) descriptor: &'static Mutf8,
    pub(crate) loader: &'static Loader,
    /// The dex file that defines the class, and the index of the definition in that file. Array and
    /// primitive types have none.
    pub(super) source: Option<(&'static DexUnit, ClassDefIdx)>,
    pub(crate) superclass: Option<ClassRef>,
    pub(crate) interfaces: &'static [ClassRef],
    pub(crate) members: Members,
    /// The class of arrays of this type, once it has been made.
    pub(super) array: OnceLock<ClassRef>,
    /// The host of this class's *nest*, once it is known. A nest is a set of classes that may use
    /// each other's private members.
    pub(crate) nest_host: OnceLock<ClassRef>,
}

/// The fields and methods that a class declares. Within each kind of member, they are in the dex
/// file's order: by name, and then by type.
#[derive(Default)]
pub(crate) struct Members {
    /// The static fields, followed by the instance fields.
    pub(super) fields: &'static [Field],
    /// How many of the fields are static.
    pub(super) static_fields: usize,
    pub(crate) statics: Statics,
    /// The direct methods, followed by the virtual methods.
    pub(super) methods: &'static [Method],
    /// How many of the methods are direct.
    pub(super) direct_methods: usize,
}

/// A reference to a loaded class. Two references are equal if they refer to the same class.
///
/// A class lives as long as its VM. All code reaches classes through this type, so that support for
/// unloading classes would have one place to change.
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
    /// `id` must come from [`ClassRef::id`], or from the header of a live object, in the VM that
    /// owns `memory`.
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

    /// Returns the type in its short form, in which all reference types are alike.
    #[inline]
    pub fn shorty(self) -> Shorty {
        Shorty::of(self.descriptor)
    }

    /// Returns the name as `Class.getName` does, such as `java.lang.String` or `[I`.
    pub fn name(self) -> String {
        let element = self.element_type();
        match self.component {
            None => self.to_string(),
            Some(_) if element.is_primitive() => self.descriptor.to_string(),
            Some(_) => format!(
                "{}L{element};",
                "[".repeat(descriptor::dimensions(self.descriptor))
            ),
        }
    }

    /// Returns the flags in the class's definition. The modifiers that a nested class has in the
    /// source code are in an annotation instead.
    pub fn flags(self) -> AccessFlags {
        self.flags
    }

    /// Returns the defining loader. An array type has the loader of its element type.
    pub fn loader(self) -> &'static Loader {
        self.loader
    }

    /// Returns the dex file that defines the class, or `None` for an array or a primitive type.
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

    /// Returns the superclass. For an interface or an array type, that is `Object`.
    pub fn superclass(self) -> Option<ClassRef> {
        self.superclass
    }

    /// Returns this class and then its superclasses, ending with `Object`.
    pub fn ancestry(self) -> impl Iterator<Item = ClassRef> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// Returns the direct superinterfaces, in the order of their declaration.
    pub fn interfaces(self) -> &'static [ClassRef] {
        self.interfaces
    }

    /// Returns the type of this array's items, such as `int[]` for `int[][]`, or `None` if this is
    /// not an array type.
    #[inline(always)]
    pub fn component(self) -> Option<ClassRef> {
        self.component
    }

    /// Returns the innermost type of an array, such as `int` for `int[][]`. Any other type is
    /// returned as it is.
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

    /// Returns whether this is a primitive type or `void`.
    #[inline]
    pub fn is_primitive(self) -> bool {
        self.descriptor.len() == 1
    }

    #[inline]
    pub fn is_interface(self) -> bool {
        self.flags.is_interface()
    }

    /// Returns whether no class can extend this one. An interface can be implemented even if its
    /// dex file flags it as final.
    pub fn is_final(self) -> bool {
        self.flags.contains(AccessFlags::FINAL) && !self.is_interface()
    }

    /// Returns whether no other type can be a subtype of this one. That is true of final classes,
    /// primitive types, and arrays of either.
    pub fn has_no_subtypes(self) -> bool {
        self.component.map_or(
            self.is_final() || self.is_primitive(),
            ClassRef::has_no_subtypes,
        )
    }

    /// Returns whether this is a hidden class, as `Class.isHidden` does.
    pub fn is_hidden(self) -> bool {
        self.visibility == Visibility::Hidden
    }

    /// Returns whether this class belongs to the class library, whose code the VM trusts.
    pub fn is_boot(self) -> bool {
        self.loader.is_boot()
    }

    /// Returns whether this is the class library's class of this name, such as `java/lang/Object`.
    pub fn is_boot_class(self, name: &str) -> bool {
        matches!(self.descriptor.as_bytes(), [b'L', own @ .., b';'] if own == name.as_bytes())
            && self.is_boot()
    }

    /// Returns this class if it belongs to the class library, or else its nearest superclass that
    /// does.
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

    /// Returns the static methods, private methods and constructors that this class declares.
    pub fn direct_methods(self) -> &'static [Method] {
        &self.members.methods[..self.members.direct_methods]
    }

    pub fn virtual_methods(self) -> &'static [Method] {
        &self.members.methods[self.members.direct_methods..]
    }
}

/// Formats the type as in Java source, such as `java.lang.Object[]`. The name of a hidden class
/// ends in its id.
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

/// Implements equality and hashing by the address of a record, and `Debug` through `Display`.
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

/// A pointer from a field or a method to the class that declares it.
///
/// Members are made before the record of their class is written, so this cannot be a Rust
/// reference. `ClassBuilder` must not call [`Owner::get`] until it has written that record, and
/// must not pass a new member to any code that would call it.
#[derive(Clone, Copy)]
pub(super) struct Owner(pub NonNull<Class>);

// SAFETY: an `Owner` gives only shared access to a `Class`, as a `ClassRef` does, and a `Class`
// changes only through atomics.
unsafe impl Sync for Owner {}
// SAFETY: the `Class` is never freed and belongs to no particular thread.
unsafe impl Send for Owner {}

impl Owner {
    #[inline(always)]
    pub fn get(self) -> ClassRef {
        // SAFETY: a member is asked for its class only after `ClassBuilder` has written the class's
        // record, and the arena never frees that record.
        ClassRef(unsafe { self.0.as_ref() })
    }
}

/// Whether a class can be found by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// The defining loader knows the class by its name.
    Named,
    /// No loader finds the class by name. Only code in the same dex file does.
    Unlisted,
    /// The class is unlisted, and Java code sees it as a hidden class: `isHidden` returns true, and
    /// its name ends in a unique number.
    Hidden,
}
