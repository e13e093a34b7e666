//! Verifying a program's code, against the classes that its loader sees.
//!
//! No method runs unverified. As on ART, one bad method also keeps its whole class from being initialised.

use std::fmt::Display;

use vm_dex::{CodeItem, Dex, MemberIdx, Mutf8, Mutf8Buf, descriptor};
use vm_verify::{Deferred, Hierarchy, verify_method};

use crate::{Class, DexUnit, Env, Method, Obj, Result, Selector, Thrown, errors};

struct Visible<'e> {
    env: Env<'e>,
    unit: &'static DexUnit,
}

impl Visible<'_> {
    /// A class that fails to load counts as missing. The instruction that needs it will meet the error again.
    fn class(&self, descriptor: &Mutf8) -> Option<&'static Class> {
        self.env.scope(|env| self.unit.find(env, descriptor).map_err(|_| env.take_exception()).ok().flatten())
    }
}

impl Hierarchy for Visible<'_> {
    fn is_interface(&mut self, class: &Mutf8) -> Option<bool> {
        self.class(class).map(Class::is_interface)
    }

    fn is_subclass(&mut self, class: &Mutf8, ancestor: &Mutf8) -> Option<bool> {
        let class = self.class(class)?;
        match class.ancestry().find(|found| found.descriptor() == ancestor) {
            Some(found) => Some(self.class(ancestor)? == found),
            None => Some(false),
        }
    }

    fn superclass(&mut self, class: &Mutf8) -> Option<Mutf8Buf> {
        self.class(class)?.superclass().map(|superclass| superclass.descriptor().to_owned())
    }

    fn declaring_class(&mut self, dex: &Dex<'_>, member: MemberIdx) -> Option<Mutf8Buf> {
        let class = match member {
            MemberIdx::Field(index) => {
                let id = dex.field_id(index);
                self.class(dex.descriptor(id.class))?.resolve_field_id(self.unit, id)?.class()
            }
            MemberIdx::Method(index) => {
                let id = dex.method_id(index);
                self.class(dex.descriptor(id.class))?
                    .resolve_method(Selector::Id(self.unit, id.name, id.proto))?
                    .class()
            }
        };
        (!class.is_interface() && self.class(class.descriptor())? == class).then(|| class.descriptor().to_owned())
    }
}

impl Class {
    /// Verifies every method, and returns whether all are safe with no check put off.
    pub(super) fn verify(&self, env: Env) -> Result<bool> {
        let mut is_settled = true;
        for method in self.methods().iter().filter(|method| method.encoded().code_offset != 0) {
            is_settled &= method.verify(env)?.1.is_empty();
        }
        Ok(is_settled)
    }
}

impl Method {
    /// The method's code, and the checks that must be made as it runs. A test verifies the library's.
    pub(crate) fn verify(&self, env: Env) -> Result<(CodeItem<'static>, Vec<Deferred>)> {
        let (unit, def) = self.class().definition().expect("a class with members has a definition");
        let mut deferred = Vec::new();
        if !self.class().is_boot() && !self.class().is_verified() {
            let verdict = verify_method(unit.dex(), &def, &self.encoded(), &mut Visible { env, unit });
            deferred = verdict.map_err(|error| self.reject(env, error))?.deferred;
        }
        self.code_item().map(|item| (item, deferred)).ok_or_else(|| self.reject(env, "the method has no code"))
    }

    /// Makes a check that verification had to put off, on the object that is in the register now.
    pub(crate) fn verify_deferred(&self, env: Env, check: &Deferred, object: Obj) -> Result<()> {
        let expected = Visible { env, unit: self.unit() }.class(&check.expected);

        if expected.is_none_or(|class| object.is_instance_of(class) || class.is_interface()) {
            return Ok(());
        }
        let (Deferred { pc, register, .. }, found) = (check, object.class());
        let expected = descriptor::source_form(&check.expected);
        Err(self.reject(env, format_args!("[{pc:#06x}] v{register} holds {found}, but {expected} is expected")))
    }

    pub(crate) fn reject(&self, env: Env, cause: impl Display) -> Thrown {
        env.throw(
            errors::VERIFY,
            format_args!("Verifier rejected class {}: {self} failed to verify: {cause}", self.class()),
        )
    }
}
