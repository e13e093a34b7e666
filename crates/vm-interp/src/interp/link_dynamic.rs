//! Links `invoke-polymorphic` and `invoke-custom`: it asks the `invoke` layer what the call site
//! runs, and rewrites the instruction to call that.

use vm_dex::{AccessFlags, Args, Instruction, Shorty};

use super::code::{A, B, with_word};
use super::handlers::call::{self, Target};
use super::link::rewrite_call;
use super::machine::{Flow, Machine};
use crate::invoke::Linked;
use crate::meta::Method;
use crate::runtime::{Env, Result, errors};

impl Linked {
    /// Of threads that link at once, the first one's answer stands.
    fn install(self, m: Machine, arguments: Args) -> Flow {
        let (linking, second) = (m.code().profile.lock(), m.ip.plus(1));
        if second.word() == 0 {
            let appendix = vm_heap::ObjRef::to_bits(self.appendix.get());
            let (target, site) = match self.variable {
                Some(site) => {
                    let is_wide = self.invoker.return_shorty() == Shorty::Long;
                    (
                        Target::Variable { is_wide },
                        m.thread().vm.metadata().offset_of(site),
                    )
                }
                None if appendix == 0 => (Target::Static, 0),
                None => (Target::WithAppendix, 0),
            };
            second.set_operands(
                with_word(
                    second.operand(A),
                    second.operand(B),
                    self.invoker.id().bits(),
                ),
                &linking,
            );
            second.set_cache(call::pack_cache(appendix, site));
            m.ip.set_handler(call::invoke(target, arguments.len()));
        }
        m.resume_with(m.ip.handler())
    }
}

pub(super) fn link_polymorphic(m: Machine, env: Env, instruction: Instruction) -> Result<Flow> {
    let (caller, arguments) = (m.method(), instruction.args);
    let id = caller.dex().method_id(instruction.method());
    let (owner, name) = (
        caller.resolve_class(env, id.class)?,
        caller.dex().string(id.name),
    );
    let is_polymorphic = |method: &Method| {
        method.name() == name && method.is_native() && method.flags().contains(AccessFlags::VARARGS)
    };
    // A program can give its own methods the same flags, and its own class the name `MethodHandle`.
    if !owner
        .ancestry()
        .any(|class| class.is_boot() && class.methods().iter().any(is_polymorphic))
    {
        return Err(caller.reject(
            env,
            format_args!(
                "[{:#06x}] {owner}.{name} is not signature-polymorphic",
                m.pc()
            ),
        ));
    }
    env.load_handle_layout()?;
    // These check no types, so only the library may call them.
    if name == "invokeBasic" || name.as_bytes().starts_with(b"linkTo") {
        return match name.as_bytes() {
            _ if !caller.class().is_boot() => {
                let message = format_args!(
                    "Method '{owner}.{name}' is inaccessible to class '{}'",
                    caller.class()
                );
                Err(env.throw(errors::ILLEGAL_ACCESS, message))
            }
            b"invokeBasic" => Ok(rewrite_call(
                m,
                call::invoke(Target::InvokeBasic, arguments.len()),
                0,
                true,
            )),
            b"linkToStatic" | b"linkToSpecial" => {
                Ok(link_to_member(m, Target::LinkToExact, arguments))
            }
            b"linkToVirtual" | b"linkToInterface" => {
                Ok(link_to_member(m, Target::LinkToSelected, arguments))
            }
            _ => Err(env.throw(
                errors::UNSATISFIED_LINK,
                format_args!("{owner}.{name} is not supported"),
            )),
        };
    }
    let receiver = m.object(A).map(|receiver| m.handle(env, receiver));
    let linked = Linked::polymorphic(env, caller, owner, name, instruction.proto, receiver)?;
    Ok(linked.install(m, arguments))
}

/// The last argument is the `MemberName` to call, and is not passed on.
fn link_to_member(m: Machine, target: Target, arguments: Args) -> Flow {
    let member = arguments
        .iter()
        .next_back()
        .expect("a lambda form passes a member");
    let passed = match arguments {
        Args::List { count, regs } => Args::List {
            count: count - 1,
            regs,
        },
        Args::Range { count, first } => Args::Range {
            count: count - 1,
            first,
        },
    };
    let ((first, fifth), second) = (call::argument_operands(passed), m.ip.plus(1));
    let linking = m.code().profile.lock();
    m.ip.set_operands(first, &linking);
    second.set_operands(with_word(fifth, second.operand(B), member.into()), &linking);
    m.ip.set_handler(call::invoke(target, passed.len()));
    m.resume_with(m.ip.handler())
}

pub(super) fn link_custom(m: Machine, env: Env, instruction: Instruction) -> Result<Flow> {
    let linked = Linked::custom(env, m.method(), instruction.call_site())?;
    Ok(linked.install(m, instruction.args))
}
