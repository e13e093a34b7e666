//! Classes. One is loaded and linked in a single step, is never unloaded, and after that changes only through atomics.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Finding | `loader`, `unit`, `constraints` |
//! | Building | `define`, `layout`, `vtable`, `subtype`, `array` |
//! | Members | `field`, `method`, `lookup` (by name), `select` (by receiver), `resolve` (for an instruction), `access` |
//! | First use | `mirror`, `init`, `verify` |

mod access;
pub(crate) mod array;
mod constraints;
mod convention;
mod define;
mod field;
mod init;
mod layout;
mod loader;
mod lookup;
mod method;
mod mirror;
pub(crate) mod offsets;
mod resolve;
mod select;
mod subtype;
mod unit;
mod verify;
mod vtable;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;
use std::sync::OnceLock;

use parking_lot::Mutex;
use vm_dex::{AccessFlags, ClassDef, ClassDefIdx, Mutf8, descriptor};
use vm_heap::{Memory, RootSlot, Shape};

pub(crate) use self::define::Defining;
pub use self::define::Visibility;
pub use self::field::Field;
pub use self::init::InitState;
pub use self::loader::{ClassSource, Definition, Loader};
pub use self::lookup::Selector;
pub use self::method::Method;
pub use self::unit::{DexFile, DexUnit};
use crate::compiler::layout::Slice;
use crate::{Env, Result, Vm, errors};

/// A record in the metadata arena. An object's header holds its word.
#[repr(C)]
pub struct Class {
    /// First, for that is where the heap looks.
    shape: Shape,
    supertypes: subtype::Supertypes,
    component: Option<&'static Class>,
    vtable: Slice<&'static Method>,
    implementations: select::ImplementationCache,
    init: init::Initialization,
    mirror: RootSlot,
    flags: AccessFlags,
    visibility: Visibility,
    descriptor: &'static Mutf8,
    loader: &'static Loader,
    /// `None` for an array or a primitive type.
    source: Option<(&'static DexUnit, ClassDefIdx)>,
    superclass: Option<&'static Class>,
    interfaces: &'static [&'static Class],
    members: Members,
    array: OnceLock<&'static Class>,
    nest_host: OnceLock<&'static Class>,
}

/// Each list is in the dex file's order: by name, then by type.
#[derive(Default)]
struct Members {
    /// The static ones first.
    fields: &'static [Field],
    static_fields: usize,
    statics: layout::Statics,
    /// The direct ones first.
    methods: &'static [Method],
    direct_methods: usize,
}

