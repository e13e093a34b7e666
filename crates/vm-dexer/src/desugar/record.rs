//! A record's `toString`, `hashCode` and `equals`, as plain code.

use vm_dex::write::{CallSite, MemberRef, Text, Value};
use vm_dex::{BinOp, Cond, InvokeKind, Kind, MethodHandleKind, NanBias, Num, Op};

use super::concat;
use crate::names::{OBJECT, STRING, method_descriptor, wrapper};
use crate::stack::{Assembler, Insn};

const OBJECTS: &str = "Ljava/util/Objects;";

/// Returns false, and writes nothing, if the site is not as javac makes it. `simple_name` is the host's.
pub fn expand(out: &mut Assembler, site: &CallSite, host: &Text, simple_name: &[u8]) -> bool {
    let [Value::Type(class), Value::String(names), getters @ ..] = &site.arguments[..] else {
        return false;
    };
    let fields = getters.iter().map(|getter| match getter {
        Value::MethodHandle(handle) if handle.kind == MethodHandleKind::InstanceGet => {
            Some(&handle.member)
        }
        _ => None,
    });
    let Some(fields) = fields.collect::<Option<Vec<&MemberRef>>>() else {
        return false;
    };
    let names: Vec<&[u8]> = names
        .split(|&byte| byte == b';')
        .filter(|name| !name.is_empty())
        .collect();
    let has_type = |parameters: &[&[u8]], result: &[u8]| {
        site.descriptor == method_descriptor(parameters, result)
    };
    match site.name.as_bytes() {
        b"toString"
            if has_type(&[class], STRING.as_bytes())
                && names.len() == fields.len()
                && class == host =>
        {
            to_string(out, class, simple_name, &names, &fields);
        }
        b"hashCode" if has_type(&[class], b"I") => hash_code(out, class, &fields),
        b"equals" if has_type(&[class, OBJECT.as_bytes()], b"Z") => equals(out, class, &fields),
        _ => return false,
    }
    true
}

fn to_string(
    out: &mut Assembler,
    class: &Text,
    simple_name: &[u8],
    names: &[&[u8]],
    fields: &[&MemberRef],
) {
    let this = out.spill(&[class])[0];
    concat::begin(out);
    let mut pending = [simple_name, b"["].concat();
    for (name, &field) in names.iter().zip(fields) {
        concat::append_text(out, &[&pending, *name, b"="].concat());
        concat::append(
            out.load_object(this).field(Op::InstanceGet, field.clone()),
            &field.descriptor,
        );
        pending = b", ".to_vec();
    }
    concat::append_text(
        out,
        &[if fields.is_empty() { &pending[..] } else { b"" }, b"]"].concat(),
    );
    concat::end(out);
}

fn hash_code(out: &mut Assembler, class: &Text, fields: &[&MemberRef]) {
    let this = out.spill(&[class])[0];
    if fields.is_empty() {
        out.int(0);
    }
    for (index, &field) in fields.iter().enumerate() {
        if index > 0 {
            out.int(31).compute(Op::Binary(BinOp::Mul, Num::Int));
        }
        out.load_object(this).field(Op::InstanceGet, field.clone());
        match *field.descriptor {
            [b'B' | b'C' | b'S' | b'I'] => &mut *out,
            [letter] => out.call(
                InvokeKind::Static,
                wrapper(letter),
                "hashCode",
                method_descriptor(&[&[letter]], b"I"),
            ),
            _ => out.call(
                InvokeKind::Static,
                OBJECTS,
                "hashCode",
                "(Ljava/lang/Object;)I",
            ),
        };
        if index > 0 {
            out.compute(Op::Binary(BinOp::Add, Num::Int));
        }
    }
}

fn equals(out: &mut Assembler, class: &Text, fields: &[&MemberRef]) {
    let slots = out.spill(&[class, class]);
    let (this, other) = (slots[0], slots[1]);
    let [different, end] = [(); 2].map(|()| out.labels(1));
    out.load_object(other)
        .with_type(Op::InstanceOf, class.clone())
        .push(Insn::IfZero(Cond::Eq, Kind::Single, different));
    out.load_object(other)
        .cast(class)
        .push(Insn::Store(Kind::Object, other));
    for &field in fields {
        for record in [this, other] {
            out.load_object(record)
                .field(Op::InstanceGet, field.clone());
        }
        let unless_zero = Insn::IfZero(Cond::Ne, Kind::Single, different);
        match *field.descriptor {
            [b'J'] => out
                .compute(Op::Compare(Num::Long, NanBias::Less))
                .push(unless_zero),
            [letter @ (b'F' | b'D')] => {
                let descriptor = method_descriptor(&[&[letter, letter]], b"I");
                out.call(InvokeKind::Static, wrapper(letter), "compare", descriptor)
                    .push(unless_zero)
            }
            [_] => out.push(Insn::If(Cond::Ne, Kind::Single, different)),
            _ => out
                .call(
                    InvokeKind::Static,
                    OBJECTS,
                    "equals",
                    "(Ljava/lang/Object;Ljava/lang/Object;)Z",
                )
                .push(Insn::IfZero(Cond::Eq, Kind::Single, different)),
        };
    }
    out.int(1).push(Insn::Goto(end)).bind(different);
    out.int(0).bind(end);
}
