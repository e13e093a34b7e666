//! [`Value`], a Java value of any type, and its conversions to and from registers and wrapper
//! objects.

use vm_dex::Shorty;
use vm_heap::ObjRef;

use crate::runtime::{Array, Element, Env, Obj, ObjArray, Result};

/// A Java value together with its type.
///
/// Accessors such as [`Value::int`] panic on a value of another type. The caller has named the
/// signature or the field that the value came from, so a mismatch is a bug in the caller.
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

/// Builds the arguments of a call from Rust values, as in `args![1, true, object]`.
#[doc(hidden)]
#[macro_export]
macro_rules! __args {
    ($($value:expr),* $(,)?) => { &[$($crate::api::Value::from($value)),*] };
}

/// Defines, for each variant of [`Value`], a conversion from its Rust type and an accessor.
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

/// Each primitive type's shorty and wrapper class.
const WRAPPERS: [(Shorty, &str); 8] = [
    (Shorty::Boolean, "java/lang/Boolean"),
    (Shorty::Byte, "java/lang/Byte"),
    (Shorty::Char, "java/lang/Character"),
    (Shorty::Short, "java/lang/Short"),
    (Shorty::Int, "java/lang/Integer"),
    (Shorty::Long, "java/lang/Long"),
    (Shorty::Float, "java/lang/Float"),
    (Shorty::Double, "java/lang/Double"),
];

impl<'e> Value<'e> {
    pub const NULL: Value<'e> = Value::Object(None);

    /// Returns the value's type. All references have the type [`Shorty::Object`].
    pub fn shorty(self) -> Shorty {
        match self {
            Value::Void => Shorty::Void,
            Value::Boolean(_) => Shorty::Boolean,
            Value::Byte(_) => Shorty::Byte,
            Value::Char(_) => Shorty::Char,
            Value::Short(_) => Shorty::Short,
            Value::Int(_) => Shorty::Int,
            Value::Long(_) => Shorty::Long,
            Value::Float(_) => Shorty::Float,
            Value::Double(_) => Shorty::Double,
            Value::Object(_) => Shorty::Object,
        }
    }

    /// Returns the bits that a register, or a pair of registers, holds for this value.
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

    /// Makes a value of the type `shorty` from the bits of a register or a pair of registers.
    ///
    /// # Safety
    /// For a reference, `bits` must be null or a live object.
    #[inline]
    pub unsafe fn from_bits(env: Env<'e>, shorty: Shorty, bits: u64) -> Value<'e> {
        match shorty {
            Shorty::Void => Value::Void,
            Shorty::Boolean => Value::Boolean(bits as u8 != 0),
            Shorty::Byte => Value::Byte(bits as i8),
            Shorty::Char => Value::Char(bits as u16),
            Shorty::Short => Value::Short(bits as i16),
            Shorty::Int => Value::Int(bits as i32),
            Shorty::Long => Value::Long(bits as i64),
            Shorty::Float => Value::Float(f32::from_bits(bits as u32)),
            Shorty::Double => Value::Double(f64::from_bits(bits)),
            // SAFETY: the caller has promised that the bits are null or a live object.
            Shorty::Object => Value::Object(
                ObjRef::from_bits(bits as u32).map(|object| unsafe { env.local(object) }),
            ),
        }
    }

    /// Converts the value to a reference. A primitive is boxed by its wrapper class's `valueOf`,
    /// `void` becomes null, and a reference is returned as it is.
    pub fn boxed(self, env: Env<'e>) -> Result<Option<Obj<'e>>> {
        let Some(index) = WRAPPERS
            .iter()
            .position(|(shorty, _)| *shorty == self.shorty())
        else {
            return Ok(if self == Value::Void {
                None
            } else {
                self.object()
            });
        };

        let (shorty, wrapper) = WRAPPERS[index];
        let known = &env.well_known().value_of[index];
        let value_of = match known.get() {
            Some(method) => method,
            None => {
                let signature = format!("({shorty})L{wrapper};");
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
    /// Returns the primitive inside a wrapper such as `Integer`, or `None` if this object is not a
    /// wrapper.
    pub fn unboxed(self) -> Option<Value<'e>> {
        let is_wrapper = WRAPPERS
            .iter()
            .any(|(_, wrapper)| self.class().is_boot_class(wrapper));
        if is_wrapper {
            Some(self.get("value"))
        } else {
            None
        }
    }
}
