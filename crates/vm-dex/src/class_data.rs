//! Reads class data: the fields and methods that a class declares.
//!
//! Every number in class data is a ULEB128, the variable-length encoding that the module `cursor`
//! describes:
//!
//! ```text
//! the lengths of the four lists
//! static fields, instance fields    each: index difference, access flags
//! direct methods, virtual methods   each: index difference, access flags, offset of the code
//! ```
//!
//! A member is identified by its index in the file's table of fields or of methods. That index is
//! stored as its difference from the previous index in the same list. For example, fields 7, 8 and
//! 12 are stored as 7, 1, 4.

use crate::cursor::{Cursor, check_index};
use crate::{AccessFlags, ClassDef, Dex, FieldIdx, MethodIdx, Result, TypeIdx};

/// The members that a class declares.
///
/// Each list is sorted by index. [`Dex::class_data`] has checked that every member belongs to the
/// class, that a field is in `static_fields` if and only if it is static, and that no virtual
/// method is static.
#[derive(Clone, Debug, Default)]
pub struct ClassData {
    pub static_fields: Vec<EncodedField>,
    pub instance_fields: Vec<EncodedField>,
    /// The methods that cannot be overridden: static methods, private methods and constructors.
    pub direct_methods: Vec<EncodedMethod>,
    pub virtual_methods: Vec<EncodedMethod>,
}

impl ClassData {
    /// Returns the static fields, and then the instance fields.
    pub fn fields(&self) -> impl Iterator<Item = &EncodedField> + Clone {
        self.static_fields.iter().chain(&self.instance_fields)
    }

    /// Returns the direct methods, and then the virtual methods.
    pub fn methods(&self) -> impl Iterator<Item = &EncodedMethod> + Clone {
        self.direct_methods.iter().chain(&self.virtual_methods)
    }

    /// Returns whether all of `static_fields` are static, and no instance field or virtual method
    /// is.
    fn static_flags_match_lists(&self) -> bool {
        let is_static_field = |field: &EncodedField| field.access.is_static();
        let is_static_method = |method: &EncodedMethod| method.access.is_static();
        self.static_fields.iter().all(is_static_field)
            && !self.instance_fields.iter().any(is_static_field)
            && !self.virtual_methods.iter().any(is_static_method)
    }
}

/// The declaration of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedField {
    pub field: FieldIdx,
    pub access: AccessFlags,
}

/// The declaration of a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedMethod {
    pub method: MethodIdx,
    pub access: AccessFlags,
    /// The offset to pass to [`Dex::code_at`], or 0 if the method has no code.
    pub code_offset: u32,
}

impl Dex<'_> {
    /// Returns a class's members. If the file lists a member more than once, only its first entry
    /// is kept, as on Android.
    pub fn class_data(&self, def: &ClassDef<'_>) -> Result<ClassData> {
        let mut data = self.class_data_as_listed(def)?;
        data.static_fields.dedup_by_key(|field| field.field);
        data.instance_fields.dedup_by_key(|field| field.field);
        data.direct_methods.dedup_by_key(|method| method.method);
        data.virtual_methods.dedup_by_key(|method| method.method);
        Ok(data)
    }

    /// Returns a class's members as the file lists them, including repeated entries.
    pub(crate) fn class_data_as_listed(&self, def: &ClassDef<'_>) -> Result<ClassData> {
        if def.data_offset == 0 {
            return Ok(ClassData::default());
        }
        let cursor = &mut self.cursor(def.data_offset, "the class data");
        let [
            static_fields,
            instance_fields,
            direct_methods,
            virtual_methods,
        ] = cursor.member_counts()?;
        let data = ClassData {
            static_fields: self.read_fields(cursor, static_fields, def.class)?,
            instance_fields: self.read_fields(cursor, instance_fields, def.class)?,
            direct_methods: self.read_methods(cursor, direct_methods, def.class)?,
            virtual_methods: self.read_methods(cursor, virtual_methods, def.class)?,
        };
        if !data.static_flags_match_lists() {
            let problem = "a member's static flag contradicts the list that it is in";
            return Err(cursor.malformed(problem));
        }
        Ok(data)
    }

    /// Returns a class's static fields, including repeated entries, without reading its other
    /// members.
    pub(crate) fn static_fields_as_listed(&self, def: &ClassDef<'_>) -> Result<Vec<EncodedField>> {
        if def.data_offset == 0 {
            return Ok(Vec::new());
        }
        let cursor = &mut self.cursor(def.data_offset, "the class data");
        let [count, ..] = cursor.member_counts()?;
        self.read_fields(cursor, count, def.class)
    }

    /// Reads a list of `count` fields, and checks that they belong to `class`.
    fn read_fields(
        &self,
        cursor: &mut Cursor<'_>,
        count: u32,
        class: TypeIdx,
    ) -> Result<Vec<EncodedField>> {
        let mut field = FieldIdx(0);
        cursor.repeat(count, |cursor| {
            let index = field.0.saturating_add(cursor.uleb()?);
            field = FieldIdx(check_index("field", index, self.field_count())?);
            if self.field_id(field).class != class {
                return Err(cursor.malformed(format_args!(
                    "{} belongs to another class",
                    self.smali_field(field)
                )));
            }
            Ok(EncodedField {
                field,
                access: AccessFlags::from_bits_retain(cursor.uleb()?),
            })
        })
    }

    /// Reads a list of `count` methods, and checks that they belong to `class`.
    fn read_methods(
        &self,
        cursor: &mut Cursor<'_>,
        count: u32,
        class: TypeIdx,
    ) -> Result<Vec<EncodedMethod>> {
        let mut method = MethodIdx(0);
        cursor.repeat(count, |cursor| {
            let index = method.0.saturating_add(cursor.uleb()?);
            method = MethodIdx(check_index("method", index, self.method_count())?);
            if self.method_id(method).class != class {
                return Err(cursor.malformed(format_args!(
                    "{} belongs to another class",
                    self.smali_method(method)
                )));
            }
            let access = AccessFlags::from_bits_retain(cursor.uleb()?);
            Ok(EncodedMethod {
                method,
                access,
                code_offset: cursor.uleb()?,
            })
        })
    }
}
