//! The few classes and fields of the class library that the VM itself uses, looked up once at
//! start-up.

use std::sync::OnceLock;

use vm_dex::Shorty;

use crate::meta::{ClassRef, Field, Method, PRIMITIVE_LETTERS};
use crate::runtime::{Env, Result};

/// The core classes and fields.
pub struct WellKnown {
    pub object: ClassRef,
    pub class: ClassRef,
    pub string: ClassRef,
    pub throwable: ClassRef,
    pub byte_array: ClassRef,
    pub object_array: ClassRef,
    /// `String.value`, the `byte[]` that holds the characters.
    pub string_value: &'static Field,
    /// `String.coder`, which is 0 for Latin-1 and 1 for UTF-16.
    pub string_coder: &'static Field,
    pub(crate) class_loader: &'static Field,
    pub(crate) component_type: &'static Field,
    pub(crate) thread_interrupted: &'static Field,
    pub(crate) thread_status: &'static Field,
    /// `Thread.eetop`, a field that the class library leaves to the VM. It holds the VM's id for
    /// the thread while the thread is alive, and 0 otherwise.
    pub(crate) thread_id: &'static Field,
    pub(crate) text: TextLayout,
    /// The `valueOf` method of each wrapper class, such as `Integer`, looked up on first use.
    pub(crate) value_of: [OnceLock<&'static Method>; 8],
    /// The classes of the primitive types and `void`, in the order of `PRIMITIVE_LETTERS`.
    primitives: [ClassRef; PRIMITIVE_LETTERS.len()],
}

impl WellKnown {
    /// Returns the class of a primitive type or of `void`, and `None` for [`Shorty::Object`].
    pub fn primitive(&self, shorty: Shorty) -> Option<ClassRef> {
        let index = PRIMITIVE_LETTERS
            .iter()
            .position(|&letter| letter == shorty.as_byte())?;
        Some(self.primitives[index])
    }
}

impl Env<'_> {
    /// Loads the classes of [`WellKnown`], and builds the errors that must exist before memory or
    /// stack runs out. It runs no Java code.
    pub fn load_core(self) -> Result<()> {
        let primitives = PRIMITIVE_LETTERS
            .each_ref()
            .map(|letter| ClassRef::new_primitive(self.vm().class_space(), letter));
        let byte = primitives
            .iter()
            .find(|class| class.descriptor() == "B")
            .expect("byte is a primitive");
        let object = self.boot_class("java/lang/Object")?;
        let class = self.boot_class("java/lang/Class")?;
        let string = self.boot_class("java/lang/String")?;
        let thread = self.boot_class("java/lang/Thread")?;
        let known = WellKnown {
            object,
            class,
            string,
            throwable: self.boot_class("java/lang/Throwable")?,
            byte_array: byte.array_class(self)?,
            object_array: object.array_class(self)?,
            string_value: string.field("value"),
            string_coder: string.field("coder"),
            class_loader: class.field("classLoader"),
            component_type: class.field("componentType"),
            thread_interrupted: thread.field("interrupted"),
            thread_status: thread.field("threadStatus"),
            thread_id: thread.field("eetop"),
            text: TextLayout::new(string, self.boot_class("java/lang/AbstractStringBuilder")?),
            value_of: Default::default(),
            primitives,
        };
        assert!(
            self.vm().well_known.set(known).is_ok(),
            "the core classes are loaded once"
        );
        self.prebuild_errors()
    }

    #[inline]
    pub fn well_known(self) -> &'static WellKnown {
        self.vm().well_known()
    }
}

/// The offsets of the three fields that lead from a `MethodHandle` to the method that it runs.
pub struct HandleLayout {
    /// The offset of `MethodHandle.form`, which holds a `LambdaForm`.
    pub form: usize,
    /// The offset of `LambdaForm.vmentry`, which holds a `MemberName`.
    pub entry: usize,
    /// The offset of the field in which a resolved `MemberName` keeps the id of its method.
    pub target: usize,
}

/// The offsets of the fields of `String` and `StringBuilder`. They are for intrinsics, the VM's own
/// fast versions of those classes' methods.
pub(crate) struct TextLayout {
    pub string_value: usize,
    pub string_coder: usize,
    pub string_hash: usize,
    pub builder_value: usize,
    pub builder_coder: usize,
    pub builder_count: usize,
}

impl TextLayout {
    pub fn new(string: ClassRef, builder: ClassRef) -> TextLayout {
        TextLayout {
            string_value: string.field("value").offset(),
            string_coder: string.field("coder").offset(),
            string_hash: string.field("hash").offset(),
            builder_value: builder.field("value").offset(),
            builder_coder: builder.field("coder").offset(),
            builder_count: builder.field("count").offset(),
        }
    }
}
