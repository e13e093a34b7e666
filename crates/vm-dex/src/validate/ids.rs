//! The rules for the tables of types, prototypes, fields and methods, and for type lists.
//!
//! - Every index is in range, and every table is sorted and has no repeats.
//! - A type has a valid descriptor, and a member has a valid name.
//! - A prototype's shorty matches its types, none of its parameters is `void`, and it points to a type list.
//! - A field belongs to a class, and is not `void`. A method belongs to a class or an array.
//! - A class definition defines a class, not an array or a primitive type.

use super::bit_set::BitSet;
use super::layout::{Items, Layout};
use super::names::Names;
use super::{Ascending, check_rows};
use crate::cursor::{check_index, u16_at, u32_at};
use crate::section::Section;
use crate::{
    ClassDefIdx, Dex, FieldId, FieldIdx, MethodId, MethodIdx, ProtoIdx, Result, StringIdx, TypeIdx,
};

/// Rows may share a type list, so the file's size does not bound the work. We allow this many types for each row on
/// top of it: more than any method can take. This is the one limit that Android does not have.
const LIST_ALLOWANCE: usize = 256;

/// The first letter of each type's descriptor, which is all that most rules ask of a type.
pub(super) struct Types(Vec<u8>);

impl Types {
    #[inline]
    pub fn letter(&self, ty: TypeIdx) -> Result<u8> {
        let index = check_index("type", ty.0, self.0.len() as u32)?;
        Ok(self.0[index as usize])
    }

    /// Returns the letter that stands for the type in a shorty, where arrays are `L` too.
    #[inline]
    pub fn shorty_letter(&self, ty: TypeIdx) -> Result<u8> {
        self.letter(ty)
            .map(|letter| if letter == b'[' { b'L' } else { letter })
    }
}

/// Checks the section of type lists, and that the prototypes point to its items.
pub(super) fn check_type_lists(dex: &Dex<'_>, layout: &Layout<'_>) -> Result<Items> {
    let lists = layout.walk(Section::TypeLists, |cursor| {
        for row in cursor.counted_table::<2>()? {
            check_index("type", u16_at(row, 0).into(), dex.type_count())?;
        }
        Ok(())
    })?;
    check_rows(Section::ProtoIds, dex.proto_count(), |index| {
        lists.check_optional(u32_at(&dex.protos[index as usize], 8))
    })?;
    Ok(lists)
}

/// Checks the tables of a file whose strings have been checked.
pub(super) fn check_tables(dex: &Dex<'_>, names: Names) -> Result<Types> {
    let types = check_types(dex, names)?;
    check_list_sizes(dex)?;
    check_protos(dex, &types)?;
    let mut member_names = MemberNames {
        dex,
        names,
        checked: BitSet::default(),
    };
    check_fields(dex, &types, &mut member_names)?;
    check_methods(dex, &types, &mut member_names)?;
    check_class_types(dex, &types)?;
    Ok(types)
}

fn check_types(dex: &Dex<'_>, names: Names) -> Result<Types> {
    let mut letters = Vec::with_capacity(dex.type_count() as usize);
    let mut order = Ascending::new();
    check_rows(Section::TypeIds, dex.type_count(), |index| {
        let string = dex.type_id(TypeIdx(index));
        check_index("string", string.0, dex.string_count())?;
        order.check(string, "it")?;
        let descriptor = dex.string(string);
        require!(
            names.allows_descriptor(descriptor),
            "invalid type descriptor {descriptor:?}"
        );
        letters.push(descriptor.first());
        Ok(())
    })?;
    Ok(Types(letters))
}

fn check_list_sizes(dex: &Dex<'_>) -> Result<()> {
    let mut allowance = dex.data.len() + LIST_ALLOWANCE * (dex.protos.len() + dex.classes.len());
    let mut spend = |offset: u32| {
        let length = dex.type_list(offset)?.len();
        require!(
            length <= allowance,
            "its list of {length} types is shared so often that it outgrows the file"
        );
        allowance -= length;
        Ok(())
    };
    check_rows(Section::ProtoIds, dex.proto_count(), |index| {
        spend(u32_at(&dex.protos[index as usize], 8))
    })?;
    check_rows(Section::ClassDefs, dex.class_count(), |index| {
        spend(dex.interfaces_offset(ClassDefIdx(index)))
    })
}

fn check_protos(dex: &Dex<'_>, types: &Types) -> Result<()> {
    let mut order = Ascending::new();
    check_rows(Section::ProtoIds, dex.proto_count(), |index| {
        let proto = dex.proto(ProtoIdx(index));
        check_index("string", proto.shorty.0, dex.string_count())?;
        let shorty = dex.string(proto.shorty);
        let letters = shorty.as_bytes();
        let mut matches = letters.len() == 1 + proto.parameters.len();
        for (&letter, ty) in letters.iter().zip(
            [proto.return_type]
                .into_iter()
                .chain(proto.parameters.iter()),
        ) {
            matches &= letter == types.shorty_letter(ty)?;
        }
        require!(matches, "its shorty {shorty:?} does not match its types");
        require!(!letters[1..].contains(&b'V'), "it has a void parameter");
        order.check((proto.return_type, proto.parameters), "it")
    })
}

/// Checks each name once, however many members have it.
struct MemberNames<'a> {
    dex: &'a Dex<'a>,
    names: Names,
    checked: BitSet,
}

impl MemberNames<'_> {
    #[inline]
    fn check(&mut self, name: StringIdx) -> Result<()> {
        check_index("string", name.0, self.dex.string_count())?;
        if self.checked.insert(name.index()) {
            let text = self.dex.string(name);
            require!(self.names.allows_member_name(text), "invalid name {text:?}");
        }
        Ok(())
    }
}

fn check_fields(dex: &Dex<'_>, types: &Types, names: &mut MemberNames<'_>) -> Result<()> {
    let mut order = Ascending::new();
    check_rows(Section::FieldIds, dex.field_count(), |index| {
        let FieldId { class, ty, name } = dex.field_id(FieldIdx(index));
        require!(
            types.letter(class)? == b'L',
            "it belongs to {:?}, which is no class",
            dex.descriptor(class)
        );
        require!(types.letter(ty)? != b'V', "its type is void");
        names.check(name)?;
        order.check((class, name, ty), "it")
    })
}

fn check_methods(dex: &Dex<'_>, types: &Types, names: &mut MemberNames<'_>) -> Result<()> {
    let mut order = Ascending::new();
    check_rows(Section::MethodIds, dex.method_count(), |index| {
        let MethodId { class, proto, name } = dex.method_id(MethodIdx(index));
        require!(
            types.shorty_letter(class)? == b'L',
            "it belongs to {:?}, which is no class",
            dex.descriptor(class)
        );
        check_index("prototype", proto.0, dex.proto_count())?;
        names.check(name)?;
        order.check((class, name, proto), "it")
    })
}

fn check_class_types(dex: &Dex<'_>, types: &Types) -> Result<()> {
    check_rows(Section::ClassDefs, dex.class_count(), |index| {
        let def = dex.class_def(ClassDefIdx(index));
        require!(
            types.letter(def.class)? == b'L',
            "it defines {:?}, which is no class",
            dex.descriptor(def.class)
        );
        for supertype in def.superclass.into_iter().chain(def.interfaces.iter()) {
            check_index("type", supertype.0, dex.type_count())?;
        }
        Ok(())
    })
}
