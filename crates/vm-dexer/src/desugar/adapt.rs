//! The casts, boxing and widening between an interface's method and the body of its lambda.

use vm_dex::write::Text;
use vm_dex::{InvokeKind, Num, Op, descriptor};

use crate::names::{WRAPPERS, method_descriptor, wrapper};
use crate::stack::Assembler;

/// Converts the value on top of the stack. Neither type is `void`.
pub fn adapt(out: &mut Assembler, from: &[u8], to: &[u8]) {
    match (from, to) {
        _ if from == to => {}
        (&[from], &[to]) => widen(out, from, to),
        (&[from], _) => {
            let boxed = unwrapped(to).unwrap_or(from);
            widen(out, from, boxed);
            let class = wrapper(boxed);
            out.call(
                InvokeKind::Static,
                class,
                "valueOf",
                method_descriptor(&[&[boxed]], class.as_bytes()),
            );
        }
        (_, &[to]) => match unwrapped(from) {
            Some(boxed) => {
                unbox(out, wrapper(boxed), boxed);
                widen(out, boxed, to);
            }
            None => {
                let class = if matches!(to, b'Z' | b'C') {
                    wrapper(to)
                } else {
                    "Ljava/lang/Number;"
                };
                unbox(out.cast(class.as_bytes()), class, to);
            }
        },
        _ => _ = out.cast(to),
    }
}

fn unwrapped(class: &[u8]) -> Option<u8> {
    WRAPPERS
        .iter()
        .find(|entry| entry.1.as_bytes() == class)
        .map(|entry| entry.0)
}

fn unbox(out: &mut Assembler, class: &str, letter: u8) {
    let name = format!(
        "{}Value",
        descriptor::primitive_name(letter).unwrap_or_default()
    );
    out.call(
        InvokeKind::Virtual,
        class,
        &name,
        Text::from_mutf8(&[b'(', b')', letter]),
    );
}

fn widen(out: &mut Assembler, from: u8, to: u8) {
    let [from, to] = [from, to].map(|letter| match letter {
        b'J' => Num::Long,
        b'F' => Num::Float,
        b'D' => Num::Double,
        _ => Num::Int,
    });
    if from != to {
        out.compute(Op::Convert(from, to));
    }
}
