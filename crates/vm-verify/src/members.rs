//! Compares fields and methods by name and type, so that a field or method reference in one dex
//! file can be matched with a declaration in another.

use std::cmp::Ordering;

use vm_dex::{AccessFlags, ClassDefIdx, Dex, MemberIdx, Mutf8, Proto, ProtoIdx, TypeIdx};

/// Returns the class that a field or method reference names. The member may be declared in a
/// supertype of that class.
pub(crate) fn owner(dex: &Dex<'_>, member: MemberIdx) -> TypeIdx {
    match member {
        MemberIdx::Field(field) => dex.field_id(field).class,
        MemberIdx::Method(method) => dex.method_id(method).class,
    }
}

/// A field or a method that a class declares.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub index: MemberIdx,
    pub flags: AccessFlags,
}

/// Returns the members that a class declares, sorted by [`compare`]. Returns `None` if the class's
/// data is malformed.
pub(crate) fn sorted_members(dex: &Dex<'_>, class: ClassDefIdx) -> Option<Box<[Member]>> {
    let data = dex.class_data(&dex.class_def(class)).ok()?;
    let fields = data.fields().map(|field| Member {
        index: MemberIdx::Field(field.field),
        flags: field.access,
    });
    let methods = data.methods().map(|method| Member {
        index: MemberIdx::Method(method.method),
        flags: method.access,
    });
    let mut members: Box<[Member]> = fields.chain(methods).collect();
    members.sort_by(|a, b| compare((dex, a.index), (dex, b.index)));
    Some(members)
}

/// Orders two members, which may come from different files, by name and then by type. Fields come
/// before methods.
pub(crate) fn compare(
    (left, a): (&Dex<'_>, MemberIdx),
    (right, b): (&Dex<'_>, MemberIdx),
) -> Ordering {
    /// Iterates over the return type and then the parameter types of a prototype.
    fn types<'d>(dex: &Dex<'d>, proto: ProtoIdx) -> impl Iterator<Item = &'d Mutf8> {
        let Proto {
            return_type,
            parameters,
            ..
        } = dex.proto(proto);
        [return_type]
            .into_iter()
            .chain(parameters.iter())
            .map(|ty| dex.descriptor(ty))
    }

    match (a, b) {
        (MemberIdx::Field(a), MemberIdx::Field(b)) => {
            let a = left.field_id(a);
            let b = right.field_id(b);
            (left.string(a.name), left.descriptor(a.ty))
                .cmp(&(right.string(b.name), right.descriptor(b.ty)))
        }
        (MemberIdx::Method(a), MemberIdx::Method(b)) => {
            let a = left.method_id(a);
            let b = right.method_id(b);
            left.string(a.name)
                .cmp(right.string(b.name))
                .then_with(|| types(left, a.proto).cmp(types(right, b.proto)))
        }
        (MemberIdx::Field(_), MemberIdx::Method(_)) => Ordering::Less,
        (MemberIdx::Method(_), MemberIdx::Field(_)) => Ordering::Greater,
    }
}
