//! The fields and methods that a class declares.

use crate::cursor::{Cursor, check_index};
use crate::{AccessFlags, ClassDef, Dex, FieldIdx, MethodIdx, Result, TypeIdx};

/// Each list is sorted by index. Every member belongs to the class, and is static only if its list allows it.
#[derive(Clone, Debug, Default)]
pub struct ClassData {
    pub static_fields: Vec<EncodedField>,
    pub instance_fields: Vec<EncodedField>,
    /// Static and private methods, and constructors.
    pub direct_methods: Vec<EncodedMethod>,
    pub virtual_methods: Vec<EncodedMethod>,
}

impl ClassData {
    pub fn fields(&self) -> impl Iterator<Item = &EncodedField> + Clone {
        self.static_fields.iter().chain(&self.instance_fields)
    }

    pub fn methods(&self) -> impl Iterator<Item = &EncodedMethod> + Clone {
        self.direct_methods.iter().chain(&self.virtual_methods)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedField {
    pub field: FieldIdx,
    pub access: AccessFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedMethod {
    pub method: MethodIdx,
    pub access: AccessFlags,
    /// For [`Dex::code_at`]; 0 if the method has no code.
    pub code_offset: u32,
}

impl Dex<'_> {
    /// Returns a class's members. Where the file lists a member more than once the first counts, as on Android.
    pub fn class_data(&self, def: &ClassDef<'_>) -> Result<ClassData> {
        let mut data = self.class_data_as_listed(def)?;
        data.static_fields.dedup_by_key(|field| field.field);
        data.instance_fields.dedup_by_key(|field| field.field);
        data.direct_methods.dedup_by_key(|method| method.method);
        data.virtual_methods.dedup_by_key(|method| method.method);
        Ok(data)
    }

    /// Returns a class's members with any repeats.
    pub(crate) fn class_data_as_listed(&self, def: &ClassDef<'_>) -> Result<ClassData> {
        if def.data_offset == 0 {
            return Ok(ClassData::default());
        }
        let cursor = &mut self.cursor(def.data_offset, "the class data");
        let counts = cursor.member_counts()?;
        let data = ClassData {
            static_fields: self.read_fields(cursor, counts[0], def.class)?,
            instance_fields: self.read_fields(cursor, counts[1], def.class)?,
            direct_methods: self.read_methods(cursor, counts[2], def.class)?,
            virtual_methods: self.read_methods(cursor, counts[3], def.class)?,
        };
        if data
            .static_fields
            .iter()
            .any(|field| !field.access.is_static())
            || data
                .instance_fields
                .iter()
                .any(|field| field.access.is_static())
            || data
                .virtual_methods
                .iter()
                .any(|method| method.access.is_static())
        {
            return Err(
                cursor.malformed("a member's static flag contradicts the list that it is in")
            );
        }
        Ok(data)
    }

    /// Returns a class's static fields with any repeats, and reads none of its other members.
    pub(crate) fn static_fields_as_listed(&self, def: &ClassDef<'_>) -> Result<Vec<EncodedField>> {
        if def.data_offset == 0 {
            return Ok(Vec::new());
        }
        let cursor = &mut self.cursor(def.data_offset, "the class data");
        let [count, ..] = cursor.member_counts()?;
        self.read_fields(cursor, count, def.class)
    }

    fn read_fields(
        &self,
        cursor: &mut Cursor<'_>,
        count: u32,
        class: TypeIdx,
    ) -> Result<Vec<EncodedField>> {
        let mut field = FieldIdx(0);
        cursor.repeat(count, |cursor| {
            field.0 = check_index(
                "field",
                field.0.saturating_add(cursor.uleb()?),
                self.field_count(),
            )?;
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

    fn read_methods(
        &self,
        cursor: &mut Cursor<'_>,
        count: u32,
        class: TypeIdx,
    ) -> Result<Vec<EncodedMethod>> {
        let mut method = MethodIdx(0);
        cursor.repeat(count, |cursor| {
            method.0 = check_index(
                "method",
                method.0.saturating_add(cursor.uleb()?),
                self.method_count(),
            )?;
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
