//! [`Obj`], the handle for a Java object, and access to the object's fields.
//!
//! The static fields of a class are stored in its *mirror*, the `java.lang.Class` object, and are
//! read and written through a handle for that object.

use std::fmt;
use std::sync::atomic::{Ordering, fence};

use vm_dex::{Access, Shorty};
use vm_heap::ObjRef;

use crate::meta::{ClassId, ClassRef, Field};
use crate::runtime::{Env, Result, Value};

/// A handle for a live object. Two handles are equal if they refer to the same object.
#[derive(Clone, Copy)]
pub struct Obj<'e> {
    raw: ObjRef,
    env: Env<'e>,
}

impl<'e> Env<'e> {
    /// Returns a handle without recording the object in the handle scope, where the collector would
    /// find it. Such a handle costs nothing to make, but does not keep the object alive.
    ///
    /// # Safety
    /// Something else must keep `object` alive while the handle is used.
    #[inline(always)]
    pub unsafe fn borrow(self, object: ObjRef) -> Obj<'e> {
        Obj {
            raw: object,
            env: self,
        }
    }
}

impl<'e> Obj<'e> {
    /// Returns the object's address, which does not keep the object alive.
    #[inline(always)]
    pub fn raw(self) -> ObjRef {
        self.raw
    }

    #[inline(always)]
    pub fn env(self) -> Env<'e> {
        self.env
    }

    /// Returns a handle for the same object in the scope of `env`.
    pub fn within<'o>(self, env: Env<'o>) -> Obj<'o> {
        // SAFETY: this handle keeps the object alive.
        unsafe { env.local(self.raw) }
    }

    #[inline(always)]
    pub fn class(self) -> ClassRef {
        let memory = self.env.memory();
        // SAFETY: the object is live, so its header names its class.
        unsafe { ClassRef::from_id(memory, ClassId::from_bits(memory.shape_word(self.raw))) }
    }

    #[inline]
    pub fn is_instance_of(self, class: ClassRef) -> bool {
        self.class().is_subtype_of(class)
    }

    /// Throws `ClassCastException` unless this object is an instance of `class`.
    pub fn check_cast(self, class: ClassRef) -> Result<()> {
        if self.is_instance_of(class) {
            Ok(())
        } else {
            Err(self.env.throw_class_cast(self.class(), class))
        }
    }

    #[inline]
    pub fn identity_hash(self) -> i32 {
        // SAFETY: the object is live.
        unsafe { self.env.vm().heap.identity_hash(self.raw) }
    }

    /// Reads, by name, an instance field that a class of the class library declares. See
    /// [`ClassRef::field`].
    #[track_caller]
    pub fn get(self, field: &'static str) -> Value<'e> {
        self.get_field(self.env.thread().named_fields.find(self.class(), field))
    }

    /// Writes, by name, an instance field that a class of the class library declares.
    #[track_caller]
    pub fn set<'v>(self, field: &'static str, value: impl Into<Value<'v>>) {
        self.set_field(
            self.env.thread().named_fields.find(self.class(), field),
            value,
        );
    }

    /// Reads a field. For a static field, this object must be the mirror of the field's class.
    ///
    /// # Panics
    /// If this object has no such field.
    #[inline]
    #[track_caller]
    pub fn get_field(self, field: &Field) -> Value<'e> {
        self.assert_has(field);
        // SAFETY: the object has this field.
        unsafe { self.load(field.offset(), field.shorty()) }
    }

    /// Writes a field. For a static field, this object must be the mirror of the field's class.
    ///
    /// # Panics
    /// If this object has no such field, or the value does not suit its declared type.
    #[inline]
    #[track_caller]
    pub fn set_field<'v>(self, field: &Field, value: impl Into<Value<'v>>) {
        let value = value.into();
        self.assert_has(field);
        assert_eq!(
            value.shorty(),
            field.shorty(),
            "the wrong type of value for {field}"
        );
        if let Value::Object(Some(object)) = value {
            assert!(
                object.suits(self.env, field.unit(), field.type_idx()),
                "{field} cannot hold {object:?}"
            );
        }
        // SAFETY: the field and the value have just been checked.
        unsafe { self.set_field_unchecked(field, value) }
    }

    /// Does the same as [`Obj::set_field`], without the checks.
    ///
    /// # Safety
    /// This object must have the field, and the value must be of the field's declared type.
    #[inline]
    pub unsafe fn set_field_unchecked<'v>(self, field: &Field, value: impl Into<Value<'v>>) {
        let value = value.into();
        debug_assert_eq!(value.shorty(), field.shorty());
        // SAFETY: the caller has promised that the object has this field, of the value's type.
        unsafe { self.store(field.offset(), value) };
        if field.is_volatile() {
            fence(Ordering::SeqCst);
        }
    }

    #[inline]
    #[track_caller]
    fn assert_has(self, field: &Field) {
        let class = field.class();
        let has = if field.is_static() {
            self.as_class() == Some(class)
        } else {
            self.is_instance_of(class)
        };
        assert!(has, "{self:?} has no field {field}");
    }

    /// Returns whether `offset` lies within this object. For a mirror it always returns true,
    /// because the sizes of mirrors vary.
    fn may_have_offset(self, offset: usize) -> bool {
        let class = self.class();
        match self.array_length() {
            Some(length) => offset < class.shape().array_size(length as u32),
            None => self.as_class().is_some() || offset < class.shape().size() as usize,
        }
    }

    /// Reads a field or an array element of the type `shorty`, with acquire ordering.
    ///
    /// # Safety
    /// The object must have a field or an element of that type at `offset`.
    #[inline]
    pub unsafe fn load(self, offset: usize, shorty: Shorty) -> Value<'e> {
        debug_assert!(
            self.may_have_offset(offset),
            "{self:?} ends before {offset}"
        );
        let memory = self.env.memory();
        // SAFETY: the caller has promised a slot of this type at `offset`. If the slot holds a
        // reference, its object is live, because this object is.
        unsafe {
            let bits = match shorty.access() {
                Some(Access::Boolean | Access::Byte) => memory.load::<u8>(self.raw, offset).into(),
                Some(Access::Char | Access::Short) => memory.load::<u16>(self.raw, offset).into(),
                Some(Access::Wide) => memory.load::<u64>(self.raw, offset),
                Some(Access::Single | Access::Object) | None => {
                    memory.load::<u32>(self.raw, offset).into()
                }
            };
            fence(Ordering::Acquire);
            Value::from_bits(self.env, shorty, bits)
        }
    }

    /// Writes a field or an element, with release ordering.
    ///
    /// # Safety
    /// The object must have a slot of the value's type at `offset`.
    #[inline]
    pub unsafe fn store(self, offset: usize, value: Value) {
        debug_assert!(
            self.may_have_offset(offset),
            "{self:?} ends before {offset}"
        );
        let memory = self.env.memory();
        let bits = value.bits();
        fence(Ordering::Release);
        // SAFETY: the caller has promised a slot of the value's type at `offset`.
        unsafe {
            match value {
                Value::Void => {}
                Value::Boolean(_) | Value::Byte(_) => memory.store(self.raw, offset, bits as u8),
                Value::Char(_) | Value::Short(_) => memory.store(self.raw, offset, bits as u16),
                Value::Int(_) | Value::Float(_) => memory.store(self.raw, offset, bits as u32),
                Value::Long(_) | Value::Double(_) => memory.store(self.raw, offset, bits),
                Value::Object(object) => {
                    memory.store_ref_at(self.raw, offset, object.map(Obj::raw))
                }
            }
        }
    }
}

impl PartialEq for Obj<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Obj<'_> {}

impl fmt::Debug for Obj<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.class(), self.raw)
    }
}
