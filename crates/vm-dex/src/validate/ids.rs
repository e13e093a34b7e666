//! The rules for the tables of types, prototypes, fields and methods, and for type lists.
//!
//! - Every index is in range, and every table is sorted and has no repeats.
//! - A type has a valid descriptor, and a member has a valid name.
//! - A prototype's shorty (one letter for each of its types) matches those types, and none of its
//!   parameters is `void`. Its pointer to the parameters is 0 or leads to a type list.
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

/// The amount that each prototype and each class definition adds to the limit on the total length
/// of their type lists (the lists of parameters and of interfaces).
///
/// Many prototypes or classes may share one long list, which is checked again for each of them, so
/// a small file could take a long time to check. The total length, counting a shared list at each
/// use, is therefore limited to one type for each byte of the file, plus 256 types for each
/// prototype and class. A method has at most 255 parameters, so they always fit. This is the only
/// rule of the validator that Android does not have.
const LIST_ALLOWANCE: usize = 256;

/// The first byte of each type's descriptor. It tells the kind of type, which is all that most
/// rules need to know.
pub(super) struct Types(Vec<u8>);

impl Types {
    /// Returns the first byte of a type's descriptor, or an error if the index is out of range.
    #[inline]
    pub fn first_byte(&self, ty: TypeIdx) -> Result<u8> {
        let index = check_index("type", ty.0, self.0.len() as u32)?;
        Ok(self.0[index as usize])
    }

    /// Returns a type's shorty: the first byte of its descriptor, but `L` for an array.
    #[inline]
    pub fn shorty(&self, ty: TypeIdx) -> Result<u8> {
        let first = self.first_byte(ty)?;
        Ok(if first == b'[' { b'L' } else { first })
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
    let mut first_bytes = Vec::with_capacity(dex.type_count() as usize);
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
        first_bytes.push(descriptor.first());
        Ok(())
    })?;
    Ok(Types(first_bytes))
}

/// Checks that the type lists stay within the limit that [`LIST_ALLOWANCE`] describes.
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
        let characters = shorty.as_bytes();
        let signature = [proto.return_type]
            .into_iter()
            .chain(proto.parameters.iter());
        let mut matches = characters.len() == 1 + proto.parameters.len();
        for (&character, ty) in characters.iter().zip(signature) {
            matches &= character == types.shorty(ty)?;
        }
        require!(matches, "its shorty {shorty:?} does not match its types");
        require!(!characters[1..].contains(&b'V'), "it has a void parameter");
        order.check((proto.return_type, proto.parameters), "it")
    })
}

/// A checker of member names that looks at each name once, however many members have it.
struct MemberNames<'a> {
    dex: &'a Dex<'a>,
    names: Names,
    /// The string indices of the names that have been checked.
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
            types.first_byte(class)? == b'L',
            "it belongs to {:?}, which is no class",
            dex.descriptor(class)
        );
        require!(types.first_byte(ty)? != b'V', "its type is void");
        names.check(name)?;
        order.check((class, name, ty), "it")
    })
}

fn check_methods(dex: &Dex<'_>, types: &Types, names: &mut MemberNames<'_>) -> Result<()> {
    let mut order = Ascending::new();
    check_rows(Section::MethodIds, dex.method_count(), |index| {
        let MethodId { class, proto, name } = dex.method_id(MethodIdx(index));
        require!(
            types.shorty(class)? == b'L',
            "it belongs to {:?}, which is no class",
            dex.descriptor(class)
        );
        check_index("prototype", proto.0, dex.proto_count())?;
        names.check(name)?;
        order.check((class, name, proto), "it")
    })
}

/// Checks that each class definition defines a class, and that its supertypes are in range.
fn check_class_types(dex: &Dex<'_>, types: &Types) -> Result<()> {
    check_rows(Section::ClassDefs, dex.class_count(), |index| {
        let def = dex.class_def(ClassDefIdx(index));
        require!(
            types.first_byte(def.class)? == b'L',
            "it defines {:?}, which is no class",
            dex.descriptor(def.class)
        );
        for supertype in def.superclass.into_iter().chain(def.interfaces.iter()) {
            check_index("type", supertype.0, dex.type_count())?;
        }
        Ok(())
    })
}
