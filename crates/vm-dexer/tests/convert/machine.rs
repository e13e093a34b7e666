//! A small dex interpreter that supports just the instructions that the tests' programs convert to.
//!
//! Every call goes to a [`World`], which records it. An object is represented by a number.

use vm_dex::{BinOp, Cond, Dex, Kind, Op, Reg, UnaryOp};

use crate::program::{Stop, Type, World};

/// The initial value of every register. It is an unusual number, so that a read of a register that
/// was never written changes the recorded calls.
const UNINITIALIZED: i32 = -0x5eed;

/// The registers of the running method.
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

/// Runs the first method of the dex file `file`, and returns the record of its calls.
pub fn run(file: &[u8], arguments: &[(Type, i64)]) -> World {
    use Kind::{Single, Wide};
    let dex = Dex::open(file).unwrap();
    let class = dex.class_data(&dex.class_defs().next().unwrap().1).unwrap();
    let code = dex.code(class.methods().next().unwrap()).unwrap().unwrap();
    let mut frame = Frame(vec![UNINITIALIZED; code.registers.into()]);
    let mut register = code.registers - code.ins;
    for &(ty, value) in arguments {
        let kind = if ty == Type::Long { Wide } else { Single };
        frame.set(kind, register, value);
        register += kind.width();
    }

    let mut world = World::default();
    let mut result = 0;
    let mut next = 0;
    loop {
        let pc = next;
        let instruction = code.bytecode.decode(next).unwrap();
        next += instruction.units();
        let a = instruction.a;
        let b = instruction.b;
        let c = instruction.c;
        match instruction.op() {
            Op::Move(kind) => frame.set(kind, a, frame.get(kind, b)),
            Op::MoveResult(kind) => frame.set(kind, a, result),
            // Every exception is the number 1, as it is when a program's syntax tree is evaluated.
            Op::MoveException => frame.set(Single, a, 1),
            Op::Const => frame.set(Single, a, instruction.literal),
            Op::ConstWide => frame.set(Wide, a, instruction.literal),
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
            Op::BinaryLit(op) => frame.set(
                Single,
                a,
                binary(op, frame.get(Single, b), instruction.literal),
            ),
            Op::If(cond) if !holds(cond, frame.get(Single, a), frame.get(Single, b)) => {}
            Op::IfZero(cond) if !holds(cond, frame.get(Single, a), 0) => {}
            Op::If(_) | Op::IfZero(_) | Op::Goto => next = instruction.target(pc),
            Op::PackedSwitch | Op::SparseSwitch => {
                let mut cases = code
                    .bytecode
                    .switch(instruction.target(pc))
                    .unwrap()
                    .cases();
                let case = cases.find(|case| i64::from(case.0) == frame.get(Single, a));
                next = case.map_or(next, |case| pc.wrapping_add_signed(case.1));
            }
            Op::Invoke(_) => {
                let mut registers = instruction.args.iter();
                // A shorty has one letter for the result type, and then one for each parameter.
                let arguments = dex.shorty(dex.method_id(instruction.method()).proto)[1..]
                    .iter()
                    .map(|&shorty| {
                        let kind = Kind::of(shorty).unwrap();
                        let register = registers.next().unwrap();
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

/// Returns whether `a` and `b` meet the condition.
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
