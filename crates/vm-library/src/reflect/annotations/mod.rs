//! Reads the annotations in dex files for reflection. There are two kinds.
//!
//! *Visible* annotations are those that a program can ask for. [`transcode`] rewrites them in
//! class-file form, and the class library parses that.
//!
//! *System* annotations, in the package `dalvik.annotation`, hold what a class file keeps in
//! attributes, such as generic signatures and inner classes. [`nesting`] reads those of classes,
//! and [`members`] those of their members. A system annotation whose values have the wrong types is
//! treated as absent.

mod members;
mod nesting;
mod transcode;

use vm_dex::{Annotation, ClassDef, Dex, EncodedValue, Mutf8Buf, TypeIdx, Visibility};
use vm_interp::api::{
    Array, ClassNatives, ClassRef, DexUnit, Env, Field, Method, Natives, Obj, Result, errors,
    natives,
};

pub use self::members::{describe_executable, describe_field};
use self::transcode::Transcoder;
use crate::null;

const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Class" {
        "getGenericSignature0" => generic_signature,
        "getRawAnnotations" => raw_annotations,
        "getModifiers" => nesting::modifiers,
        "getSimpleBinaryName0" => nesting::simple_name,
        "getDeclaringClass0" => nesting::declaring_class,
        "getEnclosingMethod0" => nesting::enclosing_method,
        "getDeclaredClasses0" => nesting::member_classes,
        "getNestHost0" => nesting::nest_host,
        "getNestMembers0" => nesting::nest_members,
        "getPermittedSubclasses0" => nesting::permitted_subclasses,
        "isRecord0" => members::is_record,
        "getRecordComponents0" => members::record_components,
        // Dex does not store type annotations (those on uses of a type).
        "getRawTypeAnnotations" => null,
    }
    "java/lang/reflect/Executable" {
        "getParameters0" => members::parameters,
        "getTypeAnnotationBytes0" => null,
    }
    "java/lang/reflect/Field" {
        "getTypeAnnotationBytes0" => null,
    }
    "jdk/internal/reflect/Reflection" {
        "areNestMates" => nesting::are_nestmates,
    }
};

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
}

/// Implements `Class.getGenericSignature0`. Returns the generic signature of the class, or null if
/// it has none.
fn generic_signature<'e>(env: Env<'e>, class: ClassRef) -> Result<Option<Obj<'e>>> {
    Annotations::of_class(env, class)?.signature(env)
}

/// Implements `Class.getRawAnnotations`. Returns the visible annotations of the class in class-file
/// form, or null if it has none.
fn raw_annotations<'e>(env: Env<'e>, class: ClassRef) -> Result<Option<Array<'e, u8>>> {
    Annotations::of_class(env, class)?.visible(env)
}

/// The annotations of a class, or of one of its members.
struct Annotations {
    /// The class whose dex file the annotations' indices refer to.
    class: ClassRef,
    list: Vec<Annotation>,
}

impl Annotations {
    fn of_class(env: Env, class: ClassRef) -> Result<Annotations> {
        let list = read(env, class, |dex, def| dex.class_annotations(def))?;
        Ok(Annotations { class, list })
    }

    fn of_field(env: Env, field: &Field) -> Result<Annotations> {
        let class = field.class();
        let list = read(env, class, |dex, def| {
            dex.field_annotations(def, field.index())
        })?;
        Ok(Annotations { class, list })
    }

    fn of_method(env: Env, method: &Method) -> Result<Annotations> {
        let class = method.class();
        let list = read(env, class, |dex, def| {
            dex.method_annotations(def, method.index())
        })?;
        Ok(Annotations { class, list })
    }

