//! Links `invoke-polymorphic` and `invoke-custom` when they first run: asks the `invoke` layer
//! which method such an instruction must call, and rewrites the instruction to call that method.
//!
//! `invoke-polymorphic` calls a *signature-polymorphic* method of `MethodHandle` or `VarHandle`,
//! which accepts arguments of any types.
//!
//! The method that such an instruction ends up calling is its *invoker*, which may take one extra
//! argument, the *appendix*. The class library builds invokers from *lambda forms*, generated
//! methods that call the internal methods `invokeBasic` and `linkTo...` of `MethodHandle`.

use vm_dex::{AccessFlags, Args, Instruction, Mutf8, Shorty};
use vm_heap::ObjRef;

use super::code::{A, B, with_word};
use super::handlers::call::{self, Target};
use super::linked::{Callee, Link};
use super::machine::{LoopControl, Machine};
use crate::invoke::{HandleCall, Linkage};
use crate::meta::{ClassRef, Method};
use crate::runtime::{Env, Result, errors};

/// Links the current `invoke-custom`, and continues by running it.
pub(super) fn link_custom(m: Machine, env: Env, instruction: Instruction) -> Result<LoopControl> {
    let linkage = Linkage::custom(env, m.method(), instruction.call_site())?;
    Ok(install(m, linkage, instruction.args))
}

/// Links the current `invoke-polymorphic`, and continues by running it.
pub(super) fn link_polymorphic(
    m: Machine,
    env: Env,
    instruction: Instruction,
) -> Result<LoopControl> {
    let caller = m.method();
    let id = caller.dex().method_id(instruction.method());
    let owner = caller.resolve_class(env, id.class)?;
    let name = caller.dex().string(id.name);
    if !is_signature_polymorphic(owner, name) {
        let pc = m.pc();
        let message = format_args!("[{pc:#06x}] {owner}.{name} is not signature-polymorphic");
        return Err(caller.reject(env, message));
    }
    env.load_handle_layout()?;

    let is_internal = name == "invokeBasic" || name.as_bytes().starts_with(b"linkTo");
    if !is_internal {
        let receiver = m.handle_in(env, A);
        let linkage = Linkage::polymorphic(env, caller, owner, name, instruction.proto, receiver)?;
        return Ok(install(m, linkage, instruction.args));
    }

    // The internal methods check no types, so only the class library may call them.
    let class = caller.class();
    if !class.is_boot() {
        let message = format_args!("Method '{owner}.{name}' is inaccessible to class '{class}'");
        return Err(env.throw(errors::ILLEGAL_ACCESS, message));
    }
    let Some(handle_call) = HandleCall::named(name) else {
        let message = format_args!("{owner}.{name} is not supported");
        return Err(env.throw(errors::UNSATISFIED_LINK, message));
    };
    Ok(link_handle_call(m, handle_call, instruction.args))
}

/// Returns whether `owner` has or inherits a signature-polymorphic method of this name.
///
/// Only the class library's methods count, because a program can give its own methods the same
/// flags, and its own class the name `MethodHandle`.
fn is_signature_polymorphic(owner: ClassRef, name: &Mutf8) -> bool {
    let is_polymorphic = |method: &Method| {
        method.name() == name && method.is_native() && method.flags().contains(AccessFlags::VARARGS)
    };
    owner
        .ancestry()
        .any(|class| class.is_boot() && class.methods().iter().any(is_polymorphic))
}

/// Rewrites the current instruction to call the invoker of `linkage`, and continues by running it.
/// If several threads link the instruction at once, all use the linkage of the first to get here.
fn install(m: Machine, linkage: Linkage, arguments: Args) -> LoopControl {
    let invoker = linkage.invoker;
    let appendix = linkage.appendix.get();
    let (target, site_offset) = match (linkage.variable, appendix) {
        (Some(site), _) => {
            let is_wide = invoker.return_shorty() == Shorty::Long;
            let offset = m.thread().vm.metadata().offset_of(site);
            (Target::Variable { is_wide }, offset)
        }
        (None, Some(_)) => (Target::WithAppendix, 0),
        (None, None) => (Target::Static, 0),
    };
    let callee = match (linkage.variable, appendix) {
        (Some(site), Some(appendix)) => Callee::Variable(site, invoker, appendix),
        (None, Some(appendix)) => Callee::WithAppendix(invoker, appendix),
        (_, None) => Callee::Exact(invoker),
    };

    let mut links = m.code().links.lock();
    if links.record(m.pc(), Link::Call(callee)) {
        let second = m.advance().slot();
        // SAFETY: only the first thread to link the call gets here, and it holds the lock. It
        // writes the invoker and the cache that `target` expects before it stores the handler.
        unsafe {
            second.set_word(invoker.id().bits(), &links);
            second.set_cache(call::pack_cache(ObjRef::to_bits(appendix), site_offset));
            m.slot().set_handler(call::invoke(target, arguments.len()));
        }
    }
    m.resume()
}

/// Links a call of `invokeBasic` or of a `linkTo` method, and continues by running it. Such a call
/// finds its callee in an argument each time, so there is no result to record for the compiler.
/// [`Code::links`](super::Code::links) recognises the call by its name.
fn link_handle_call(m: Machine, handle_call: HandleCall, arguments: Args) -> LoopControl {
    let handler = match handle_call {
        HandleCall::InvokeBasic => call::invoke(Target::InvokeBasic, arguments.len()),
        HandleCall::LinkToStatic | HandleCall::LinkToSpecial => {
            call::invoke(Target::LinkToExact, split_off_member(m, arguments))
        }
        HandleCall::LinkToSelected => {
            call::invoke(Target::LinkToSelected, split_off_member(m, arguments))
        }
    };
    // SAFETY: the handler is for a call with these arguments. For a `linkTo` call,
    // `split_off_member` has written the extra operands that the handler needs.
    unsafe {
        m.slot().set_handler(handler);
        m.resume_with(handler)
    }
}

/// Rewrites the operands of a `linkTo` call, whose last argument is the `MemberName` of the callee
/// and is not passed on. That argument's register becomes the 32-bit operand of the second slot.
/// Returns the number of argument registers that remain.
fn split_off_member(m: Machine, arguments: Args) -> usize {
    let member = arguments.iter().next_back();
    let member = member.expect("a lambda form passes a member");
    let mut passed = arguments;
    match &mut passed {
        Args::List { count, .. } => *count -= 1,
        Args::Range { count, .. } => *count -= 1,
    }

    let (first_four, fifth) = call::argument_operands(passed);
    let second = m.advance().slot();
    let links = m.code().links.lock();
    // SAFETY: the lock is held, and the operands name the call's verified registers. Every thread
    // computes the same values, so they change only before the call's handler is first stored.
    unsafe {
        m.slot().set_operands(first_four, &links);
        second.set_operands(with_word(fifth, second.operand(B), member.into()), &links);
    }
    passed.len()
}
