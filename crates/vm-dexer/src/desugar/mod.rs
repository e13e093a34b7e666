//! Calls and constants: the instructions whose dex form depends on the class that holds them.
//!
//! Linking one of javac's call sites through the library costs up to millions of instructions, so those become plain
//! code here. Any other becomes `invoke-custom`.

mod adapt;
mod calls;
mod concat;
mod constant;
mod lambda;
mod record;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::write::{CallSite, Class, Method, Operand, Text, Value};
use vm_dex::{AccessFlags, Op};

pub use calls::Invoke;

use crate::budget::{Budget, STEPS_PER_INSN};
use crate::classfile::{ClassFile, Dynamic};
use crate::error::{Error, Result};
use crate::names::{OBJECT, internal_name};
use crate::stack::{Assembler, Insn};
use crate::{Options, attributes, method};

/// What a generated method costs besides its code.
const INSNS_PER_METHOD: usize = 16;

/// The class under conversion, and the classes made for it so far.
pub struct Host<'a> {
    pub file: &'a ClassFile<'a>,
    pub options: &'a Options<'a>,
    pub budget: Budget,
    /// Names and descriptors.
    private_methods: FxHashSet<(&'a Text, &'a Text)>,
    /// The pool indices of each bootstrap method and of its arguments.
    bootstraps: Vec<(u16, Vec<u16>)>,
    /// By pool index.
    dynamic_constants: FxHashMap<u16, Arc<CallSite>>,
    /// The class whose method links them.
    constant_linker: Option<Text>,
    generated: Vec<Class>,
}

impl<'a> Host<'a> {
    pub fn new(
        file: &'a ClassFile<'a>,
        options: &'a Options<'a>,
        budget: Budget,
    ) -> Result<Host<'a>> {
        let private = file
            .methods
            .iter()
            .filter(|method| u32::from(method.flags) & AccessFlags::PRIVATE.bits() != 0);
        let bootstraps = file.attributes.read("BootstrapMethods", |list| {
            list.list(|entry| Ok((entry.u16()?, entry.list(|argument| argument.u16())?)))
        })?;
        Ok(Host {
            file,
            options,
            budget,
            private_methods: private
                .map(|method| (&method.name, &method.descriptor))
                .collect(),
            bootstraps: bootstraps.unwrap_or_default(),
            dynamic_constants: FxHashMap::default(),
            constant_linker: None,
            generated: Vec::new(),
        })
    }

    pub fn into_generated(self) -> Vec<Class> {
        self.generated
    }

    pub fn invoke_dynamic(&mut self, out: &mut Assembler, index: u16) -> Result<()> {
        let site = self.link(self.file.pool.call_site(index)?)?;
        let bootstrap = &site.bootstrap.member;
        // A site that its bootstrap method would refuse is left to it, so that it fails when it runs.
        let expanded = match (internal_name(&bootstrap.class), bootstrap.name.as_bytes()) {
            (b"java/lang/invoke/LambdaMetafactory", b"metafactory") => {
                self.lambda(out, &site, false)?
            }
            (b"java/lang/invoke/LambdaMetafactory", b"altMetafactory") => {
                self.lambda(out, &site, true)?
            }
            (b"java/lang/invoke/StringConcatFactory", b"makeConcatWithConstants") => {
                concat::expand(out, &site, true)?
            }
            (b"java/lang/invoke/StringConcatFactory", b"makeConcat") => {
                concat::expand(out, &site, false)?
            }
            (b"java/lang/runtime/ObjectMethods", b"bootstrap") => {
                record::expand(out, &site, &self.file.descriptor, &self.file.simple_name()?)
            }
            _ => false,
        };
        if !expanded {
            out.push(Insn::Compute(
                Op::InvokeCustom,
                Operand::CallSite(Arc::new(site)),
            ));
        }
        Ok(())
    }

    fn link(
        &mut self,
        Dynamic {
            bootstrap,
            name,
            descriptor,
        }: Dynamic,
    ) -> Result<CallSite> {
        let Some((handle, arguments)) = self.bootstraps.get(usize::from(bootstrap)) else {
            return Err(Error::format(format!(
                "there is no bootstrap method #{bootstrap}"
            )));
        };
        let arguments: Vec<Value> = arguments
            .iter()
            .map(|&index| self.file.pool.constant(index))
            .collect::<Result<_>>()?;
        // Sites can share their arguments, and expanding one copies the text.
        let text = arguments.iter().map(|argument| match argument {
            Value::String(text) | Value::MethodType(text) | Value::Type(text) => text.len(),
            _ => 0,
        });
        self.budget.spend(
            text.sum::<usize>()
                + descriptor.len()
                + arguments.len() * (arguments.len() + STEPS_PER_INSN),
        )?;
        Ok(CallSite {
            bootstrap: self.file.pool.method_handle(*handle)?,
            name,
            descriptor,
            arguments,
        })
    }

    /// An empty class in the host's package and nest. The nest's host does not list it: the VM knows it by its name.
    fn new_class(&self) -> Result<Class> {
        let (host, number) = (&self.file.descriptor, self.generated.len().to_string());
        let suffix = Text::from(self.options.name_suffix);
        Ok(Class {
            descriptor: Text::concat(&[
                b"L",
                internal_name(host),
                b"$$Lambda$",
                &suffix,
                number.as_bytes(),
                b";",
            ]),
            flags: AccessFlags::FINAL | AccessFlags::SYNTHETIC,
            superclass: Some(OBJECT.into()),
            annotations: vec![attributes::nest_host(
                self.file.nest_host()?.unwrap_or_else(|| host.clone()),
            )],
            ..Class::default()
        })
    }

    fn add_method(
        &mut self,
        class: &mut Class,
        mut flags: AccessFlags,
        (name, descriptor): (impl Into<Text>, impl Into<Text>),
        code: Assembler,
    ) -> Result<()> {
        flags.set(AccessFlags::HIDDEN, self.options.vm_hints);
        let mut method = Method {
            name: name.into(),
            descriptor: descriptor.into(),
            flags,
            ..Method::default()
        };
        self.budget
            .spend((code.len() + INSNS_PER_METHOD) * STEPS_PER_INSN)?;
        method.code = Some(method::compile(
            &class.descriptor,
            &method,
            code.finish()?,
            &mut self.budget,
        )?);
        class.methods.push(method);
        Ok(())
    }
}
