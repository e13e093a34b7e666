//! Finds classes, fields and methods by name.
//!
//! Overloads are resolved as in section 15.12.2 of the Java Language Specification, without
//! generics and variable arguments. A method is *applicable* if each argument can be assigned to
//! the corresponding parameter. Methods that need no boxing are preferred, and of those that remain
//! the most specific is chosen. For an `int`, for example, `f(int)` beats `f(long)`, which beats
//! `f(Object)`.

use vm_dex::{AccessFlags, Mutf8, Shorty};
use vm_interp::api::{ClassRef, Env, Field, Loader, Method, Value};

use crate::convert;
use crate::error::{Error, Outcome, Result};

/// The kind of member that a name must refer to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MemberKind {
    Static,
    Instance,
    Constructor,
}

/// A method that is applicable to the arguments of a call.
pub(crate) struct Call<'e> {
    pub method: &'static Method,
    /// The arguments, converted to the types of the parameters.
    pub arguments: Vec<Value<'e>>,
    parameters: Vec<ClassRef>,
    /// Whether an argument had to be boxed or unboxed.
    needs_boxing: bool,
}

/// Splits `name(I)V` into the name and the signature, if there is one.
pub(crate) fn split_signature(text: &str) -> (&str, Option<&str>) {
    match text.find('(') {
        Some(start) => (&text[..start], Some(&text[start..])),
        None => (text, None),
    }
}

/// Loads the class with a name such as `java.util.Map$Entry`.
pub(crate) fn find_class(env: Env, loader: &'static Loader, name: &str) -> Outcome<ClassRef> {
    let descriptor = format!("L{};", name.replace('.', "/"));
    let class = loader.find(env, &Mutf8::encode(&descriptor))?;
    Ok(class.ok_or_else(|| Error::Lookup(format!("no class named {name}")))?)
}

/// Loads the class of a member that is named as `a.B.member`. Returns the class and the member's
/// own name.
pub(crate) fn find_owner<'a>(
    env: Env,
    loader: &'static Loader,
    name: &'a str,
) -> Outcome<(ClassRef, &'a str)> {
    let Some((class, member)) = name.rsplit_once('.') else {
        let message = format!("expected a name of the form CLASS.MEMBER, found {name:?}");
        return Err(Error::Lookup(message).into());
    };
    Ok((find_class(env, loader, class)?, member))
}

/// Finds a field that `class` declares or inherits.
pub(crate) fn find_field(class: ClassRef, kind: MemberKind, name: &str) -> Result<&'static Field> {
    let is_static = kind == MemberKind::Static;
    match class.resolve_field(&Mutf8::encode(name), None) {
        Some(field) if !is_accessible(field.class(), field.flags()) => {
            Err(Error::Lookup(format!("{field} is not public")))
        }
        Some(field) if field.is_static() == is_static => Ok(field),
        _ => {
            let kind = if is_static { "static" } else { "instance" };
            let message = format!("{class} has no {kind} field named {name}");
            Err(Error::Lookup(message))
        }
    }
}

/// Chooses the method of `class` to call with `arguments`, and converts them for it.
pub(crate) fn choose_method<'e>(
    env: Env<'e>,
    class: ClassRef,
    kind: MemberKind,
    name: &str,
    signature: Option<&str>,
    arguments: &[Value<'e>],
) -> Outcome<Call<'e>> {
    let overloads = overloads(class, kind, name);
    if overloads.is_empty() {
        let wanted = match kind {
            MemberKind::Static => format!("static method named {name}"),
            MemberKind::Instance => format!("instance method named {name}"),
            MemberKind::Constructor => "constructor".to_owned(),
        };
        return Err(Error::Lookup(format!("{class} has no accessible {wanted}")).into());
    }

    let mut candidates = overloads.clone();
    if let Some(signature) = signature {
        candidates.retain(|method| method.signature() == signature);
    }
    let mut calls = applicable_calls(env, &candidates, arguments)?;
    if calls.iter().any(|call| !call.needs_boxing) {
        calls.retain(|call| !call.needs_boxing);
    }

    // The best method is at least as specific as every other. There must be exactly one.
    let is_best = |&index: &usize| calls.iter().all(|other| calls[index].is_as_specific(other));
    let best: Vec<usize> = (0..calls.len()).filter(is_best).collect();
    if let [index] = best[..] {
        return Ok(calls.swap_remove(index));
    }

    let types = comma_separated(arguments.iter().copied().map(convert::type_name));
    let message = if calls.is_empty() {
        let signature = signature.unwrap_or_default();
        let choices = comma_separated(overloads.iter().map(|method| method.signature()));
        format!("{class}.{name}{signature} does not take ({types}); it has the forms {choices}")
    } else {
        let choices = comma_separated(calls.iter().map(|call| call.method.signature()));
        format!("{class}.{name} is ambiguous for ({types}); add one of the signatures {choices}")
    };
    Err(Error::Lookup(message).into())
}

