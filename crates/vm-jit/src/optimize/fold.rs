//! What can be told of an operation from its arguments alone. The builder asks as it goes, and so do the passes.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use cranelift_codegen::ir::condcodes::CondCode;
use vm_dex::{Access, BinOp, Kind, NanBias, Num, UnaryOp};
use vm_heap::ObjRef;

use super::range::{range, range_of};
use crate::ir::{Cc, Graph, Id, Inst, Math, Op, Place, Slot, Value};

/// Puts the instruction into its usual form, and returns a value that already has its result, if there is one.
pub fn fold(graph: &mut Graph, inst: &mut Inst) -> Option<Value> {
    match inst.op {
        Op::Binary(op, num @ (Num::Int | Num::Long)) => integer(graph, inst, op, num),
        Op::Unary(op, num @ (Num::Int | Num::Long)) => unary(graph, op, num, inst.args[0]),
        Op::Convert(from, to) => convert(graph, from, to, inst.args[0]),
        Op::Compare(Num::Long, _) => {
            let order = graph.bits(inst.args[0])?.cmp(&graph.bits(inst.args[1])?);
            Some(graph.int(order as i32))
        }
        Op::Select(cc) => {
            let (cc, a, b) = condition(graph, cc, inst.args[0], inst.args[1]);
            (inst.op, inst.args[0], inst.args[1]) = (Op::Select(cc), a, b);
            decide(graph, cc, a, b).map(|holds| inst.args[if holds { 2 } else { 3 }])
        }
        Op::ClassOf => graph
            .exact_class(inst.args[0])
            .map(|class| graph.class_word(class)),
        Op::Mirror => graph
            .constant_class(inst.args[0])?
            .existing_mirror()
            .map(|mirror| graph.object(mirror)),
        Op::Length => length(graph, inst.args[0]),
        Op::InstanceOf(_) if graph.bits(inst.args[0]) == Some(0) => Some(graph.int(0)),
        Op::Castable(_) if graph.bits(inst.args[0]) == Some(0) => Some(graph.int(1)),
        Op::Castable(class) if class.is_boot_class("java/lang/Object") => Some(graph.int(1)),
        Op::InstanceOf(class) | Op::Castable(class) => {
            let answer = graph.exact_class(inst.args[0])?.is_subtype_of(class.0);
            Some(graph.int(answer.into()))
        }
        Op::Storable => storable(graph, inst),
        Op::VirtualMethod(index) => {
            // Code that a failed cast makes unreachable may ask for an entry that the class lacks.
            let method = graph
                .constant_class(inst.args[0])?
                .vtable()
                .get(index as usize)?;
            Some(graph.method(method))
        }
        Op::Load(Place::Field(slot)) if slot.stable => {
            let is_holder = graph
                .exact_class(inst.args[0])?
                .ancestry()
                .any(|class| class.word() == slot.holder);
            graph
                .constant_object(inst.args[0])
                .filter(|_| is_holder)
                .map(|object| read(graph, object, slot))
        }
        _ => None,
    }
}

/// The present value of a field of a constant object, as a constant. If reflection, `Unsafe` or JNI writes the field
/// later, the code goes on with this value.
pub fn read(graph: &mut Graph, object: ObjRef, slot: Slot) -> Value {
    let (memory, offset) = (graph.memory, slot.offset as usize);
    // SAFETY: a constant object is alive, and the callers have checked that it has this field.
    let bits = unsafe {
        match slot.access {
            Access::Wide => memory.load::<i64>(object, offset),
            Access::Single => memory.load::<i32>(object, offset).into(),
            Access::Object => ObjRef::to_bits(graph.folded.read(object, offset)).into(),
            Access::Boolean => memory.load::<u8>(object, offset).into(),
            Access::Byte => memory.load::<i8>(object, offset).into(),
            Access::Char => memory.load::<u16>(object, offset).into(),
            Access::Short => memory.load::<i16>(object, offset).into(),
        }
    };
    graph.constant(bits, slot.access.kind())
}

/// Verified code may store any int in a narrower place. This yields what a load then gets, unless that is `stored`.
pub fn narrowing(graph: &mut Graph, access: Access, stored: Value) -> Option<Inst> {
    let (fits, found) = (range_of(access), range(graph, stored));
    if fits.0 <= found.0 && found.1 <= fits.1 {
        return None;
    }
    let op = match access {
        Access::Single | Access::Wide | Access::Object => return None,
        Access::Boolean => {
            let args = [stored, graph.int(0xff)];
            return Some(Inst::new(
                Op::Binary(BinOp::And, Num::Int),
                &args,
                Some(Kind::Single),
            ));
        }
        Access::Byte => UnaryOp::ToByte,
        Access::Char => UnaryOp::ToChar,
        Access::Short => UnaryOp::ToShort,
    };
    Some(Inst::new(
        Op::Unary(op, Num::Int),
        &[stored],
        Some(Kind::Single),
    ))
}

