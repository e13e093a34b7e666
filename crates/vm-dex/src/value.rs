//! Encoded values: the constants of static fields, annotations and call sites.

use crate::cursor::{Cursor, check_index};
use crate::{ClassDef, Dex, FieldIdx, MethodHandleIdx, MethodIdx, ProtoIdx, Result, StringIdx, TypeIdx};

/// Far deeper than source code nests annotations, and shallow enough for any thread's stack.
const MAX_NESTING: u32 = 64;

/// Every index in it is in range.
#[derive(Clone, Debug, PartialEq)]
pub enum EncodedValue {
    Byte(i8),
    Short(i16),
    Char(u16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    MethodType(ProtoIdx),
    MethodHandle(MethodHandleIdx),
    String(StringIdx),
    Type(TypeIdx),
    Field(FieldIdx),
    Method(MethodIdx),
    Enum(FieldIdx),
    Array(Vec<EncodedValue>),
    Annotation(EncodedAnnotation),
    Null,
    Boolean(bool),
}

#[derive(Clone, Debug, PartialEq)]
pub struct EncodedAnnotation {
    pub ty: TypeIdx,
    pub elements: Vec<(StringIdx, EncodedValue)>,
}

impl Dex<'_> {
    /// The initial values of the first static fields, in their order. Nothing says that the types match.
    pub fn static_values(&self, def: &ClassDef<'_>) -> Result<Vec<EncodedValue>> {
        match def.static_values_offset {
            0 => Ok(Vec::new()),
            offset => self.read_array(&mut self.cursor(offset, "the static values"), 0),
        }
    }

    pub(crate) fn read_array(&self, cursor: &mut Cursor<'_>, depth: u32) -> Result<Vec<EncodedValue>> {
        let count = cursor.uleb()?;
        cursor.repeat(count, |cursor| self.read_value(cursor, depth))
    }

    pub(crate) fn read_annotation(&self, cursor: &mut Cursor<'_>, depth: u32) -> Result<EncodedAnnotation> {
        let ty = TypeIdx(check_index("type", cursor.uleb()?, self.type_count())?);
        let count = cursor.uleb()?;
        let elements = cursor.repeat(count, |cursor| {
            let name = StringIdx(check_index("string", cursor.uleb()?, self.string_count())?);
            Ok((name, self.read_value(cursor, depth)?))
        })?;
        Ok(EncodedAnnotation { ty, elements })
    }

    fn read_value(&self, cursor: &mut Cursor<'_>, depth: u32) -> Result<EncodedValue> {
        if depth > MAX_NESTING {
            return Err(cursor.malformed(format_args!("values are nested more than {MAX_NESTING} deep")));
        }
        let head = cursor.u8()?;
        let (tag, argument) = (head & 0x1f, head >> 5);
        let size = usize::from(argument) + 1;
        let spare_bits = 64 - 8 * size;
        // The bytes land at the top of a word: a shift then extends an integer, and a float needs none.
        let mut top = |limit: usize| {
            if size > limit {
                return Err(cursor.malformed(format_args!("a value of type {tag:#04x} has {size} bytes")));
            }
            let mut word = [0; 8];
            word[8 - size..].copy_from_slice(cursor.bytes(size)?);
            Ok(u64::from_le_bytes(word))
        };
        let signed = |word: u64| word as i64 >> spare_bits;
        let index = |word: u64, what, count| check_index(what, (word >> spare_bits) as u32, count);
        Ok(match tag {
            0x00 => EncodedValue::Byte(signed(top(1)?) as i8),
            0x02 => EncodedValue::Short(signed(top(2)?) as i16),
            0x03 => EncodedValue::Char((top(2)? >> spare_bits) as u16),
            0x04 => EncodedValue::Int(signed(top(4)?) as i32),
            0x06 => EncodedValue::Long(signed(top(8)?)),
            0x10 => EncodedValue::Float(f32::from_bits((top(4)? >> 32) as u32)),
            0x11 => EncodedValue::Double(f64::from_bits(top(8)?)),
            0x15 => EncodedValue::MethodType(ProtoIdx(index(top(4)?, "prototype", self.proto_count())?)),
            0x16 => EncodedValue::MethodHandle(MethodHandleIdx(index(
                top(4)?,
                "method handle",
                self.method_handle_count(),
            )?)),
            0x17 => EncodedValue::String(StringIdx(index(top(4)?, "string", self.string_count())?)),
            0x18 => EncodedValue::Type(TypeIdx(index(top(4)?, "type", self.type_count())?)),
            0x19 => EncodedValue::Field(FieldIdx(index(top(4)?, "field", self.field_count())?)),
            0x1a => EncodedValue::Method(MethodIdx(index(top(4)?, "method", self.method_count())?)),
            0x1b => EncodedValue::Enum(FieldIdx(index(top(4)?, "field", self.field_count())?)),
            0x1c => EncodedValue::Array(self.read_array(cursor, depth + 1)?),
            0x1d => EncodedValue::Annotation(self.read_annotation(cursor, depth + 1)?),
            0x1e => EncodedValue::Null,
            0x1f => EncodedValue::Boolean(argument != 0),
            _ => return Err(cursor.malformed(format_args!("unknown value type {tag:#04x}"))),
        })
    }
}
