//! The natives of `java.lang.reflect.Array`.

use vm_dex::Shorty;
use vm_dex::descriptor::{MAX_DIMENSIONS, dimensions};
use vm_heap::DATA_OFFSET;
use vm_interp::api::{
    Array, ClassNatives, ClassRef, Env, Obj, Result, Thrown, Value, errors, natives,
};

use super::convert::{unbox, widen};

/// Builds the table of natives. Each row of input describes one primitive type. It gives the names
/// of the Java getter and setter, the Rust type, the shorty (the type's one-letter code), and the
/// method of `Value` that extracts such a value.
macro_rules! with_accessors {
    ($($getter:literal $setter:literal $type:ty, $shorty:expr, $accessor:ident;)*) => {
        natives! {
            "java/lang/reflect/Array" {
                "getLength" => |_: Env, array: Obj| length(array).map(|length| length as i32),
                "newArray" => new_array,
                "multiNewArray" => new_arrays,
                "get" => get,
                "set" => set,
                $(
                    $getter => |_: Env, array: Obj, index: i32| {
                        get_primitive(array, index, $shorty).map(Value::$accessor)
                    },
                    $setter => |_: Env, array: Obj, index: i32, value: $type| {
                        set_primitive(array, index, value.into())
                    },
                )*
            }
        }
    };
}

pub(super) const NATIVES: &[ClassNatives] = with_accessors! {
    "getBoolean" "setBoolean" bool, Shorty::Boolean, boolean;
    "getByte" "setByte" i8, Shorty::Byte, byte;
    "getChar" "setChar" u16, Shorty::Char, char;
    "getShort" "setShort" i16, Shorty::Short, short;
    "getInt" "setInt" i32, Shorty::Int, int;
    "getLong" "setLong" i64, Shorty::Long, long;
    "getFloat" "setFloat" f32, Shorty::Float, float;
    "getDouble" "setDouble" f64, Shorty::Double, double;
};

/// One element of an array, whose index has been checked.
struct Element<'e> {
    array: Obj<'e>,
    /// The byte offset of the element in the array.
    offset: usize,
    /// The array's component type.
    class: ClassRef,
}

impl<'e> Element<'e> {
    /// Returns the element at `index`. Throws if `array` is not an array or the index is out of
    /// bounds.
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
        // SAFETY: `at` checked the index, and `class` is the array's component type.
        unsafe { self.array.load(self.offset, self.class.shorty()) }
    }

    /// Stores a value that has been converted to the component type. Throws if `value` is `None`,
    /// which means that the conversion failed.
    ///
    /// # Safety
    /// A reference must be null or an instance of the component type.
    unsafe fn set(&self, value: Option<Value>) -> Result<()> {
        let value = value.ok_or_else(|| mismatch(self.array))?;
        assert_eq!(value.shorty(), self.class.shorty());
        // SAFETY: `at` checked the index, the assertion checked the kind of value, and the caller
        // guarantees the class of a reference.
        unsafe { self.array.store(self.offset, value) };
        Ok(())
    }
}

/// Throws the exception for a value that does not fit the type of an array.
fn mismatch(array: Obj) -> Thrown {
    array
        .env()
        .throw(errors::ILLEGAL_ARGUMENT, "argument type mismatch")
}

/// Implements `Array.getLength`. Returns the length of `array`, or throws if it is not an array.
fn length(array: Obj) -> Result<usize> {
    array.array_length().ok_or_else(|| {
        array
            .env()
            .throw(errors::ILLEGAL_ARGUMENT, "Argument is not an array")
    })
}

/// Implements `Array.get`. Returns an element, boxed if it is a primitive.
fn get<'e>(env: Env<'e>, array: Obj<'e>, index: i32) -> Result<Option<Obj<'e>>> {
    Element::at(array, index)?.get().boxed(env)
}

/// Implements `Array.getInt` and the other primitive getters. Returns an element, widened to the
/// type with this shorty.
fn get_primitive(array: Obj<'_>, index: i32, shorty: Shorty) -> Result<Value<'_>> {
    widen(Element::at(array, index)?.get(), shorty).ok_or_else(|| mismatch(array))
}

/// Implements `Array.set`, which stores an object, unboxing it for an array of primitives.
fn set(_: Env, array: Obj, index: i32, value: Option<Obj>) -> Result<()> {
    let element = Element::at(array, index)?;
    // SAFETY: `unbox` returns a reference only if it fits the component type.
    unsafe { element.set(unbox(value, element.class)) }
}

/// Implements `Array.setInt` and the other primitive setters, which widen the value to the array's
/// component type.
fn set_primitive(array: Obj, index: i32, value: Value) -> Result<()> {
    let element = Element::at(array, index)?;
    assert!(!matches!(value, Value::Object(_)));
    // SAFETY: the value is a primitive, and widening keeps it one.
    unsafe { element.set(widen(value, element.class.shorty())) }
}

/// Implements `Array.newArray`, which allocates an array with one dimension.
fn new_array<'e>(env: Env<'e>, element: ClassRef, length: i32) -> Result<Obj<'e>> {
    env.allocate_array(array_class(env, element, 1)?, length)
}

/// Implements `Array.multiNewArray`, which allocates nested arrays with a length for each
/// dimension.
fn new_arrays<'e>(env: Env<'e>, element: ClassRef, lengths: Array<i32>) -> Result<Obj<'e>> {
    let class = array_class(env, element, lengths.len())?;
    let lengths = lengths.to_vec();
    match lengths.iter().find(|&&length| length < 0) {
        Some(negative) => Err(env.throw(errors::NEGATIVE_ARRAY_SIZE, negative)),
        None => allocate_nested(env, class, &lengths),
    }
}

/// Returns the array type that adds `depth` dimensions to `element`, or throws if there can be no
/// such type.
fn array_class(env: Env, element: ClassRef, depth: usize) -> Result<ClassRef> {
    if element.shorty() == Shorty::Void {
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

/// Allocates an array of `class` with the first of `lengths`, and fills it recursively with arrays
/// of the remaining lengths.
fn allocate_nested<'e>(env: Env<'e>, class: ClassRef, lengths: &[i32]) -> Result<Obj<'e>> {
    match (lengths, class.component()) {
        ([length, inner @ ..], Some(row)) if !inner.is_empty() => {
            let rows =
                env.object_array_from(row, 0..*length, |env, _| allocate_nested(env, row, inner));
            rows.map(|rows| rows.object())
        }
        _ => env.allocate_array(class, lengths[0]),
    }
}
