//! The type rules for method calls, for their results, and for constructor calls.
//!
//! In each method, `line` holds the type of every register before the instruction. The *current
//! class* is the one that declares the method being verified. A type *fits* another if its values
//! may be used where the other is expected.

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
    /// Checks the types of an invoke's arguments and receiver. [`crate::static_checks`] has already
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
            // A long or a double takes two entries of the argument list, which must name
            // consecutive registers.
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
            // Whether the receiver implements the interface is checked at run time.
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

    /// Checks the receiver of an `invoke-super`. At run time the callee is looked up starting at
    /// the current class's superclass, even if the instruction names a class further up.
    fn invoke_super(
        &mut self,
        line: &RegisterLine,
        receiver: Reg,
        callee: MethodIdx,
    ) -> Result<()> {
        let this = self.references.named(self.class);
        let owner = self.dex.descriptor(self.dex.method_id(callee).class);
        if self.references.fit(this, owner) == Fit::No {
            // The named class is not a supertype, so the VM will throw a linkage error instead of
            // making the call. Any object is safe as the receiver.
            self.require_object(line, receiver)?;
            return Ok(());
        }
        self.require_receiver(line, receiver, MemberIdx::Method(callee))?;

        // ART checks only that the receiver fits the class that the instruction names. That is not
        // enough, because the method that runs may be an override in the direct superclass, whose
        // code assumes that `this` is an instance of that superclass. Unless the receiver is known
        // to be such an instance, the interpreter must check its class at run time.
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
    /// As in ART, `owner` may be any superclass of the object's class, because R8, Android's
    /// optimiser, may inline the constructors of the subclasses of `owner`, which leaves a direct
    /// call of `owner`'s constructor.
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

    /// Returns the type that a `move-result` receives from the instruction before it. `node` is the
    /// index of the `move-result` among the method's instructions, and `kind` is the kind of value
    /// that its opcode moves.
    pub(super) fn move_result(&mut self, node: usize, kind: Kind) -> Result<RegType> {
        // If the instruction starts a basic block, control can reach it without passing through a
        // call just before it.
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
