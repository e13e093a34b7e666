//! The constant pool of a class file (JVM specification, 4.4).
//!
//! Parsing only splits the pool into entries, which refer to each other by index. An entry is
//! checked, and converted to a type of `vm_dex::write`, when it is first used. Text, classes and
//! members are cached, because many instructions can name the same one.

use std::cell::OnceCell;
use std::sync::Arc;

use vm_dex::write::{MemberRef, MethodHandle, Signature, Text, Value};
use vm_dex::{MethodHandleKind, Mutf8};

use super::Reader;
use crate::error::{Error, Result};
use crate::names::{is_type, signature};

/// The kinds of method handle, in the order of their numbers in class files. The first has the
/// number 1.
pub const HANDLE_KINDS: [MethodHandleKind; 9] = {
    use MethodHandleKind::*;
    [
        InstanceGet,
        StaticGet,
        InstancePut,
        StaticPut,
        InvokeInstance,
        InvokeStatic,
        InvokeDirect,
        InvokeConstructor,
        InvokeInterface,
    ]
};

/// The longest class name that is accepted, in bytes. Many class entries can share one name, and
/// each gets its own copy of the name as a descriptor, so a longer name could take a great deal of
/// memory.
const MAX_CLASS_NAME: usize = 4096;

/// The byte that starts each kind of entry.
mod tag {
    pub const UTF8: u8 = 1;
    pub const INT: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC_CONSTANT: u8 = 17;
    pub const CALL_SITE: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

/// One entry of the pool. A `u16` is the index of another entry, except that a dynamic constant and
/// a call site start with the index of a bootstrap method.
enum Entry<'a> {
    /// Stands for index 0, the second half of a long or a double, or an entry that only
    /// `module-info.class` may use.
    Unusable,
    Utf8(&'a [u8], OnceCell<Text>),
    Int(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(u16, OnceCell<Text>),
    String(u16),
    Field(Member),
    Method(Member),
    InterfaceMethod(Member),
    NameAndType(u16, u16),
    MethodHandle(u8, u16),
    MethodType(u16),
    DynamicConstant(u16, u16),
    CallSite(u16, u16),
}

/// A reference to a field or a method.
struct Member {
    class: u16,
    name_and_type: u16,
    resolved: OnceCell<Arc<MemberRef>>,
}

/// The call site of an `invokedynamic`, or a dynamic constant. Each names a *bootstrap method*,
/// which is called at run time to compute the site's target or the constant's value.
pub struct Dynamic {
    /// An index into the `BootstrapMethods` attribute.
    pub bootstrap: u16,
    pub name: Text,
    pub descriptor: Text,
}

/// The entries of a constant pool, by index. Each accessor fails if the entry is of the wrong kind.
pub struct Pool<'a>(Vec<Entry<'a>>);

impl<'a> Pool<'a> {
    pub fn parse(reader: &mut Reader<'a>) -> Result<Pool<'a>> {
        let count = usize::from(reader.u16()?);
        let mut entries = vec![Entry::Unusable];
        let member = |reader: &mut Reader<'_>| -> Result<Member> {
            Ok(Member {
                class: reader.u16()?,
                name_and_type: reader.u16()?,
                resolved: OnceCell::new(),
            })
        };
        while entries.len() < count {
            let tag = reader.u8()?;
            entries.push(match tag {
                tag::UTF8 => {
                    let length = reader.u16()?;
                    Entry::Utf8(reader.bytes(length.into())?, OnceCell::new())
                }
                tag::INT => Entry::Int(reader.i32()?),
                tag::FLOAT => Entry::Float(f32::from_bits(reader.i32()? as u32)),
                tag::LONG => Entry::Long(reader.i64()?),
                tag::DOUBLE => Entry::Double(f64::from_bits(reader.i64()? as u64)),
                tag::CLASS => Entry::Class(reader.u16()?, OnceCell::new()),
                tag::STRING => Entry::String(reader.u16()?),
                tag::FIELD => Entry::Field(member(reader)?),
                tag::METHOD => Entry::Method(member(reader)?),
                tag::INTERFACE_METHOD => Entry::InterfaceMethod(member(reader)?),
                tag::NAME_AND_TYPE => Entry::NameAndType(reader.u16()?, reader.u16()?),
                tag::METHOD_HANDLE => Entry::MethodHandle(reader.u8()?, reader.u16()?),
                tag::METHOD_TYPE => Entry::MethodType(reader.u16()?),
                tag::DYNAMIC_CONSTANT => Entry::DynamicConstant(reader.u16()?, reader.u16()?),
                tag::CALL_SITE => Entry::CallSite(reader.u16()?, reader.u16()?),
                tag::MODULE | tag::PACKAGE => {
                    reader.u16()?;
                    Entry::Unusable
                }
                _ => return Err(Error::format(format!("unknown constant tag {tag}"))),
            });
            // A long or a double takes two indices.
            if matches!(tag, tag::LONG | tag::DOUBLE) {
                entries.push(Entry::Unusable);
            }
        }
        Ok(Pool(entries))
    }

