//! The constant pool, resolved to the writer's symbols on demand.

use std::cell::OnceCell;
use std::sync::Arc;

use vm_dex::write::{MemberRef, MethodHandle, Signature, Text, Value};
use vm_dex::{MethodHandleKind, Mutf8};

use super::Reader;
use crate::error::{Error, Result};
use crate::names::{is_type, signature};

/// By their number in class files, which starts at 1.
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

/// Many constants can share one name, and each makes a descriptor of it.
const MAX_CLASS_NAME: usize = 4096;

enum Entry<'a> {
    /// Index 0, the second half of a long or a double, or an entry that only a module's descriptor uses.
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

struct Member {
    class: u16,
    name_and_type: u16,
    resolved: OnceCell<Arc<MemberRef>>,
}

/// A call site or a constant that a bootstrap method makes.
pub struct Dynamic {
    /// An index into the `BootstrapMethods` attribute.
    pub bootstrap: u16,
    pub name: Text,
    pub descriptor: Text,
}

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
                1 => Entry::Utf8(
                    reader
                        .u16()
                        .and_then(|length| reader.bytes(length.into()))?,
                    OnceCell::new(),
                ),
                3 => Entry::Int(reader.i32()?),
                4 => Entry::Float(f32::from_bits(reader.i32()? as u32)),
                5 => Entry::Long(reader.i64()?),
                6 => Entry::Double(f64::from_bits(reader.i64()? as u64)),
                7 => Entry::Class(reader.u16()?, OnceCell::new()),
                8 => Entry::String(reader.u16()?),
                9 => Entry::Field(member(reader)?),
                10 => Entry::Method(member(reader)?),
                11 => Entry::InterfaceMethod(member(reader)?),
                12 => Entry::NameAndType(reader.u16()?, reader.u16()?),
                15 => Entry::MethodHandle(reader.u8()?, reader.u16()?),
                16 => Entry::MethodType(reader.u16()?),
                17 => Entry::DynamicConstant(reader.u16()?, reader.u16()?),
                18 => Entry::CallSite(reader.u16()?, reader.u16()?),
                19 | 20 => reader.u16().map(|_| Entry::Unusable)?,
                _ => return Err(Error::format(format!("unknown constant tag {tag}"))),
            });
            entries.extend(matches!(tag, 5 | 6).then_some(Entry::Unusable));
        }
        Ok(Pool(entries))
    }

    fn entry(&self, index: u16) -> &Entry<'a> {
        self.0.get(usize::from(index)).unwrap_or(&Entry::Unusable)
    }

    /// Unchecked, for comparing with known names.
    pub fn bytes(&self, index: u16) -> Result<&'a [u8]> {
        let Entry::Utf8(bytes, _) = self.entry(index) else {
            return Err(expected(index, "text"));
        };
        Ok(bytes)
    }

    pub fn text(&self, index: u16) -> Result<Text> {
        let Entry::Utf8(bytes, cell) = self.entry(index) else {
            return Err(expected(index, "text"));
        };
        cached(cell, || {
            let text = Mutf8::new(bytes);
            text.is_well_formed()
                .then(|| text.into())
                .ok_or_else(|| expected(index, "modified UTF-8"))
        })
    }

    pub fn field_type(&self, index: u16) -> Result<Text> {
        Some(self.text(index)?)
            .filter(|text| is_type(text))
            .ok_or_else(|| expected(index, "a type descriptor"))
    }

    pub fn method_type(&self, index: u16) -> Result<Text> {
        let descriptor = self.text(index)?;
        let Signature { parameters, result } = signature(&descriptor)?;
        let is_valid = parameters.into_iter().all(is_type) && (result == b"V" || is_type(result));
        is_valid
            .then_some(descriptor)
            .ok_or_else(|| expected(index, "a method descriptor"))
    }

    /// The descriptor of a class or an array.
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
            is_type(&descriptor)
                .then_some(descriptor)
                .ok_or_else(|| expected(index, "a valid class name"))
        })
    }

    /// Index 0 stands for none.
    pub fn optional<T>(
        &self,
        index: u16,
        get: impl Fn(&Self, u16) -> Result<T>,
    ) -> Result<Option<T>> {
        (index != 0).then(|| get(self, index)).transpose()
    }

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
        field
            .class
            .starts_with(b"L")
            .then_some(field)
            .ok_or_else(|| expected(index, "a field of a class"))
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

    /// `None` for any other constant.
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

    /// The constant of a field or an annotation's element, whose type starts with `letter`.
    pub fn typed_constant(&self, index: u16, letter: u8) -> Result<Value> {
        Ok(match (letter, self.constant(index)?) {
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

fn cached<T: Clone>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<T> {
    match cell.get() {
        Some(value) => Ok(value.clone()),
        None => make().map(|value| cell.get_or_init(|| value).clone()),
    }
}

#[cold]
fn expected(index: u16, what: &str) -> Error {
    Error::format(format!("constant #{index} is not {what}"))
}
