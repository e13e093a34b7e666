//! The rules for class data: the four lists of the fields and methods that a class declares. One
//! *item* of class data holds the four lists of one class. These rules always apply:
//!
//! - Every index is in range. A list may repeat a member, but no method is both direct and virtual.
//! - A field is static exactly if it is in the list of static fields.
//! - There are at most 65,536 items of class data.
//! - If a class definition points to an item, the item's first member belongs to that class.
//!
//! A second group of rules checks the members against their class:
//!
//! - All members of an item belong to one class, which the file defines.
//! - A method's pointer to its code is 0 or leads to a code item.
//! - Only `<init>` and `<clinit>` have a name in angle brackets. Both return `void`, and `<clinit>`
//!   has no parameters.
//! - Each member's access flags follow the rules in the module `flags`.
//! - A class has no more initial values than static fields, and each value suits its field's type.
//!
//! Once Android meets an item that has no members, it skips the second group of rules for all later
//! items. This module does the same, so that it accepts every file that a device accepts. The VM
//! depends on some rules of the second group, so it checks those itself when it loads a class.

use super::class_defs::{self, Classes};
use super::flags::{self, MethodKind, Owner};
use super::ids::Types;
use super::layout::{Items, Layout};
use super::values::skip_simple;
use super::{STRICT_VERSION, fault};
use crate::cursor::{Cursor, check_index};
use crate::section::Section;
use crate::value::tag;
use crate::{
    AccessFlags, ClassDef, Dex, EncodedField, EncodedMethod, FieldIdx, MethodIdx, Result, TypeIdx,
};

const MAX_ITEMS: u32 = 0x1_0000;

/// Checks the section of class data, and then the class definitions' pointers into it.
pub(super) fn check(
    dex: &Dex<'_>,
    layout: &Layout<'_>,
    types: &Types,
    classes: &Classes,
    code: &Items,
) -> Result<()> {
    let mut members = Members::default();
    let mut count = 0;
    let mut has_seen_empty_item = false;
    let items = layout.walk(Section::ClassData, |cursor| {
        count += 1;
        require!(
            count <= MAX_ITEMS,
            "the section has more than {MAX_ITEMS} items"
        );
        let owner = owner_of(dex, cursor.clone())?;
        members.read(dex, cursor)?;
        match owner {
            None => has_seen_empty_item = true,
            Some(_) if has_seen_empty_item => {}
            Some(class) => {
                let Some(definition) = classes.definition(class) else {
                    let class = dex.descriptor(class);
                    return Err(fault(format_args!(
                        "the file does not define its class {class}"
                    )));
                };
                let def = dex.class_def(definition);
                members.check_against_class(dex, &def, code)?;
                check_static_values(dex, types, &def, &members.static_fields)?;
            }
        }
        Ok(())
    })?;
    class_defs::check_each(dex, |_, def| check_pointer(dex, def, &items))
}

/// Checks that a class definition points to class data for its own class, or to none.
fn check_pointer(dex: &Dex<'_>, def: &ClassDef<'_>, items: &Items) -> Result<()> {
    if def.data_offset == 0 {
        return Ok(());
    }
    items.check(def.data_offset)?;
    let owner = owner_of(dex, dex.cursor(def.data_offset, "its class data"))?.unwrap_or(def.class);
    require!(
        owner == def.class,
        "its class data holds the members of {}",
        dex.descriptor(owner)
    );
    Ok(())
}

/// Returns the class of an item's first member, or `None` if it has no members.
fn owner_of(dex: &Dex<'_>, mut cursor: Cursor<'_>) -> Result<Option<TypeIdx>> {
    Ok(match cursor.member_counts()? {
        // The counts are those of the two lists of fields, and then the two lists of methods. The
        // number that follows them is the index of the first member.
        [0, 0, 0, 0] => None,
        [0, 0, _, _] => Some(dex.method_id(MethodIdx(cursor.uleb()?)).class),
        _ => Some(dex.field_id(FieldIdx(cursor.uleb()?)).class),
    })
}

/// The members of one item of class data. The lists are reused for every item, to save allocations.
#[derive(Default)]
struct Members {
    static_fields: Vec<EncodedField>,
    instance_fields: Vec<EncodedField>,
    direct_methods: Vec<EncodedMethod>,
    virtual_methods: Vec<EncodedMethod>,
}

impl Members {
    /// Reads an item, and checks the rules that need no knowledge of its class.
    fn read(&mut self, dex: &Dex<'_>, cursor: &mut Cursor<'_>) -> Result<()> {
        let [
            static_fields,
            instance_fields,
            direct_methods,
            virtual_methods,
        ] = cursor.member_counts()?;
        read_fields(dex, cursor, static_fields, &mut self.static_fields)?;
        read_fields(dex, cursor, instance_fields, &mut self.instance_fields)?;
        read_methods(dex, cursor, direct_methods, &mut self.direct_methods)?;
        read_methods(dex, cursor, virtual_methods, &mut self.virtual_methods)?;

        for EncodedField { field, access } in &self.static_fields {
            require!(
                access.is_static(),
                "{} is among the static fields, but is not static",
                dex.smali_field(*field)
            );
        }
        for EncodedField { field, access } in &self.instance_fields {
            require!(
                !access.is_static(),
                "{} is among the instance fields, but is static",
                dex.smali_field(*field)
            );
        }
        for EncodedMethod { method, .. } in &self.virtual_methods {
            let is_direct = self
                .direct_methods
                .binary_search_by_key(method, |direct| direct.method)
                .is_ok();
            require!(
                !is_direct,
                "{} is both direct and virtual",
                dex.smali_method(*method)
            );
        }
        Ok(())
    }

