//! Converts between a [`Value`], which lives outside the VM, and the VM's own values. To *import* a
//! value is to create it in the VM, and to *export* one is to copy it out.

use vm_dex::{Mutf8, Shorty};
use vm_interp::api::{ClassRef, Element, Env, Loader, Obj, Result, Value as VmValue, args};

use super::value::Value;

/// The deepest nesting of arrays that is exported, which is Java's limit on dimensions. An array
/// that is nested deeper, or that contains itself, is exported as its `toString`.
const MAX_NESTING: usize = 255;

/// Creates `value` in the VM, to be used as a parameter or a result. `shorty` gives the type that
/// is expected: a primitive type, `void`, or a reference of any class. A primitive is boxed if the
/// type is a reference. `loader` resolves the classes of arrays.
pub fn import<'e>(
    env: Env<'e>,
    loader: &'static Loader,
    value: &Value,
    shorty: Shorty,
) -> Result<VmValue<'e>> {
    let plain = match *value {
        Value::Null if shorty == Shorty::Void => VmValue::Void,
        Value::Null => VmValue::NULL,
        Value::Boolean(value) => value.into(),
        Value::Byte(value) => value.into(),
        Value::Short(value) => value.into(),
        Value::Char(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value.into(),
        Value::Float(value) => value.into(),
        Value::Double(value) => value.into(),
        Value::String(ref units) => env.string_from_utf16(units)?.into(),
        Value::Bytes(ref bytes) => {
            let signed: Vec<i8> = bytes.iter().map(|byte| byte.cast_signed()).collect();
            env.array_from(&signed)?.into()
        }
        Value::Array(ref descriptor, ref elements) => {
            import_array(env, loader, descriptor, elements)?.into()
        }
    };

    if shorty == Shorty::Object {
        plain.boxed(env).map(VmValue::Object)
    } else {
        Ok(plain)
    }
}

/// Creates an array of the type `descriptor`, which must not be `byte[]`.
fn import_array<'e>(
    env: Env<'e>,
    loader: &'static Loader,
    descriptor: &str,
    elements: &[Value],
) -> Result<Obj<'e>> {
    let class = loader.resolve(env, &Mutf8::encode(descriptor))?;
    let component = class.component().expect("the descriptor is an array's");
    let array = env.allocate_array(class, elements.len() as i32)?;
    let values = elements
        .iter()
        .map(|element| import(env, loader, element, component.shorty()));
    let values = values.collect::<Result<Vec<_>>>()?;

    match component.shorty() {
        Shorty::Boolean => fill(array, &values, |value| u8::from(value.boolean())),
        Shorty::Short => fill(array, &values, VmValue::short),
        Shorty::Char => fill(array, &values, VmValue::char),
        Shorty::Int => fill(array, &values, VmValue::int),
        Shorty::Long => fill(array, &values, VmValue::long),
        Shorty::Float => fill(array, &values, VmValue::float),
        Shorty::Double => fill(array, &values, VmValue::double),
        _ => {
            let objects = array
                .as_object_array()
                .expect("a byte[] is not given by its elements");
            for (index, value) in values.iter().enumerate() {
                objects.store(index, value.object())?;
            }
        }
    }
    Ok(array)
}

/// Writes `values` into a primitive array. `get` extracts the element from each value.
fn fill<'e, T: Element>(array: Obj<'e>, values: &[VmValue<'e>], get: fn(VmValue<'e>) -> T) {
    let elements: Vec<T> = values.iter().copied().map(get).collect();
    array
        .as_array()
        .expect("it was made for these elements")
        .write(0, &elements);
}

/// Copies a value out of the VM. An object that is neither an array nor a boxed primitive becomes
/// the result of its `toString`, which may throw. `void` becomes null.
pub fn export(value: VmValue) -> Result<Value> {
    export_within(value, &mut Vec::new())
}

/// Exports a value that is nested in the arrays `outer`.
fn export_within<'e>(value: VmValue<'e>, outer: &mut Vec<Obj<'e>>) -> Result<Value> {
    let object = match value {
        VmValue::Void | VmValue::Object(None) => return Ok(Value::Null),
        VmValue::Object(Some(object)) => object,
        primitive => {
            return Ok(
                Value::from_bits(primitive.shorty().as_byte(), primitive.bits() as i64)
                    .expect("a primitive"),
            );
        }
    };

    if let Some(primitive) = object.unboxed() {
        return export(primitive);
    }
    if !object.class().is_array() || outer.contains(&object) || outer.len() > MAX_NESTING {
        return text_of(object);
    }

    outer.push(object);
    let elements = elements_of(object)
        .into_iter()
        .map(|element| export_within(element, outer))
        .collect::<Result<_>>();
    outer.pop();
    Ok(Value::array(
        &object.class().descriptor().to_str(),
        elements?,
    ))
}

fn elements_of(array: Obj) -> Vec<VmValue> {
    fn all<'e, T: Element>(array: Obj<'e>, wrap: fn(T) -> VmValue<'e>) -> Option<Vec<VmValue<'e>>> {
        Some(
            array
                .as_array::<T>()?
                .to_vec()
                .into_iter()
                .map(wrap)
                .collect(),
        )
    }
    let elements = match array.class().component().map(ClassRef::shorty) {
        Some(Shorty::Boolean) => all(array, |byte: u8| VmValue::Boolean(byte != 0)),
        Some(Shorty::Byte) => all(array, VmValue::Byte),
        Some(Shorty::Short) => all(array, VmValue::Short),
        Some(Shorty::Char) => all(array, VmValue::Char),
        Some(Shorty::Int) => all(array, VmValue::Int),
        Some(Shorty::Long) => all(array, VmValue::Long),
        Some(Shorty::Float) => all(array, VmValue::Float),
        Some(Shorty::Double) => all(array, VmValue::Double),
        _ => array
            .as_object_array()
            .map(|objects| objects.iter().map(VmValue::Object).collect()),
    };
    elements.unwrap_or_default()
}

/// Returns the result of `String.valueOf(object)`.
pub fn text_of(object: Obj) -> Result<Value> {
    let signature = "(Ljava/lang/Object;)Ljava/lang/String;";
    let text = if object.class().is_boot_class("java/lang/String") {
        Some(object)
    } else {
        object
            .env()
            .call_static("java/lang/String", "valueOf", signature, args![object])?
            .object()
    };
    Ok(text.map_or(Value::Null, |text| Value::String(text.utf16())))
}
