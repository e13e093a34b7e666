//! Converts values between Rust and Java, and between Java's own types.

use vm_dex::{Shorty, descriptor};
use vm_interp::api::{ClassRef, Env, Obj, Value};

use crate::error::{Error, Failure, Outcome};
use crate::object::Object;

/// The handle scope in which a conversion creates its objects. The scope keeps them alive until the
/// operation ends. Other crates cannot name this type or [`Failure`], and therefore cannot
/// implement the conversion traits.
#[derive(Clone, Copy)]
pub struct Scope<'e>(pub(crate) Env<'e>);

/// A Rust value that can be passed to Java.
///
/// | Rust | Java |
/// | --- | --- |
/// | `bool`, `i8`, `u16`, `i16` | `boolean`, `byte`, `char`, `short` |
/// | `i32`, `i64`, `f32`, `f64` | `int`, `long`, `float`, `double` |
/// | `&str`, `String` | `String` |
/// | `&[u8]`, `[u8; N]`, `Vec<u8>` | `byte[]`, as a copy |
/// | `&[u16]`, `[u16; N]`, `Vec<u16>` | `char[]`, as a copy |
/// | [`Object`] | its object |
/// | `Option<T>` | null, or the value of `T` |
///
/// A primitive is widened, boxed or unboxed where Java would do so. To pass a string that is not
/// valid Unicode, construct a `java.lang.String` from a `char[]`.
pub trait ToJava {
    #[doc(hidden)]
    fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>>;
}

/// A Rust type that a Java value can be converted to.
///
/// These are the types in the table of [`ToJava`], apart from references and fixed-size arrays.
/// There is also `()`, which discards any value. Only an `Option` accepts null. `String` refuses
/// text with an unpaired surrogate, which Rust cannot represent; receive such a string as an
/// [`Object`], and call its `toCharArray`.
pub trait FromJava: Sized {
    #[doc(hidden)]
    fn from_java(value: Value) -> Outcome<Self>;
}

/// The arguments of a call: a tuple of up to twelve [`ToJava`] values, such as `()`, `(1,)` or
/// `("key", 2)`.
pub trait Arguments {
    #[doc(hidden)]
    fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Vec<Value<'e>>>;
}

/// Implements [`Arguments`] for the tuple of these types, and for each shorter tuple.
macro_rules! tuples {
    () => {
        impl Arguments for () {
            fn to_java<'e>(&self, _: Scope<'e>) -> Outcome<Vec<Value<'e>>> {
                Ok(Vec::new())
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: ToJava, $($rest: ToJava),*> Arguments for ($first, $($rest),*) {
            #[allow(non_snake_case, reason = "each element is named after its type")]
            fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Vec<Value<'e>>> {
                let ($first, $($rest),*) = self;
                Ok(vec![$first.to_java(scope)?, $($rest.to_java(scope)?),*])
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

/// Implements both conversions for each Rust type that stands for a Java primitive.
macro_rules! primitives {
    ($($rust:ty => $java:ident),*) => {$(
        impl ToJava for $rust {
            fn to_java<'e>(&self, _: Scope<'e>) -> Outcome<Value<'e>> {
                Ok(Value::$java(*self))
            }
        }

        impl FromJava for $rust {
            fn from_java(value: Value) -> Outcome<$rust> {
                match to_primitive(value, Shorty::$java) {
                    Some(Value::$java(primitive)) => Ok(primitive),
                    _ => Err(mismatch(value, stringify!($rust))),
                }
            }
        }
    )*};
}

primitives!(
    bool => Boolean, i8 => Byte, u16 => Char, i16 => Short,
    i32 => Int, i64 => Long, f32 => Float, f64 => Double
);

/// Implements the conversions for arrays of each element type, given the Java array's descriptor.
macro_rules! arrays {
    ($($element:ty => $descriptor:literal),*) => {$(
        impl ToJava for [$element] {
            fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
                Ok(scope.0.array_from(self)?.into())
            }
        }

        impl<const N: usize> ToJava for [$element; N] {
            fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
                self.as_slice().to_java(scope)
            }
        }

        impl ToJava for Vec<$element> {
            fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
                self.as_slice().to_java(scope)
            }
        }

        impl FromJava for Vec<$element> {
            fn from_java(value: Value) -> Outcome<Vec<$element>> {
                match instance_of(value, $descriptor).and_then(Obj::as_array::<$element>) {
                    Some(array) => Ok(array.to_vec()),
                    None => Err(mismatch(value, concat!("Vec<", stringify!($element), ">"))),
                }
            }
        }
    )*};
}

arrays!(u8 => "[B", u16 => "[C");

impl ToJava for str {
    fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
        Ok(scope.0.string(self)?.into())
    }
}

