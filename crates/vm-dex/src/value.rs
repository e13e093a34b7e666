//! Encoded values: the constants of static fields, annotations and call sites.

use crate::cursor::{Cursor, check_index};
use crate::{
    ClassDef, Dex, FieldIdx, MethodHandleIdx, MethodIdx, ProtoIdx, Result, StringIdx, TypeIdx,
};

/// Far deeper than source code nests annotations, and shallow enough for any thread's stack.
const MAX_NESTING: u32 = 64;

/// The kinds of values, as the file numbers them.
pub(crate) mod tag {
    pub const BYTE: u8 = 0x00;
    pub const SHORT: u8 = 0x02;
    pub const CHAR: u8 = 0x03;
    pub const INT: u8 = 0x04;
    pub const LONG: u8 = 0x06;
    pub const FLOAT: u8 = 0x10;
    pub const DOUBLE: u8 = 0x11;
    pub const METHOD_TYPE: u8 = 0x15;
    pub const METHOD_HANDLE: u8 = 0x16;
    pub const STRING: u8 = 0x17;
    pub const TYPE: u8 = 0x18;
    pub const FIELD: u8 = 0x19;
    pub const METHOD: u8 = 0x1a;
    pub const ENUM: u8 = 0x1b;
    pub const ARRAY: u8 = 0x1c;
    pub const ANNOTATION: u8 = 0x1d;
    pub const NULL: u8 = 0x1e;
    pub const BOOLEAN: u8 = 0x1f;

    /// Splits a value's first byte into its tag and its argument.
    pub const fn split(head: u8) -> (u8, u8) {
        (head & 0x1f, head >> 5)
    }
}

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
    /// Returns the initial values of the first static fields of [`Dex::class_data`], in their order.
    ///
    /// A field that the file lists more than once has a value for each time, and the last of them counts.
    pub fn static_values(&self, def: &ClassDef<'_>) -> Result<Vec<EncodedValue>> {
        let listed = self.static_values_as_listed(def)?;
        if listed.len() < 2 {
            return Ok(listed);
        }
        let fields = self.static_fields_as_listed(def)?;
        let mut values = Vec::with_capacity(listed.len());
        let mut previous = None;
        for (field, value) in fields.iter().zip(listed) {
            if previous.replace(field.field) == Some(field.field) {
                values.pop();
            }
            values.push(value);
        }
        Ok(values)
    }

    /// Returns the initial values that go with the static fields of [`Dex::class_data_as_listed`].
    pub(crate) fn static_values_as_listed(&self, def: &ClassDef<'_>) -> Result<Vec<EncodedValue>> {
        match def.static_values_offset {
            0 => Ok(Vec::new()),
            offset => self.read_array(&mut self.cursor(offset, "the static values"), 0),
        }
    }

    pub(crate) fn read_array(
        &self,
        cursor: &mut Cursor<'_>,
        depth: u32,
    ) -> Result<Vec<EncodedValue>> {
        let count = cursor.uleb()?;
        cursor.repeat(count, |cursor| self.read_value(cursor, depth))
    }

    pub(crate) fn read_annotation(
        &self,
        cursor: &mut Cursor<'_>,
        depth: u32,
    ) -> Result<EncodedAnnotation> {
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
            return Err(cursor.malformed(format_args!(
                "values are nested more than {MAX_NESTING} deep"
            )));
        }
        let (tag, argument) = tag::split(cursor.u8()?);
        let size = usize::from(argument) + 1;
        let spare_bits = 64 - 8 * size;
        // The bytes land at the top of a word: a shift then extends an integer, and a float needs none.
        let mut top = |limit: usize| {
            if size > limit {
                return Err(
                    cursor.malformed(format_args!("a value of type {tag:#04x} has {size} bytes"))
                );
            }
            let mut word = [0; 8];
            word[8 - size..].copy_from_slice(cursor.bytes(size)?);
            Ok(u64::from_le_bytes(word))
        };
        let signed = |word: u64| word as i64 >> spare_bits;
        let index = |word: u64, what, count| check_index(what, (word >> spare_bits) as u32, count);
        Ok(match tag {
            tag::BYTE => EncodedValue::Byte(signed(top(1)?) as i8),
            tag::SHORT => EncodedValue::Short(signed(top(2)?) as i16),
            tag::CHAR => EncodedValue::Char((top(2)? >> spare_bits) as u16),
            tag::INT => EncodedValue::Int(signed(top(4)?) as i32),
            tag::LONG => EncodedValue::Long(signed(top(8)?)),
            tag::FLOAT => EncodedValue::Float(f32::from_bits((top(4)? >> 32) as u32)),
            tag::DOUBLE => EncodedValue::Double(f64::from_bits(top(8)?)),
            tag::METHOD_TYPE => {
                EncodedValue::MethodType(ProtoIdx(index(top(4)?, "prototype", self.proto_count())?))
            }
            tag::METHOD_HANDLE => EncodedValue::MethodHandle(MethodHandleIdx(index(
                top(4)?,
                "method handle",
                self.method_handle_count(),
            )?)),
            tag::STRING => {
                EncodedValue::String(StringIdx(index(top(4)?, "string", self.string_count())?))
            }
            tag::TYPE => EncodedValue::Type(TypeIdx(index(top(4)?, "type", self.type_count())?)),
            tag::FIELD => {
                EncodedValue::Field(FieldIdx(index(top(4)?, "field", self.field_count())?))
            }
            tag::METHOD => {
                EncodedValue::Method(MethodIdx(index(top(4)?, "method", self.method_count())?))
            }
            tag::ENUM => EncodedValue::Enum(FieldIdx(index(top(4)?, "field", self.field_count())?)),
            tag::ARRAY => EncodedValue::Array(self.read_array(cursor, depth + 1)?),
            tag::ANNOTATION => EncodedValue::Annotation(self.read_annotation(cursor, depth + 1)?),
            tag::NULL => EncodedValue::Null,
            tag::BOOLEAN => EncodedValue::Boolean(argument != 0),
            _ => return Err(cursor.malformed(format_args!("unknown value type {tag:#04x}"))),
        })
    }
}