    fn entry(&self, index: u16) -> &Entry<'a> {
        self.0.get(usize::from(index)).unwrap_or(&Entry::Unusable)
    }

    /// Returns the bytes of a text entry without checking their encoding, which is enough to
    /// compare them with a known name.
    pub fn bytes(&self, index: u16) -> Result<&'a [u8]> {
        let Entry::Utf8(bytes, _) = self.entry(index) else {
            return Err(expected(index, "text"));
        };
        Ok(bytes)
    }

    /// Returns a text entry, which must be well-formed modified UTF-8.
    pub fn text(&self, index: u16) -> Result<Text> {
        let Entry::Utf8(bytes, cell) = self.entry(index) else {
            return Err(expected(index, "text"));
        };
        cached(cell, || {
            let text = Mutf8::new(bytes);
            if !text.is_well_formed() {
                return Err(expected(index, "modified UTF-8"));
            }
            Ok(text.into())
        })
    }

    /// Returns a text entry that must be the descriptor of a type other than `void`.
    pub fn field_type(&self, index: u16) -> Result<Text> {
        let descriptor = self.text(index)?;
        if !is_type(&descriptor) {
            return Err(expected(index, "a type descriptor"));
        }
        Ok(descriptor)
    }

    /// Returns a text entry that must be a method descriptor.
    pub fn method_type(&self, index: u16) -> Result<Text> {
        let descriptor = self.text(index)?;
        let Signature { parameters, result } = signature(&descriptor)?;
        let is_valid = parameters.into_iter().all(is_type) && (result == b"V" || is_type(result));
        if !is_valid {
            return Err(expected(index, "a method descriptor"));
        }
        Ok(descriptor)
    }

    /// Returns the descriptor of the class or array type that a class entry names.
    pub fn class(&self, index: u16) -> Result<Text> {
        let Entry::Class(name, cell) = self.entry(index) else {
            return Err(expected(index, "a class"));
        };
        cached(cell, || {
            let name = self.text(*name)?;
            if name.len() > MAX_CLASS_NAME {
                return Err(Error::unsupported(
                    "a class's name is longer than 4,096 bytes",
                ));
            }
            let descriptor = if name.starts_with(b"[") {
                name
            } else {
                Text::concat(&[b"L", &name, b";"])
            };
            if !is_type(&descriptor) {
                return Err(expected(index, "a valid class name"));
            }
            Ok(descriptor)
        })
    }

    /// Looks up an entry with `get`, or returns `None` if `index` is 0.
    pub fn optional<T>(
        &self,
        index: u16,
        get: impl Fn(&Self, u16) -> Result<T>,
    ) -> Result<Option<T>> {
        if index == 0 {
            return Ok(None);
        }
        get(self, index).map(Some)
    }

    /// Returns the name and the descriptor in a `NameAndType` entry. `descriptor` is the accessor
    /// that checks the descriptor, as either a field's or a method's.
    fn name_and_type(
        &self,
        index: u16,
        descriptor: fn(&Self, u16) -> Result<Text>,
    ) -> Result<(Text, Text)> {
        let Entry::NameAndType(name, ty) = self.entry(index) else {
            return Err(expected(index, "a name and type"));
        };
        Ok((self.text(*name)?, descriptor(self, *ty)?))
    }

    pub fn method_name_and_type(&self, index: u16) -> Result<(Text, Text)> {
        self.name_and_type(index, Self::method_type)
    }

    fn member(
        &self,
        member: &Member,
        descriptor: fn(&Self, u16) -> Result<Text>,
    ) -> Result<Arc<MemberRef>> {
        cached(&member.resolved, || {
            let (name, descriptor) = self.name_and_type(member.name_and_type, descriptor)?;
            Ok(Arc::new(MemberRef {
                class: self.class(member.class)?,
                name,
                descriptor,
            }))
        })
    }

    pub fn field(&self, index: u16) -> Result<Arc<MemberRef>> {
        let Entry::Field(field) = self.entry(index) else {
            return Err(expected(index, "a field"));
        };
        let field = self.member(field, Self::field_type)?;
        if !field.class.starts_with(b"L") {
            return Err(expected(index, "a field of a class"));
        }
        Ok(field)
    }

    pub fn method(&self, index: u16) -> Result<Arc<MemberRef>> {
        match self.entry(index) {
            Entry::Method(method) | Entry::InterfaceMethod(method) => {
                self.member(method, Self::method_type)
            }
            _ => Err(expected(index, "a method")),
        }
    }

    pub fn method_handle(&self, index: u16) -> Result<MethodHandle> {
        let Entry::MethodHandle(number @ 1..=9, member) = *self.entry(index) else {
            return Err(expected(index, "a method handle"));
        };
        let kind = HANDLE_KINDS[usize::from(number) - 1];
        let member = if kind.is_field() {
            self.field(member)
        } else {
            self.method(member)
        }?;
        Ok(MethodHandle {
            kind,
            member: MemberRef::clone(&member),
        })
    }

    pub fn call_site(&self, index: u16) -> Result<Dynamic> {
        let Entry::CallSite(bootstrap, member) = *self.entry(index) else {
            return Err(expected(index, "a call site"));
        };
        let (name, descriptor) = self.method_name_and_type(member)?;
        Ok(Dynamic {
            bootstrap,
            name,
            descriptor,
        })
    }

    /// Returns the entry if it is a dynamic constant, or `None` if it is anything else.
    pub fn dynamic_constant(&self, index: u16) -> Result<Option<Dynamic>> {
        let Entry::DynamicConstant(bootstrap, member) = *self.entry(index) else {
            return Ok(None);
        };
        let (name, descriptor) = self.name_and_type(member, Self::field_type)?;
        Ok(Some(Dynamic {
            bootstrap,
            name,
            descriptor,
        }))
    }

    /// Returns a constant that `ldc` can load or a bootstrap method can take. A dynamic constant is
    /// refused, because dex has no value for it.
    pub fn constant(&self, index: u16) -> Result<Value> {
        Ok(match *self.entry(index) {
            Entry::Int(value) => Value::Int(value),
            Entry::Float(value) => Value::Float(value),
            Entry::Long(value) => Value::Long(value),
            Entry::Double(value) => Value::Double(value),
            Entry::Class(..) => Value::Type(self.class(index)?),
            Entry::String(text) => Value::String(self.text(text)?),
            Entry::MethodHandle(..) => Value::MethodHandle(Arc::new(self.method_handle(index)?)),
            Entry::MethodType(descriptor) => Value::MethodType(self.method_type(descriptor)?),
            Entry::DynamicConstant(..) => {
                return Err(Error::unsupported(
                    "dex cannot pass a dynamic constant to a bootstrap method",
                ));
            }
            _ => return Err(expected(index, "a loadable constant")),
        })
    }

    /// Returns the value of a field or an annotation element, narrowed to the type whose one-letter
    /// name is `shorty`, such as `B` for byte. Here `L` stands for a string.
    pub fn typed_constant(&self, index: u16, shorty: u8) -> Result<Value> {
        Ok(match (shorty, self.constant(index)?) {
            (b'Z', Value::Int(value)) => Value::Boolean(value != 0),
            (b'B', Value::Int(value)) => Value::Byte(value as i8),
            (b'C', Value::Int(value)) => Value::Char(value as u16),
            (b'S', Value::Int(value)) => Value::Short(value as i16),
            (b'I', value @ Value::Int(_))
            | (b'J', value @ Value::Long(_))
            | (b'F', value @ Value::Float(_))
            | (b'D', value @ Value::Double(_))
            | (b'L', value @ Value::String(_)) => value,
            _ => return Err(expected(index, "of the type that it initialises")),
        })
    }
}

/// Returns the value in `cell`, and computes it first if the cell is empty.
fn cached<T: Clone>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<T> {
    match cell.get() {
        Some(value) => Ok(value.clone()),
        None => make().map(|value| cell.get_or_init(|| value).clone()),
    }
}

/// Returns the error for an entry that is not `what` it should be.
#[cold]
fn expected(index: u16, what: &str) -> Error {
    Error::format(format!("constant #{index} is not {what}"))
}
