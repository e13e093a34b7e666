//! Reads encoded values: the constants of static fields, annotations and call sites.
//!
//! The low five bits of a value's first byte are a *tag* that gives its type, and the top three are
//! an *argument*. For a number or an index, the argument is the count of following bytes, less one.
//! Those bytes are little-endian. An integer omits its redundant high bytes, and a floating-point
//! number omits its low zero bytes.
//!
//! ```text
//! 04 ff       the int -1
//! 24 00 01    the int 256
//! 30 80 3f    the float 1.0, whose bits are 0x3f800000
//! 3f          the boolean true, which is held in the argument
//! ```

use crate::cursor::{Cursor, check_index};
use crate::{
    ClassDef, Dex, FieldIdx, MethodHandleIdx, MethodIdx, ProtoIdx, Result, StringIdx, TypeIdx,
};

/// The deepest nesting of arrays and annotations that the reader accepts. It is far more than
/// source code needs, and small enough that the recursion fits in any thread's stack.
const MAX_NESTING: u32 = 64;

/// The tags that give the type of a value.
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

    /// The number of low bits of a value's first byte that hold the tag.
    const TAG_BITS: u32 = 5;

    /// Splits a value's first byte into its tag and its argument.
    pub const fn split(head: u8) -> (u8, u8) {
        (head & ((1 << TAG_BITS) - 1), head >> TAG_BITS)
    }

    /// Combines a tag and an argument into a value's first byte.
    pub const fn join(tag: u8, argument: u8) -> u8 {
        tag | argument << TAG_BITS
    }
}

/// A constant. Every index in it was checked to be in range when it was read.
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
    /// An enum constant, named by the static field that holds it.
    Enum(FieldIdx),
    Array(Vec<EncodedValue>),
    Annotation(EncodedAnnotation),
    Null,
    Boolean(bool),
}

/// The type of an annotation, and the name and value of each of its elements.
#[derive(Clone, Debug, PartialEq)]
pub struct EncodedAnnotation {
    pub ty: TypeIdx,
    pub elements: Vec<(StringIdx, EncodedValue)>,
}

impl Dex<'_> {
    /// Returns the initial values of a class's static fields, in the order in which
    /// [`Dex::class_data`] lists those fields. There may be fewer values than fields, and the
    /// remaining fields then start as zero or null.
    ///
    /// If the file lists a field more than once, each entry has a value, and the last one is kept.
    pub fn static_values(&self, def: &ClassDef<'_>) -> Result<Vec<EncodedValue>> {
        let listed = self.static_values_as_listed(def)?;
        if listed.len() < 2 {
            return Ok(listed);
        }

        let fields = self.static_fields_as_listed(def)?;
        let mut values = Vec::with_capacity(listed.len());
        let mut previous = None;
        for (field, value) in fields.iter().zip(listed) {
            if previous == Some(field.field) {
                values.pop();
            }
            previous = Some(field.field);
            values.push(value);
        }
        Ok(values)
    }

    /// Returns the initial values as the file lists them. They match the static fields of
    /// [`Dex::class_data_as_listed`], in which a field may be repeated.
    pub(crate) fn static_values_as_listed(&self, def: &ClassDef<'_>) -> Result<Vec<EncodedValue>> {
        match def.static_values_offset {
            0 => Ok(Vec::new()),
            offset => self.read_array(&mut self.cursor(offset, "the static values"), 0),
        }
    }

    /// Reads a count and then that many values. `depth` is the number of values that enclose them.
    pub(crate) fn read_array(
        &self,
        cursor: &mut Cursor<'_>,
        depth: u32,
    ) -> Result<Vec<EncodedValue>> {
        let count = cursor.uleb()?;
        cursor.repeat(count, |cursor| self.read_value(cursor, depth))
    }

    /// Reads an annotation's type and elements. `depth` is the number of values that enclose the
    /// elements.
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

    /// Reads one value, which is nested inside `depth` others.
    fn read_value(&self, cursor: &mut Cursor<'_>, depth: u32) -> Result<EncodedValue> {
        if depth > MAX_NESTING {
            return Err(cursor.malformed(format_args!(
                "values are nested more than {MAX_NESTING} deep"
            )));
        }

        let (tag, argument) = tag::split(cursor.u8()?);
        let size = usize::from(argument) + 1;
        let spare_bits = 64 - 8 * size;

        // `read` puts the value's bytes in the high end of a 64-bit number. Shifting that number
        // right by `spare_bits` gives an integer, extended with its sign or with zeros. A
        // floating-point number needs no such shift, because the bytes that it omits are its low
        // ones.
        let mut read = |max_size: usize| {
            if size > max_size {
                return Err(
                    cursor.malformed(format_args!("a value of type {tag:#04x} has {size} bytes"))
                );
            }
            let mut bits = [0; 8];
            bits[8 - size..].copy_from_slice(cursor.bytes(size)?);
            Ok(u64::from_le_bytes(bits))
        };
        let signed = |bits: u64| bits as i64 >> spare_bits;
        let index = |bits: u64, what, count| check_index(what, (bits >> spare_bits) as u32, count);

        Ok(match tag {
            tag::BYTE => EncodedValue::Byte(signed(read(1)?) as i8),
            tag::SHORT => EncodedValue::Short(signed(read(2)?) as i16),
            tag::CHAR => EncodedValue::Char((read(2)? >> spare_bits) as u16),
            tag::INT => EncodedValue::Int(signed(read(4)?) as i32),
            tag::LONG => EncodedValue::Long(signed(read(8)?)),
            tag::FLOAT => EncodedValue::Float(f32::from_bits((read(4)? >> 32) as u32)),
            tag::DOUBLE => EncodedValue::Double(f64::from_bits(read(8)?)),
            tag::METHOD_TYPE => EncodedValue::MethodType(ProtoIdx(index(
                read(4)?,
                "prototype",
                self.proto_count(),
            )?)),
            tag::METHOD_HANDLE => EncodedValue::MethodHandle(MethodHandleIdx(index(
                read(4)?,
                "method handle",
                self.method_handle_count(),
            )?)),
            tag::STRING => {
                EncodedValue::String(StringIdx(index(read(4)?, "string", self.string_count())?))
            }
            tag::TYPE => EncodedValue::Type(TypeIdx(index(read(4)?, "type", self.type_count())?)),
            tag::FIELD => {
                EncodedValue::Field(FieldIdx(index(read(4)?, "field", self.field_count())?))
            }
            tag::METHOD => {
                EncodedValue::Method(MethodIdx(index(read(4)?, "method", self.method_count())?))
            }
            tag::ENUM => {
                EncodedValue::Enum(FieldIdx(index(read(4)?, "field", self.field_count())?))
            }
            tag::ARRAY => EncodedValue::Array(self.read_array(cursor, depth + 1)?),
            tag::ANNOTATION => EncodedValue::Annotation(self.read_annotation(cursor, depth + 1)?),
            tag::NULL => EncodedValue::Null,
            tag::BOOLEAN => EncodedValue::Boolean(argument != 0),
            _ => return Err(cursor.malformed(format_args!("unknown value type {tag:#04x}"))),
        })
    }
}
