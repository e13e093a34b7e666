//! A Java value of any type.

use vm_heap::ObjRef;

use crate::runtime::{Array, Element, Env, Obj, ObjArray, Result};

/// The accessors panic on a value of another type: the caller has named a signature or a field, and so knows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'e> {
    Void,
    Boolean(bool),
    Byte(i8),
    Char(u16),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Object(Option<Obj<'e>>),
}

/// The arguments of a call: `args![1, true, object]`.
#[doc(hidden)]
#[macro_export]
macro_rules! __args {
    ($($value:expr),* $(,)?) => { &[$($crate::api::Value::from($value)),*] };
}

macro_rules! variants {
    ($($variant:ident $accessor:ident $type:ty;)*) => {$(
        impl<'e> From<$type> for Value<'e> {
            #[inline]
            fn from(value: $type) -> Value<'e> {
                Value::$variant(value)
            }
        }

        impl<'e> Value<'e> {
            #[inline]
            #[track_caller]
            pub fn $accessor(self) -> $type {
                match self {
                    Value::$variant(value) => value,
                    other => panic!("expected {}, found {other:?}", stringify!($variant)),
                }
            }
        }
    )*};
}

variants! {
    Boolean boolean bool;
    Byte byte i8;
    Char char u16;
    Short short i16;
    Int int i32;
    Long long i64;
    Float float f32;
    Double double f64;
    Object object Option<Obj<'e>>;
}

impl<'e> From<Obj<'e>> for Value<'e> {
    fn from(object: Obj<'e>) -> Value<'e> {
        Value::Object(Some(object))
    }
}

impl<'e> From<ObjArray<'e>> for Value<'e> {
    fn from(array: ObjArray<'e>) -> Value<'e> {
        array.object().into()
    }
}

impl<'e, T: Element> From<Array<'e, T>> for Value<'e> {
    fn from(array: Array<'e, T>) -> Value<'e> {
        array.object().into()
    }
}

/// Each primitive type's letter and wrapper class.
const WRAPPERS: [(u8, &str); 8] = [
    (b'Z', "java/lang/Boolean"),
    (b'B', "java/lang/Byte"),
    (b'C', "java/lang/Character"),
    (b'S', "java/lang/Short"),
    (b'I', "java/lang/Integer"),
    (b'J', "java/lang/Long"),
    (b'F', "java/lang/Float"),
    (b'D', "java/lang/Double"),
];

impl<'e> Value<'e> {
    pub const NULL: Value<'e> = Value::Object(None);

    /// The value's letter in a shorty.
    pub fn letter(self) -> u8 {
        match self {
            Value::Void => b'V',
            Value::Boolean(_) => b'Z',
            Value::Byte(_) => b'B',
            Value::Char(_) => b'C',
            Value::Short(_) => b'S',
            Value::Int(_) => b'I',
            Value::Long(_) => b'J',
            Value::Float(_) => b'F',
            Value::Double(_) => b'D',
            Value::Object(_) => b'L',
        }
    }

    /// What a register, or a pair, holds for this value.
    #[inline]
    pub fn bits(self) -> u64 {
        let single = |value: i32| u64::from(value as u32);
        match self {
            Value::Void => 0,
            Value::Boolean(value) => value.into(),
            Value::Byte(value) => single(value.into()),
            Value::Char(value) => value.into(),
            Value::Short(value) => single(value.into()),
            Value::Int(value) => single(value),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Object(object) => ObjRef::to_bits(object.map(Obj::raw)).into(),
        }
    }

    /// The value of the type with this letter that a register, or a pair, holds.
    ///
    /// # Safety
    /// For a reference, `bits` must be null or a live object.
    #[inline]
    pub unsafe fn from_bits(env: Env<'e>, letter: u8, bits: u64) -> Value<'e> {
        match letter {
            b'V' => Value::Void,
            b'Z' => Value::Boolean(bits as u8 != 0),
            b'B' => Value::Byte(bits as i8),
            b'C' => Value::Char(bits as u16),
            b'S' => Value::Short(bits as i16),
            b'I' => Value::Int(bits as i32),
            b'J' => Value::Long(bits as i64),
            b'F' => Value::Float(f32::from_bits(bits as u32)),
            b'D' => Value::Double(f64::from_bits(bits)),
            // SAFETY: by the contract.
            _ => Value::Object(
                ObjRef::from_bits(bits as u32).map(|object| unsafe { env.local(object) }),
            ),
        }
    }

    /// The value as a reference: a primitive in its wrapper, through `valueOf`, and null for `void`.
    pub fn boxed(self, env: Env<'e>) -> Result<Option<Obj<'e>>> {
        let Some(index) = WRAPPERS
            .iter()
            .position(|(letter, _)| *letter == self.letter())
        else {
            return Ok(if self == Value::Void {
                None
            } else {
                self.object()
            });
        };
        let ((letter, wrapper), known) = (WRAPPERS[index], &env.known().value_of[index]);
        let value_of = match known.get() {
            Some(method) => method,
            None => {
                let signature = format!("({})L{wrapper};", char::from(letter));
                let method = env
                    .boot_class(wrapper)?
                    .method(env, "valueOf", &signature)?;
                known.get_or_init(|| method)
            }
        };
        // SAFETY: this `valueOf` is static, and takes one primitive of this value's type.
        Ok(unsafe { env.invoke_unchecked(value_of, &[self]) }?.object())
    }
}

impl<'e> Obj<'e> {
    /// The primitive inside a wrapper such as `Integer`.
    pub fn unboxed(self) -> Option<Value<'e>> {
        WRAPPERS
            .iter()
            .any(|(_, wrapper)| self.class().is_boot_class(wrapper))
            .then(|| self.get("value"))
    }
}
