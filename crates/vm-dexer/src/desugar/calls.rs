//! Chooses the dex instruction for a bytecode call.
//!
//! The two formats classify calls differently. Dex calls constructors and private methods with
//! `invoke-direct`, and a superclass's method with `invoke-super`. Bytecode uses `invokespecial`
//! for all three, and may also call a private method with `invokevirtual` or `invokeinterface`.
//!
//! A signature-polymorphic method, such as `MethodHandle.invokeExact`, accepts whatever descriptor
//! its caller gives. Dex calls it with `invoke-polymorphic`, which names both the descriptor that
//! the method declares and the descriptor that the caller gives.

use std::sync::Arc;

use vm_dex::write::{MemberRef, Operand};
use vm_dex::{AccessFlags, InvokeKind, Op};

use super::Host;
use crate::names::internal_name;
use crate::stack::{Assembler, Insn};

/// The bytecode instruction of a call: `invokevirtual`, `invokespecial` and so on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Invoke {
    Virtual,
    Special,
    Static,
    Interface,
}

impl Host<'_> {
    /// Appends the dex form of a call of `method`.
    pub fn invoke(&self, out: &mut Assembler, invoke: Invoke, method: Arc<MemberRef>) {
        if let Some(declared) = polymorphic_descriptor(&method) {
            let callee = MemberRef::new(method.class.clone(), method.name.clone(), declared);
            let operand = Operand::Polymorphic(Arc::new((callee, method.descriptor.clone())));
            out.push(Insn::Compute(Op::InvokePolymorphic, operand));
            return;
        }

        let is_own = method.class == self.file.descriptor;
        let is_private = || {
            if is_own {
                return self
                    .private_methods
                    .contains(&(&method.name, &method.descriptor));
            }
            self.options
                .is_private
                .is_some_and(|is_private| is_private(&method))
        };
        let in_interface = AccessFlags::from_bits_retain(self.file.flags.into()).is_interface();
        let kind = match invoke {
            Invoke::Static => InvokeKind::Static,
            _ if method.name == "<init>" || is_private() => InvokeKind::Direct,
            Invoke::Virtual => InvokeKind::Virtual,
            Invoke::Interface => InvokeKind::Interface,
            // The call names a method of the class that is being converted. `invoke-super` would
            // miss that method, because it starts its search in the superclass.
            Invoke::Special if is_own && !in_interface => InvokeKind::Direct,
            Invoke::Special => InvokeKind::Super,
        };
        out.invoke(kind, method);
    }
}

/// Returns the declared descriptor of a signature-polymorphic method, or `None` for any other
/// method.
fn polymorphic_descriptor(method: &MemberRef) -> Option<&'static str> {
    const TO_OBJECT: &str = "([Ljava/lang/Object;)Ljava/lang/Object;";
    let name = method.name.as_bytes();
    let starts_with = |prefixes: &[&str]| {
        prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix.as_bytes()))
    };
    match (
        internal_name(&method.class).strip_prefix(b"java/lang/invoke/")?,
        name,
    ) {
        (b"MethodHandle", b"invoke" | b"invokeExact" | b"invokeBasic") => Some(TO_OBJECT),
        (b"MethodHandle", _) if starts_with(&["linkTo"]) => Some(TO_OBJECT),
        (b"VarHandle", b"get" | b"getVolatile" | b"getAcquire" | b"getOpaque") => Some(TO_OBJECT),
        (b"VarHandle", b"set" | b"setVolatile" | b"setRelease" | b"setOpaque") => {
            Some("([Ljava/lang/Object;)V")
        }
        (b"VarHandle", _) if starts_with(&["getAnd", "compareAndExchange"]) => Some(TO_OBJECT),
        (b"VarHandle", _) if starts_with(&["compareAndSet", "weakCompareAndSet"]) => {
            Some("([Ljava/lang/Object;)Z")
        }
        _ => None,
    }
}