/// The usual form of a condition: a constant comes second, and no truth value is computed only to be tested.
pub fn condition(graph: &mut Graph, cc: Cc, a: Value, b: Value) -> (Cc, Value, Value) {
    let Some(constant) = graph.bits(b) else {
        return if graph.bits(a).is_some() {
            condition(graph, cc.swap_args(), b, a)
        } else {
            (cc, a, b)
        };
    };
    let args = graph[a].args.clone();
    match graph[a].op {
        Op::Compare(Num::Long, _) if constant == 0 && !is_unsigned(cc) => {
            condition(graph, cc, args[0], args[1])
        }
        // `object.getClass() == Some.class`
        Op::Mirror if let Some(class) = graph.mirrored_class(b) => {
            (cc, args[0], graph.class_word(class))
        }
        Op::Select(inner) => {
            let outcome = |value| graph.bits(value).map(|bits| holds(cc, bits, constant));
            match (outcome(args[2]), outcome(args[3])) {
                (Some(true), Some(false)) => (inner, args[0], args[1]),
                (Some(false), Some(true)) => (inner.complement(), args[0], args[1]),
                _ => (cc, a, b),
            }
        }
        _ => (cc, a, b),
    }
}

/// Whether a condition in its usual form always holds, or never.
pub fn decide(graph: &Graph, cc: Cc, a: Value, b: Value) -> Option<bool> {
    if a == b {
        return Some(holds(cc, 0, 0));
    }
    let constant = graph.bits(b)?;
    let is_object =
        matches!(graph[a].op, Op::New(_) | Op::NewArray(_)) || graph.receiver == Some(a);
    match graph.bits(a) {
        Some(bits) => Some(holds(cc, bits, constant)),
        None if is_object && constant == 0 => Some(holds(cc, 1, 0)),
        None if graph[a].kind == Some(Kind::Single) => {
            let (low, high) = range(graph, a);
            let orders = [
                (low < constant, Less),
                (low <= constant && constant <= high, Equal),
                (high > constant, Greater),
            ];
            let mut outcomes = orders
                .into_iter()
                .filter(|it| it.0)
                .map(|it| accepts(cc, it.1));
            let first = outcomes
                .next()
                .filter(|_| !is_unsigned(cc) || low.min(constant) >= 0)?;
            outcomes.all(|outcome| outcome == first).then_some(first)
        }
        None => None,
    }
}

pub fn is_unsigned(cc: Cc) -> bool {
    use Cc::*;
    matches!(
        cc,
        UnsignedLessThan
            | UnsignedLessThanOrEqual
            | UnsignedGreaterThan
            | UnsignedGreaterThanOrEqual
    )
}

/// Sign extension keeps both orders, so this serves 32 bits as well.
pub fn holds(cc: Cc, a: i64, b: i64) -> bool {
    accepts(
        cc,
        if is_unsigned(cc) {
            (a as u64).cmp(&(b as u64))
        } else {
            a.cmp(&b)
        },
    )
}

pub fn accepts(cc: Cc, order: Ordering) -> bool {
    match cc {
        Cc::Equal => order.is_eq(),
        Cc::NotEqual => order.is_ne(),
        Cc::SignedLessThan | Cc::UnsignedLessThan => order.is_lt(),
        Cc::SignedLessThanOrEqual | Cc::UnsignedLessThanOrEqual => order.is_le(),
        Cc::SignedGreaterThan | Cc::UnsignedGreaterThan => order.is_gt(),
        Cc::SignedGreaterThanOrEqual | Cc::UnsignedGreaterThanOrEqual => order.is_ge(),
    }
}

/// A comparison of longs has no use for a bias; giving all the same one lets equal ones be found.
pub const LONG_COMPARE: Op = Op::Compare(Num::Long, NanBias::Less);

fn integer(graph: &mut Graph, inst: &mut Inst, op: BinOp, num: Num) -> Option<Value> {
    use BinOp::*;
    if matches!(op, Add | Mul | And | Or | Xor) && graph.bits(inst.args[0]).is_some() {
        inst.args.swap(0, 1);
    }
    if let Some(count) = rotation(graph, inst, op, num) {
        (inst.op, inst.args[0], inst.args[1]) = (
            Op::Math(Math::RotateLeft, num),
            graph[inst.args[0]].args[0],
            count,
        );
        return None;
    }
    let (a, b) = (inst.args[0], graph.bits(inst.args[1])?);
    if let Some(a) = graph.bits(a) {
        return evaluate(op, num, a, b).map(|bits| graph.constant(bits, num.kind()));
    }
    match (op, b) {
        (Add | Sub | Or | Xor | Shl | Shr | Ushr, 0) | (Mul | Div, 1) | (And, -1) => Some(a),
        (Mul | And, 0) | (Rem, 1 | -1) => Some(graph.constant(0, num.kind())),
        (Sub, _) => rewrite(graph, inst, Add, num, a, b.wrapping_neg()),
        (Div, -1) => rewrite(graph, inst, Mul, num, a, -1),
        (Mul, 2..) if b.count_ones() == 1 => {
            rewrite(graph, inst, Shl, num, a, b.trailing_zeros().into())
        }
        (Add, _) => {
            let (base, addend) = split_sum(graph, num, a, b);
            if base == a {
                None
            } else {
                rewrite(graph, inst, Add, num, base, addend)
            }
        }
        _ => None,
    }
}

