//! Says which registers an instruction reads and which it writes.
//!
//! `a`, `b` and `c` are an instruction's register operands, from left to right, as in
//! `add-int a, b, c`. A *wide* value, which is a `long` or a `double`, occupies the named register
//! and the next one.

use std::ops::Range;

use vm_dex::{Instruction, Kind, Op, Reg};

/// The register numbers of one operand: one register, a pair, or none. In invalid code the range
/// may extend past the method's last register.
type Span = Range<usize>;

/// The span of an operand that an instruction does not have.
const NONE: Span = 0..0;

/// Returns the registers that a value of this kind occupies, starting at `first`.
fn span(first: Reg, kind: Kind) -> Span {
    usize::from(first)..usize::from(first) + usize::from(kind.width())
}

/// Returns the first register that an instruction writes if it completes, and the kind of value
/// that its opcode implies. Returns `None` if it writes no register.
#[inline]
pub fn result(instruction: &Instruction) -> Option<(Reg, Kind)> {
    use Op::*;
    let kind = match instruction.op() {
        Move(kind) | MoveResult(kind) => kind,
        Const | InstanceOf | ArrayLength | Compare(..) | BinaryLit(_) => Kind::Single,
        ConstWide => Kind::Wide,
        MoveException | ConstString | ConstClass | ConstMethodHandle | ConstMethodType
        | NewInstance | NewArray => Kind::Object,
        ArrayGet(access) | InstanceGet(access) | StaticGet(access) => access.kind(),
        Unary(_, num) | Convert(_, num) | Binary(_, num) => num.kind(),
        Nop | ReturnVoid | Return(_) | MonitorEnter | MonitorExit | CheckCast | FilledNewArray
        | FillArrayData | Throw | Goto | PackedSwitch | SparseSwitch | If(_) | IfZero(_)
        | ArrayPut(_) | InstancePut(_) | StaticPut(_) | Invoke(_) | InvokePolymorphic
        | InvokeCustom => return None,
    };
    Some((instruction.a, kind))
}

/// Returns the registers that an instruction writes if it completes without throwing.
#[inline]
pub fn written(instruction: &Instruction) -> Span {
    result(instruction).map_or(NONE, |(register, kind)| span(register, kind))
}

/// Calls `visit` for each register that an instruction reads, including both registers of a wide
/// operand.
#[inline]
pub(crate) fn for_each_read(instruction: &Instruction, mut visit: impl FnMut(usize)) {
    use Op::*;
    let &Instruction { a, b, c, args, .. } = instruction;
    let one = |register| span(register, Kind::Single);
    let spans = match instruction.op() {
        Nop | MoveResult(_) | MoveException | ReturnVoid | Const | ConstWide | ConstString
        | ConstClass | ConstMethodHandle | ConstMethodType | NewInstance | Goto | StaticGet(_) => {
            return;
        }
        FilledNewArray | Invoke(_) | InvokePolymorphic | InvokeCustom => {
            for register in args.iter() {
                visit(register.into());
            }
            return;
        }
        MonitorEnter | MonitorExit | CheckCast | FillArrayData | Throw | PackedSwitch
        | SparseSwitch | IfZero(_) => [one(a), NONE, NONE],
        InstanceOf | ArrayLength | NewArray | InstanceGet(_) | BinaryLit(_) => [one(b), NONE, NONE],
        Move(kind) => [span(b, kind), NONE, NONE],
        Return(kind) => [span(a, kind), NONE, NONE],
        If(_) => [one(a), one(b), NONE],
        ArrayGet(_) => [one(b), one(c), NONE],
        ArrayPut(access) => [span(a, access.kind()), one(b), one(c)],
        InstancePut(access) => [span(a, access.kind()), one(b), NONE],
        StaticPut(access) => [span(a, access.kind()), NONE, NONE],
        Unary(_, num) | Convert(num, _) => [span(b, num.kind()), NONE, NONE],
        // The distance of a shift is an int, even if the shifted value is a long.
        Binary(op, num) if op.is_shift() => [span(b, num.kind()), one(c), NONE],
        Binary(_, num) | Compare(num, _) => [span(b, num.kind()), span(c, num.kind()), NONE],
    };
    for span in spans {
        span.for_each(&mut visit);
    }
}
