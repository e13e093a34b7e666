//! Reads the annotations of fields, methods, parameters and record components, and stores them in
//! reflection objects such as `Field` and `Method`.

use vm_dex::{Annotation, EncodedValue, Visibility};
use vm_interp::api::{Array, ClassRef, Env, Field, Method, Obj, ObjArray, Result, args, errors};

use super::{Annotations, Transcoder, as_array, as_int, as_type, is_visible, read};

/// Stores the generic signature and the annotations of `field` in its `Field` object.
pub fn describe_field(object: Obj, field: &Field) -> Result<()> {
    Annotations::of_field(object.env(), field)?.describe(object)
}

/// Stores the generic signature, the declared exceptions and all the annotations of `method` in its
/// `Method` or `Constructor` object.
pub fn describe_executable(object: Obj, method: &Method) -> Result<()> {
    let env = object.env();
    let class = method.class();
    let annotations = Annotations::of_method(env, method)?;
    annotations.describe(object)?;
    let exceptions = annotations.resolve_all(env, "Throws")?;
    object.set("exceptionTypes", env.mirrors(&exceptions)?);

    let parameters = read(env, class, |dex, def| {
        dex.parameter_annotations(def, method.index())
    })?;
    if parameters.iter().flatten().any(is_visible) {
        let bytes = Transcoder::run(env, class, |out| out.parameters(&parameters))?;
        object.set("parameterAnnotations", bytes);
    }

    // Only an element of an annotation interface can have a default value. Such an element is
    // declared as an abstract method without parameters.
    if class.is_interface() && method.is_abstract() && method.shorty().len() == 1 {
        let bytes = default_value(env, method)?;
        object.set("annotationDefault", bytes.map(Array::object));
    }
    Ok(())
}

impl Annotations {
    /// Stores the generic signature and the visible annotations in a reflection object.
    fn describe(&self, object: Obj) -> Result<()> {
        if !self.list.is_empty() {
            object.set("signature", self.signature(object.env())?);
            object.set(
                "annotations",
                self.visible(object.env())?.map(Array::object),
            );
        }
        Ok(())
    }

    /// Returns the generic signature and the annotations of one component of a record, arranged
    /// like the annotations of a field. Dex nests them in parallel arrays inside the class's
    /// `Record` annotation.
    fn of_component(&self, index: usize) -> Annotations {
        let property = |name| self.array("Record", name)?.get(index);
        let promote = |value: &EncodedValue, visibility| match value {
            EncodedValue::Annotation(nested) => Some(Annotation {
                visibility,
                ty: nested.ty,
                elements: nested.elements.clone(),
            }),
            _ => None,
        };

        let entries = |name| property(name).and_then(as_array).unwrap_or_default();
        let visible = entries("componentAnnotations")
            .iter()
            .zip(entries("componentAnnotationVisibilities"))
            .filter(|(_, visibility)| **visibility == EncodedValue::Byte(Visibility::Runtime as i8))
            .filter_map(|(value, _)| promote(value, Visibility::Runtime));
        let signature =
            property("componentSignatures").and_then(|value| promote(value, Visibility::System));
        Annotations {
            class: self.class,
            list: visible.chain(signature).collect(),
        }
    }
}

/// Returns the default value of an element of an annotation interface, in class-file form. Dex
/// stores all the defaults together, as one instance of the annotation inside `AnnotationDefault`.
fn default_value<'e>(env: Env<'e>, element: &Method) -> Result<Option<Array<'e, u8>>> {
    let annotations = Annotations::of_class(env, element.class())?;
    let Some(EncodedValue::Annotation(defaults)) =
        annotations.element("AnnotationDefault", "value")
    else {
        return Ok(None);
    };

    let default = defaults
        .elements
        .iter()
        .find(|(name, _)| annotations.dex().string(*name) == element.name());
    default
        .map(|(_, value)| Transcoder::run(env, element.class(), |out| out.value(value)))
        .transpose()
}

/// Implements `Executable.getParameters0`. Returns the names and flags of the parameters, or null
/// if the compiler did not record them. The class library checks that they match the method.
pub fn parameters<'e>(env: Env<'e>, executable: Obj<'e>) -> Result<Option<ObjArray<'e>>> {
    let annotations = Annotations::of_method(env, crate::reflect::method_of(executable)?)?;
    if annotations.system("MethodParameters").is_none() {
        return Ok(None);
    }

    let malformed = || {
        env.throw(
            errors::ILLEGAL_ARGUMENT,
            "the parameters' names and flags do not pair up",
        )
    };
    let [names, flags] =
        ["names", "accessFlags"].map(|element| annotations.array("MethodParameters", element));
    let (names, flags) = names
        .zip(flags)
        .filter(|(names, flags)| names.len() == flags.len())
        .ok_or_else(malformed)?;

    let class = env.boot_class("java/lang/reflect/Parameter")?;
    let described = names.iter().zip(flags).enumerate();
    let parameters = env.object_array_from(class, described, |env, (index, (name, flags))| {
        let name = annotations.name(env, name)?;
        let flags = as_int(flags).ok_or_else(malformed)?;
        let signature = "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V";
        env.construct(
            class,
            signature,
            args![name, flags, executable, index as i32],
        )
    });
    parameters.map(Some)
}

/// Implements `Class.isRecord0`. Returns whether the class has a `Record` annotation.
pub fn is_record(env: Env, class: ClassRef) -> Result<bool> {
    Ok(Annotations::of_class(env, class)?
        .system("Record")
        .is_some())
}

/// Implements `Class.getRecordComponents0`. Returns the components of a record, or null if the
/// class lists none.
pub fn record_components<'e>(env: Env<'e>, record: ClassRef) -> Result<Option<ObjArray<'e>>> {
    let annotations = Annotations::of_class(env, record)?;
    let [names, types] =
        ["componentNames", "componentTypes"].map(|element| annotations.array("Record", element));
    let Some((names, types)) = names.zip(types) else {
        return Ok(None);
    };

    let class = env.boot_class("java/lang/reflect/RecordComponent")?;
    let described = names.iter().zip(types).enumerate();
    let components = env.object_array_from(class, described, |env, (index, (name, ty))| {
        let (&EncodedValue::String(name), Some(ty)) = (name, as_type(ty)) else {
            return Err(env.throw(
                errors::CLASS_FORMAT,
                format_args!("{record} has a malformed component"),
            ));
        };
        let name = annotations.dex().string(name);
        let ty = annotations.resolve(env, ty)?;
        let accessor = record.method(env, &name.to_str(), &format!("(){}", ty.descriptor()))?;

        let component = env.allocate(class)?;
        component.set("clazz", record.mirror(env)?);
        component.set("name", env.literal(name)?);
        component.set("type", ty.mirror(env)?);
        component.set("accessor", crate::reflect::reflect_method(env, accessor)?);
        annotations.of_component(index).describe(component)?;
        Ok(component)
    });
    components.map(Some)
}
