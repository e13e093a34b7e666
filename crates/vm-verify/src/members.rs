//! Comparing the members of one dex file with the references of another.

use vm_dex::{ClassData, Dex, FieldIdx, MemberIdx, MethodIdx, Mutf8, Proto, TypeIdx};

/// Whether `data`, a class of `home`, has the name and type that `member` of `dex` has.
pub(crate) fn declares(home: &Dex<'_>, data: &ClassData, dex: &Dex<'_>, member: MemberIdx) -> bool {
    match member {
        MemberIdx::Field(wanted) => data.fields().any(|field| same_field((dex, wanted), (home, field.field))),
        MemberIdx::Method(wanted) => data.methods().any(|method| same_method((dex, wanted), (home, method.method))),
    }
}

/// The class that a reference names.
pub(crate) fn owner(dex: &Dex<'_>, member: MemberIdx) -> TypeIdx {
    match member {
        MemberIdx::Field(field) => dex.field_id(field).class,
        MemberIdx::Method(method) => dex.method_id(method).class,
    }
}

fn same_field((left, a): (&Dex<'_>, FieldIdx), (right, b): (&Dex<'_>, FieldIdx)) -> bool {
    let (a, b) = (left.field_id(a), right.field_id(b));
    left.string(a.name) == right.string(b.name) && left.descriptor(a.ty) == right.descriptor(b.ty)
}

fn same_method((left, a): (&Dex<'_>, MethodIdx), (right, b): (&Dex<'_>, MethodIdx)) -> bool {
    fn types<'d>(dex: &Dex<'d>, proto: Proto<'d>) -> impl Iterator<Item = &'d Mutf8> {
        proto.parameters.iter().chain([proto.return_type]).map(|ty| dex.descriptor(ty))
    }
    let (a, b) = (left.method_id(a), right.method_id(b));
    left.string(a.name) == right.string(b.name)
        && types(left, left.proto(a.proto)).eq(types(right, right.proto(b.proto)))
}