/// `base + addend`, with every constant that was added to `base` moved into the addend.
fn split_sum(graph: &Graph, num: Num, mut base: Value, mut addend: i64) -> (Value, i64) {
    while graph[base].op == Op::Binary(BinOp::Add, num)
        && let Some(constant) = graph.bits(graph[base].args[1])
    {
        base = graph[base].args[0];
        addend = addend.wrapping_add(constant);
    }
    (base, addend)
}

/// If the instruction joins two shifts of one value into a rotation: the count of that, to the left.
fn rotation(graph: &Graph, inst: &Inst, op: BinOp, num: Num) -> Option<Value> {
    let shift = |direction| {
        inst.args
            .iter()
            .map(|&it| &graph[it])
            .find(|it| it.op == Op::Binary(direction, num))
    };
    let (left, right) = (
        shift(BinOp::Shl).filter(|_| op == BinOp::Or)?,
        shift(BinOp::Ushr)?,
    );
    let total = graph.bits(left.args[1])? + graph.bits(right.args[1])?;
    (left.args[0] == right.args[0] && total % (32 * i64::from(num.kind().width())) == 0)
        .then_some(left.args[1])
}

fn rewrite(
    graph: &mut Graph,
    inst: &mut Inst,
    op: BinOp,
    num: Num,
    a: Value,
    b: i64,
) -> Option<Value> {
    let b = graph.constant(
        b,
        if op.is_shift() {
            Kind::Single
        } else {
            num.kind()
        },
    );
    (inst.op, inst.args[0], inst.args[1]) = (Op::Binary(op, num), a, b);
    fold(graph, inst)
}

/// For ints, the low half of the result is the answer.
fn evaluate(op: BinOp, num: Num, a: i64, b: i64) -> Option<i64> {
    let count = b & if num == Num::Int { 31 } else { 63 };
    Some(match op {
        BinOp::Add => a.wrapping_add(b),
        BinOp::Sub => a.wrapping_sub(b),
        BinOp::Rsub => b.wrapping_sub(a),
        BinOp::Mul => a.wrapping_mul(b),
        BinOp::Div | BinOp::Rem if b == 0 => return None,
        BinOp::Div => a.wrapping_div(b),
        BinOp::Rem => a.wrapping_rem(b),
        BinOp::And => a & b,
        BinOp::Or => a | b,
        BinOp::Xor => a ^ b,
        BinOp::Shl => a << count,
        BinOp::Shr => a >> count,
        BinOp::Ushr if num == Num::Int => (a as u32 >> count).into(),
        BinOp::Ushr => (a as u64 >> count) as i64,
    })
}

fn unary(graph: &mut Graph, op: UnaryOp, num: Num, a: Value) -> Option<Value> {
    let Some(bits) = graph.bits(a) else {
        let access = match op {
            UnaryOp::ToByte => Access::Byte,
            UnaryOp::ToChar => Access::Char,
            UnaryOp::ToShort => Access::Short,
            UnaryOp::Neg | UnaryOp::Not => return None,
        };
        return narrowing(graph, access, a).is_none().then_some(a);
    };
    let result = match op {
        UnaryOp::Neg => bits.wrapping_neg(),
        UnaryOp::Not => !bits,
        UnaryOp::ToByte => (bits as i8).into(),
        UnaryOp::ToChar => (bits as u16).into(),
        UnaryOp::ToShort => (bits as i16).into(),
    };
    Some(graph.constant(result, num.kind()))
}

fn convert(graph: &mut Graph, from: Num, to: Num, a: Value) -> Option<Value> {
    if (from, to, graph[a].op) == (Num::Long, Num::Int, Op::Convert(Num::Int, Num::Long)) {
        return Some(graph[a].args[0]);
    }
    let bits = graph.bits(a)?;
    let result = match (from, to) {
        (Num::Int | Num::Long, Num::Int | Num::Long) => bits,
        (Num::Int | Num::Long, Num::Float) => (bits as f32).to_bits().into(),
        (Num::Int | Num::Long, Num::Double) => (bits as f64).to_bits() as i64,
        (Num::Float | Num::Double, _) => return None,
    };
    Some(graph.constant(result, to.kind()))
}

fn length(graph: &mut Graph, array: Value) -> Option<Value> {
    if let Op::NewArray(_) = graph[array].op {
        return Some(graph[array].args[0]);
    }
    graph.exact_class(array)?.component()?;
    // SAFETY: a constant object is alive, and this one is an array.
    let length = unsafe { graph.memory.array_length(graph.constant_object(array)?) };
    Some(graph.int(length as i32))
}

fn storable(graph: &mut Graph, inst: &mut Inst) -> Option<Value> {
    let (array, value) = (inst.args[0], inst.args[1]);
    let came_from_it =
        matches!(graph[value].op, Op::Load(Place::Element(_))) && graph[value].args[0] == array;
    if came_from_it || graph.bits(value) == Some(0) {
        return Some(graph.int(1));
    }
    inst.op = Op::Castable(Id(graph.exact_class(array)?.component()?));
    inst.args.remove(0);
    fold(graph, inst)
}
