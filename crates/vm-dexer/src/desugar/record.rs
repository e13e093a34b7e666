//! Desugars a record's `toString`, `hashCode` and `equals` to plain code.
//!
//! javac compiles each of them to an `invokedynamic`, called a *site*, whose arguments list the
//! record's fields. On a JVM, `ObjectMethods.bootstrap` builds the site's code at run time. The
//! code written here gives the same results. For `record Point(int x, int y)` they are:
//!
//! ```text
//! toString   "Point[x=" + x + ", y=" + y + "]"
//! hashCode   x * 31 + y
//! equals     other instanceof Point p && x == p.x && y == p.y
//! ```

use vm_dex::write::{CallSite, MemberRef, Text, Value};
use vm_dex::{BinOp, Cond, InvokeKind, Kind, MethodHandleKind, NanBias, Num, Op};

use super::concat;
use crate::names::{OBJECT, STRING, method_descriptor, wrapper};
use crate::stack::{Assembler, Insn};

const OBJECTS: &str = "Ljava/util/Objects;";

/// Appends the code for one of the three methods. `host` is the class that contains the site, and
/// `simple_name` is its name in the source. Returns false, and appends nothing, if the site does
/// not have the form that javac gives it.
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

/// Appends code that pops a record and pushes its text.
fn to_string(
    out: &mut Assembler,
    class: &Text,
    simple_name: &[u8],
    names: &[&[u8]],
    fields: &[&MemberRef],
) {
    let this = out.spill(&[class])[0];
    concat::begin(out);

    // The literal text that goes before the next field's name.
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

/// Appends code that pops a record and pushes its hash code.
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
            // A value of one of these types is its own hash code.
            [b'B' | b'C' | b'S' | b'I'] => &mut *out,
            [shorty] => out.call(
                InvokeKind::Static,
                wrapper(shorty),
                "hashCode",
                method_descriptor(&[&[shorty]], b"I"),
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

/// Appends code that pops a record and another object, and pushes whether they are equal.
/// Floating-point fields are compared with `compare`, so that NaN equals itself.
fn equals(out: &mut Assembler, class: &Text, fields: &[&MemberRef]) {
    let slots = out.spill(&[class, class]);
    let this = slots[0];
    let other = slots[1];
    let different = out.labels(1);
    let end = out.labels(1);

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
        let branch_if_different = Insn::IfZero(Cond::Ne, Kind::Single, different);
        match *field.descriptor {
            [b'J'] => out
                .compute(Op::Compare(Num::Long, NanBias::Less))
                .push(branch_if_different),
            [shorty @ (b'F' | b'D')] => {
                let descriptor = method_descriptor(&[&[shorty, shorty]], b"I");
                out.call(InvokeKind::Static, wrapper(shorty), "compare", descriptor)
                    .push(branch_if_different)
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
