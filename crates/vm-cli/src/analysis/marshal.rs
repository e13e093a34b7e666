//! Moves values into the VM and out of it.

use vm_dex::Mutf8;
use vm_interp::{Element, Env, Loader, Obj, Result, Value as VmValue, args};

use super::value::Value;

/// Java's own limit on dimensions. An array below it, or inside itself, is shown as any other object is.
const MAX_NESTING: usize = 255;

/// `value` as an argument or a result of the type with this shorty letter. `loader` finds the classes of arrays.
pub fn import<'e>(env: Env<'e>, loader: &'static Loader, value: &Value, letter: u8) -> Result<VmValue<'e>> {
    let plain = match *value {
        Value::Null if letter == b'V' => VmValue::Void,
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
            env.array_from(&bytes.iter().map(|byte| byte.cast_signed()).collect::<Vec<_>>())?.into()
        }
        Value::Array(ref descriptor, ref elements) => import_array(env, loader, descriptor, elements)?.into(),
    };
    if letter == b'L' { plain.boxed(env).map(VmValue::Object) } else { Ok(plain) }
}

fn import_array<'e>(env: Env<'e>, loader: &'static Loader, descriptor: &str, elements: &[Value]) -> Result<Obj<'e>> {
    let class = loader.resolve(env, &Mutf8::encode(descriptor))?;
    let component = class.component().expect("the descriptor is an array's");
    let values = elements.iter().map(|element| import(env, loader, element, component.letter()));
    let values = values.collect::<Result<Vec<_>>>()?;
    match component.letter() {
        b'Z' => primitives(env, &values, |value| u8::from(value.boolean())),
        b'S' => primitives(env, &values, VmValue::short),
        b'C' => primitives(env, &values, VmValue::char),
        b'I' => primitives(env, &values, VmValue::int),
        b'J' => primitives(env, &values, VmValue::long),
        b'F' => primitives(env, &values, VmValue::float),
        b'D' => primitives(env, &values, VmValue::double),
        _ => {
            let array = env.new_object_array(component, values.len())?;
            values.iter().enumerate().try_for_each(|(index, value)| array.store(index, value.object()))?;
            Ok(array.object())
        }
    }
}

fn primitives<'e, T: Element>(env: Env<'e>, values: &[VmValue<'e>], get: fn(VmValue<'e>) -> T) -> Result<Obj<'e>> {
    Ok(env.array_from(&values.iter().copied().map(get).collect::<Vec<T>>())?.object())
}

/// An object that is no array and no boxed primitive becomes its `toString`, which may throw. `void` becomes null.
pub fn export(value: VmValue) -> Result<Value> {
    export_within(value, &mut Vec::new())
}

fn export_within<'e>(value: VmValue<'e>, outer: &mut Vec<Obj<'e>>) -> Result<Value> {
    let object = match value {
        VmValue::Void | VmValue::Object(None) => return Ok(Value::Null),
        VmValue::Object(Some(object)) => object,
        primitive => return Ok(Value::from_bits(primitive.letter(), primitive.bits() as i64).expect("a primitive")),
    };
    if let Some(primitive) = object.unboxed() {
        return export(primitive);
    }
    if !object.class().is_array() || outer.contains(&object) || outer.len() > MAX_NESTING {
        return text_of(object);
    }
    outer.push(object);
    let elements = elements_of(object).into_iter().map(|element| export_within(element, outer)).collect::<Result<_>>();
    outer.pop();
    Ok(Value::array(&object.class().descriptor().to_str(), elements?))
}

fn elements_of<'e>(array: Obj<'e>) -> Vec<VmValue<'e>> {
    fn all<'e, T: Element + Into<VmValue<'e>>>(array: Obj<'e>) -> Option<Vec<VmValue<'e>>> {
        Some(array.as_array::<T>()?.to_vec().into_iter().map(T::into).collect())
    }
    let booleans = || Some(array.as_array::<u8>()?.to_vec().into_iter().map(|it| (it != 0).into()).collect());
    let objects = || Some(array.as_object_array()?.iter().map(VmValue::Object).collect());
    let numbers = [all::<i8>, all::<i16>, all::<u16>, all::<i32>, all::<i64>, all::<f32>, all::<f64>];
    numbers.iter().find_map(|elements| elements(array)).or_else(booleans).or_else(objects).unwrap_or_default()
}

/// `String.valueOf`
pub fn text_of(object: Obj) -> Result<Value> {
    let signature = "(Ljava/lang/Object;)Ljava/lang/String;";
    let text = match object.class().is_boot_class("java/lang/String") {
        true => Some(object),
        false => object.env().call_static("java/lang/String", "valueOf", signature, args![object])?.object(),
    };
    Ok(text.map_or(Value::Null, |text| Value::String(text.utf16())))
}
