//! The helpers that the type rules share: they read and write the types of registers, and build the
//! error messages.
//!
//! Each `require*` method fails with an error at the current instruction unless the register holds
//! what is required. Its parameter `line` holds the type of every register before that instruction.
//! A *wide* value is a `long` or a `double`, and occupies a pair of consecutive registers.

use std::fmt::Display;

use vm_dex::{DexPc, IndexKind, Kind, MemberIdx, Mutf8, Reg, descriptor};

use super::{RegisterLine, Verifier};
use crate::deferred::{Check, Deferred};
use crate::error::{Result, VerifyError};
use crate::hierarchy::Linkage;
use crate::members::owner;
use crate::references::Fit;
use crate::reg_type::{RegType, Wide};

/// Gives `register` the type `ty`, and returns the number of registers written: two for a wide
/// type, and otherwise one.
///
/// The write may overwrite half of a wide value that is already in the registers. That is an error
/// only if the code later reads that value.
pub(super) fn write(line: &mut RegisterLine, register: Reg, ty: RegType) -> u16 {
    line.set(register.into(), ty);
    let RegType::Low(wide) = ty else { return 1 };
    line.set(usize::from(register) + 1, RegType::High(wide));
    2
}

/// Returns the type of the wide value that starts at `register`, or `None` if the two registers do
/// not hold matching halves.
fn pair(line: &RegisterLine, register: Reg) -> Option<Wide> {
    // The line has an extra slot after the last register, so the second index is always valid.
    match (line[register.into()], line[usize::from(register) + 1]) {
        (RegType::Low(low), RegType::High(high)) if low == high => Some(low),
        _ => None,
    }
}

impl<'a> Verifier<'a, '_> {
    /// Returns the type of a register that holds a value with the descriptor `ty`.
    pub(super) fn type_of(&mut self, ty: &'a Mutf8) -> RegType {
        match descriptor::shorty_letter(ty) {
            b'L' => RegType::Reference(self.references.named(ty)),
            shorty => RegType::primitive(shorty),
        }
    }

    /// Returns the register's type if it passes `test`. `expected` describes the acceptable types
    /// for the error message.
    pub(super) fn require(
        &self,
        line: &RegisterLine,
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

    /// Requires any value of the given kind, and returns its type. An unconstructed object counts
    /// as a reference.
    pub(super) fn require_kind(
        &self,
        line: &RegisterLine,
        register: Reg,
        kind: Kind,
    ) -> Result<RegType> {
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

    /// Requires null or a constructed object of any class, and returns its type.
    pub(super) fn require_object(&self, line: &RegisterLine, register: Reg) -> Result<RegType> {
        self.require(line, register, "an object", RegType::is_constructed)
    }

    /// Requires a value of the primitive type whose descriptor is the letter `shorty`.
    pub(super) fn require_primitive(
        &self,
        line: &RegisterLine,
        register: Reg,
        shorty: u8,
    ) -> Result<()> {
        let fits = match RegType::primitive(shorty) {
            RegType::Low(expected) => pair(line, register)
                .is_some_and(|found| found == expected || found == Wide::Constant),
            RegType::Float => line[register.into()].is_float(),
            _ => line[register.into()].is_int(),
        };
        let expected = || descriptor::primitive_name(shorty).unwrap_or_default();
        if fits {
            Ok(())
        } else {
            Err(self.mismatch(line, register, expected()))
        }
    }

    /// Requires a value that may be used where the type `ty` is expected.
    pub(super) fn require_type(
        &mut self,
        line: &RegisterLine,
        register: Reg,
        ty: &'a Mutf8,
    ) -> Result<()> {
        if !descriptor::is_reference(ty) {
            return self.require_primitive(line, register, ty.first());
        }
        let fit = match line[register.into()] {
            RegType::Zero | RegType::Null => Fit::Yes,
            RegType::Reference(id) => self.references.fit(id, ty),
            _ => Fit::No,
        };
        self.enforce_fit(fit, line, register, ty)
    }

    /// Requires an object on which `member` may be used: an instance of the class that the field or
    /// method reference names, or else of the class that declares the member.
    pub(super) fn require_receiver(
        &mut self,
        line: &RegisterLine,
        register: Reg,
        member: MemberIdx,
    ) -> Result<()> {
        let named_class = self.dex.descriptor(owner(self.dex, member));
        let Err(error) = self.require_type(line, register, named_class) else {
            return Ok(());
        };
        match line[register.into()] {
            RegType::Reference(id) if self.references.has_member(id, self.dex, member) => Ok(()),
            _ => self.excuse_if_field_is_missing(line, register, error),
        }
    }

    /// Decides whether a receiver of the wrong type is really an error. Fails with `error`, unless
    /// the current instruction accesses a field that cannot be found and `receiver` holds a
    /// reference.
    ///
    /// ART accepts any reference in that case, because a missing field has no declaring class to
    /// compare the receiver with. To keep that safe, a run-time check makes the instruction throw
    /// instead of running.
    pub(super) fn excuse_if_field_is_missing(
        &mut self,
        line: &RegisterLine,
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

    /// Leaves `check` for the interpreter to make before the current instruction.
    pub(super) fn defer(&mut self, check: Check) {
        self.deferred.insert(Deferred { pc: self.pc, check });
    }

    /// Accepts or rejects the value in `register` according to `fit`, which says whether it may be
    /// used as the type `expected`. If the answer is unknown, the check is left to the interpreter.
    pub(super) fn enforce_fit(
        &mut self,
        fit: Fit,
        line: &RegisterLine,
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

    /// Returns the class that the `new-instance` at `pc` allocates.
    pub(super) fn allocated_at(&self, pc: DexPc) -> &'a Mutf8 {
        self.graph.node_index(pc).map_or(Mutf8::EMPTY, |node| {
            self.dex.descriptor(self.instruction(node).type_idx())
        })
    }

    /// Builds an error at the current instruction.
    #[cold]
    pub(super) fn fault(&self, problem: impl Display) -> VerifyError {
        VerifyError::new(self.pc, format_args!("{}: {problem}", self.opcode))
    }

    /// Builds the error for a register that does not hold what is `expected`.
    #[cold]
    pub(super) fn mismatch(
        &self,
        line: &RegisterLine,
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
