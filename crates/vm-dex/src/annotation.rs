//! The annotations of classes, fields, methods and parameters.

use crate::cursor::u32_at;
use crate::{
    ClassDef, Dex, EncodedAnnotation, EncodedValue, FieldIdx, MethodIdx, Result, StringIdx, TypeIdx,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Visibility {
    Build = 0,
    Runtime = 1,
    /// The `dalvik.annotation` ones, which stand for attributes of class files.
    System = 2,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    pub visibility: Visibility,
    pub ty: TypeIdx,
    pub elements: Vec<(StringIdx, EncodedValue)>,
}

/// The three lists of a class's directory, in their order.
#[derive(Clone, Copy)]
enum List {
    Fields,
    Methods,
    Parameters,
}

/// Sets and lists point to their items, so a small file can repeat a large one without end. The annotations of one
/// class or member may take this many bytes more than the whole file has.
const REPEAT_ALLOWANCE: usize = 1 << 20;

impl Dex<'_> {
    pub fn class_annotations(&self, def: &ClassDef<'_>) -> Result<Vec<Annotation>> {
        match def.annotations_offset {
            0 => Ok(Vec::new()),
            offset => self.annotation_set(self.cursor(offset, "the annotation directory").u32()?),
        }
    }

    pub fn field_annotations(
        &self,
        def: &ClassDef<'_>,
        field: FieldIdx,
    ) -> Result<Vec<Annotation>> {
        self.annotation_set(self.directory_entry(def, List::Fields, field.0)?)
    }

    pub fn method_annotations(
        &self,
        def: &ClassDef<'_>,
        method: MethodIdx,
    ) -> Result<Vec<Annotation>> {
        self.annotation_set(self.directory_entry(def, List::Methods, method.0)?)
    }

    /// A list for each parameter, or none at all.
    pub fn parameter_annotations(
        &self,
        def: &ClassDef<'_>,
        method: MethodIdx,
    ) -> Result<Vec<Vec<Annotation>>> {
        let sets = self.offsets(self.directory_entry(def, List::Parameters, method.0)?)?;
        let mut spent = 0;
        sets.map(|offset| self.read_annotation_set(offset, &mut spent))
            .collect()
    }

    /// The offset that the directory gives for a member, or 0.
    fn directory_entry(&self, def: &ClassDef<'_>, list: List, member: u32) -> Result<u32> {
        if def.annotations_offset == 0 {
            return Ok(0);
        }
        let mut cursor = self.cursor(def.annotations_offset, "the annotation directory");
        let header = cursor.bytes(16)?;
        let mut rows: &[[u8; 8]] = &[];
        for n in 0..=list as usize {
            rows = cursor.table(u32_at(header, 4 + 4 * n))?;
        }
        Ok(rows
            .binary_search_by_key(&member, |row| u32_at(row, 0))
            .map_or(0, |n| u32_at(&rows[n], 4)))
    }

    fn offsets(&self, offset: u32) -> Result<impl Iterator<Item = u32>> {
        let rows: &[[u8; 4]] = if offset == 0 {
            &[]
        } else {
            self.cursor(offset, "an annotation set").counted_table()?
        };
        Ok(rows.iter().map(|row| u32_at(row, 0)))
    }

    fn annotation_set(&self, offset: u32) -> Result<Vec<Annotation>> {
        self.read_annotation_set(offset, &mut 0)
    }

    /// `spent` counts the bytes that have been read.
    fn read_annotation_set(&self, offset: u32, spent: &mut usize) -> Result<Vec<Annotation>> {
        self.offsets(offset)?
            .map(|offset| self.annotation(offset, spent))
            .collect()
    }

    fn annotation(&self, offset: u32, spent: &mut usize) -> Result<Annotation> {
        let mut cursor = self.cursor(offset, "an annotation");
        let available = cursor.rest.len();
        let visibility = match cursor.u8()? {
            0 => Visibility::Build,
            1 => Visibility::Runtime,
            2 => Visibility::System,
            other => return Err(cursor.malformed(format_args!("unknown visibility {other}"))),
        };
        let EncodedAnnotation { ty, elements } = self.read_annotation(&mut cursor, 0)?;
        *spent += available - cursor.rest.len();
        if *spent > self.data.len() + REPEAT_ALLOWANCE {
            return Err(cursor.malformed("it is repeated until it outgrows the file"));
        }
        Ok(Annotation {
            visibility,
            ty,
            elements,
        })
    }
}

impl Annotation {
    pub fn element(&self, dex: &Dex<'_>, name: &str) -> Option<&EncodedValue> {
        self.elements
            .iter()
            .find(|(key, _)| dex.string(*key) == name)
            .map(|(_, value)| value)
    }
}
