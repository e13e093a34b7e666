//! The rules for annotations. A *set* points to the annotations of one class, member or parameter.
//! A class's *directory* points to the sets of the class, its fields and its methods, and to a list
//! of sets for each method's parameters. `crate::annotation` has a picture of this.
//!
//! - An annotation has a known visibility, and its values follow the rules of `values`.
//! - A set is sorted by the types of its annotations, without repeats.
//! - A directory's three lists are sorted by member, without repeats, and all their members belong
//!   to one class.
//! - Every pointer leads to an item of the right kind. A pointer may be 0, except in the rows of a
//!   directory.

use super::Ascending;
use super::layout::{Items, Layout};
use super::values::Values;
use crate::annotation::DIRECTORY_HEADER_SIZE;
use crate::cursor::{Cursor, check_index, u32_at};
use crate::section::Section;
use crate::{Dex, FieldIdx, MethodIdx, Result, TypeIdx, Visibility};

/// Checks the sections of annotations, sets, lists of sets and directories. Returns the offsets of
/// the directories.
pub(super) fn check(dex: &Dex<'_>, layout: &Layout<'_>) -> Result<Items> {
    let mut values = Values::new(dex);
    let annotations = layout.walk(Section::Annotations, |cursor| {
        let visibility = cursor.u8()?;
        require!(
            visibility <= Visibility::System as u8,
            "unknown visibility {visibility}"
        );
        values.check_annotation(cursor)
    })?;
    let sets = layout.walk(Section::AnnotationSets, |cursor| {
        check_set(dex, cursor, &annotations)
    })?;
    let set_lists = layout.walk(Section::AnnotationSetLists, |cursor| {
        for row in cursor.counted_table::<4>()? {
            sets.check_optional(u32_at(row, 0))?;
        }
        Ok(())
    })?;
    layout.walk(Section::AnnotationDirectories, |cursor| {
        Directory::read(cursor)?.check(dex, &sets, &set_lists)
    })
}

/// Returns the class that owns the members listed in the directory at `offset`, or `None` if none
/// are listed. The directory must already have been validated.
pub(super) fn owner_of_directory(dex: &Dex<'_>, offset: u32) -> Result<Option<TypeIdx>> {
    Ok(Directory::read(&mut dex.cursor(offset, "the annotation directory"))?.owner(dex))
}

/// Checks that a set points to annotations, in ascending order of their types.
fn check_set(dex: &Dex<'_>, cursor: &mut Cursor<'_>, annotations: &Items) -> Result<()> {
    let mut order = Ascending::new();
    for row in cursor.counted_table::<4>()? {
        let offset = u32_at(row, 0);
        annotations.check_optional(offset)?;
        // An annotation starts with one byte for its visibility, and the index of its type comes
        // next.
        let ty = dex.cursor(offset + 1, "an annotation").uleb()?;
        order.check(ty, "the type of an annotation")?;
    }
    Ok(())
}

/// The annotation directory of one class. Each row of its lists holds a member's index and the
/// offset of that member's annotations.
struct Directory<'a> {
    class_annotations: u32,
    fields: &'a [[u8; 8]],
    methods: &'a [[u8; 8]],
    parameters: &'a [[u8; 8]],
}

impl<'a> Directory<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Directory<'a>> {
        let header = cursor.bytes(DIRECTORY_HEADER_SIZE)?;
        Ok(Directory {
            class_annotations: u32_at(header, 0),
            fields: cursor.table(u32_at(header, 4))?,
            methods: cursor.table(u32_at(header, 8))?,
            parameters: cursor.table(u32_at(header, 12))?,
        })
    }

    /// Returns the class of the first member that the directory lists, if it lists any.
    fn owner(&self, dex: &Dex<'_>) -> Option<TypeIdx> {
        if let Some(row) = self.fields.first() {
            return Some(dex.field_id(FieldIdx(u32_at(row, 0))).class);
        }
        let row = self.methods.first().or(self.parameters.first())?;
        Some(dex.method_id(MethodIdx(u32_at(row, 0))).class)
    }

    fn check(&self, dex: &Dex<'_>, sets: &Items, set_lists: &Items) -> Result<()> {
        sets.check_optional(self.class_annotations)?;
        let Some(owner) = self.owner(dex) else {
            return Ok(());
        };
        let class_of_field = |index| {
            check_index("field", index, dex.field_count())?;
            Ok(dex.field_id(FieldIdx(index)).class)
        };
        let class_of_method = |index| {
            check_index("method", index, dex.method_count())?;
            Ok(dex.method_id(MethodIdx(index)).class)
        };
        check_members(self.fields, owner, class_of_field, sets)?;
        check_members(self.methods, owner, class_of_method, sets)?;
        check_members(self.parameters, owner, class_of_method, set_lists)
    }
}

/// Checks one list of a directory. Each row must name a member of the class `owner`, and point to
/// one of `targets`. `class_of` returns the class of a member, given its index.
fn check_members(
    rows: &[[u8; 8]],
    owner: TypeIdx,
    class_of: impl Fn(u32) -> Result<TypeIdx>,
    targets: &Items,
) -> Result<()> {
    let mut order = Ascending::new();
    for row in rows {
        let member = u32_at(row, 0);
        require!(
            class_of(member)? == owner,
            "member {member} belongs to another class than the first"
        );
        order.check(member, format_args!("member {member}"))?;
        targets.check(u32_at(row, 4))?;
    }
    Ok(())
}
