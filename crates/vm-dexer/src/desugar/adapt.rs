//! Converts a value between the type in a functional interface's method and the type in the method
//! that implements a lambda.
//!
//! These are the conversions that `LambdaMetafactory` specifies: casts, boxing, unboxing and
//! primitive widening. For example, an `Integer` that is passed to a `long` parameter gets a call
//! of `intValue` and then an `int-to-long`. Types are given as descriptors. A descriptor of one
//! letter, called a shorty, is a primitive type.

use vm_dex::write::Text;
use vm_dex::{InvokeKind, Num, Op, descriptor};

use crate::names::{WRAPPERS, method_descriptor, wrapper};
use crate::stack::Assembler;

/// Appends code that converts the value on top of the stack from one type to another. Neither type
/// may be `void`.
pub fn adapt(out: &mut Assembler, from: &[u8], to: &[u8]) {
    match (from, to) {
        _ if from == to => {}
        (&[from], &[to]) => widen(out, from, to),
        // From a primitive to a reference: box the value. If `to` is a wrapper class, first widen
        // the value to the type that it wraps.
        (&[from], _) => {
            let boxed = boxed_primitive(to).unwrap_or(from);
            widen(out, from, boxed);
            let class = wrapper(boxed);
            out.call(
                InvokeKind::Static,
                class,
                "valueOf",
                method_descriptor(&[&[boxed]], class.as_bytes()),
            );
        }
        // From a reference to a primitive: unbox the value. If `from` is not a wrapper class, first
        // cast it to a class that has the right unboxing method.
        (_, &[to]) => match boxed_primitive(from) {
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
        _ => {
            out.cast(to);
        }
    }
}

/// Returns the shorty of the primitive type that `class` boxes, if it is a wrapper class.
fn boxed_primitive(class: &[u8]) -> Option<u8> {
    WRAPPERS
        .iter()
        .find(|entry| entry.1.as_bytes() == class)
        .map(|entry| entry.0)
}

/// Appends a call of the unboxing method that `class` has for the primitive type `shorty`, such as
/// `intValue` for `I`.
fn unbox(out: &mut Assembler, class: &str, shorty: u8) {
    let name = format!(
        "{}Value",
        descriptor::primitive_name(shorty).unwrap_or_default()
    );
    out.call(
        InvokeKind::Virtual,
        class,
        &name,
        Text::from_mutf8(&[b'(', b')', shorty]),
    );
}

/// Appends the conversion between two primitive types. Types narrower than int are already held as
/// ints.
fn widen(out: &mut Assembler, from: u8, to: u8) {
    let [from, to] = [from, to].map(|shorty| match shorty {
        b'J' => Num::Long,
        b'F' => Num::Float,
        b'D' => Num::Double,
        _ => Num::Int,
    });
    if from != to {
        out.compute(Op::Convert(from, to));
    }
}
