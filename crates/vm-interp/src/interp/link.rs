//! Linking an instruction when it first runs: resolving what it names, and rewriting it.
//!
//! An instruction that fails to link stays as it is, and fails again the next time.

use vm_dex::{Instruction, InvokeKind, Op, Shorty};
use vm_heap::SizeClass;

use super::code::{A, B, with_word};
use super::handlers::call::{self, Target};
use super::handlers::{array, field, intrinsic, moves, object};
use super::link_dynamic;
use super::machine::{Flow, Handler, Machine, handler};
use crate::meta::{ClassId, ClassRef, Method};
use crate::runtime::{Env, Obj, Probes, Result, errors};
use crate::tiering::MAX_MISSES;

/// The handler of every instruction that is not linked yet, and of a call that has missed its inline cache.
pub(super) const HANDLER: Handler = handler!(|m| link_and_run(m));

#[inline(never)]
fn link_and_run(m: Machine) -> Flow {
    m.with_env(|env| link(m, env, m.instruction()))
}

fn link(m: Machine, env: Env, instruction: Instruction) -> Result<Flow> {
    let (method, site) = (
        m.method(),
        m.code()
            .site(m.ip)
            .expect("a handler runs in translated code"),
    );
    let class = || method.resolve_class(env, instruction.type_idx());
    let (a, b) = (instruction.a, instruction.b);
    Ok(match instruction.op() {
        Op::ConstString => {
            load_constant(m, env.literal(method.dex().string(instruction.string()))?)
        }
        Op::ConstClass => load_constant(m, class()?.mirror(env)?),
        Op::ConstMethodType => load_new_constant(
            m,
            method
                .unit()
                .method_type(env, vm_dex::ProtoIdx(instruction.index))?,
        ),
        Op::ConstMethodHandle => load_new_constant(
            m,
            method
                .unit()
                .method_handle(env, method.class(), instruction.method_handle())?,
        ),
        Op::CheckCast => rewrite(
            m,
            object::check_cast(site.accumulated),
            with_word(a, b, class()?.id().bits()),
            true,
        ),
        Op::InstanceOf => rewrite(
            m,
            object::instance_of(site.accumulated),
            with_word(a, b, class()?.id().bits()),
            true,
        ),
        Op::NewArray => rewrite(m, array::new(), with_word(a, b, class()?.id().bits()), true),
        Op::FilledNewArray => rewrite_call(
            m,
            array::new_filled(),
            filled_array_class(env, class()?)?.id().bits(),
            true,
        ),
        Op::NewInstance => {
            let class = class()?;
            class.check_instantiable(env)?;
            let settled = initialize_for(method, env, class)?;
            match SizeClass::of(class.shape().size() as usize)
                .filter(|_| !class.shape().is_finalizable())
            {
                Some(size) => rewrite(
                    m,
                    object::new_small(),
                    with_word(a, size.index() as u16, class.id().bits()),
                    settled,
                ),
                None => rewrite(
                    m,
                    object::new_slowly(),
                    with_word(a, 0, class.id().bits()),
                    settled,
                ),
            }
        }
        op @ (Op::InstanceGet(_) | Op::InstancePut(_) | Op::StaticGet(_) | Op::StaticPut(_)) => {
            let is_static = matches!(op, Op::StaticGet(_) | Op::StaticPut(_));
            let is_write = matches!(op, Op::InstancePut(_) | Op::StaticPut(_));
            let field = method.resolve_field(env, instruction.field(), is_static, is_write)?;
            let handler = if is_write {
                field::put(field, site.accumulated, site.floating)
            } else {
                field::get(field, site.accumulated)
            };
            if is_static {
                let settled = initialize_for(method, env, field.class())?;
                let mirror = field.class().mirror(env)?.raw().bits();
                rewrite(
                    m,
                    handler,
                    with_word(a, (field.offset() / 4) as u16, mirror),
                    settled,
                )
            } else {
                rewrite(m, handler, with_word(a, b, field.offset() as u32), true)
            }
        }
        Op::Invoke(kind) => link_call(m, env, instruction, kind)?,
        Op::InvokePolymorphic => link_dynamic::link_polymorphic(m, env, instruction)?,
        Op::InvokeCustom => link_dynamic::link_custom(m, env, instruction)?,
        op => unreachable!("{op:?} names nothing to link"),
    })
}

/// Initialises `class`, and returns whether `method` need never check again.
///
/// That is so even during the class's initialiser, in one of its own static methods: until the initialiser ends,
/// every other way into those is a call that is not rewritten, and so holds up other threads.
fn initialize_for(method: &Method, env: Env, class: ClassRef) -> Result<bool> {
    class.initialize(env)?;
    Ok(class.is_initialized() || method.is_static() && method.class() == class)
}

