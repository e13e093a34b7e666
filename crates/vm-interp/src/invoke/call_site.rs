//! Works out which method an `invoke-polymorphic` or `invoke-custom` instruction calls, by asking
//! the class library's `MethodHandleNatives`.
//!
//! The class library answers with a [`Linkage`]: a static method, the *invoker*, and an optional
//! object, the *appendix*. The instruction calls the invoker with its own arguments followed by the
//! appendix.
//!
//! To *link* such an instruction is to obtain its linkage. A `MemberName` is the class library's
//! reference to a method.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::{CallSiteIdx, Mutf8, ProtoIdx};
use vm_heap::RootSlot;

use crate::invoke::VariableSite;
use crate::meta::{ClassRef, Method};
use crate::runtime::{
    Env, HANDLE_NATIVES, Obj, ObjArray, ReferenceKind, Result, Value, args, errors,
};

/// The descriptor of `MethodHandleNatives.linkMethod`.
const LINK_METHOD: &str = "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;\
    Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";

/// The descriptor of `MethodHandleNatives.linkCallSite`.
const LINK_CALL_SITE: &str = "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;\
    Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";

/// The linkage of each `invoke-custom` call site that has run. The key is the address of the
/// site's `DexUnit`, and the site's index in that dex file.
#[derive(Default)]
struct CustomSites(Mutex<FxHashMap<(usize, CallSiteIdx), Linkage>>);

/// What an `invoke-polymorphic` or `invoke-custom` instruction calls.
#[derive(Clone, Copy)]
pub(crate) struct Linkage {
    pub(crate) invoker: &'static Method,
    /// A permanent root, which holds null if there is no appendix.
    pub(crate) appendix: &'static RootSlot,
    /// For a call on a `VarHandle`, the fast path that is tried before the invoker.
    pub(crate) variable: Option<&'static VariableSite>,
}

impl Linkage {
    /// Reads the class library's answer: the invoker's `MemberName`, and an array whose only
    /// element is the appendix.
    fn new(env: Env, member: Value, appendix: ObjArray) -> Result<Linkage> {
        let Some(member) = member.object() else {
            return Err(env.throw(errors::LINKAGE, "the library linked a call site to nothing"));
        };
        // SAFETY: `load_handle_layout` has run before either kind of call site is linked, and both
        // methods of `MethodHandleNatives` return a resolved `MemberName` of a method.
        let invoker = unsafe {
            let layout = env.vm().handle_layout();
            layout.target_of(env.memory(), member.raw())
        };
        invoker.class().initialize(env)?;

        Ok(Linkage {
            invoker,
            appendix: env.vm().permanent_slot(appendix.get(0)),
            variable: None,
        })
    }

    /// Links a call from `caller` to the signature-polymorphic method `name` of `owner`. Such a
    /// method accepts arguments of any types, and `proto` gives the types of this call's arguments
    /// and result. `receiver` is the handle on which the call is now being made.
    /// [`Env::load_handle_layout`] must have run.
    pub fn polymorphic(
        env: Env,
        caller: &Method,
        owner: ClassRef,
        name: &Mutf8,
        proto: ProtoIdx,
        receiver: Option<Obj>,
    ) -> Result<Linkage> {
        let appendix = env.new_object_array(env.well_known().object, 1)?;
        let method_type = caller.unit().method_type(env, proto)?;
        let member = env.call_static(
            HANDLE_NATIVES,
            "linkMethod",
            LINK_METHOD,
            args![
                caller.class().mirror(env)?,
                ReferenceKind::InvokeVirtual as i32,
                owner.mirror(env)?,
                env.literal(name)?,
                method_type,
                appendix
            ],
        )?;
        let mut linkage = Linkage::new(env, member, appendix)?;

        if owner.is_boot_class("java/lang/invoke/VarHandle")
            && let Some(handle) = receiver
        {
            let dex = caller.dex();
            let parameters = &dex.shorty(proto)[1..];
            let return_type = dex.proto(proto).return_type;
            let result = caller.unit().resolve_type(env, return_type)?;
            let site = VariableSite::plan(handle, name.as_bytes(), parameters, result);
            linkage.variable = site.map(|site| env.vm().metadata().store(site));
        }
        Ok(linkage)
    }

    /// Links an `invoke-custom` in `method`, by running the call site's bootstrap method.
    /// Instructions that name the same call site share one linkage.
    pub fn custom(env: Env, method: &Method, index: CallSiteIdx) -> Result<Linkage> {
        let caller = method.class();
        let unit = method.unit();
        let sites = &env.vm().extension::<CustomSites>().0;
        let key = (std::ptr::from_ref(unit).addr(), index);
        if let Some(&linkage) = sites.lock().get(&key) {
            return Ok(linkage);
        }

        env.load_handle_layout()?;
        let site = unit
            .dex()
            .call_site(index)
            .map_err(|error| env.throw(errors::CLASS_FORMAT, error))?;
        let bootstrap = unit.method_handle(env, caller, site.bootstrap)?;
        let name = env.literal(unit.dex().string(site.name))?;
        let method_type = unit.method_type(env, site.proto)?;
        let constants = env.new_object_array(env.well_known().object, site.arguments.len())?;
        for (position, encoded) in site.arguments.iter().enumerate() {
            let Some(constant) = caller.constant(env, unit, encoded)? else {
                let message = format_args!("a bootstrap method cannot take {encoded:?}");
                return Err(env.throw(errors::CLASS_FORMAT, message));
            };
            constants.store(position, constant.boxed(env)?)?;
        }

        let appendix = env.new_object_array(env.well_known().object, 1)?;
        let member = env.call_static(
            HANDLE_NATIVES,
            "linkCallSite",
            LINK_CALL_SITE,
            args![
                caller.mirror(env)?,
                index.0 as i32,
                bootstrap,
                name,
                method_type,
                constants,
                appendix
            ],
        )?;
        let linkage = Linkage::new(env, member, appendix)?;

        // Another thread may have linked the site meanwhile. The first linkage to be stored wins.
        Ok(*sites.lock().entry(key).or_insert(linkage))
    }
}
