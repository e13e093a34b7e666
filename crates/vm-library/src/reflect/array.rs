//! `java.lang.reflect.Array`.

use vm_dex::descriptor::{MAX_DIMENSIONS, dimensions};
use vm_heap::DATA_OFFSET;
use vm_interp::{Array, Class, ClassNatives, Env, Obj, Result, Thrown, Value, errors, natives};

use super::convert::{unbox, widen};

/// The table, with a getter and a setter for each primitive type.
macro_rules! with_accessors {
    ($($getter:literal $setter:literal $type:ty, $letter:literal, $accessor:ident;)*) => {
        natives! {
            "java/lang/reflect/Array" {
                "getLength" => |_: Env, array: Obj| length(array).map(|length| length as i32),
                "newArray" => new_array,
                "multiNewArray" => new_arrays,
                "get" => get,
                "set" => set,
                $(
                    $getter => |_: Env, array: Obj, index: i32| get_primitive(array, index, $letter).map(Value::$accessor),
                    $setter => |_: Env, array: Obj, index: i32, value: $type| set_primitive(array, index, value.into()),
                )*
            }
        }
    };
}

pub(super) const NATIVES: &[ClassNatives] = with_accessors! {
    "getBoolean" "setBoolean" bool, b'Z', boolean;
    "getByte" "setByte" i8, b'B', byte;
    "getChar" "setChar" u16, b'C', char;
    "getShort" "setShort" i16, b'S', short;
    "getInt" "setInt" i32, b'I', int;
    "getLong" "setLong" i64, b'J', long;
    "getFloat" "setFloat" f32, b'F', float;
    "getDouble" "setDouble" f64, b'D', double;
};

/// A place in an array, known to be in bounds.
struct Element<'e> {
    array: Obj<'e>,
    offset: usize,
    class: &'static Class,
}

impl<'e> Element<'e> {
    fn at(array: Obj<'e>, index: i32) -> Result<Element<'e>> {
        let length = length(array)?;
        if index as usize >= length {
            return Err(array.env().throw_array_index(length, index));
        }
        let offset = DATA_OFFSET + ((index as usize) << array.class().shape().element_shift());
        Ok(Element {
            array,
            offset,
            class: array.class().component().expect("it has a length"),
        })
    }

    fn get(&self) -> Value<'e> {
        // SAFETY: there is an element of this type at the offset.
        unsafe { self.array.load(self.offset, self.class.letter()) }
    }

    /// `value` is `None` if it could not be converted to the element's type.
    fn set(&self, value: Option<Value>) -> Result<()> {
        let value = value.ok_or_else(|| mismatch(self.array))?;
        assert_eq!(value.letter(), self.class.letter());
        // SAFETY: there is an element of the value's type at the offset.
        unsafe { self.array.store(self.offset, value) };
        Ok(())
    }
}

fn mismatch(array: Obj) -> Thrown {
    array
        .env()
        .throw(errors::ILLEGAL_ARGUMENT, "argument type mismatch")
}

fn length(array: Obj) -> Result<usize> {
    array.array_length().ok_or_else(|| {
        array
            .env()
            .throw(errors::ILLEGAL_ARGUMENT, "Argument is not an array")
    })
}

fn get<'e>(env: Env<'e>, array: Obj<'e>, index: i32) -> Result<Option<Obj<'e>>> {
    Element::at(array, index)?.get().boxed(env)
}

fn get_primitive(array: Obj<'_>, index: i32, letter: u8) -> Result<Value<'_>> {
    widen(Element::at(array, index)?.get(), letter).ok_or_else(|| mismatch(array))
}

fn set(_: Env, array: Obj, index: i32, value: Option<Obj>) -> Result<()> {
    let element = Element::at(array, index)?;
    element.set(unbox(value, element.class))
}

fn set_primitive(array: Obj, index: i32, value: Value) -> Result<()> {
    let element = Element::at(array, index)?;
    element.set(widen(value, element.class.letter()))
}

fn new_array<'e>(env: Env<'e>, element: &'static Class, length: i32) -> Result<Obj<'e>> {
    env.allocate_array(array_class(env, element, 1)?, length)
}

fn new_arrays<'e>(env: Env<'e>, element: &'static Class, lengths: Array<i32>) -> Result<Obj<'e>> {
    let class = array_class(env, element, lengths.len())?;
    let lengths = lengths.to_vec();
    match lengths.iter().find(|&&length| length < 0) {
        Some(negative) => Err(env.throw(errors::NEGATIVE_ARRAY_SIZE, negative)),
        None => allocate_nested(env, class, &lengths),
    }
}

fn array_class(env: Env, element: &'static Class, depth: usize) -> Result<&'static Class> {
    if element.letter() == b'V' {
        return Err(env.throw(errors::ILLEGAL_ARGUMENT, "There can be no array of void"));
    }
    let total = dimensions(element.descriptor()) + depth;
    if depth == 0 || total > MAX_DIMENSIONS {
        return Err(env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("Bad number of dimensions: {total}"),
        ));
    }
    (0..depth).try_fold(element, |class, _| class.array_class(env))
}

fn allocate_nested<'e>(env: Env<'e>, class: &'static Class, lengths: &[i32]) -> Result<Obj<'e>> {
    match (lengths, class.component()) {
        ([length, inner @ ..], Some(row)) if !inner.is_empty() => {
            let rows =
                env.object_array_from(row, 0..*length, |env, _| allocate_nested(env, row, inner));
            rows.map(|rows| rows.object())
        }
        _ => env.allocate_array(class, lengths[0]),
    }
}