impl ToJava for String {
    fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
        self.as_str().to_java(scope)
    }
}

impl ToJava for Object {
    fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
        Ok(self.get(scope.0)?.into())
    }
}

impl<T: ToJava> ToJava for Option<T> {
    fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
        match self {
            Some(value) => value.to_java(scope),
            None => Ok(Value::NULL),
        }
    }
}

impl<T: ToJava + ?Sized> ToJava for &T {
    fn to_java<'e>(&self, scope: Scope<'e>) -> Outcome<Value<'e>> {
        T::to_java(self, scope)
    }
}

impl FromJava for () {
    fn from_java(_: Value) -> Outcome<()> {
        Ok(())
    }
}

impl FromJava for String {
    fn from_java(value: Value) -> Outcome<String> {
        let Some(string) = instance_of(value, "Ljava/lang/String;") else {
            return Err(mismatch(value, "String"));
        };
        String::from_utf16(&string.utf16()).map_err(|_| {
            let message = "the string has an unpaired surrogate, which a Rust String cannot hold";
            Error::Conversion(message.to_owned()).into()
        })
    }
}

impl FromJava for Object {
    fn from_java(value: Value) -> Outcome<Object> {
        match value {
            Value::Object(Some(object)) => Ok(Object::new(object)),
            _ => Err(mismatch(value, "Object")),
        }
    }
}

impl<T: FromJava> FromJava for Option<T> {
    fn from_java(value: Value) -> Outcome<Option<T>> {
        match value {
            Value::Object(None) => Ok(None),
            _ => T::from_java(value).map(Some),
        }
    }
}

/// Returns the object in `value`, if its class has exactly this descriptor.
fn instance_of<'e>(value: Value<'e>, descriptor: &str) -> Option<Obj<'e>> {
    match value {
        Value::Object(Some(object)) if object.class().descriptor() == descriptor => Some(object),
        _ => None,
    }
}

/// Returns the error for a Java value that cannot be converted to the Rust type with this name.
fn mismatch(value: Value, rust_type: &str) -> Failure {
    let java_type = type_name(value);
    Error::Conversion(format!("cannot convert Java's {java_type} to {rust_type}")).into()
}

/// Returns the Java name of a value's type, for messages.
pub(crate) fn type_name(value: Value) -> String {
    match value {
        Value::Object(None) => "null".to_owned(),
        Value::Object(Some(object)) => descriptor::source_form(object.class().descriptor()),
        primitive => {
            let name = descriptor::primitive_name(primitive.shorty().as_byte());
            name.unwrap_or("void").to_owned()
        }
    }
}

/// Converts `value` to the type `target`, as Java does for an argument: by widening, boxing or
/// unboxing. Returns `None` if Java has no such conversion.
pub(crate) fn assign<'e>(
    env: Env<'e>,
    value: Value<'e>,
    target: ClassRef,
) -> Outcome<Option<Value<'e>>> {
    if target.is_primitive() {
        return Ok(to_primitive(value, target.shorty()));
    }
    match value.boxed(env)? {
        Some(object) if !object.is_instance_of(target) => Ok(None),
        reference => Ok(Some(Value::Object(reference))),
    }
}

/// Unboxes and widens `value` to the primitive type `target`, if Java allows that.
fn to_primitive(value: Value<'_>, target: Shorty) -> Option<Value<'_>> {
    let primitive = match value {
        Value::Object(object) => object?.unboxed()?,
        primitive => primitive,
    };
    if primitive.shorty() == target {
        return Some(primitive);
    }
    if !widens(primitive.shorty(), target) {
        return None;
    }

    let integer = match primitive {
        Value::Byte(number) => i64::from(number),
        Value::Char(number) => i64::from(number),
        Value::Short(number) => i64::from(number),
        Value::Int(number) => i64::from(number),
        Value::Long(number) => number,
        // The only other type that widens is `float`, to `double`.
        _ => return Some(Value::Double(primitive.float().into())),
    };
    Some(match target {
        Shorty::Short => Value::Short(integer as i16),
        Shorty::Int => Value::Int(integer as i32),
        Shorty::Long => Value::Long(integer),
        Shorty::Float => Value::Float(integer as f32),
        _ => Value::Double(integer as f64),
    })
}

/// Tells whether Java has a widening conversion from one primitive type to another.
pub(crate) fn widens(from: Shorty, to: Shorty) -> bool {
    use Shorty::{Byte, Char, Double, Float, Int, Long, Short};
    matches!(
        (from, to),
        (Byte, Short | Int | Long | Float | Double)
            | (Short | Char, Int | Long | Float | Double)
            | (Int, Long | Float | Double)
            | (Long, Float | Double)
            | (Float, Double)
    )
}
