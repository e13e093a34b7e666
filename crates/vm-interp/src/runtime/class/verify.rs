//! Runs the bytecode verifier, the crate `vm-verify`, on a program's code, and answers its
//! questions about classes.
//!
//! No method of a program runs unverified. By default, as on ART, one bad method also keeps its
//! whole class from being initialised. The class library is not verified at run time, because one
//! of the project's tests verifies it instead.
//!
//! The verifier cannot decide a type check that involves a missing class. It *defers* such a check,
//! and the interpreter makes it on the actual object each time that the instruction runs.
//!
//! To *link* an instruction is to resolve the class or the member that it names. A class is
//! *settled* if all its methods have passed without a deferred check, so that none of them needs to
//! be verified again at its first call.

use std::fmt::Display;

use vm_dex::{
    AccessFlags, CodeItem, Dex, DexPc, IndexKind, Instruction, MemberIdx, Mutf8, Mutf8Buf, Op, Reg,
};
use vm_verify::{Deferred, Hierarchy, Linkage, Rules, class_fault, verify_method_by};

use crate::meta::{ClassRef, Method, Selector, Verdict};
use crate::runtime::{Env, Obj, Result, Thrown, errors};

/// The class hierarchy as one method sees it through its loader.
struct LoaderHierarchy<'e> {
    env: Env<'e>,
    method: &'e Method,
}

impl LoaderHierarchy<'_> {
    /// Loads a class for the verifier. A class that fails to load counts as missing, and the error
    /// is dropped. The instruction that needs the class throws the error when it runs.
    fn class(&self, descriptor: &Mutf8) -> Option<ClassRef> {
        self.env.scope(|env| {
            let found = self.method.unit().find(env, descriptor);
            found.unwrap_or_else(|_| {
                env.take_exception();
                None
            })
        })
    }
}

impl Hierarchy for LoaderHierarchy<'_> {
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool> {
        self.class(class).map(ClassRef::is_interface)
    }

    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool> {
        let class = self.class(class)?;
        match class
            .ancestry()
            .find(|found| found.descriptor() == ancestor)
        {
            // The superclass with that name may come from another loader. It counts only if the
            // method's own loader resolves the name to the same class.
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
        // The verifier knows classes only by name. Answer only if the loader of the method being
        // verified resolves the declaring class's name to that same class.
        if class.is_interface() || self.class(class.descriptor())? != class {
            return None;
        }
        Some(class.descriptor().to_owned())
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
    /// Verifies the class, after verifying the supertypes whose code its instances may run. If
    /// several threads do so at once, the verdict that is recorded first holds for all of them.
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
                // Any other error, such as a lack of memory, may not recur, and is not recorded.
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

    /// Verifies the superclass, and the superinterfaces that have default methods.
    fn verify_supertypes(self, env: Env) -> Result<()> {
        if self.is_interface() {
            return Ok(());
        }
        let interfaces = self
            .all_interfaces()
            .iter()
            .copied()
            .filter(|interface| !interface.is_boot() && interface.has_default_methods());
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

    /// Verifies the class's definition and each of its methods.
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
            // A class may list the same method twice, and ART does not verify the second copy. The
            // verdict `Passed` ensures that the copy is verified if it is ever called.
            let is_repeated = previous.replace(method.index()) == Some(method.index());
            if is_repeated || !method.run_verifier(env)?.is_empty() {
                verdict = Verdict::Passed;
            }
        }
        Ok(verdict)
    }
}

impl Method {
    /// Verifies the method if that is still necessary. Returns its code, and the deferred checks
    /// that must be made as it runs.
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

    /// Runs the verifier on this method, and returns the checks that it has deferred.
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
            &mut LoaderHierarchy { env, method: self },
        );
        Ok(verdict.map_err(|error| self.reject(env, error))?.deferred)
    }

    /// Resolves the class or the member that an instruction names, as its first execution would,
    /// but initialises no class.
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

    /// Throws the error for an instruction that could not be linked when its method was verified.
    ///
    /// The verifier assumed that the instruction always throws, and did not check what would follow
    /// if it completed. The instruction must therefore never run. This function tries to link it
    /// again, and throws the resulting error. If linking now succeeds, it throws a `VerifyError`
    /// instead.
    pub(crate) fn throw_unlinkable(
        &self,
        env: Env,
        pc: DexPc,
        instruction: &Instruction,
    ) -> Thrown {
        if let Err(thrown) = self.resolve_operand(env, instruction) {
            return thrown;
        }
        self.reject(
            env,
            format_args!("[{pc:#06x}] a class that it needs was missing when it was verified"),
        )
    }

    /// Makes a deferred check before `instruction` runs: `object`, which is in `register`, must be
    /// an instance of `expected`. As in the verifier, every object passes the check if `expected`
    /// is an interface.
    ///
    /// As on ART, no object passes if the expected class is missing. The object might otherwise
    /// reach code of another loader that can load the expected class, and that code would use the
    /// object as an instance of that class without a check.
    pub(crate) fn check_instance(
        &self,
        env: Env,
        (pc, instruction): (DexPc, &Instruction),
        (register, object): (Reg, Obj),
        expected: &Mutf8,
    ) -> Result<()> {
        let fits = |class: ClassRef| object.is_instance_of(class) || class.is_interface();
        if (LoaderHierarchy { env, method: self })
            .class(expected)
            .is_some_and(fits)
        {
            return Ok(());
        }
        // If the instruction cannot be linked, that error takes precedence over a `VerifyError`.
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

    /// Throws the `VerifyError` that rejects this method for `cause`.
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