impl Class {
    /// # Safety
    /// `word` must come from [`Class::word`], or from the header of a live object.
    #[inline(always)]
    pub unsafe fn from_word(memory: Memory, word: u32) -> &'static Class {
        // SAFETY: by the contract.
        unsafe { &*memory.metadata(word).cast() }
    }

    #[inline(always)]
    pub fn word(&self) -> u32 {
        self.supertypes.word
    }

    #[inline(always)]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn descriptor(&self) -> &'static Mutf8 {
        self.descriptor
    }

    /// The type's letter in a shorty.
    #[inline]
    pub fn letter(&self) -> u8 {
        descriptor::shorty_letter(self.descriptor)
    }

    /// As `Class.getName` has it.
    pub fn name(&self) -> String {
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
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    /// The defining loader; for an array, its element type's.
    pub fn loader(&self) -> &'static Loader {
        self.loader
    }

    /// `None` for an array or a primitive type.
    pub fn unit(&self) -> Option<&'static DexUnit> {
        self.source.map(|(unit, _)| unit)
    }

    pub fn definition(&self) -> Option<(&'static DexUnit, ClassDef<'static>)> {
        self.source
            .map(|(unit, index)| (unit, unit.dex().class_def(index)))
    }

    pub fn source_file(&self) -> Option<&'static Mutf8> {
        self.definition()
            .and_then(|(unit, def)| Some(unit.dex().string(def.source_file?)))
    }

    /// `Object` for an interface too.
    pub fn superclass(&self) -> Option<&'static Class> {
        self.superclass
    }

    /// This class, then its superclasses.
    pub fn ancestry(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// Those that the class names itself.
    pub fn interfaces(&self) -> &'static [&'static Class] {
        self.interfaces
    }

    #[inline(always)]
    pub fn component(&self) -> Option<&'static Class> {
        self.component
    }

    /// The type that remains when all of an array type's dimensions are removed. Any other type is its own.
    pub fn element_type(&'static self) -> &'static Class {
        self.component.map_or(self, Class::element_type)
    }

    #[inline(always)]
    pub fn vtable(&self) -> &'static [&'static Method] {
        self.vtable.whole()
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    /// `void` counts.
    #[inline]
    pub fn is_primitive(&self) -> bool {
        self.descriptor.len() == 1
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.flags.is_interface()
    }

    /// Whether no class can extend this one. An interface can be implemented even if its file flags it as final.
    pub fn is_final(&self) -> bool {
        self.flags.contains(AccessFlags::FINAL) && !self.is_interface()
    }

    /// Whether every instance of this type has exactly this class.
    pub fn has_no_subtypes(&self) -> bool {
        self.component.map_or(
            self.is_final() || self.is_primitive(),
            Class::has_no_subtypes,
        )
    }

    /// No loader finds it by name.
    pub fn is_hidden(&self) -> bool {
        self.visibility == Visibility::Hidden
    }

    /// Whether it is the library's, and so trusted.
    pub fn is_boot(&self) -> bool {
        self.loader.is_boot()
    }

    /// Whether it is the library's class with a name like `java/lang/Object`.
    pub fn is_boot_class(&self, name: &str) -> bool {
        matches!(self.descriptor.as_bytes(), [b'L', own @ .., b';'] if own == name.as_bytes())
            && self.is_boot()
    }

    /// The nearest of this class and its superclasses that is the library's.
    pub fn library_ancestor(&'static self) -> &'static Class {
        self.ancestry()
            .find(|class| class.is_boot())
            .unwrap_or(self)
    }

    pub fn fields(&self) -> &'static [Field] {
        self.members.fields
    }

    pub fn static_fields(&self) -> &'static [Field] {
        &self.members.fields[..self.members.static_fields]
    }

    pub fn instance_fields(&self) -> &'static [Field] {
        &self.members.fields[self.members.static_fields..]
    }

    pub fn methods(&self) -> &'static [Method] {
        self.members.methods
    }

    /// Static and private methods, and constructors.
    pub fn direct_methods(&self) -> &'static [Method] {
        &self.members.methods[..self.members.direct_methods]
    }

    pub fn virtual_methods(&self) -> &'static [Method] {
        &self.members.methods[self.members.direct_methods..]
    }

    pub fn check_instantiable(&self, env: Env) -> Result<()> {
        if self
            .flags
            .intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE)
        {
            return Err(env.throw(errors::INSTANTIATION, self));
        }
        if self.shape.kind() == vm_heap::ShapeKind::Mirror {
            return Err(env.throw(
                errors::ILLEGAL_ACCESS,
                format_args!("Class {self} is inaccessible"),
            ));
        }
        Ok(())
    }
}

/// The source form: `java.lang.Object[]`.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.component {
            Some(component) => write!(f, "{component}[]"),
            None if self.is_hidden() => write!(
                f,
                "{}/{:#018x}",
                descriptor::source_form(self.descriptor),
                self.word()
            ),
            None => f.write_str(&descriptor::source_form(self.descriptor)),
        }
    }
}

/// Classes, fields and methods are equal only to themselves.
macro_rules! by_identity {
    ($($type:ty),*) => {$(
        impl PartialEq for $type {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $type {}

        impl Hash for $type {
            fn hash<H: Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

by_identity!(Class, Field, Method);

/// The class of a member. Members are made before their class is written, and used only afterwards.
#[derive(Clone, Copy)]
struct Owner(NonNull<Class>);

// SAFETY: it stands for a `&'static Class`.
unsafe impl Sync for Owner {}
// SAFETY: as above.
unsafe impl Send for Owner {}

impl Owner {
    #[inline(always)]
    fn get(self) -> &'static Class {
        // SAFETY: see the type.
        unsafe { self.0.as_ref() }
    }
}

/// What the VM keeps about all its classes.
pub(crate) struct Classes {
    pub boot_loader: &'static Loader,
    all: Mutex<Vec<&'static Class>>,
    /// Where every vtable has `finalize`.
    finalize_slot: OnceLock<usize>,
    initializers: init::Initializers,
    constraints: constraints::Constraints,
}

impl Classes {
    pub fn new(library: &'static dyn ClassSource) -> Classes {
        Classes {
            boot_loader: Loader::boot(library),
            all: Mutex::default(),
            finalize_slot: OnceLock::new(),
            initializers: init::Initializers::default(),
            constraints: constraints::Constraints::default(),
        }
    }

    pub fn visit_mirrors(&self, mut visit: impl FnMut(&RootSlot)) {
        self.all
            .lock()
            .iter()
            .for_each(|class| visit(&class.mirror));
    }
}

impl Vm {
    /// Every class so far, in the order of loading, with arrays and primitive types.
    pub fn loaded_classes(&self) -> Vec<&'static Class> {
        self.classes.all.lock().clone()
    }
}
