//! Constant folding, algebraic simplification and canonicalisation of single instructions.
//!
//! Each rule looks only at an instruction and at the definitions of its arguments, so it holds
//! wherever the instruction stands. The graph builder (`build`) applies the rules to each
//! instruction that it emits, and `redundancy` applies them again once more is known.
//!
//! An instruction is in *canonical form* if it is written in the one way that the other passes look
//! for: a constant operand comes second, `x - 1` is `x + -1`, `(x + 1) + 2` is `x + 3`, and `x * 8`
//! is `x << 3`. Floating-point arithmetic is not folded.
//!
//! Comments write a condition as `a cc b`, where `cc` is a condition code such as "less than".

use std::cmp::Ordering::{self, Equal, Greater, Less};

use cranelift_codegen::ir::condcodes::CondCode;
use vm_dex::{Access, BinOp, Kind, NanBias, Num, UnaryOp};
use vm_heap::ObjRef;

use super::range::{range, range_of};
use crate::ir::{Cc, FieldSlot, Graph, Id, Inst, Math, Op, Place, Value};

/// Puts the instruction into canonical form. If its result is a constant or an existing value,
/// returns that value, and the instruction is then not needed.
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
            inst.op = Op::Select(cc);
            inst.args[0] = a;
            inst.args[1] = b;
            decide(graph, cc, a, b).map(|holds| inst.args[if holds { 2 } else { 3 }])
        }
        Op::ClassOf => graph
            .exact_class(inst.args[0])
            .map(|class| graph.class_id(class)),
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
            // Code after a cast that always fails may ask for a vtable entry that the class lacks.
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
                .any(|class| class.id().bits() == slot.holder);
            let object = graph.constant_object(inst.args[0])?;
            if !is_holder {
                return None;
            }
            // SAFETY: a constant object never dies, and its class has this field, as was checked
            // above.
            Some(unsafe { read(graph, object, slot) })
        }
        _ => None,
    }
}

