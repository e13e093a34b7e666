//! How a class relates to others: what encloses it, what it encloses, its nest and its permitted subclasses.

use vm_dex::{AccessFlags, EncodedValue, MethodIdx, TypeIdx};
use vm_interp::{Class, Env, Obj, ObjArray, Result};

use super::{Annotations, as_int, as_type};

/// The flags of a class that reflection shows. `ACC_SUPER` is not one.
const WRITTEN_FLAGS: i32 = 0x7fff & !0x20;

/// Where a nested class is declared.
enum Enclosure {
    Member(TypeIdx),
    Initializer(TypeIdx),
    Method(MethodIdx),
}

impl Annotations {
    /// `None` for a top-level class, and for one that a shrinker has left with only part of the story.
    fn enclosure(&self) -> Option<Enclosure> {
        let is_anonymous = *self.element("InnerClass", "name")? == EncodedValue::Null;
        if let Some(&EncodedValue::Method(method)) = self.element("EnclosingMethod", "value") {
            return Some(Enclosure::Method(method));
        }
        let outer = as_type(self.element("EnclosingClass", "value")?)?;
        // Dex says the same of a member and of a local class in an initialiser, but the latter is named `Outer$1Local`.
        let outer_name = self.dex().descriptor(outer).as_bytes().strip_suffix(b";")?;
        let is_local = matches!(
            self.class.descriptor().as_bytes().strip_prefix(outer_name),
            Some([b'$', b'0'..=b'9', ..])
        );
        Some(if is_anonymous || is_local {
            Enclosure::Initializer(outer)
        } else {
            Enclosure::Member(outer)
        })
    }

    /// The listed classes that load.
    fn loadable(&self, env: Env, types: Vec<TypeIdx>) -> Vec<&'static Class> {
        types
            .into_iter()
            .filter_map(|ty| self.resolve(env, ty).map_err(|_| env.take_exception()).ok())
            .collect()
    }
}

pub fn modifiers(env: Env, class: &'static Class) -> Result<i32> {
    if let Some(component) = class.component() {
        let access =
            (AccessFlags::PUBLIC | AccessFlags::PROTECTED | AccessFlags::PRIVATE).bits() as i32;
        return Ok(modifiers(env, component)? & access
            | (AccessFlags::ABSTRACT | AccessFlags::FINAL).bits() as i32);
    }
    let declared = Annotations::of_class(env, class)?
        .element("InnerClass", "accessFlags")
        .and_then(as_int);
    Ok(declared.unwrap_or(class.flags().bits() as i32) & WRITTEN_FLAGS)
}

pub fn simple_name<'e>(env: Env<'e>, class: &'static Class) -> Result<Option<Obj<'e>>> {
    let annotations = Annotations::of_class(env, class)?;
    annotations
        .element("InnerClass", "name")
        .map_or(Ok(None), |name| annotations.name(env, name))
}

pub fn declaring_class(env: Env, class: &'static Class) -> Result<Option<&'static Class>> {
    let annotations = Annotations::of_class(env, class)?;
    let Some(Enclosure::Member(outer)) = annotations.enclosure() else {
        return Ok(None);
    };
    annotations.resolve(env, outer).map(Some)
}

/// The class, then the method's name and descriptor, which are null for an initialiser.
pub fn enclosing_method<'e>(env: Env<'e>, class: &'static Class) -> Result<Option<ObjArray<'e>>> {
    let annotations = Annotations::of_class(env, class)?;
    let (outer, method) = match annotations.enclosure() {
        None | Some(Enclosure::Member(_)) => return Ok(None),
        Some(Enclosure::Initializer(outer)) => (outer, None),
        Some(Enclosure::Method(method)) => {
            let method = annotations.dex().method_id(method);
            (method.class, Some(method))
        }
    };
    let parts = env.new_object_array(env.known().object, 3)?;
    parts.store(0, Some(annotations.resolve(env, outer)?.mirror(env)?))?;
    if let Some(method) = method {
        parts.store(1, Some(env.literal(annotations.dex().string(method.name))?))?;
        parts.store(
            2,
            Some(env.string(&annotations.dex().signature(method.proto))?),
        )?;
    }
    Ok(Some(parts))
}

pub fn member_classes<'e>(env: Env<'e>, class: &'static Class) -> Result<ObjArray<'e>> {
    env.mirrors(&Annotations::of_class(env, class)?.resolve_all(env, "MemberClasses")?)
}

pub fn nest_host(env: Env, class: &'static Class) -> &'static Class {
    class.nest_host(env)
}

pub fn are_nestmates(env: Env, first: &'static Class, second: &'static Class) -> bool {
    first.nest_host(env) == second.nest_host(env)
}

pub fn nest_members<'e>(env: Env<'e>, class: &'static Class) -> Result<ObjArray<'e>> {
    let host = class.nest_host(env);
    let annotations = Annotations::of_class(env, host)?;
    let mut members = annotations.loadable(
        env,
        annotations
            .types("NestMembers", "classes")
            .unwrap_or_default(),
    );
    members.retain(|member| member.nest_host(env) == host);
    members.insert(0, host);
    env.mirrors(&members)
}

pub fn permitted_subclasses<'e>(
    env: Env<'e>,
    class: &'static Class,
) -> Result<Option<ObjArray<'e>>> {
    let annotations = Annotations::of_class(env, class)?;
    let permitted = annotations.types("PermittedSubclasses", "value");
    permitted
        .map(|types| env.mirrors(&annotations.loadable(env, types)))
        .transpose()
}