/// Returns the accessible methods with this name that `class` declares or inherits. A method comes
/// before any that it overrides.
fn overloads(class: ClassRef, kind: MemberKind, name: &str) -> Vec<&'static Method> {
    let owners: Vec<ClassRef> = match kind {
        MemberKind::Constructor => vec![class],
        MemberKind::Static => class.ancestry().collect(),
        MemberKind::Instance => {
            let interfaces = class.all_interfaces().iter().copied();
            class.ancestry().chain(interfaces).collect()
        }
    };

    let name = Mutf8::encode(name);
    let mut methods: Vec<&'static Method> = Vec::new();
    for method in owners.into_iter().flat_map(ClassRef::methods) {
        if method.name() == &*name
            && kind_of(method) == Some(kind)
            && is_accessible(method.class(), method.flags())
            && !methods.iter().any(|known| known.matches(method.selector()))
        {
            methods.push(method);
        }
    }
    methods
}

/// Returns the kind of a method, or `None` for a class initialiser, which only the VM may call.
fn kind_of(method: &Method) -> Option<MemberKind> {
    if method.name() == "<clinit>" {
        None
    } else if method.name() == "<init>" {
        Some(MemberKind::Constructor)
    } else if method.is_static() {
        Some(MemberKind::Static)
    } else {
        Some(MemberKind::Instance)
    }
}

/// Tells whether Rust code may use a member of `owner`. A member of the class library must be
/// public. The library's native methods trust the values of its private fields, so a wrong value
/// there could corrupt the VM.
fn is_accessible(owner: ClassRef, member_flags: AccessFlags) -> bool {
    !owner.is_boot() || member_flags.contains(AccessFlags::PUBLIC)
}

/// Returns a call for each of `methods` that is applicable to `arguments`.
fn applicable_calls<'e>(
    env: Env<'e>,
    methods: &[&'static Method],
    arguments: &[Value<'e>],
) -> Outcome<Vec<Call<'e>>> {
    let mut calls: Vec<Call> = Vec::new();
    let mut load_failure = None;
    for &method in methods {
        // A shorty is a method's signature in short form. It has one letter for the result, and
        // then one for each parameter.
        if method.shorty().len() != 1 + arguments.len() {
            continue;
        }
        // A parameter's class may fail to load, for example if it belongs to Android's framework.
        // Skip that overload, and report the failure only if no other is applicable.
        let Ok(parameters) = method.parameter_types(env) else {
            load_failure = env.take_exception();
            continue;
        };
        if let Some(call) = Call::new(env, method, parameters, arguments)?
            && !calls.iter().any(|earlier| earlier.hides(&call))
        {
            // If a bridge to this method was found first, this method replaces it.
            calls.retain(|earlier| !(earlier.parameters == call.parameters && earlier.is_bridge()));
            calls.push(call);
        }
    }

    match load_failure {
        Some(exception) if calls.is_empty() => Err(env.rethrow(exception).into()),
        _ => Ok(calls),
    }
}

impl<'e> Call<'e> {
    /// Converts `arguments` for `method`. Returns `None` if the method is not applicable to them.
    fn new(
        env: Env<'e>,
        method: &'static Method,
        parameters: Vec<ClassRef>,
        arguments: &[Value<'e>],
    ) -> Outcome<Option<Call<'e>>> {
        let mut converted = Vec::new();
        let mut needs_boxing = false;
        for (&argument, &parameter) in arguments.iter().zip(&parameters) {
            let Some(value) = convert::assign(env, argument, parameter)? else {
                return Ok(None);
            };
            converted.push(value);
            // An object passed as a primitive is unboxed, and a primitive passed as an object is
            // boxed.
            needs_boxing |= (argument.shorty() == Shorty::Object) == parameter.is_primitive();
        }

        Ok(Some(Call {
            method,
            arguments: converted,
            parameters,
            needs_boxing,
        }))
    }

    /// Tells whether `later`, which was found after this call, is a duplicate that should be
    /// dropped.
    ///
    /// Two methods with the same parameters may differ in their result types. They are the same
    /// method to a Java programmer if one overrides the other, or if one is a *bridge*: a method
    /// that the Java compiler has added, and that only calls the other. An obfuscator can also give
    /// unrelated methods of one class the same name and parameters. Two such methods are not
    /// duplicates, and both are kept.
    fn hides(&self, later: &Call) -> bool {
        self.parameters == later.parameters
            && (self.method.class() != later.method.class() || later.is_bridge())
    }

    fn is_bridge(&self) -> bool {
        self.method.flags().contains(AccessFlags::BRIDGE)
    }

    /// Tells whether this method is at least as specific as `other`: each of its parameter types is
    /// a subtype of the corresponding type in `other`, or widens to it.
    fn is_as_specific(&self, other: &Call) -> bool {
        let mut pairs = self.parameters.iter().zip(&other.parameters);
        pairs.all(|(&own, &others)| {
            own.is_subtype_of(others) || convert::widens(own.shorty(), others.shorty())
        })
    }
}

fn comma_separated(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
