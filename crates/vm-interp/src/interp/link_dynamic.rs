//! Linking what `java.lang.invoke` implements, by calls up to the library's `MethodHandleNatives`.
//!
//! The library answers for a call site with a static method and an *appendix*, which the call passes last.

use vm_dex::{
    AccessFlags, Args, Instruction, MemberIdx, MethodHandleIdx, MethodHandleKind, ProtoIdx,
};
use vm_heap::RootSlot;

use super::code::{A, B, with_word};
use super::handlers::call::{self, Target};
use super::link::rewrite_call;
use super::machine::{Flow, Machine};
use super::var_handle::VariableSite;
use crate::{Class, DexUnit, Env, Method, Obj, ObjArray, Result, Value, args, errors};

const NATIVES: &str = "java/lang/invoke/MethodHandleNatives";

/// What a method handle does with its member, numbered as in the JVM specification, section 5.4.3.5.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_number(number: i32) -> Option<ReferenceKind> {
        use ReferenceKind::*;
        let calls = [
            InvokeVirtual,
            InvokeStatic,
            InvokeSpecial,
            NewInvokeSpecial,
            InvokeInterface,
        ];
        [GetField, GetStatic, PutField, PutStatic]
            .into_iter()
            .chain(calls)
            .find(|&kind| kind as i32 == number)
    }

    pub fn is_field(self) -> bool {
        self <= ReferenceKind::PutStatic
    }
}

impl From<MethodHandleKind> for ReferenceKind {
    fn from(kind: MethodHandleKind) -> ReferenceKind {
        match kind {
            MethodHandleKind::InstanceGet => ReferenceKind::GetField,
            MethodHandleKind::StaticGet => ReferenceKind::GetStatic,
            MethodHandleKind::InstancePut => ReferenceKind::PutField,
            MethodHandleKind::StaticPut => ReferenceKind::PutStatic,
            MethodHandleKind::InvokeInstance => ReferenceKind::InvokeVirtual,
            MethodHandleKind::InvokeStatic => ReferenceKind::InvokeStatic,
            MethodHandleKind::InvokeDirect => ReferenceKind::InvokeSpecial,
            MethodHandleKind::InvokeConstructor => ReferenceKind::NewInvokeSpecial,
            MethodHandleKind::InvokeInterface => ReferenceKind::InvokeInterface,
        }
    }
}

/// What a call site runs.
#[derive(Clone, Copy)]
pub(crate) struct Linked {
    invoker: &'static Method,
    appendix: &'static RootSlot,
    variable: Option<&'static VariableSite>,
}

impl Linked {
    fn new(env: Env, member: Value, appendix: ObjArray) -> Result<Linked> {
        let member = member.object().ok_or_else(|| {
            env.throw(errors::LINKAGE, "the library linked a call site to nothing")
        })?;
        // SAFETY: the layout is loaded, and the library returns a resolved `MemberName`.
        let invoker = unsafe {
            env.vm()
                .handle_layout()
                .target_of(env.memory(), member.raw())
        };
        invoker.class().initialize(env)?;
        Ok(Linked {
            invoker,
            appendix: env.vm().permanent_root(appendix.get(0)),
            variable: None,
        })
    }

