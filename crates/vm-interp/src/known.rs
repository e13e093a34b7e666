//! What the VM knows of the class library: the few classes and fields that it cannot do without.

use std::sync::OnceLock;

use vm_heap::{Memory, ObjRef};

use crate::class::array::PRIMITIVE_LETTERS;
use crate::interp::TextLayout;
use crate::{Class, Env, Field, Method, Result, Vm};

pub struct Known {
    pub object: &'static Class,
    pub class: &'static Class,
    pub string: &'static Class,
    pub throwable: &'static Class,
    pub byte_array: &'static Class,
    pub object_array: &'static Class,
    pub string_value: &'static Field,
    pub string_coder: &'static Field,
    pub(crate) class_loader: &'static Field,
    pub(crate) component_type: &'static Field,
    pub(crate) thread_interrupted: &'static Field,
    pub(crate) thread_status: &'static Field,
    /// `eetop`: the thread's id while it is alive, else 0.
    pub(crate) thread_id: &'static Field,
    pub(crate) text: TextLayout,
    /// Each wrapper's `valueOf`, once it has been needed.
    pub(crate) value_of: [OnceLock<&'static Method>; 8],
    primitives: [&'static Class; PRIMITIVE_LETTERS.len()],
}

impl Known {
    /// The class of a primitive type or of `void`, by its descriptor's letter.
    pub fn primitive(&self, letter: u8) -> Option<&'static Class> {
        PRIMITIVE_LETTERS
            .iter()
            .position(|&known| known == letter)
            .map(|index| self.primitives[index])
    }
}

impl Env<'_> {
    /// Loads what [`Known`] names, and makes the errors that must exist before they are needed. Runs no Java code.
    pub fn load_core(self) -> Result<()> {
        let primitives = PRIMITIVE_LETTERS
            .each_ref()
            .map(|letter| Class::new_primitive(self.vm(), letter));
        let byte = primitives
            .iter()
            .find(|class| class.descriptor() == "B")
            .expect("byte is a primitive");
        let object = self.boot_class("java/lang/Object")?;
        let class = self.boot_class("java/lang/Class")?;
        let string = self.boot_class("java/lang/String")?;
        let thread = self.boot_class("java/lang/Thread")?;
        let known = Known {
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
            self.vm().known.set(known).is_ok(),
            "the core classes are loaded once"
        );
        self.prebuild_errors()
    }

    #[inline]
    pub fn known(self) -> &'static Known {
        self.vm().known()
    }

    /// Makes [`Vm::handle_layout`] available.
    pub(crate) fn load_handle_layout(self) -> Result<()> {
        let offset = |class, field| Ok(self.boot_class(class)?.field(field).offset());
        let layout = HandleLayout {
            form: offset("java/lang/invoke/MethodHandle", "form")?,
            entry: offset("java/lang/invoke/LambdaForm", "vmentry")?,
            target: offset("java/lang/invoke/MemberName", "vmTarget")?,
        };
        self.vm().handle_layout.get_or_init(|| layout);
        Ok(())
    }
}

/// The path from a method handle to the method that it runs.
pub struct HandleLayout {
    pub form: usize,
    pub entry: usize,
    /// A resolved `MemberName` keeps its method's word here.
    pub target: usize,
}

impl HandleLayout {
    /// # Safety
    /// `handle` must be a live `MethodHandle` whose constructor has run. The library calls a handle only after it has
    /// compared the handle's `type()`, which is null in any other, and which no program can override.
    #[inline(always)]
    pub unsafe fn entry_of(&self, memory: Memory, handle: ObjRef) -> &'static Method {
        // SAFETY: a handle's constructor gives it a form, and prepares the form, which gives that an entry.
        unsafe {
            let form = memory.load_ref(handle, self.form).unwrap_unchecked();
            self.target_of(memory, memory.load_ref(form, self.entry).unwrap_unchecked())
        }
    }

    /// # Safety
    /// `member` must be a live `MemberName` of a method, and resolved.
    #[inline(always)]
    pub unsafe fn target_of(&self, memory: Memory, member: ObjRef) -> &'static Method {
        // SAFETY: by the contract.
        unsafe { Method::from_word(memory, memory.load(member, self.target)) }
    }
}

impl Vm {
    /// # Safety
    /// [`Env::load_handle_layout`] must have returned.
    #[inline(always)]
    pub(crate) unsafe fn handle_layout(&self) -> &HandleLayout {
        // SAFETY: by the contract.
        unsafe { self.handle_layout.get().unwrap_unchecked() }
    }
}
