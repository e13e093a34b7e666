//! `Method.invoke` and `Constructor.newInstance`, once the library has checked access. The messages are ART's.

use smallvec::SmallVec;
use vm_dex::AccessFlags;
use vm_interp::{
    Class, ClassNatives, Env, Method, Obj, ObjArray, Result, Thrown, Value, args, errors, natives,
};

use super::convert::unbox;
use super::method_of;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/reflect/NativeMethodAccessorImpl" {
        "invoke0" => invoke,
    }
    "jdk/internal/reflect/NativeConstructorAccessorImpl" {
        "newInstance0" => new_instance,
    }
    "jdk/internal/reflect/SuperConstructorAccessor" {
        "construct" => construct,
    }
    "jdk/internal/misc/Unsafe" {
        "allocateInstance" => allocate_instance,
    }
};

fn invoke<'e>(
    env: Env<'e>,
    method: Obj,
    receiver: Option<Obj<'e>>,
    arguments: Option<ObjArray<'e>>,
) -> Result<Option<Obj<'e>>> {
    let method = method_of(method)?;
    let class = method.class();
    let receiver = match receiver {
        _ if method.is_static() => class.initialize(env).map(|()| None)?,
        None => return Err(env.throw(errors::NULL_POINTER, "null receiver")),
        Some(receiver) if receiver.is_instance_of(class) => Some(receiver),
        Some(receiver) => {
            let message = format_args!(
                "Expected receiver of type {class}, but got {}",
                receiver.class()
            );
            return Err(env.throw(errors::ILLEGAL_ARGUMENT, message));
        }
    };
    let arguments = unbox_all(env, method, arguments)?;
    let result = match receiver {
        Some(receiver) => receiver.invoke(method, &arguments),
        None => env.invoke(method, &arguments),
    };
    result
        .map_err(|_| wrap_in_target_exception(env))?
        .boxed(env)
}

fn new_instance<'e>(
    env: Env<'e>,
    constructor: Obj,
    arguments: Option<ObjArray<'e>>,
) -> Result<Obj<'e>> {
    let constructor = method_of(constructor)?;
    run_constructor(allocate(env, constructor.class())?, constructor, arguments)
}

/// Makes a `class` with a constructor of one of its superclasses.
fn construct<'e>(
    env: Env<'e>,
    class: &'static Class,
    constructor: Obj,
    arguments: Option<ObjArray<'e>>,
) -> Result<Obj<'e>> {
    let (constructor, object) = (method_of(constructor)?, allocate(env, class)?);
    object.check_cast(constructor.class())?;
    run_constructor(object, constructor, arguments)
}

fn allocate_instance<'e>(env: Env<'e>, _unsafe: Obj, class: &'static Class) -> Result<Obj<'e>> {
    allocate(env, class)
}

/// Reflection has a checked exception where `new` has an error.
fn allocate<'e>(env: Env<'e>, class: &'static Class) -> Result<Obj<'e>> {
    if class
        .flags()
        .intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE)
    {
        return Err(env.throw("java/lang/InstantiationException", class.name()));
    }
    env.allocate(class)
}

fn run_constructor<'e>(
    object: Obj<'e>,
    constructor: &'static Method,
    arguments: Option<ObjArray<'e>>,
) -> Result<Obj<'e>> {
    let env = object.env();
    object
        .invoke(constructor, &unbox_all(env, constructor, arguments)?)
        .map_err(|_| wrap_in_target_exception(env))?;
    Ok(object)
}

fn unbox_all<'e>(
    env: Env,
    method: &'static Method,
    arguments: Option<ObjArray<'e>>,
) -> Result<SmallVec<[Value<'e>; 8]>> {
    let parameters = method.dex().proto(method.proto()).parameters;
    let given = arguments.map_or(0, ObjArray::len);
    if given != parameters.len() {
        let message = format_args!(
            "Wrong number of arguments; expected {}, got {given}",
            parameters.len()
        );
        return Err(env.throw(errors::ILLEGAL_ARGUMENT, message));
    }
    let pairs = parameters
        .iter()
        .zip(arguments.into_iter().flat_map(ObjArray::iter));
    let values = pairs.zip(1..).map(|((parameter, argument), position)| {
        let wanted = method.unit().resolve_type(env, parameter)?;
        unbox(argument, wanted).ok_or_else(|| {
            let found = argument.map_or_else(
                || "null".to_owned(),
                |argument| argument.class().to_string(),
            );
            let (class, name) = (method.class(), method.name());
            let message = format_args!(
                "method {class}.{name} argument {position} has type {wanted}, got {found}"
            );
            env.throw(errors::ILLEGAL_ARGUMENT, message)
        })
    });
    values.collect()
}

fn wrap_in_target_exception(env: Env) -> Thrown {
    let target = env.take_exception();
    let class = env.boot_class("java/lang/reflect/InvocationTargetException");
    let wrapper =
        class.and_then(|class| env.construct(class, "(Ljava/lang/Throwable;)V", args![target]));
    wrapper.map_or_else(|thrown| thrown, |wrapper| env.rethrow(wrapper))
}