    /// Of threads that link at once, the first one's answer stands.
    fn install(self, m: Machine, arguments: Args) -> Flow {
        let (linking, second) = (m.code().profile.lock(), m.ip.plus(1));
        if second.word() == 0 {
            let appendix = vm_heap::ObjRef::to_bits(self.appendix.get());
            let (target, site) = match self.variable {
                Some(site) => {
                    let is_wide = self.invoker.return_letter() == b'J';
                    (
                        Target::Variable { is_wide },
                        m.thread().vm.metadata().word(site),
                    )
                }
                None if appendix == 0 => (Target::Static, 0),
                None => (Target::WithAppendix, 0),
            };
            second.set_operands(
                with_word(second.operand(A), second.operand(B), self.invoker.word()),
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
    let appendix = env.new_object_array(env.known().object, 1)?;
    let (kind, ty) = (
        ReferenceKind::InvokeVirtual as i32,
        caller.unit().method_type(env, instruction.proto)?,
    );
    let member = env.call_static(
        NATIVES,
        "linkMethod",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;",
        args![caller.class().mirror(env)?, kind, owner.mirror(env)?, env.literal(name)?, ty, appendix],
    )?;
    let mut linked = Linked::new(env, member, appendix)?;
    if owner.is_boot_class("java/lang/invoke/VarHandle")
        && let Some(handle) = m.object(A)
    {
        let (dex, proto) = (caller.dex(), instruction.proto);
        let result = caller
            .unit()
            .resolve_type(env, dex.proto(proto).return_type)?;
        let site = VariableSite::plan(
            m.handle(env, handle),
            name.as_bytes(),
            &dex.shorty(proto)[1..],
            result,
        );
        linked.variable = site.map(|site| env.vm().metadata().store(site));
    }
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

/// Instructions with the same call site share its one linkage.
pub(super) fn link_custom(m: Machine, env: Env, instruction: Instruction) -> Result<Flow> {
    let (caller, unit, index) = (
        m.method().class(),
        m.method().unit(),
        instruction.call_site(),
    );
    let known = unit.call_sites.lock().get(&index).copied();
    if let Some(linked) = known {
        return Ok(linked.install(m, instruction.args));
    }
    env.load_handle_layout()?;
    let site = unit
        .dex()
        .call_site(index)
        .map_err(|error| env.throw(errors::CLASS_FORMAT, error))?;
    let bootstrap = unit.method_handle(env, caller, site.bootstrap)?;
    let (name, ty) = (
        env.literal(unit.dex().string(site.name))?,
        unit.method_type(env, site.proto)?,
    );
    let constants = env.new_object_array(env.known().object, site.arguments.len())?;
    for (position, encoded) in site.arguments.iter().enumerate() {
        let unfit = || {
            env.throw(
                errors::CLASS_FORMAT,
                format_args!("a bootstrap method cannot take {encoded:?}"),
            )
        };
        constants.store(
            position,
            caller
                .constant(env, unit, encoded)?
                .ok_or_else(unfit)?
                .boxed(env)?,
        )?;
    }
    let appendix = env.new_object_array(env.known().object, 1)?;
    let member = env.call_static(
        NATIVES,
        "linkCallSite",
        "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;",
        args![caller.mirror(env)?, index.0 as i32, bootstrap, name, ty, constants, appendix],
    )?;
    let linked = Linked::new(env, member, appendix)?;
    let linked = *unit.call_sites.lock().entry(index).or_insert(linked);
    Ok(linked.install(m, instruction.args))
}

impl DexUnit {
    /// The `MethodType` of a signature.
    pub fn method_type<'e>(&'static self, env: Env<'e>, index: ProtoIdx) -> Result<Obj<'e>> {
        let proto = self.dex().proto(index);
        let result = self.resolve_type(env, proto.return_type)?.mirror(env)?;
        let parameters = env.mirrors(&self.resolve_types(env, proto.parameters)?)?;
        let signature = "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
        let ty = env.call_static(
            NATIVES,
            "findMethodHandleType",
            signature,
            args![result, parameters],
        )?;
        ty.object().ok_or_else(|| env.throw_null_pointer())
    }

    /// A `MethodHandle` of the file, with the rights of `caller`.
    pub fn method_handle<'e>(
        &'static self,
        env: Env<'e>,
        caller: &'static Class,
        index: MethodHandleIdx,
    ) -> Result<Obj<'e>> {
        let dex = self.dex();
        let handle = dex
            .method_handle(index)
            .map_err(|error| env.throw(errors::CLASS_FORMAT, error))?;
        let (owner, name, ty) = match handle.member {
            MemberIdx::Field(field) => {
                let id = dex.field_id(field);
                (
                    id.class,
                    id.name,
                    self.resolve_type(env, id.ty)?.mirror(env)?,
                )
            }
            MemberIdx::Method(method) => {
                let id = dex.method_id(method);
                (id.class, id.name, self.method_type(env, id.proto)?)
            }
        };
        let kind = ReferenceKind::from(handle.kind) as i32;
        let owner = self.resolve_type(env, owner)?.mirror(env)?;
        let handle = env.call_static(
            NATIVES,
            "linkMethodHandleConstant",
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;",
            args![caller.mirror(env)?, kind, owner, env.literal(dex.string(name))?, ty],
        )?;
        handle.object().ok_or_else(|| env.throw_null_pointer())
    }
}
