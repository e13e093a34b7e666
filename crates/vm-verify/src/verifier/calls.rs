//! The type rules for method calls, for their results, and for constructor calls.

use vm_dex::{
    AccessFlags, Flow, Instruction, InvokeKind, Kind, MemberIdx, MethodIdx, Mutf8, Op, Reg,
    descriptor,
};

use super::{RegisterLine, Verifier};
use crate::deferred::Check;
use crate::error::Result;
use crate::references::Fit;
use crate::reg_type::RegType;
use crate::static_checks::{call_proto, has_receiver};

impl<'a> Verifier<'a, '_> {
    /// Checks the types of an invoke's arguments and receiver. The static checks have already
    /// checked the number of arguments.
    pub(super) fn invoke(
        &mut self,
        line: &mut RegisterLine,
        instruction: &Instruction,
    ) -> Result<()> {
        if matches!(
            instruction.op(),
            Op::Invoke(InvokeKind::Virtual | InvokeKind::Super)
        ) {
            self.refuse_private(instruction.method())?;
        }

        let mut args = instruction.args.iter();
        let receiver = if has_receiver(self.dex, instruction) {
            args.next()
        } else {
            None
        };

        let proto = call_proto(self.dex, self.pc, instruction)?;
        let parameters = self.dex.proto(proto).parameters;
        for ty in parameters.iter().map(|ty| self.dex.descriptor(ty)) {
            let register = args.next().unwrap_or_default();
            self.require_type(line, register, ty)?;
            if Kind::of(ty.first()) == Some(Kind::Wide) && args.next() != register.checked_add(1) {
                return Err(self.fault(format_args!(
                    "the wide argument in v{register} is not passed as a pair"
                )));
            }
        }

        let Some(receiver) = receiver else {
            return Ok(());
        };
        let callee = self.dex.method_id(instruction.method());
        let owner = self.dex.descriptor(callee.class);
        match instruction.op() {
            Op::Invoke(InvokeKind::Interface) => self.require_object(line, receiver).map(drop),
            Op::Invoke(InvokeKind::Super) => {
                self.invoke_super(line, receiver, instruction.method())
            }
            Op::Invoke(InvokeKind::Direct) if self.dex.string(callee.name) == "<init>" => {
                self.construct(line, receiver, owner)
            }
            Op::InvokePolymorphic => self.require_type(line, receiver, owner),
            _ => self.require_receiver(line, receiver, MemberIdx::Method(instruction.method())),
        }
    }

    /// Checks the receiver of an `invoke-super`. At run time the callee is looked up from the
    /// current class's superclass, whichever class the instruction names.
    fn invoke_super(
        &mut self,
        line: &RegisterLine,
        receiver: Reg,
        callee: MethodIdx,
    ) -> Result<()> {
        let this = self.references.named(self.class);
        let owner = self.dex.descriptor(self.dex.method_id(callee).class);
        if self.references.fit(this, owner) == Fit::No {
            // The named class is not a supertype, so the call will fail to link and never run.
            self.require_object(line, receiver)?;
            return Ok(());
        }
        self.require_receiver(line, receiver, MemberIdx::Method(callee))?;

        // ART checks no more than that. But the method that runs may be an override in the
        // superclass, which relies on its receiver being an instance of the superclass.
        if let Some(superclass) = self.superclass
            && let RegType::Reference(id) = line[receiver.into()]
            && id != this
            && self.references.fit(id, superclass) != Fit::Yes
        {
            self.defer(Check::Instance {
                register: receiver,
                expected: superclass.to_owned(),
            });
        }
        Ok(())
    }

    /// Rejects a virtual or super call of one of the current class's private methods. A private
    /// method takes no part in virtual dispatch.
    fn refuse_private(&mut self, callee: MethodIdx) -> Result<()> {
        let flags = self.own_member(MemberIdx::Method(callee));
        if flags.is_some_and(|flags| flags.contains(AccessFlags::PRIVATE)) {
            let callee = self.dex.pretty_method(callee);
            return Err(self.fault(format_args!("{callee} is private, and needs invoke-direct")));
        }
        Ok(())
    }

    /// Checks a call of a constructor of `owner`, and marks the object as constructed in every
    /// register that holds it.
    ///
    /// As in ART, `owner` may be any superclass of the object's class, because R8 inlines the
    /// constructors in between.
    fn construct(
        &mut self,
        line: &mut RegisterLine,
        receiver: Reg,
        owner: &'a Mutf8,
    ) -> Result<()> {
        let unconstructed = line[receiver.into()];
        let descriptor = match unconstructed {
            RegType::Unconstructed(pc) => self.allocated_at(pc),
            RegType::UnconstructedThis => self.class,
            _ => return Err(self.mismatch(line, receiver, "an unconstructed object")),
        };
        let class = self.references.named(descriptor);
        let fit = self.references.fit(class, owner);
        self.enforce_fit(fit, line, receiver, owner)?;
        line.replace_all(unconstructed, RegType::Reference(class));
        Ok(())
    }

    /// Returns the type that the `move-result` at index `node` receives from the instruction before
    /// it.
    pub(super) fn move_result(&mut self, node: usize, kind: Kind) -> Result<RegType> {
        let producer = if self.graph.starts_block(node) {
            None
        } else {
            Some(self.instruction(node - 1))
        };
        let result_type = match producer {
            Some(array) if array.op() == Op::FilledNewArray => array.type_idx(),
            Some(call) if call.opcode.flow().contains(Flow::INVOKE) => {
                self.dex
                    .proto(call_proto(self.dex, self.pc, call)?)
                    .return_type
            }
            _ => {
                return Err(self.fault(
                    "it can be reached other than straight from an invoke or filled-new-array",
                ));
            }
        };

        let ty = self.dex.descriptor(result_type);
        if Kind::of(ty.first()) != Some(kind) {
            return Err(self.fault(format_args!(
                "the result is of type {}",
                descriptor::source_form(ty)
            )));
        }
        Ok(self.type_of(ty))
    }
}
