//! Finds the method that a `MethodHandle` or a `MemberName` stands for.
//!
//! The class library implements a method handle by a *lambda form*, which has a generated static
//! method. A `MemberName` is the class library's reference to a method, and holds the method's ID.
//! A handle's method is thus found by following three fields: `MethodHandle.form`,
//! `LambdaForm.vmentry` and `MemberName.vmTarget`.

use vm_dex::Mutf8;
use vm_heap::{Memory, ObjRef};

use crate::meta::{Method, MethodId};
use crate::runtime::{Env, HandleLayout, Result, Vm};

/// One of the internal methods of `MethodHandle` from which lambda forms are built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HandleCall {
    /// Calls the lambda form of the receiver, without checking the types of the arguments.
    InvokeBasic,
    /// Calls the static method that the last argument, a `MemberName`, names.
    LinkToStatic,
    /// Calls exactly the instance method that the last argument names.
    LinkToSpecial,
    /// `linkToVirtual` or `linkToInterface`: calls the first argument's implementation of the
    /// method that the last argument names.
    LinkToSelected,
}

impl HandleCall {
    pub(crate) fn named(name: &Mutf8) -> Option<HandleCall> {
        Some(match name.as_bytes() {
            b"invokeBasic" => HandleCall::InvokeBasic,
            b"linkToStatic" => HandleCall::LinkToStatic,
            b"linkToSpecial" => HandleCall::LinkToSpecial,
            b"linkToVirtual" | b"linkToInterface" => HandleCall::LinkToSelected,
            _ => return None,
        })
    }
}

impl Env<'_> {
    /// Looks up the offsets of the three fields, so that [`Vm::handle_layout`] may be called.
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
    /// Returns the method of a handle's lambda form.
    ///
    /// # Safety
    /// `handle` must be a live `MethodHandle` whose constructor has run. The class library ensures
    /// this by checking a handle's `type()` before it calls the handle. The type is null until the
    /// constructor has run, and no program can override `type()`.
    #[inline(always)]
    pub unsafe fn entry_of(&self, memory: Memory, handle: ObjRef) -> &'static Method {
        // SAFETY: the handle's constructor has set `form` and prepared that form. Preparing a form
        // sets its `vmentry` to a resolved `MemberName`.
        unsafe {
            let form = memory.load_ref(handle, self.form).unwrap_unchecked();
            self.target_of(memory, memory.load_ref(form, self.entry).unwrap_unchecked())
        }
    }

    /// Returns the method that a `MemberName` names.
    ///
    /// # Safety
    /// `member` must be a live, resolved `MemberName` of a method.
    #[inline(always)]
    pub(crate) unsafe fn target_of(&self, memory: Memory, member: ObjRef) -> &'static Method {
        // SAFETY: a resolved `MemberName` of a method holds that method's ID in `vmTarget`.
        unsafe {
            Method::from_id(
                memory,
                MethodId::from_bits(memory.load(member, self.target)),
            )
        }
    }
}

impl Vm {
    /// Returns the offsets of the fields that lead from a handle to its code.
    ///
    /// # Safety
    /// [`Env::load_handle_layout`] must have returned.
    #[inline(always)]
    pub(crate) unsafe fn handle_layout(&self) -> &HandleLayout {
        // SAFETY: `load_handle_layout` has filled the cell.
        unsafe { self.handle_layout.get().unwrap_unchecked() }
    }
}
