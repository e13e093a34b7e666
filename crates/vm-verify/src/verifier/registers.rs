//! Reading and writing registers, and saying what is wrong with one.

use std::fmt::Display;

use vm_dex::{DexPc, IndexKind, Kind, MemberIdx, Mutf8, Reg, descriptor};

use super::{Line, Verifier};
use crate::error::{Result, VerifyError};
use crate::members::owner;
use crate::references::Fit;
use crate::reg_type::{RegType, Wide};
use crate::{Check, Deferred, Linkage};

/// Returns how many registers it wrote. A pair that this splits is found out when it is read.
pub(super) fn write(line: &mut Line, register: Reg, ty: RegType) -> u16 {
    line.set(register.into(), ty);
    let RegType::Low(wide) = ty else { return 1 };
    line.set(usize::from(register) + 1, RegType::High(wide));
    2
}

/// What the pair that starts at `register` holds, if it is whole.
fn pair(line: &Line, register: Reg) -> Option<Wide> {
    // The line has a slot more than there are registers, so even the last has a neighbour.
    match (line[register.into()], line[usize::from(register) + 1]) {
        (RegType::Low(low), RegType::High(high)) if low == high => Some(low),
        _ => None,
    }
}

impl<'a> Verifier<'a, '_> {
    pub(super) fn type_of(&mut self, ty: &'a Mutf8) -> RegType {
        match descriptor::shorty_letter(ty) {
            b'L' => RegType::Reference(self.references.named(ty)),
            letter => RegType::primitive(letter),
        }
    }

    /// The register's type, if it passes `test`.
    pub(super) fn require(
        &self,
        line: &Line,
        register: Reg,
        expected: &str,
        test: impl FnOnce(RegType) -> bool,
    ) -> Result<RegType> {
        let ty = line[register.into()];
        if test(ty) {
            Ok(ty)
        } else {
            Err(self.mismatch(line, register, expected))
        }
    }

    pub(super) fn require_kind(&self, line: &Line, register: Reg, kind: Kind) -> Result<RegType> {
        match kind {
            Kind::Single => self.require(line, register, "int or float", |ty| {
                ty.is_int() || ty.is_float()
            }),
            Kind::Wide => self.require(line, register, "long or double", |_| {
                pair(line, register).is_some()
            }),
            Kind::Object => self.require(line, register, "a reference", RegType::is_reference),
        }
    }

    pub(super) fn require_object(&self, line: &Line, register: Reg) -> Result<RegType> {
        self.require(line, register, "an object", RegType::is_constructed)
    }

    /// `letter` is the primitive's descriptor.
    pub(super) fn require_primitive(&self, line: &Line, register: Reg, letter: u8) -> Result<()> {
        let fits = match RegType::primitive(letter) {
            RegType::Low(expected) => {
                pair(line, register).is_some_and(|it| it == expected || it == Wide::Constant)
            }
            RegType::Float => line[register.into()].is_float(),
            _ => line[register.into()].is_int(),
        };
        let expected = || descriptor::primitive_name(letter).unwrap_or_default();
        if fits {
            Ok(())
        } else {
            Err(self.mismatch(line, register, expected()))
        }
    }

    /// Requires a value that may go where `ty` is declared.
    pub(super) fn require_type(&mut self, line: &Line, register: Reg, ty: &'a Mutf8) -> Result<()> {
        if !descriptor::is_reference(ty) {
            return self.require_primitive(line, register, ty.first());
        }
        let fit = match line[register.into()] {
            RegType::Zero | RegType::Null => Fit::Yes,
            RegType::Reference(id) => self.references.fit(id, ty),
            _ => Fit::No,
        };
        self.settle(fit, line, register, ty)
    }

    /// Requires an object that has `member`.
    pub(super) fn require_receiver(
        &mut self,
        line: &Line,
        register: Reg,
        member: MemberIdx,
    ) -> Result<()> {
        let named = self.require_type(line, register, self.dex.descriptor(owner(self.dex, member)));
        named.or_else(|error| match line[register.into()] {
            RegType::Reference(id) if self.references.has_member(id, self.dex, member) => Ok(()),
            _ => self.unless_unlinkable(line, register, error),
        })
    }

    /// Excuses a reference of the wrong type as the receiver of a field that is missing, since ART has no class to
    /// compare it with. The instruction then only throws.
    pub(super) fn unless_unlinkable(
        &mut self,
        line: &Line,
        receiver: Reg,
        error: VerifyError,
    ) -> Result<()> {
        let instruction = &self.graph.node_at(self.pc).instruction;
        if instruction.opcode.index_kind() != IndexKind::Field
            || !line[receiver.into()].is_reference()
            || self.references.hierarchy.linkage(instruction) != Linkage::Missing
        {
            return Err(error);
        }
        self.defer(Check::NeverRuns);
        Ok(())
    }

    pub(super) fn defer(&mut self, check: Check) {
        self.deferred.insert(Deferred { pc: self.pc, check });
    }

    pub(super) fn settle(
        &mut self,
        fit: Fit,
        line: &Line,
        register: Reg,
        expected: &Mutf8,
    ) -> Result<()> {
        match fit {
            Fit::Yes => {}
            Fit::Unknown => self.defer(Check::Instance {
                register,
                expected: expected.to_owned(),
            }),
            Fit::No => {
                return Err(self.mismatch(line, register, descriptor::source_form(expected)));
            }
        }
        Ok(())
    }

    /// The class that the `new-instance` at `pc` makes.
    pub(super) fn allocated_at(&self, pc: DexPc) -> &'a Mutf8 {
        self.graph.node_index(pc).map_or(Mutf8::EMPTY, |node| {
            self.dex.descriptor(self.instruction(node).type_idx())
        })
    }

    #[cold]
    pub(super) fn fault(&self, problem: impl Display) -> VerifyError {
        VerifyError::new(self.pc, format_args!("{}: {problem}", self.opcode))
    }

    #[cold]
    pub(super) fn mismatch(
        &self,
        line: &Line,
        register: Reg,
        expected: impl Display,
    ) -> VerifyError {
        let name = |wide| match wide {
            Wide::Constant => "64-bit constant",
            Wide::Long => "long",
            Wide::Double => "double",
        };
        let unconstructed =
            |class| format!("holds an unconstructed {}", descriptor::source_form(class));
        let found = match line[register.into()] {
            RegType::Undefined => "has not been written".into(),
            RegType::Conflict => {
                "is unwritten on some path, or its type depends on the path".into()
            }
            RegType::Zero => "holds the constant 0".into(),
            RegType::Constant(_) => "holds a 32-bit constant".into(),
            RegType::Int(range) => format!("holds {}", range.describe()),
            RegType::Float => "holds a float".into(),
            RegType::Low(wide) if pair(line, register).is_some() => {
                format!("holds a {}", name(wide))
            }
            RegType::Low(wide) => {
                format!("holds half of a {} whose other half is lost", name(wide))
            }
            RegType::High(wide) => format!("holds the upper half of a {}", name(wide)),
            RegType::Null => "holds null".into(),
            RegType::Reference(id) => format!("holds {}", self.references.describe(id)),
            RegType::Unconstructed(pc) => unconstructed(self.allocated_at(pc)),
            RegType::UnconstructedThis => unconstructed(self.class),
        };
        self.fault(format_args!(
            "v{register} {found}, but {expected} is expected"
        ))
    }
}
