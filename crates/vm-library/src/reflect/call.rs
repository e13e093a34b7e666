//! Makes the calls of `Method.invoke` and `Constructor.newInstance`, after the class library has
//! checked access. The exceptions have the same messages as on ART, Android's runtime.

use smallvec::SmallVec;
use vm_dex::AccessFlags;
use vm_interp::api::{
    ClassNatives, ClassRef, Env, Method, Obj, ObjArray, Result, Thrown, Value, args, errors,
    natives,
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

/// Implements `NativeMethodAccessorImpl.invoke0`. Checks the receiver, unboxes the arguments, calls
/// the method, and boxes its result.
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

/// Implements `NativeConstructorAccessorImpl.newInstance0`, which allocates an object and runs a
/// constructor on it.
fn new_instance<'e>(
    env: Env<'e>,
    constructor: Obj,
    arguments: Option<ObjArray<'e>>,
) -> Result<Obj<'e>> {
    let constructor = method_of(constructor)?;
    run_constructor(allocate(env, constructor.class())?, constructor, arguments)
}

/// Implements `SuperConstructorAccessor.construct`. Allocates an instance of `class` and runs a
/// constructor of one of its superclasses on it, as deserialisation requires.
fn construct<'e>(
    env: Env<'e>,
    class: ClassRef,
    constructor: Obj,
    arguments: Option<ObjArray<'e>>,
) -> Result<Obj<'e>> {
    let constructor = method_of(constructor)?;
    let object = allocate(env, class)?;
    object.check_cast(constructor.class())?;
    run_constructor(object, constructor, arguments)
}

/// Implements `Unsafe.allocateInstance`, which allocates an object without running a constructor.
fn allocate_instance<'e>(env: Env<'e>, _unsafe: Obj, class: ClassRef) -> Result<Obj<'e>> {
    allocate(env, class)
}

/// Allocates an instance of `class`. For an abstract class it throws `InstantiationException`,
/// where the `new-instance` instruction would throw `InstantiationError`.
fn allocate<'e>(env: Env<'e>, class: ClassRef) -> Result<Obj<'e>> {
    if class
        .flags()
        .intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE)
    {
        return Err(env.throw("java/lang/InstantiationException", class.name()));
    }
    env.allocate(class)
}

/// Runs `constructor` on a newly allocated object, and returns the object.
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

/// Converts the arguments to the types of the method's parameters. Throws
/// `IllegalArgumentException` if their number or one of their types is wrong.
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
    let mut values = SmallVec::with_capacity(given);
    for ((parameter, argument), position) in pairs.zip(1..) {
        let wanted = method.unit().resolve_type(env, parameter)?;
        let Some(value) = unbox(argument, wanted) else {
            return Err(wrong_argument(env, method, position, wanted, argument));
        };
        values.push(value);
    }
    Ok(values)
}

/// Throws the exception for an argument that does not fit its parameter. `position` counts from 1.
fn wrong_argument(
    env: Env,
    method: &Method,
    position: usize,
    wanted: ClassRef,
    argument: Option<Obj>,
) -> Thrown {
    let found = match argument {
        Some(argument) => argument.class().to_string(),
        None => "null".to_owned(),
    };
    let class = method.class();
    let name = method.name();
    let message =
        format_args!("method {class}.{name} argument {position} has type {wanted}, got {found}");
    env.throw(errors::ILLEGAL_ARGUMENT, message)
}

/// Replaces the pending exception with an `InvocationTargetException` that has it as its cause.
fn wrap_in_target_exception(env: Env) -> Thrown {
    let target = env.take_exception();
    let class = env.boot_class("java/lang/reflect/InvocationTargetException");
    let wrapper =
        class.and_then(|class| env.construct(class, "(Ljava/lang/Throwable;)V", args![target]));
    match wrapper {
        Ok(wrapper) => env.rethrow(wrapper),
        Err(thrown) => thrown,
    }
}
