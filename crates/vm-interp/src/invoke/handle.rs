//! Finds the method that a method handle or a `MemberName` stands for.

use vm_heap::{Memory, ObjRef};

use crate::meta::{Method, MethodId};
use crate::runtime::{Env, HandleLayout, Result, Vm};

impl Env<'_> {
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
    pub(crate) unsafe fn target_of(&self, memory: Memory, member: ObjRef) -> &'static Method {
        // SAFETY: by the contract.
        unsafe {
            Method::from_id(
                memory,
                MethodId::from_bits(memory.load(member, self.target)),
            )
        }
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
