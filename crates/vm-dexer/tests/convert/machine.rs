//! Just enough of an interpreter to run what the random programs convert to.

use vm_dex::{BinOp, Cond, Dex, Kind, Op, Reg, UnaryOp};

use crate::program::{Stop, Type, World};

struct Frame(Vec<i32>);

impl Frame {
    fn get(&self, kind: Kind, register: Reg) -> i64 {
        let words = &self.0[register.into()..];
        if kind == Kind::Wide {
            i64::from(words[0] as u32) | i64::from(words[1]) << 32
        } else {
            words[0].into()
        }
    }

    fn set(&mut self, kind: Kind, register: Reg, value: i64) {
        let width = kind.width().into();
        self.0[register.into()..][..width]
            .copy_from_slice(&[value as i32, (value >> 32) as i32][..width]);
    }
}

/// Runs the file's one method.
pub fn run(file: &[u8], arguments: &[(Type, i64)]) -> World {
    use Kind::{Single, Wide};
    let dex = Dex::open(file).unwrap();
    let class = dex.class_data(&dex.class_defs().next().unwrap().1).unwrap();
    let code = dex.code(class.methods().next().unwrap()).unwrap().unwrap();
    let (mut frame, mut register) = (
        Frame(vec![-0x5eed; code.registers.into()]),
        code.registers - code.ins,
    );
    for &(ty, value) in arguments {
        let kind = if ty == Type::Long { Wide } else { Single };
        frame.set(kind, register, value);
        register += kind.width();
    }

    let (mut world, mut result, mut next) = (World::default(), 0, 0);
    loop {
        let (pc, this) = (next, code.bytecode.decode(next).unwrap());
        next += this.units();
        let (a, b, c) = (this.a, this.b, this.c);
        match this.op() {
            Op::Move(kind) => frame.set(kind, a, frame.get(kind, b)),
            Op::MoveResult(kind) => frame.set(kind, a, result),
            Op::MoveException => frame.set(Single, a, 1),
            Op::Const => frame.set(Single, a, this.literal),
            Op::ConstWide => frame.set(Wide, a, this.literal),
            Op::CheckCast => {}
            Op::Convert(from, to) => frame.set(to.kind(), a, frame.get(from.kind(), b)),
            Op::Unary(UnaryOp::Neg, num) => {
                frame.set(num.kind(), a, frame.get(num.kind(), b).wrapping_neg())
            }
            Op::Unary(UnaryOp::Not, num) => frame.set(num.kind(), a, !frame.get(num.kind(), b)),
            Op::Binary(op, num) => frame.set(
                num.kind(),
                a,
                binary(op, frame.get(num.kind(), b), frame.get(num.kind(), c)),
            ),
            Op::BinaryLit(op) => {
                frame.set(Single, a, binary(op, frame.get(Single, b), this.literal))
            }
            Op::If(cond) if !holds(cond, frame.get(Single, a), frame.get(Single, b)) => {}
            Op::IfZero(cond) if !holds(cond, frame.get(Single, a), 0) => {}
            Op::If(_) | Op::IfZero(_) | Op::Goto => next = this.target(pc),
            Op::PackedSwitch | Op::SparseSwitch => {
                let mut cases = code.bytecode.switch(this.target(pc)).unwrap().cases();
                let case = cases.find(|case| i64::from(case.0) == frame.get(Single, a));
                next = case.map_or(next, |case| pc.wrapping_add_signed(case.1));
            }
            Op::Invoke(_) => {
                let mut registers = this.args.iter();
                let arguments = dex.shorty(dex.method_id(this.method()).proto)[1..]
                    .iter()
                    .map(|&letter| {
                        let (kind, register) =
                            (Kind::of(letter).unwrap(), registers.next().unwrap());
                        assert!(kind != Wide || registers.next() == Some(register + 1));
                        frame.get(kind, register)
                    });
                match (world.call(arguments.collect()), code.try_at(pc)) {
                    (Ok(value), _) => result = value,
                    (Err(Stop::Thrown), Some(range)) => {
                        next = code.handlers(&range).unwrap()[0].target
                    }
                    (Err(_), _) => return world,
                }
            }
            Op::ReturnVoid => return world,
            other => panic!("no program has {other:?}"),
        }
    }
}

fn binary(op: BinOp, a: i64, b: i64) -> i64 {
    match op {
        BinOp::Add => a.wrapping_add(b),
        BinOp::Sub => a.wrapping_sub(b),
        BinOp::Rsub => b.wrapping_sub(a),
        BinOp::Mul => a.wrapping_mul(b),
        BinOp::Xor => a ^ b,
        other => panic!("no program has {other:?}"),
    }
}

fn holds(cond: Cond, a: i64, b: i64) -> bool {
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::Lt => a < b,
        Cond::Ge => a >= b,
        Cond::Gt => a > b,
        Cond::Le => a <= b,
    }
}
