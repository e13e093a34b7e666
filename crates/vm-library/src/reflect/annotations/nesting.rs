//! Answers reflection's questions about how a class relates to others: what encloses it, which
//! classes it encloses, its nest, and its permitted subclasses.
//!
//! A *nest* is a group of classes that may use each other's private members. One of them, the
//! *host*, lists the rest.

use vm_dex::{AccessFlags, EncodedValue, MethodIdx, TypeIdx};
use vm_interp::api::{ClassRef, Env, Obj, ObjArray, Result};

use super::{Annotations, as_int, as_type};

/// The flags that `Class.getModifiers` may report. `ACC_SUPER` (0x20) is not among them.
const WRITTEN_FLAGS: i32 = 0x7fff & !0x20;

/// Where a nested class is declared.
enum Enclosure {
    /// It is a member of this class.
    Member(TypeIdx),
    /// It is a local or anonymous class in an initialiser of this class.
    Initializer(TypeIdx),
    /// It is a local or anonymous class in this method or constructor.
    Method(MethodIdx),
}

impl Annotations {
    /// Returns where the class is declared. Returns `None` for a top-level class, and for a nested
    /// class from which a shrinker such as R8 has removed one of the annotations.
    fn enclosure(&self) -> Option<Enclosure> {
        let is_anonymous = *self.element("InnerClass", "name")? == EncodedValue::Null;
        if let Some(&EncodedValue::Method(method)) = self.element("EnclosingMethod", "value") {
            return Some(Enclosure::Method(method));
        }

        let outer = as_type(self.element("EnclosingClass", "value")?)?;
        // Dex gives the same annotations to a member class and to a local class in an initialiser.
        // Only the name tells them apart: a local class is named like `Outer$1Local`.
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

    /// Loads the classes in `types`, and leaves out those that fail to load.
    fn loadable(&self, env: Env, types: Vec<TypeIdx>) -> Vec<ClassRef> {
        let mut classes = Vec::new();
        for ty in types {
            match self.resolve(env, ty) {
                Ok(class) => classes.push(class),
                Err(_) => _ = env.take_exception(),
            }
        }
        classes
    }
}

/// Implements `Class.getModifiers`. A nested class has the flags of its `InnerClass` annotation. An
/// array type is abstract and final, and has the visibility of its component type.
pub fn modifiers(env: Env, class: ClassRef) -> Result<i32> {
    if let Some(component) = class.component() {
        let access =
            (AccessFlags::PUBLIC | AccessFlags::PROTECTED | AccessFlags::PRIVATE).bits() as i32;
        let array_flags = (AccessFlags::ABSTRACT | AccessFlags::FINAL).bits() as i32;
        return Ok((modifiers(env, component)? & access) | array_flags);
    }

    let declared = Annotations::of_class(env, class)?
        .element("InnerClass", "accessFlags")
        .and_then(as_int);
    Ok(declared.unwrap_or(class.flags().bits() as i32) & WRITTEN_FLAGS)
}

/// Implements `Class.getSimpleBinaryName0`. Returns the name of a nested class as the source has
/// it, or null for a top-level or anonymous class.
pub fn simple_name<'e>(env: Env<'e>, class: ClassRef) -> Result<Option<Obj<'e>>> {
    let annotations = Annotations::of_class(env, class)?;
    annotations
        .element("InnerClass", "name")
        .map_or(Ok(None), |name| annotations.name(env, name))
}

/// Implements `Class.getDeclaringClass0`. Returns the class of which this one is a member, or null.
pub fn declaring_class(env: Env, class: ClassRef) -> Result<Option<ClassRef>> {
    let annotations = Annotations::of_class(env, class)?;
    let Some(Enclosure::Member(outer)) = annotations.enclosure() else {
        return Ok(None);
    };
    annotations.resolve(env, outer).map(Some)
}

/// Implements `Class.getEnclosingMethod0`. For a local or anonymous class, it returns an array of
/// the enclosing class, the method's name and the method's descriptor. The last two are null if the
/// class is declared in an initialiser.
pub fn enclosing_method<'e>(env: Env<'e>, class: ClassRef) -> Result<Option<ObjArray<'e>>> {
    let annotations = Annotations::of_class(env, class)?;
    let (outer, method) = match annotations.enclosure() {
        None | Some(Enclosure::Member(_)) => return Ok(None),
        Some(Enclosure::Initializer(outer)) => (outer, None),
        Some(Enclosure::Method(method)) => {
            let method = annotations.dex().method_id(method);
            (method.class, Some(method))
        }
    };

    let parts = env.new_object_array(env.well_known().object, 3)?;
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

/// Implements `Class.getDeclaredClasses0`. Returns the classes that are members of this one.
pub fn member_classes<'e>(env: Env<'e>, class: ClassRef) -> Result<ObjArray<'e>> {
    env.mirrors(&Annotations::of_class(env, class)?.resolve_all(env, "MemberClasses")?)
}

/// Implements `Class.getNestHost0`. Returns the host of the class's nest, which may be the class
/// itself.
pub fn nest_host(env: Env, class: ClassRef) -> ClassRef {
    class.nest_host(env)
}

/// Implements `Reflection.areNestMates`. Returns whether two classes have the same nest host.
pub fn are_nestmates(env: Env, first: ClassRef, second: ClassRef) -> bool {
    first.nest_host(env) == second.nest_host(env)
}

/// Implements `Class.getNestMembers0`. Returns the host of the class's nest, followed by the
/// members that the host lists. A member is left out if it fails to load or names a different host.
pub fn nest_members<'e>(env: Env<'e>, class: ClassRef) -> Result<ObjArray<'e>> {
    let host = class.nest_host(env);
    let annotations = Annotations::of_class(env, host)?;
    let listed = annotations.types("NestMembers", "classes");

    let mut members = annotations.loadable(env, listed.unwrap_or_default());
    members.retain(|member| member.nest_host(env) == host);
    members.insert(0, host);
    env.mirrors(&members)
}

/// Implements `Class.getPermittedSubclasses0`. Returns the permitted subclasses, without those that
/// fail to load. Returns null if the class is not sealed.
pub fn permitted_subclasses<'e>(env: Env<'e>, class: ClassRef) -> Result<Option<ObjArray<'e>>> {
    let annotations = Annotations::of_class(env, class)?;
    let permitted = annotations.types("PermittedSubclasses", "value");
    permitted
        .map(|types| env.mirrors(&annotations.loadable(env, types)))
        .transpose()
}
