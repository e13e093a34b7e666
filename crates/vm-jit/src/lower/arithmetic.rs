//! Arithmetic, with Java's answers at the edges.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, Type};
use vm_dex::{BinOp, NanBias, Num, UnaryOp};

use super::Lowering;
use super::floats::is_floating;
use crate::ir::{Cc, Math, Value};

pub fn type_for(num: Num) -> Type {
    match num {
        Num::Int => I32,
        Num::Long => I64,
        Num::Float => F32,
        Num::Double => F64,
    }
}

impl Lowering<'_> {
    pub(super) fn binary(&mut self, op: BinOp, num: Num, a: Value, b: Value) -> clif::Value {
        let of = type_for(num);
        let (x, y) = (
            self.get(a, of),
            self.get(b, if op.is_shift() { I32 } else { of }),
        );
        let divisor = self
            .graph
            .bits(b)
            .filter(|divisor| divisor.unsigned_abs() > 1);
        let code = self.code.ins();
        match (op, is_floating(num), divisor) {
            (BinOp::Add, true, _) => code.fadd(x, y),
            (BinOp::Sub, true, _) => code.fsub(x, y),
            (BinOp::Mul, true, _) => code.fmul(x, y),
            (BinOp::Div, true, _) => code.fdiv(x, y),
            (_, true, _) => unreachable!("a remainder of floats is a call"),
            (BinOp::Add, ..) => code.iadd(x, y),
            (BinOp::Sub, ..) => code.isub(x, y),
            (BinOp::Rsub, ..) => code.isub(y, x),
            (BinOp::Mul, ..) => code.imul(x, y),
            (BinOp::And, ..) => code.band(x, y),
            (BinOp::Or, ..) => code.bor(x, y),
            (BinOp::Xor, ..) => code.bxor(x, y),
            (BinOp::Shl, ..) => code.ishl(x, y),
            (BinOp::Shr, ..) => code.sshr(x, y),
            (BinOp::Ushr, ..) => code.ushr(x, y),
            (BinOp::Div, _, Some(divisor)) => self.divide_by_constant(x, divisor, of),
            (BinOp::Rem, _, Some(divisor)) => {
                let quotient = self.divide_by_constant(x, divisor, of);
                let whole = self.code.ins().imul(quotient, y);
                self.code.ins().isub(x, whole)
            }
            (BinOp::Div, _, None) => self.divide(x, y, of),
            (BinOp::Rem, _, None) => code.srem(x, y),
        }
    }

    /// The least integer divided by -1 would trap, so this divides its negation by 1.
    fn divide(&mut self, x: clif::Value, y: clif::Value, of: Type) -> clif::Value {
        let (negated, one) = (self.code.ins().ineg(x), self.code.ins().iconst(of, 1));
        let flips = self.code.ins().icmp_imm_s(Cc::Equal, y, -1);
        let (x, y) = (
            self.code.ins().select(flips, negated, x),
            self.code.ins().select(flips, one, y),
        );
        self.code.ins().sdiv(x, y)
    }

    /// By multiplication, after Granlund and Montgomery.
    fn divide_by_constant(&mut self, x: clif::Value, divisor: i64, of: Type) -> clif::Value {
        let (size, bits) = (divisor.unsigned_abs(), i64::from(of.bits()));
        let log = i64::from((size - 1).ilog2() + 1);
        let sign = self.code.ins().sshr_imm_u(x, bits - 1);
        let quotient = if size.is_power_of_two() {
            let rounding = self.code.ins().ushr_imm_u(sign, bits - log);
            let rounded = self.code.ins().iadd(x, rounding);
            self.code.ins().sshr_imm_u(rounded, log)
        } else {
            let factor = self.code.ins().iconst(
                I64,
                ((1u128 << (bits - 1 + log)) / u128::from(size) + 1) as i64,
            );
            let floor = if of == I32 {
                let wide = self.code.ins().sextend(I64, x);
                let product = self.code.ins().imul(wide, factor);
                let shifted = self.code.ins().sshr_imm_u(product, 31 + log);
                self.code.ins().ireduce(I32, shifted)
            } else {
                // The factor has 64 bits, and so counts as negative: adding `x` makes up for that.
                let high = self.code.ins().smulhi(x, factor);
                let sum = self.code.ins().iadd(high, x);
                self.code.ins().sshr_imm_u(sum, log - 1)
            };
            self.code.ins().isub(floor, sign)
        };
        if divisor < 0 {
            self.code.ins().ineg(quotient)
        } else {
            quotient
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, num: Num, a: Value) -> clif::Value {
        let x = self.get(a, type_for(num));
        match op {
            UnaryOp::Neg if is_floating(num) => self.code.ins().fneg(x),
            UnaryOp::Neg => self.code.ins().ineg(x),
            UnaryOp::Not => self.code.ins().bnot(x),
            UnaryOp::ToChar => self.code.ins().band_imm_u(x, 0xffff),
            UnaryOp::ToByte | UnaryOp::ToShort => {
                let narrow = self
                    .code
                    .ins()
                    .ireduce(if op == UnaryOp::ToByte { I8 } else { I16 }, x);
                self.code.ins().sextend(I32, narrow)
            }
        }
    }

    pub(super) fn convert(&mut self, from: Num, to: Num, a: Value) -> clif::Value {
        let (x, of) = (self.get(a, type_for(from)), type_for(to));
        let code = self.code.ins();
        match (is_floating(from), to) {
            (false, Num::Int) => code.ireduce(of, x),
            (false, Num::Long) => code.sextend(of, x),
            (false, Num::Float | Num::Double) => code.fcvt_from_sint(of, x),
            (true, Num::Int | Num::Long) => code.fcvt_to_sint_sat(of, x),
            (true, Num::Float) => code.fdemote(of, x),
            (true, Num::Double) => code.fpromote(of, x),
        }
    }

    pub(super) fn three_way(&mut self, num: Num, bias: NanBias, a: Value, b: Value) -> clif::Value {
        let (x, y) = (self.get(a, type_for(num)), self.get(b, type_for(num)));
        let [above, below] = match (is_floating(num), bias) {
            (false, _) => {
                [Cc::SignedGreaterThan, Cc::SignedLessThan].map(|cc| self.code.ins().icmp(cc, x, y))
            }
            (true, NanBias::Less) => [FloatCC::GreaterThan, FloatCC::UnorderedOrLessThan]
                .map(|cc| self.code.ins().fcmp(cc, x, y)),
            (true, NanBias::Greater) => [FloatCC::UnorderedOrGreaterThan, FloatCC::LessThan]
                .map(|cc| self.code.ins().fcmp(cc, x, y)),
        };
        let order = self.code.ins().isub(above, below);
        self.code.ins().sextend(I32, order)
    }

    pub(super) fn math(&mut self, op: Math, num: Num, args: &[Value]) -> clif::Value {
        let x = self.get(args[0], type_for(num));
        let y = args
            .get(1)
            .map_or(x, |&second| self.get(second, type_for(num)));
        let code = self.code.ins();
        let count = match (op, is_floating(num)) {
            (Math::Abs, true) => return code.fabs(x),
            (Math::Abs, false) => return code.iabs(x),
            (Math::Min, true) => return code.fmin(x, y),
            (Math::Min, false) => return code.smin(x, y),
            (Math::Max, true) => return code.fmax(x, y),
            (Math::Max, false) => return code.smax(x, y),
            (Math::Sqrt, _) => return code.sqrt(x),
            (Math::ReverseBytes, _) => return code.bswap(x),
            (Math::RotateLeft, _) => return code.rotl(x, y),
            (Math::RotateRight, _) => return code.rotr(x, y),
            (Math::MultiplyHigh, _) => return code.smulhi(x, y),
            (Math::LeadingZeros, _) => code.clz(x),
            (Math::TrailingZeros, _) => code.ctz(x),
            (Math::BitCount, _) => code.popcnt(x),
        };
        self.cast(count, I32)
    }
}
