//! Handles method references whose body may be a protected method of another package.
//!
//! The host may call such a method because it is a subclass of the method's class, but the lambda's
//! class may not. javac avoids the problem by writing a lambda that calls the method. ecj and R8
//! name the method directly, as in `this::removeRange` in a subclass of `AbstractList`.
//!
//! The converter has no class path, so it cannot see whether a method is protected. It picks out
//! the references to methods that the host inherits, and makes those calls in a way that is right
//! whatever the method's access: through a bridge method in the host, or through the real
//! `LambdaMetafactory`. It cannot recognise a reference that names the host only indirectly: one to
//! a static method of a more distant superclass, or one whose receiver is a subclass of the host.

use vm_dex::write::{MemberRef, MethodHandle, Signature, Text};
use vm_dex::{AccessFlags, Kind, MethodHandleKind};

use super::site::Lambda;
use super::with_slots;
use crate::desugar::{Host, Invoke};
use crate::error::Result;
use crate::names::{OBJECT, signature};
use crate::stack::{Assembler, Insn};

/// The way in which a lambda reaches its body.
pub enum Route {
    /// The lambda's class calls the body.
    Direct,
    /// The lambda's class calls this private method of the host, which calls the body.
    Bridge(MemberRef),
    /// The site is not desugared, and `LambdaMetafactory` links it at run time.
    Metafactory,
}

impl Host<'_> {
    /// Chooses how `lambda` reaches its body, and adds a bridge to the host if it needs one.
    pub(super) fn route_to_body(&mut self, lambda: &Lambda<'_>) -> Result<Route> {
        if !self.may_be_protected(lambda) {
            return Ok(Route::Direct);
        }

        // The body is most often public, and a bridge must not change how the program behaves then.
        // Without VM hints it would show in stack traces. A static bridge would make the call wait
        // for the host's class initialiser, which could deadlock.
        let MethodHandle { kind, member } = lambda.body;
        if !self.options.vm_hints || *kind == MethodHandleKind::InvokeStatic {
            return Ok(Route::Metafactory);
        }
        let name = Text::from(&*format!("lambda$bridge$${}", self.generated.len()));
        if self.declares(&name, &member.descriptor) {
            return Ok(Route::Metafactory);
        }

        let bridge = MemberRef::new(
            self.file.descriptor.clone(),
            name,
            member.descriptor.clone(),
        );
        self.add_bridge(&bridge, member)?;
        Ok(Route::Bridge(bridge))
    }

    /// Returns whether the body may be a protected method that the host inherits.
    fn may_be_protected(&self, lambda: &Lambda<'_>) -> bool {
        let host = &self.file.descriptor;
        let MethodHandle { kind, member } = lambda.body;
        let is_static = *kind == MethodHandleKind::InvokeStatic;
        let in_interface = AccessFlags::from_bits_retain(self.file.flags.into()).is_interface();
        if in_interface || !(is_static || *kind == MethodHandleKind::InvokeInstance) {
            return false;
        }
        if member.class == *host {
            return !self.declares(&member.name, &member.descriptor);
        }
        // `Object` has just two protected methods.
        if member.class == OBJECT && member.name != "clone" && member.name != "finalize" {
            return false;
        }
        if is_static {
            return self.file.superclass.as_ref() == Some(&member.class);
        }
        receiver_type(lambda) == Some(host.as_bytes())
    }

    /// Returns whether the host's class file has a method of this name and descriptor.
    fn declares(&self, name: &Text, descriptor: &Text) -> bool {
        self.methods.contains_key(&(name, descriptor))
    }

    /// Adds the instance method `bridge` to the host. It calls `body` with the same arguments.
    fn add_bridge(&mut self, bridge: &MemberRef, body: &MemberRef) -> Result<()> {
        let Signature { parameters, result } = signature(&body.descriptor)?;
        let mut code = Assembler::default();
        code.load_object(0);
        for (ty, slot) in with_slots(&parameters) {
            code.load(ty, slot);
        }
        self.invoke(&mut code, Invoke::Virtual, body.clone().into());
        code.push(Insn::Return(Kind::of(result[0])));

        let flags = AccessFlags::PRIVATE | AccessFlags::SYNTHETIC;
        let name_and_type = (bridge.name.clone(), bridge.descriptor.clone());
        let method = self.compile_method(&bridge.class, flags, name_and_type, code)?;
        self.bridges.push(method);
        Ok(())
    }
}

/// Returns the type of the object on which a reference to an instance method calls the method. That
/// object is the first captured value or, if nothing is captured, the first argument.
fn receiver_type<'s>(lambda: &Lambda<'s>) -> Option<&'s [u8]> {
    match lambda.factory.parameters.first() {
        Some(&captured) => Some(captured),
        None => Signature::parse(lambda.instantiated)?
            .parameters
            .first()
            .copied(),
    }
}