/// Reads a field of a constant object now, and returns its value as a constant. If reflection,
/// `Unsafe` or JNI writes the field later, the compiled code keeps using this value.
///
/// # Safety
/// `object` must never die, and `slot` must be one of its fields.
pub unsafe fn read(graph: &mut Graph, object: ObjRef, slot: FieldSlot) -> Value {
    let memory = graph.memory;
    let offset = slot.offset as usize;
    // SAFETY: the caller guarantees that the object never dies and has this field. Each load has
    // the field's type.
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

/// Returns the instruction that computes what a load yields after `stored` was written to a place
/// of this type, or `None` if the load yields `stored` itself. The two can differ because verified
/// code may store any int in a boolean, byte, char or short.
pub fn narrowing(graph: &mut Graph, access: Access, stored: Value) -> Option<Inst> {
    let fits = range_of(access);
    let found = range(graph, stored);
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

/// Returns the canonical form of the condition `a cc b`. In that form a constant comes second, and
/// a test of a comparison's result is replaced by the comparison itself.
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
        // `object.getClass() == Some.class` compares two mirrors (`java.lang.Class` objects).
        // Comparing the class IDs gives the same answer with one load fewer.
        Op::Mirror if let Some(class) = graph.mirrored_class(b) => {
            (cc, args[0], graph.class_id(class))
        }
        // If `a` is a choice between two constants, testing it is the same as testing the condition
        // of that choice, or the opposite condition.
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

/// Returns whether a condition in canonical form holds, if that follows from the definitions of its
/// operands.
pub fn decide(graph: &Graph, cc: Cc, a: Value, b: Value) -> Option<bool> {
    if a == b {
        return Some(holds(cc, 0, 0));
    }
    let constant = graph.bits(b)?;
    let is_object =
        matches!(graph[a].op, Op::New(_) | Op::NewArray(_)) || graph.receiver == Some(a);
    match graph.bits(a) {
        Some(bits) => Some(holds(cc, bits, constant)),
        // A new object and `this` are never null. The 1 stands for any other reference.
        None if is_object && constant == 0 => Some(holds(cc, 1, 0)),
        None if graph[a].kind == Some(Kind::Single) => {
            decide_by_range(cc, range(graph, a), constant)
        }
        None => None,
    }
}

/// Returns whether `x cc constant` holds, if the answer is the same for every `x` in `low..=high`.
fn decide_by_range(cc: Cc, (low, high): (i64, i64), constant: i64) -> Option<bool> {
    // The range is signed, and the unsigned order agrees with it only if nothing is negative.
    if is_unsigned(cc) && low.min(constant) < 0 {
        return None;
    }

    let orders = [
        (low < constant, Less),
        (low <= constant && constant <= high, Equal),
        (high > constant, Greater),
    ];
    let mut outcomes = orders
        .into_iter()
        .filter(|&(is_possible, _)| is_possible)
        .map(|(_, order)| accepts(cc, order));
    let first = outcomes.next()?;
    outcomes.all(|outcome| outcome == first).then_some(first)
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

/// Evaluates `a cc b`. It also works for sign-extended 32-bit values, because sign extension
/// preserves both the signed and the unsigned order.
pub fn holds(cc: Cc, a: i64, b: i64) -> bool {
    let order = if is_unsigned(cc) {
        (a as u64).cmp(&(b as u64))
    } else {
        a.cmp(&b)
    };
    accepts(cc, order)
}

/// Returns whether the condition holds for two operands that compare in this order.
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

/// The operation for `cmp-long`. A [`NanBias`] says what a comparison yields for NaN, and means
/// nothing for longs. Every comparison of longs gets the same bias, so that `redundancy` can
/// recognise two of them as equal.
pub const LONG_COMPARE: Op = Op::Compare(Num::Long, NanBias::Less);

/// Folds a binary operation on ints or longs.
fn integer(graph: &mut Graph, inst: &mut Inst, op: BinOp, num: Num) -> Option<Value> {
    use BinOp::*;
    if matches!(op, Add | Mul | And | Or | Xor) && graph.bits(inst.args[0]).is_some() {
        inst.args.swap(0, 1);
    }
    if let Some(count) = rotation(graph, inst, op, num) {
        inst.op = Op::Math(Math::RotateLeft, num);
        inst.args[0] = graph[inst.args[0]].args[0];
        inst.args[1] = count;
        return None;
    }

    let a = inst.args[0];
    let b = graph.bits(inst.args[1])?;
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

/// Moves the constants that were added to `base` into the addend. For example, the base `x + 1` and
/// the addend 2 become `x` and 3.
fn split_sum(graph: &Graph, num: Num, mut base: Value, mut addend: i64) -> (Value, i64) {
    while graph[base].op == Op::Binary(BinOp::Add, num)
        && let Some(constant) = graph.bits(graph[base].args[1])
    {
        base = graph[base].args[0];
        addend = addend.wrapping_add(constant);
    }
    (base, addend)
}

/// Recognises the rotation `x << n | x >>> (width - n)`, and returns its count `n`.
fn rotation(graph: &Graph, inst: &Inst, op: BinOp, num: Num) -> Option<Value> {
    if op != BinOp::Or {
        return None;
    }
    let shift = |direction| {
        inst.args
            .iter()
            .map(|&argument| &graph[argument])
            .find(|operand| operand.op == Op::Binary(direction, num))
    };
    let left = shift(BinOp::Shl)?;
    let right = shift(BinOp::Ushr)?;

    let total = graph.bits(left.args[1])? + graph.bits(right.args[1])?;
    let width = 32 * i64::from(num.kind().width());
    let is_rotation = left.args[0] == right.args[0] && total % width == 0;
    is_rotation.then_some(left.args[1])
}

/// Changes the instruction to `a op b`, for a constant `b`, and folds it again.
fn rewrite(
    graph: &mut Graph,
    inst: &mut Inst,
    op: BinOp,
    num: Num,
    a: Value,
    b: i64,
) -> Option<Value> {
    let kind = if op.is_shift() {
        Kind::Single
    } else {
        num.kind()
    };
    inst.op = Op::Binary(op, num);
    inst.args[0] = a;
    inst.args[1] = graph.constant(b, kind);
    fold(graph, inst)
}

/// Computes `a op b` as Java does, or returns `None` for a division by zero. For ints, only the low
/// 32 bits of the result count.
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

/// Folds a unary operation on a constant, and removes a narrowing of a value that already fits.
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

/// Folds the conversion of an integer constant, and the round trip from int to long and back.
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

/// Returns the length of an array that is allocated in this graph or is a constant.
fn length(graph: &mut Graph, array: Value) -> Option<Value> {
    if let Op::NewArray(_) = graph[array].op {
        return Some(graph[array].args[0]);
    }
    graph.exact_class(array)?.component()?;
    // SAFETY: a constant object never dies, and the line above has checked that this one is an
    // array.
    let length = unsafe { graph.memory.array_length(graph.constant_object(array)?) };
    Some(graph.int(length as i32))
}

/// Folds the type check of an array store. Null can always be stored, and so can a value that was
/// loaded from the same array. If the array's class is known, the check becomes a cast to its
/// element type.
fn storable(graph: &mut Graph, inst: &mut Inst) -> Option<Value> {
    let array = inst.args[0];
    let value = inst.args[1];
    let came_from_it =
        matches!(graph[value].op, Op::Load(Place::Element(_))) && graph[value].args[0] == array;
    if came_from_it || graph.bits(value) == Some(0) {
        return Some(graph.int(1));
    }
    inst.op = Op::Castable(Id(graph.exact_class(array)?.component()?));
    inst.args.remove(0);
    fold(graph, inst)
}