/// Writes the operands and runs `handler`; if `settled`, from now on.
fn rewrite(m: Machine, handler: Handler, operands: [u16; 4], settled: bool) -> Flow {
    m.ip.set_operands(operands, &m.code().profile.lock());
    if settled {
        m.ip.set_handler(handler);
    }
    m.resume_with(handler)
}

pub(super) fn rewrite_call(m: Machine, handler: Handler, selector: u32, settled: bool) -> Flow {
    let second = m.ip.plus(1);
    second.set_operands(
        with_word(second.operand(A), second.operand(B), selector),
        &m.code().profile.lock(),
    );
    if settled {
        m.ip.set_handler(handler);
    }
    m.resume_with(handler)
}

/// For an object that is a root for ever, and the same in every thread.
fn load_constant(m: Machine, constant: Obj) -> Flow {
    rewrite(
        m,
        moves::constant(),
        with_word(m.ip.operand(A), 0, constant.raw().bits()),
        true,
    )
}

/// For an object just made. Of threads that link at once, the first one's stands.
fn load_new_constant(m: Machine, constant: Obj) -> Flow {
    let linking = m.code().profile.lock();
    if m.ip.word() == 0 {
        constant.env().vm().permanent_slot(Some(constant));
        m.ip.set_operands(
            with_word(m.ip.operand(A), 0, constant.raw().bits()),
            &linking,
        );
        m.ip.set_handler(moves::constant());
    }
    m.resume_with(moves::constant())
}

fn filled_array_class(env: Env, class: ClassRef) -> Result<ClassRef> {
    match class.component().map(ClassRef::shorty) {
        Some(Shorty::Object | Shorty::Int) => Ok(class),
        _ => Err(env.throw(
            errors::INTERNAL,
            format_args!("filled-new-array cannot make {class}, only int[] and references"),
        )),
    }
}

fn link_call(m: Machine, env: Env, instruction: Instruction, kind: InvokeKind) -> Result<Flow> {
    let callee = m.method().resolve_callee(env, instruction.method(), kind)?;
    let invoke = |target| call::invoke(target, instruction.args.len());
    let is_traced = env.vm().probes().contains(Probes::CALLS);
    let link_exact = |target, settled| {
        let intrinsic = intrinsic::find(callee).filter(|_| !is_traced);
        let flow = rewrite_call(
            m,
            intrinsic.unwrap_or_else(|| invoke(target)),
            callee.id().bits(),
            settled,
        );
        // The compiler inlines only code that has run, so a site's first call is a real one.
        if intrinsic.is_some() && !callee.is_native() {
            m.resume_with(invoke(target))
        } else {
            flow
        }
    };
    if kind == InvokeKind::Static {
        let settled = initialize_for(m.method(), env, callee.class())?;
        return Ok(link_exact(Target::Static, settled));
    }
    if callee.class().superclass().is_none() && callee.is_constructor() {
        return Ok(rewrite_call(m, call::skip(), callee.id().bits(), true));
    }
    // Only a class's method can skip selection, which is also what checks the receiver of an interface's.
    let is_exact = !callee.is_overridable() && !callee.class().is_interface();
    if is_exact || matches!(kind, InvokeKind::Direct | InvokeKind::Super) {
        return Ok(link_exact(Target::Direct, true));
    }

    let receiver = m
        .object(A)
        .ok_or_else(|| env.throw_null_pointer_at(m.method(), m.pc()))?;
    let class = m.class_of(receiver);
    let selected = class.select(env, callee)?;
    let (by_table, selector) = match callee.vtable_index() {
        Some(index) => (Target::Virtual, index as u32),
        None => (Target::Interface, callee.id().bits()),
    };
    let target = if record_receiver(m, class, selected) < MAX_MISSES {
        Target::Cached
    } else {
        by_table
    };
    Ok(rewrite_call(m, invoke(target), selector, true))
}

/// Fills the inline cache, and returns how often it has been missed. A site with one receiver has only its cache.
fn record_receiver(m: Machine, class: ClassRef, selected: &Method) -> u32 {
    let (code, second) = (m.code(), m.ip.plus(1));
    let mut profile = code.profile.lock();
    let (previous, _) = call::unpack_cache(second.cache());
    second.set_cache(call::pack_cache(class.id().bits(), selected.id().bits()));
    if previous == 0 {
        return 0;
    }
    let receivers = profile.entry(code.slot_of(m.ip)).or_default();
    if receivers.classes.is_empty() {
        receivers
            .classes
            .push((m.class(ClassId::from_bits(previous)), 1));
    }
    match receivers
        .classes
        .iter_mut()
        .find(|(seen, _)| *seen == class)
    {
        Some((_, count)) => *count += 1,
        None => receivers.classes.push((class, 1)),
    }
    receivers.misses += 1;
    receivers.misses
}
