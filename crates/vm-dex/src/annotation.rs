//! Reads the annotations of classes, fields, methods and parameters.
//!
//! A class that has any annotations points to a *directory*. For the class and for each annotated
//! member, the directory points to a *set*, which is a list of the offsets of the annotations:
//!
//! ```text
//! directory -+- the class itself ------------------------> set -> annotations
//!            +- (field index, offset) ... ---------------> set -> annotations
//!            +- (method index, offset) ... --------------> set -> annotations
//!            +- (method index, offset) ... -> set list --> a set for each parameter
//! ```
//!
//! The directory's three lists (fields, methods and parameters) are sorted by the member's index.
//! An offset of 0 means "no annotations".

use crate::cursor::u32_at;
use crate::{
    ClassDef, Dex, EncodedAnnotation, EncodedValue, FieldIdx, MethodIdx, Result, StringIdx, TypeIdx,
};

/// Says who is meant to see an annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Visibility {
    /// Only build tools see the annotation.
    Build = 0,
    /// The program sees the annotation through reflection.
    Runtime = 1,
    /// Only the VM sees the annotation. Such annotations are in the package `dalvik.annotation`,
    /// and hold what a class file keeps in attributes, such as generic signatures.
    System = 2,
}

/// One annotation, such as `@Retention(value = RUNTIME)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    pub visibility: Visibility,
    pub ty: TypeIdx,
    /// The name and value of each element.
    pub elements: Vec<(StringIdx, EncodedValue)>,
}

/// The three lists of a directory, in the order in which the file stores them.
#[derive(Clone, Copy)]
enum List {
    Fields,
    Methods,
    Parameters,
}

/// The number of bytes by which the annotations read for one class or member may exceed the size of
/// the whole file. They can exceed it because sets may point to the same annotation many times.
/// Without a limit, a small file could exhaust memory in this way.
const REPEAT_ALLOWANCE: usize = 1 << 20;

/// The size in bytes of a directory's header, which holds the offset of the class's own set and the
/// lengths of its three lists.
pub(crate) const DIRECTORY_HEADER_SIZE: usize = 16;

impl Dex<'_> {
    /// Returns the annotations on the class itself.
    pub fn class_annotations(&self, def: &ClassDef<'_>) -> Result<Vec<Annotation>> {
        match def.annotations_offset {
            0 => Ok(Vec::new()),
            offset => self.annotation_set(self.cursor(offset, "the annotation directory").u32()?),
        }
    }

    /// Returns the annotations on a field of the class `def`.
    pub fn field_annotations(
        &self,
        def: &ClassDef<'_>,
        field: FieldIdx,
    ) -> Result<Vec<Annotation>> {
        self.annotation_set(self.directory_entry(def, List::Fields, field.0)?)
    }

    /// Returns the annotations on a method of the class `def`.
    pub fn method_annotations(
        &self,
        def: &ClassDef<'_>,
        method: MethodIdx,
    ) -> Result<Vec<Annotation>> {
        self.annotation_set(self.directory_entry(def, List::Methods, method.0)?)
    }

    /// Returns the annotations on each parameter of a method. The result is empty if the directory
    /// lists none for the method.
    pub fn parameter_annotations(
        &self,
        def: &ClassDef<'_>,
        method: MethodIdx,
    ) -> Result<Vec<Vec<Annotation>>> {
        let sets = self.offsets(self.directory_entry(def, List::Parameters, method.0)?)?;
        let mut bytes_read = 0;
        sets.map(|offset| self.read_annotation_set(offset, &mut bytes_read))
            .collect()
    }

    /// Returns the offset that one list of the directory gives for a member, or 0 if it has none.
    fn directory_entry(&self, def: &ClassDef<'_>, list: List, member: u32) -> Result<u32> {
        if def.annotations_offset == 0 {
            return Ok(0);
        }
        let mut cursor = self.cursor(def.annotations_offset, "the annotation directory");
        let header = cursor.bytes(DIRECTORY_HEADER_SIZE)?;

        // The lists follow one another, so reaching the wanted list means reading past the earlier
        // ones.
        let mut rows: &[[u8; 8]] = &[];
        for position in 0..=list as usize {
            let length = u32_at(header, 4 + 4 * position);
            rows = cursor.table(length)?;
        }

        let found = rows.binary_search_by_key(&member, |row| u32_at(row, 0));
        Ok(found.map_or(0, |position| u32_at(&rows[position], 4)))
    }

    /// Returns the offsets that the set or set list at `offset` holds.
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

    /// Reads the annotations of a set, and adds their size in bytes to `bytes_read`.
    fn read_annotation_set(&self, offset: u32, bytes_read: &mut usize) -> Result<Vec<Annotation>> {
        self.offsets(offset)?
            .map(|offset| self.annotation(offset, bytes_read))
            .collect()
    }

    /// Reads one annotation, and adds its size to `bytes_read`. Fails if that total passes the
    /// limit that [`REPEAT_ALLOWANCE`] describes.
    fn annotation(&self, offset: u32, bytes_read: &mut usize) -> Result<Annotation> {
        let mut cursor = self.cursor(offset, "an annotation");
        let available = cursor.rest.len();
        let visibility = match cursor.u8()? {
            0 => Visibility::Build,
            1 => Visibility::Runtime,
            2 => Visibility::System,
            other => return Err(cursor.malformed(format_args!("unknown visibility {other}"))),
        };
        let EncodedAnnotation { ty, elements } = self.read_annotation(&mut cursor, 0)?;
        *bytes_read += available - cursor.rest.len();
        if *bytes_read > self.data.len() + REPEAT_ALLOWANCE {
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
    /// Returns the value of the element called `name`, if the annotation gives one.
    pub fn element(&self, dex: &Dex<'_>, name: &str) -> Option<&EncodedValue> {
        self.elements
            .iter()
            .find(|(key, _)| dex.string(*key) == name)
            .map(|(_, value)| value)
    }
}
