//! Verifying a program's code, against the classes that its loader sees.
//!
//! No method runs unverified. As on ART, one bad method also keeps its whole class from being initialised.

use std::fmt::Display;

use vm_dex::{
    AccessFlags, CodeItem, Dex, DexPc, IndexKind, Instruction, MemberIdx, Mutf8, Mutf8Buf, Op, Reg,
};
use vm_verify::{Deferred, Hierarchy, Linkage, Rules, class_fault, verify_method_by};

use crate::meta::{ClassRef, Method, Selector, Verdict};
use crate::runtime::{Env, Obj, Result, Thrown, errors};

/// The classes that one method sees.
struct Visible<'e> {
    env: Env<'e>,
    method: &'e Method,
}

impl Visible<'_> {
    /// A class that fails to load counts as missing. The instruction that needs it will meet the error again.
    fn class(&self, descriptor: &Mutf8) -> Option<ClassRef> {
        self.env.scope(|env| {
            self.method
                .unit()
                .find(env, descriptor)
                .map_err(|_| env.take_exception())
                .ok()
                .flatten()
        })
    }
}

impl Hierarchy for Visible<'_> {
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool> {
        self.class(class).map(ClassRef::is_interface)
    }

    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool> {
        let class = self.class(class)?;
        match class
            .ancestry()
            .find(|found| found.descriptor() == ancestor)
        {
            Some(found) => Some(self.class(ancestor)? == found),
            None => Some(false),
        }
    }

    fn implements(&mut self, class: &Mutf8, interface: &Mutf8) -> Option<bool> {
        Some(self.class(class)?.is_subtype_of(self.class(interface)?))
    }

    fn superclass(&mut self, class: &Mutf8) -> Option<Mutf8Buf> {
        self.class(class)?
            .superclass()
            .map(|superclass| superclass.descriptor().to_owned())
    }

    fn declaring_class(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<Mutf8Buf> {
        let class = match member {
            MemberIdx::Field(index) => {
                let id = dex.field_id(index);
                self.class(dex.descriptor(id.class))?
                    .resolve_field_id(self.method.unit(), id)?
                    .class()
            }
            MemberIdx::Method(index) => {
                let id = dex.method_id(index);
                self.class(dex.descriptor(id.class))?
                    .resolve_method(Selector::Id(self.method.unit(), id.name, id.proto))?
                    .class()
            }
        };
        (!class.is_interface() && self.class(class.descriptor())? == class)
            .then(|| class.descriptor().to_owned())
    }

    fn own_member(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<AccessFlags> {
        let class = self.method.class();
        match member {
            MemberIdx::Field(index) => {
                let id = dex.field_id(index);
                Some(
                    class
                        .declared_field(dex.string(id.name), Some(dex.descriptor(id.ty)))?
                        .flags(),
                )
            }
            MemberIdx::Method(index) => {
                let id = dex.method_id(index);
                Some(
                    class
                        .declared_method(Selector::Id(self.method.unit(), id.name, id.proto))?
                        .flags(),
                )
            }
        }
    }

    fn linkage(&mut self, instruction: &Instruction) -> Linkage {
        self.env.scope(|env| {
            if self.method.resolve_operand(env, instruction).is_ok() {
                return Linkage::Possible;
            }
            let linkage = if env.exception_is(errors::NO_CLASS_DEF_FOUND)
                || env.exception_is(errors::NO_SUCH_FIELD)
            {
                Linkage::Missing
            } else if env.exception_is(errors::INCOMPATIBLE_CLASS_CHANGE) {
                Linkage::Refused
            } else {
                Linkage::Possible
            };
            env.take_exception();
            linkage
        })
    }
}

impl ClassRef {
    /// Verifies the class, after the supertypes whose code its instances may run. Threads may do so at once, and the
    /// first one's verdict stands.
    pub(super) fn verify(self, env: Env) -> Result<()> {
        if self.is_boot() {
            return Ok(());
        }
        let verification = &self.init.verification.0;
        let verdict = match verification.get() {
            Some(&verdict) => verdict,
            None if !env.thread().stack.has_native_room() => return Err(env.throw_stack_overflow()),
            None => match self
                .verify_supertypes(env)
                .and_then(|()| self.verify_methods(env))
            {
                Ok(verdict) => *verification.get_or_init(|| verdict),
                Err(_) if env.exception_is(errors::VERIFY) => {
                    let error = env.take_exception();
                    *verification.get_or_init(|| Verdict::Rejected(env.vm().permanent_slot(error)))
                }
                // Such as a lack of memory, which the next attempt may not meet.
                Err(thrown) => return Err(thrown),
            },
        };
        match verdict {
            Verdict::Settled | Verdict::Passed => Ok(()),
            Verdict::Rejected(error) => {
                Err(env.rethrow(env.read_own_slot(error).expect("a rejection has its error")))
            }
        }
    }

    fn verify_supertypes(self, env: Env) -> Result<()> {
        if self.is_interface() {
            return Ok(());
        }
        let interfaces = self
            .all_interfaces()
            .iter()
            .copied()
            .filter(|it| !it.is_boot() && it.has_default_methods());
        for supertype in self.superclass().into_iter().chain(interfaces) {
            supertype.verify(env).map_err(|thrown| {
                if !env.exception_is(errors::VERIFY) {
                    return thrown;
                }
                let message = format!(
                    "Rejecting class {self} that attempts to sub-type erroneous class {supertype}"
                );
                env.wrap_exception(errors::VERIFY, Some(&message))
            })?;
        }
        Ok(())
    }

    fn verify_methods(self, env: Env) -> Result<Verdict> {
        let Some((_, def)) = self.definition() else {
            return Ok(Verdict::Settled);
        };
        if let Some(fault) = class_fault(&def) {
            return Err(env.throw(
                errors::VERIFY,
                format_args!("Verifier rejected class {self}: {fault}."),
            ));
        }
        let mut verdict = Verdict::Settled;
        let mut previous = None;
        for method in self.methods() {
            // ART skips the second of two methods with one id. It is still verified if it is ever called.
            let is_repeated = previous.replace(method.index()) == Some(method.index());
            if is_repeated || !method.run_verifier(env)?.is_empty() {
                verdict = Verdict::Passed;
            }
        }
        Ok(verdict)
    }
}

impl Method {
    /// The method's code, and the checks that must be made as it runs. A test verifies the library's.
    pub(crate) fn verify(&self, env: Env) -> Result<(CodeItem<'static>, Vec<Deferred>)> {
        let class = self.class();
        let is_settled =
            class.is_boot() || matches!(class.init.verification.0.get(), Some(Verdict::Settled));
        let deferred = if is_settled {
            Vec::new()
        } else {
            self.run_verifier(env)?
        };
        self.code_item()
            .map(|item| (item, deferred))
            .ok_or_else(|| self.reject(env, "the method has no code"))
    }

    fn run_verifier(&self, env: Env) -> Result<Vec<Deferred>> {
        let (unit, def) = self
            .class()
            .definition()
            .expect("a class with members has a definition");
        let is_from_class_files = unit.file().self_contained || unit.dex().is_converter_output();
        let rules = if is_from_class_files {
            Rules::ClassFile
        } else {
            Rules::Dex
        };
        let verdict = verify_method_by(
            rules,
            unit.dex(),
            &def,
            &self.encoded(),
            &mut Visible { env, method: self },
        );
        Ok(verdict.map_err(|error| self.reject(env, error))?.deferred)
    }

    /// Resolves the class or the member that an instruction names, as linking it would, but initialises no class.
    fn resolve_operand(&self, env: Env, instruction: &Instruction) -> Result<()> {
        let op = instruction.op();
        match (op, instruction.opcode.index_kind()) {
            (Op::Invoke(kind), _) => self
                .resolve_callee(env, instruction.method(), kind)
                .map(drop),
            (Op::NewInstance, _) => self
                .resolve_class(env, instruction.type_idx())?
                .check_instantiable(env),
            (_, IndexKind::Type) => self.resolve_class(env, instruction.type_idx()).map(drop),
            (_, IndexKind::Field) => {
                let is_static = matches!(op, Op::StaticGet(_) | Op::StaticPut(_));
                let is_write = matches!(op, Op::InstancePut(_) | Op::StaticPut(_));
                self.resolve_field(env, instruction.field(), is_static, is_write)
                    .map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Throws the error of an instruction that was verified on the premise that it cannot link.
    pub(crate) fn throw_unlinkable(
        &self,
        env: Env,
        pc: DexPc,
        instruction: &Instruction,
    ) -> Thrown {
        self.resolve_operand(env, instruction)
            .err()
            .unwrap_or_else(|| {
                self.reject(
                    env,
                    format_args!(
                        "[{pc:#06x}] a class that it needs was missing when it was verified"
                    ),
                )
            })
    }

    /// Makes a deferred check of the object in a register, before `instruction` runs.
    ///
    /// As on ART, no object passes for a class that is missing. Code of another loader may know that class, and would
    /// take the object for an instance of it.
    pub(crate) fn check_instance(
        &self,
        env: Env,
        (pc, instruction): (DexPc, &Instruction),
        (register, object): (Reg, Obj),
        expected: &Mutf8,
    ) -> Result<()> {
        let fits = |class: ClassRef| object.is_instance_of(class) || class.is_interface();
        if (Visible { env, method: self })
            .class(expected)
            .is_some_and(fits)
        {
            return Ok(());
        }
        // An error of linking comes first.
        self.resolve_operand(env, instruction)?;
        let expected = self.unit().resolve_descriptor(env, expected)?;
        if fits(expected) {
            return Ok(());
        }
        let found = object.class();
        Err(self.reject(
            env,
            format_args!("[{pc:#06x}] v{register} holds {found}, but {expected} is expected"),
        ))
    }

    pub(crate) fn reject(&self, env: Env, cause: impl Display) -> Thrown {
        env.throw(
            errors::VERIFY,
            format_args!(
                "Verifier rejected class {}: {self} failed to verify: {cause}",
                self.class()
            ),
        )
    }
}
