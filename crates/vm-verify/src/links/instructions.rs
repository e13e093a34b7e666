//! Predicts whether an instruction will *link*: when an instruction first runs, the VM resolves the
//! class or member that it names, and checks that the instruction may use it. This module makes the
//! same checks. In this file, `caller` is the class whose code contains the instruction.

use vm_dex::descriptor::source_form;
use vm_dex::{AccessFlags, Dex, Instruction, InvokeKind, MemberIdx, Mutf8, Op};

use super::access::is_virtual;
use super::{LinkChecker, LinkResult};
use crate::class_path::Lookup;
use crate::members::owner;
use crate::references::is_assignable;

/// Formats a member for an error message.
fn describe(dex: &Dex<'_>, member: MemberIdx) -> String {
    match member {
        MemberIdx::Field(field) => format!("the field {}", dex.pretty_field(field)),
        MemberIdx::Method(method) => format!("the method {}", dex.pretty_method(method)),
    }
}

impl LinkChecker<'_> {
    /// Checks that `caller` may access the type `ty`, and that the instruction can be applied to
    /// it.
    pub(super) fn check_type(
        &self,
        caller: &Mutf8,
        instruction: &Instruction,
        ty: &Mutf8,
    ) -> LinkResult {
        self.check_class_access(caller, ty)?;
        let flags = self.path.flags(ty).unwrap_or_default();
        let problem = match (instruction.op(), ty.as_bytes()) {
            (Op::NewInstance, _) if flags.is_interface() => "is an interface",
            (Op::NewInstance, _) if flags.contains(AccessFlags::ABSTRACT) => "is abstract",
            (Op::NewInstance, b"Ljava/lang/Class;") => "is instantiated only by the VM",
            // A descriptor of two bytes, such as `[F`, names an array of primitives.
            (Op::FilledNewArray, [_, element]) if *element != b'I' => {
                "is not an array of ints or references"
            }
            _ => return Ok(()),
        };
        Err(format!(
            "{}: {} {problem}",
            instruction.opcode,
            source_form(ty)
        ))
    }

    /// Checks that `member` exists, that `caller` may access it, and that it suits the instruction.
    /// `lookup` is the result of searching the class path for the member.
    pub(super) fn check_member(
        &self,
        dex: &Dex<'_>,
        caller: &Mutf8,
        instruction: &Instruction,
        member: MemberIdx,
        lookup: Lookup<'_>,
    ) -> LinkResult {
        let named = dex.descriptor(owner(dex, member));
        self.check_class_access(caller, named)?;
        self.check_named_class(caller, instruction, named)?;

        let Lookup::Found { class, flags } = lookup else {
            // The member was not found. That is reported only if it is certainly absent, and only
            // if the named class is in one of the files being checked. The other files are
            // libraries, and the code may run with another version of a library that does have the
            // member.
            if self.is_checked(named)
                && (lookup == Lookup::Absent || is_never_inherited(dex, instruction))
            {
                return Err(format!(
                    "{} neither declares nor inherits {}",
                    source_form(named),
                    describe(dex, member)
                ));
            }
            return Ok(());
        };

        if !self.can_access_member(caller, class, flags) {
            // An inaccessible method of a superclass does not hide a method of an interface. The
            // call can therefore still link if an interface declares the method, or might do so.
            if matches!(member, MemberIdx::Method(_))
                && self.find_in_interfaces(named, dex, member) != Lookup::Absent
            {
                return Ok(());
            }
            return Err(format!(
                "{} is inaccessible to {}",
                describe(dex, member),
                source_form(caller)
            ));
        }

        match misuse(instruction.op(), flags, class == caller) {
            Some(problem) => Err(format!(
                "{}: {} {problem}",
                instruction.opcode,
                describe(dex, member)
            )),
            None => Ok(()),
        }
    }

    /// Checks that the kind of an invoke (virtual, interface or super) suits `named`, which is the
    /// class that the invoke's method reference names. Any other instruction passes.
    fn check_named_class(
        &self,
        caller: &Mutf8,
        instruction: &Instruction,
        named: &Mutf8,
    ) -> LinkResult {
        let Op::Invoke(kind) = instruction.op() else {
            return Ok(());
        };
        let Some(flags) = self.path.flags(named) else {
            return Ok(());
        };
        let mut hierarchy = self.path;
        let problem = match kind {
            InvokeKind::Virtual if flags.is_interface() => {
                "is an interface, and needs invoke-interface"
            }
            InvokeKind::Interface if !flags.is_interface() => {
                "is a class, and needs invoke-virtual"
            }
            InvokeKind::Super if is_assignable(&mut hierarchy, caller, named) == Some(false) => {
                "is no supertype of the calling class"
            }
            _ => return Ok(()),
        };
        Err(format!(
            "{}: {} {problem}",
            instruction.opcode,
            source_form(named)
        ))
    }
}

/// Returns whether an instruction calls a private method, as every `invoke-direct` does unless it
/// calls a constructor. A private method is not inherited. If the named class lacks it, it is
/// therefore certainly absent, even if some supertypes could not be searched.
fn is_never_inherited(dex: &Dex<'_>, instruction: &Instruction) -> bool {
    instruction.op() == Op::Invoke(InvokeKind::Direct)
        && dex.string(dex.method_id(instruction.method()).name) != "<init>"
}

/// Returns the reason why `op` cannot be used on a member with these flags, or `None` if it can.
/// `is_own` says whether the calling class declares the member.
fn misuse(op: Op, flags: AccessFlags, is_own: bool) -> Option<&'static str> {
    let needs_static = matches!(
        op,
        Op::StaticGet(_) | Op::StaticPut(_) | Op::Invoke(InvokeKind::Static)
    );
    match op {
        _ if needs_static && !flags.is_static() => Some("is not static"),
        _ if !needs_static && flags.is_static() => Some("is static"),
        Op::InstancePut(_) | Op::StaticPut(_) if flags.contains(AccessFlags::FINAL) && !is_own => {
            Some("is final, so only its own class may write it")
        }
        Op::Invoke(InvokeKind::Direct) if is_virtual(flags) => Some("is virtual"),
        Op::Invoke(InvokeKind::Virtual | InvokeKind::Interface | InvokeKind::Super)
            if !is_virtual(flags) =>
        {
            Some("is private, and needs invoke-direct")
        }
        _ => None,
    }
}
