//! Desugaring: translates calls, loads of constants and `invokedynamic`. The dex form of these
//! instructions depends on the class that contains them. That class is called the *host*.
//!
//! Each `invokedynamic` instruction is a *call site*. It names a *bootstrap method*, which the JVM
//! runs once to find the method that the site will call. This is called *linking* the site, and
//! costs up to millions of instructions in the class library. The bootstrap methods that javac uses
//! have specified behaviour, so their sites are replaced here by plain code that does the same. Any
//! other site becomes `invoke-custom`.
//!
//! | Module | Translates |
//! |---|---|
//! | `calls` | Ordinary calls |
//! | `concat` | String concatenation |
//! | `constant` | Pool constants, including dynamic ones |
//! | `lambda`, `adapt` | Lambdas and method references |
//! | `record` | A record's `toString`, `hashCode` and `equals` |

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

/// The overhead of a generated method. The conversion's budget of time and memory is charged as if
/// the method had this many more instructions.
const INSNS_PER_METHOD: usize = 16;

/// The class that is being converted, and the classes that have been generated for it so far.
pub struct Host<'a> {
    pub file: &'a ClassFile<'a>,
    pub options: &'a Options<'a>,
    pub budget: Budget,
    /// The name and descriptor of each private method of the host.
    private_methods: FxHashSet<(&'a Text, &'a Text)>,
    /// The pool indices of each bootstrap method and of its arguments.
    bootstraps: Vec<(u16, Vec<u16>)>,
    /// The call site that stands for each dynamic constant, by the constant's pool index.
    dynamic_constants: FxHashMap<u16, Arc<CallSite>>,
    /// The generated class that holds the bootstrap method of those call sites, once it exists.
    constant_linker: Option<Text>,
    /// The classes that have been generated for lambdas and dynamic constants.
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

    /// Appends the code for an `invokedynamic` of the call site at pool index `index`.
    pub fn invoke_dynamic(&mut self, out: &mut Assembler, index: u16) -> Result<()> {
        let site = self.resolve_site(self.file.pool.call_site(index)?)?;
        let bootstrap = &site.bootstrap.member;
        // A site with arguments that its bootstrap method would refuse is not expanded, so that it
        // fails when it runs, as it would on a JVM.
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

    /// Looks up the bootstrap method and the arguments of a call site or a dynamic constant.
    fn resolve_site(&mut self, dynamic: Dynamic) -> Result<CallSite> {
        let Dynamic {
            bootstrap,
            name,
            descriptor,
        } = dynamic;
        let Some((handle, arguments)) = self.bootstraps.get(usize::from(bootstrap)) else {
            return Err(Error::format(format!(
                "there is no bootstrap method #{bootstrap}"
            )));
        };
        let arguments: Vec<Value> = arguments
            .iter()
            .map(|&index| self.file.pool.constant(index))
            .collect::<Result<_>>()?;
        // Many sites can share the same long arguments, and expanding a site copies their text, so
        // the budget is charged for that text once for each site.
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

    /// Returns a new, empty class in the host's package and nest (the group of classes that may use
    /// each other's private members). The class that heads the nest does not list the new class as
    /// a member. It need not, because the VM accepts the `NestHost` annotation of any class in the
    /// same package.
    fn new_class(&self) -> Result<Class> {
        let host = &self.file.descriptor;
        let number = self.generated.len().to_string();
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

    /// Compiles `code` and adds it to a generated class as a method.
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
