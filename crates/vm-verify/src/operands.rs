//! The registers that an instruction reads and writes.

use std::ops::Range;

use vm_dex::{Instruction, Kind, Op, Reg};

/// One register, a pair, or none. It may run past the last register number, if the code is bad.
type Span = Range<usize>;

const NONE: Span = 0..0;

fn span(first: Reg, kind: Kind) -> Span {
    usize::from(first)..usize::from(first) + usize::from(kind.width())
}

/// The register that an instruction writes if it completes, and the kind that its opcode names.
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

/// The registers that an instruction writes if it completes.
#[inline]
pub fn written(instruction: &Instruction) -> Span {
    result(instruction).map_or(NONE, |(register, kind)| span(register, kind))
}

/// Visits both halves of a wide operand.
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
            return args.iter().for_each(|register| visit(register.into()));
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
        Binary(op, num) if op.is_shift() => [span(b, num.kind()), one(c), NONE],
        Binary(_, num) | Compare(num, _) => [span(b, num.kind()), span(c, num.kind()), NONE],
    };
    for span in spans {
        span.for_each(&mut visit);
    }
}