    fn unit(&self) -> &'static DexUnit {
        self.class
            .unit()
            .expect("a class with annotations has a definition")
    }

    fn dex(&self) -> &'static Dex<'static> {
        self.unit().dex()
    }

    /// Returns the system annotation `dalvik.annotation.{name}`.
    fn system(&self, name: &str) -> Option<&Annotation> {
        self.list.iter().find(|annotation| {
            let descriptor = self.dex().descriptor(annotation.ty).as_bytes();
            let simple = descriptor
                .strip_prefix(b"Ldalvik/annotation/")
                .and_then(|rest| rest.strip_suffix(b";"));
            simple == Some(name.as_bytes())
        })
    }

    /// Returns the value of one element of a system annotation.
    fn element(&self, annotation: &str, element: &str) -> Option<&EncodedValue> {
        self.system(annotation)?.element(self.dex(), element)
    }

    /// Returns an element of a system annotation, if it is an array.
    fn array(&self, annotation: &str, element: &str) -> Option<&[EncodedValue]> {
        self.element(annotation, element).and_then(as_array)
    }

    /// Returns an element of a system annotation, if it is an array of types.
    fn types(&self, annotation: &str, element: &str) -> Option<Vec<TypeIdx>> {
        self.array(annotation, element)?
            .iter()
            .map(as_type)
            .collect()
    }

    fn resolve(&self, env: Env, ty: TypeIdx) -> Result<ClassRef> {
        self.unit().resolve_type(env, ty)
    }

    /// Loads the classes that the `value` element of a system annotation lists.
    fn resolve_all(&self, env: Env, annotation: &str) -> Result<Vec<ClassRef>> {
        self.types(annotation, "value")
            .into_iter()
            .flatten()
            .map(|ty| self.resolve(env, ty))
            .collect()
    }

    /// Returns `value` as an interned string, or `None` if it is not a string.
    fn name<'e>(&self, env: Env<'e>, value: &EncodedValue) -> Result<Option<Obj<'e>>> {
        let &EncodedValue::String(index) = value else {
            return Ok(None);
        };
        env.literal(self.dex().string(index)).map(Some)
    }

    /// Returns the generic signature. Dex stores it in pieces, which are joined here.
    fn signature<'e>(&self, env: Env<'e>) -> Result<Option<Obj<'e>>> {
        let Some(pieces) = self.array("Signature", "value") else {
            return Ok(None);
        };
        let mut signature = Mutf8Buf::default();
        for piece in pieces {
            let &EncodedValue::String(index) = piece else {
                return Ok(None);
            };
            signature.push(self.dex().string(index));
        }
        env.string_from_mutf8(&signature).map(Some)
    }

    /// Returns the visible annotations as the content of a `RuntimeVisibleAnnotations` attribute,
    /// or `None` if there are none.
    fn visible<'e>(&self, env: Env<'e>) -> Result<Option<Array<'e, u8>>> {
        if !self.list.iter().any(is_visible) {
            return Ok(None);
        }
        Transcoder::run(env, self.class, |out| out.annotations(&self.list)).map(Some)
    }
}

/// Calls `reader` on the definition of `class`, and throws `ClassFormatError` if it fails. An array
/// type or a primitive type has no definition, and gives an empty list.
fn read<T>(
    env: Env,
    class: ClassRef,
    reader: impl FnOnce(&Dex, &ClassDef) -> vm_dex::Result<Vec<T>>,
) -> Result<Vec<T>> {
    let Some((unit, def)) = class.definition() else {
        return Ok(Vec::new());
    };
    reader(unit.dex(), &def)
        .map_err(|error| env.throw(errors::CLASS_FORMAT, format_args!("{class}: {error}")))
}

/// Returns whether a program can see the annotation at run time.
fn is_visible(annotation: &Annotation) -> bool {
    annotation.visibility == Visibility::Runtime
}

fn as_array(value: &EncodedValue) -> Option<&[EncodedValue]> {
    if let EncodedValue::Array(values) = value {
        Some(values)
    } else {
        None
    }
}

fn as_type(value: &EncodedValue) -> Option<TypeIdx> {
    if let &EncodedValue::Type(index) = value {
        Some(index)
    } else {
        None
    }
}

fn as_int(value: &EncodedValue) -> Option<i32> {
    if let &EncodedValue::Int(number) = value {
        Some(number)
    } else {
        None
    }
}