    /// Checks the rules that tie the members to their class, `def`.
    fn check_against_class(&self, dex: &Dex<'_>, def: &ClassDef<'_>, code: &Items) -> Result<()> {
        let owner = Owner {
            is_interface: def.access.is_interface(),
            is_strict: dex.version() >= STRICT_VERSION,
        };
        for field in self.static_fields.iter().chain(&self.instance_fields) {
            check_field(dex, def.class, owner, field).map_err(|cause| {
                fault(format_args!("{}: {cause}", dex.smali_field(field.field)))
            })?;
        }
        for (methods, is_direct) in [(&self.direct_methods, true), (&self.virtual_methods, false)] {
            for method in methods {
                code.check_optional(method.code_offset)
                    .and_then(|()| check_method(dex, def.class, owner, method, is_direct))
                    .map_err(|cause| {
                        fault(format_args!("{}: {cause}", dex.smali_method(method.method)))
                    })?;
            }
        }
        Ok(())
    }
}

/// Replaces the contents of `list` by the next `count` fields.
fn read_fields(
    dex: &Dex<'_>,
    cursor: &mut Cursor<'_>,
    count: u32,
    list: &mut Vec<EncodedField>,
) -> Result<()> {
    list.clear();
    let mut index: u32 = 0;
    for _ in 0..count {
        index = check_index(
            "field",
            index.saturating_add(cursor.uleb()?),
            dex.field_count(),
        )?;
        list.push(EncodedField {
            field: FieldIdx(index),
            access: AccessFlags::from_bits_retain(cursor.uleb()?),
        });
    }
    Ok(())
}

/// Replaces the contents of `list` by the next `count` methods.
fn read_methods(
    dex: &Dex<'_>,
    cursor: &mut Cursor<'_>,
    count: u32,
    list: &mut Vec<EncodedMethod>,
) -> Result<()> {
    list.clear();
    let mut index: u32 = 0;
    for _ in 0..count {
        index = check_index(
            "method",
            index.saturating_add(cursor.uleb()?),
            dex.method_count(),
        )?;
        let access = AccessFlags::from_bits_retain(cursor.uleb()?);
        list.push(EncodedMethod {
            method: MethodIdx(index),
            access,
            code_offset: cursor.uleb()?,
        });
    }
    Ok(())
}

fn check_field(dex: &Dex<'_>, class: TypeIdx, owner: Owner, field: &EncodedField) -> Result<()> {
    require!(
        dex.field_id(field.field).class == class,
        "it is among the members of {}",
        dex.descriptor(class)
    );
    flags::check_field(field.access, owner)
}

fn check_method(
    dex: &Dex<'_>,
    class: TypeIdx,
    owner: Owner,
    method: &EncodedMethod,
    is_direct: bool,
) -> Result<()> {
    let id = dex.method_id(method.method);
    require!(
        id.class == class,
        "it is among the members of {}",
        dex.descriptor(class)
    );
    let kind = match dex.string(id.name).as_bytes() {
        b"<init>" => {
            require!(
                dex.shorty(id.proto).starts_with(b"V"),
                "a constructor must return void"
            );
            MethodKind::Constructor
        }
        b"<clinit>" => {
            require!(
                dex.shorty(id.proto) == b"V",
                "a static initialiser must take nothing and return void"
            );
            MethodKind::StaticInitializer
        }
        name => {
            require!(
                !name.starts_with(b"<"),
                "only <init> and <clinit> may have a name in angle brackets"
            );
            MethodKind::Ordinary
        }
    };
    flags::check_method(method, kind, is_direct, owner)
}

/// Checks that each initial value of a class has a static field, and suits that field's type.
fn check_static_values(
    dex: &Dex<'_>,
    types: &Types,
    def: &ClassDef<'_>,
    fields: &[EncodedField],
) -> Result<()> {
    if def.static_values_offset == 0 {
        return Ok(());
    }
    let mut values = dex.cursor(def.static_values_offset, "the static values");
    let count = values.uleb()? as usize;
    let class = dex.descriptor(def.class);
    require!(
        count <= fields.len(),
        "{class} has {count} initial values for {} static fields",
        fields.len()
    );
    for &EncodedField { field, .. } in &fields[..count] {
        let shorty = types.shorty(dex.field_id(field).ty)?;
        let fits = field_shorty(skip_simple(&mut values)?) == Some(shorty);
        require!(
            fits,
            "the initial value of {} is of another type",
            dex.smali_field(field)
        );
    }
    Ok(())
}

/// Returns the type of field that an encoded value with this tag can initialise, as a shorty: one
/// letter, with `L` for every reference type. Returns `None` if the value can initialise no field.
fn field_shorty(tag: u8) -> Option<u8> {
    Some(match tag {
        tag::BOOLEAN => b'Z',
        tag::BYTE => b'B',
        tag::SHORT => b'S',
        tag::CHAR => b'C',
        tag::INT => b'I',
        tag::LONG => b'J',
        tag::FLOAT => b'F',
        tag::DOUBLE => b'D',
        tag::NULL | tag::STRING | tag::TYPE => b'L',
        _ => return None,
    })
}
