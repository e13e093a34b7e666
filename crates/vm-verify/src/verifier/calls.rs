//! Invokes, their results, and the construction of objects.

use vm_dex::{
    AccessFlags, Flow, Instruction, InvokeKind, Kind, MemberIdx, MethodIdx, Mutf8, Op, Reg,
    descriptor,
};

use super::{Line, Verifier};
use crate::Check;
use crate::constraints::{call_proto, has_receiver};
use crate::error::Result;
use crate::references::Fit;
use crate::reg_type::RegType;

impl<'a> Verifier<'a, '_> {
    /// The count of arguments is already checked.
    pub(super) fn invoke(&mut self, line: &mut Line, instruction: &Instruction) -> Result<()> {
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
        let parameters = self
            .dex
            .proto(call_proto(self.dex, self.pc, instruction)?)
            .parameters;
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

    /// The callee is looked up from this class's superclass, whatever class the instruction names.
    fn invoke_super(&mut self, line: &Line, receiver: Reg, callee: MethodIdx) -> Result<()> {
        let this = self.references.named(self.class);
        let owner = self.dex.descriptor(self.dex.method_id(callee).class);
        if self.references.fit(this, owner) == Fit::No {
            // The call will fail to link.
            return self.require_object(line, receiver).map(drop);
        }
        self.require_receiver(line, receiver, MemberIdx::Method(callee))?;
        // ART is content with that, but the callee may be an override in the superclass, which expects more.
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

    /// Rejects a call that would select among overrides of one of this class's private methods.
    fn refuse_private(&mut self, callee: MethodIdx) -> Result<()> {
        if self
            .own_member(MemberIdx::Method(callee))
            .is_some_and(|flags| flags.contains(AccessFlags::PRIVATE))
        {
            let callee = self.dex.pretty_method(callee);
            return Err(self.fault(format_args!("{callee} is private, and needs invoke-direct")));
        }
        Ok(())
    }

    /// Any superclass's constructor will do, as in ART: R8 inlines the ones between.
    fn construct(&mut self, line: &mut Line, receiver: Reg, owner: &'a Mutf8) -> Result<()> {
        let unconstructed = line[receiver.into()];
        let class = self.references.named(match unconstructed {
            RegType::Unconstructed(pc) => self.allocated_at(pc),
            RegType::UnconstructedThis => self.class,
            _ => return Err(self.mismatch(line, receiver, "an unconstructed object")),
        });
        let fit = self.references.fit(class, owner);
        self.settle(fit, line, receiver, owner)?;
        line.replace_all(unconstructed, RegType::Reference(class));
        Ok(())
    }

    pub(super) fn move_result(&mut self, node: usize, kind: Kind) -> Result<RegType> {
        let producer = (!self.graph.starts_block(node)).then(|| self.instruction(node - 1));
        let ty = self.dex.descriptor(match producer {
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
        });
        if Kind::of(ty.first()) != Some(kind) {
            return Err(self.fault(format_args!(
                "the result is of type {}",
                descriptor::source_form(ty)
            )));
        }
        Ok(self.type_of(ty))
    }
}
