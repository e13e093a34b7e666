//! Links the call sites that `java.lang.invoke` implements, by calls up to the class library's
//! `MethodHandleNatives`.
//!
//! The library answers for a call site with a static method and an *appendix*, which is an object
//! that the call passes as its last argument.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::{CallSiteIdx, Mutf8, ProtoIdx};
use vm_heap::RootSlot;

use crate::invoke::VariableSite;
use crate::meta::{ClassRef, Method};
use crate::runtime::{
    Env, HANDLE_NATIVES, Obj, ObjArray, ReferenceKind, Result, Value, args, errors,
};

/// The `invoke-custom` call sites that have been linked, by the address of their unit and their
/// index in it.
#[derive(Default)]
struct CustomSites(Mutex<FxHashMap<(usize, CallSiteIdx), Linked>>);

/// What a call site runs.
#[derive(Clone, Copy)]
pub(crate) struct Linked {
    pub(crate) invoker: &'static Method,
    pub(crate) appendix: &'static RootSlot,
    pub(crate) variable: Option<&'static VariableSite>,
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
            appendix: env.vm().permanent_slot(appendix.get(0)),
            variable: None,
        })
    }

    /// Links a call from `caller` of a signature-polymorphic method of `owner`.
    pub fn polymorphic(
        env: Env,
        caller: &Method,
        owner: ClassRef,
        name: &Mutf8,
        proto: ProtoIdx,
        receiver: Option<Obj>,
    ) -> Result<Linked> {
        let appendix = env.new_object_array(env.well_known().object, 1)?;
        let (kind, ty) = (
            ReferenceKind::InvokeVirtual as i32,
            caller.unit().method_type(env, proto)?,
        );
        let member = env.call_static(
        HANDLE_NATIVES,
        "linkMethod",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;",
        args![caller.class().mirror(env)?, kind, owner.mirror(env)?, env.literal(name)?, ty, appendix],
    )?;
        let mut linked = Linked::new(env, member, appendix)?;
        if owner.is_boot_class("java/lang/invoke/VarHandle")
            && let Some(handle) = receiver
        {
            let dex = caller.dex();
            let result = caller
                .unit()
                .resolve_type(env, dex.proto(proto).return_type)?;
            let site = VariableSite::plan(handle, name.as_bytes(), &dex.shorty(proto)[1..], result);
            linked.variable = site.map(|site| env.vm().metadata().store(site));
        }
        Ok(linked)
    }

    /// Links an `invoke-custom` of `method`. Instructions that name the same call site share one
    /// linkage.
    pub fn custom(env: Env, method: &Method, index: CallSiteIdx) -> Result<Linked> {
        let caller = method.class();
        let unit = method.unit();
        let sites = &env.vm().extension::<CustomSites>().0;
        let key = (std::ptr::from_ref(unit).addr(), index);
        if let Some(&linked) = sites.lock().get(&key) {
            return Ok(linked);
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
        let constants = env.new_object_array(env.well_known().object, site.arguments.len())?;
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
        let appendix = env.new_object_array(env.well_known().object, 1)?;
        let member = env.call_static(
        HANDLE_NATIVES,
        "linkCallSite",
        "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;",
        args![caller.mirror(env)?, index.0 as i32, bootstrap, name, ty, constants, appendix],
    )?;
        let linked = Linked::new(env, member, appendix)?;
        Ok(*sites.lock().entry(key).or_insert(linked))
    }
}
