//! Lowers arithmetic and conversions. Where the processor differs from Java, as in dividing the
//! least integer by -1 or converting NaN to an int, the code gives Java's result.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, Type};
use vm_dex::{BinOp, NanBias, Num, UnaryOp};

use super::Lowering;
use super::floats::is_floating;
use crate::ir::{Cc, Math, Value};

/// Returns Cranelift's type for a numeric type.
pub fn type_for(num: Num) -> Type {
    match num {
        Num::Int => I32,
        Num::Long => I64,
        Num::Float => F32,
        Num::Double => F64,
    }
}

impl Lowering<'_> {
    /// Lowers a binary operation. An integer divisor has already been checked for zero.
    pub(super) fn binary(&mut self, op: BinOp, num: Num, a: Value, b: Value) -> clif::Value {
        let ty = type_for(num);
        let x = self.get(a, ty);
        let y = self.get(b, if op.is_shift() { I32 } else { ty });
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
            (BinOp::Div, _, Some(divisor)) => self.divide_by_constant(x, divisor, ty),
            (BinOp::Rem, _, Some(divisor)) => {
                let quotient = self.divide_by_constant(x, divisor, ty);
                let whole = self.code.ins().imul(quotient, y);
                self.code.ins().isub(x, whole)
            }
            (BinOp::Div, _, None) => self.divide(x, y, ty),
            (BinOp::Rem, _, None) => code.srem(x, y),
        }
    }

    /// Divides by a variable. The processor would fault on the least integer divided by -1, so
    /// `x / -1` is computed as `-x / 1`.
    fn divide(&mut self, x: clif::Value, y: clif::Value, ty: Type) -> clif::Value {
        let negated = self.code.ins().ineg(x);
        let one = self.code.ins().iconst(ty, 1);
        let flips = self.code.ins().icmp_imm_s(Cc::Equal, y, -1);
        let dividend = self.code.ins().select(flips, negated, x);
        let divisor = self.code.ins().select(flips, one, y);
        self.code.ins().sdiv(dividend, divisor)
    }

    /// Divides by a constant other than 0, 1 and -1 without a division instruction, by the method
    /// of Granlund and Montgomery ("Division by Invariant Integers using Multiplication").
    ///
    /// The code multiplies by a scaled reciprocal of the divisor, and shifts the scale out again.
    /// For ints, `x / 3` becomes `(x * 0xAAAAAAAB >> 33) - (x >> 31)`, with a 64-bit product. The
    /// last term rounds a negative quotient towards zero.
    fn divide_by_constant(&mut self, x: clif::Value, divisor: i64, ty: Type) -> clif::Value {
        let magnitude = divisor.unsigned_abs();
        let bits = i64::from(ty.bits());
        // `log` is the base-2 logarithm of `magnitude`, rounded up. `sign` is -1 if `x` is
        // negative, and 0 otherwise.
        let log = i64::from((magnitude - 1).ilog2() + 1);
        let sign = self.code.ins().sshr_imm_u(x, bits - 1);
        let quotient = if magnitude.is_power_of_two() {
            // A shift rounds down, so first add `magnitude - 1` to a negative dividend.
            let rounding = self.code.ins().ushr_imm_u(sign, bits - log);
            let rounded = self.code.ins().iadd(x, rounding);
            self.code.ins().sshr_imm_u(rounded, log)
        } else {
            let factor = self.code.ins().iconst(
                I64,
                ((1u128 << (bits - 1 + log)) / u128::from(magnitude) + 1) as i64,
            );
            let floor = if ty == I32 {
                let wide = self.code.ins().sextend(I64, x);
                let product = self.code.ins().imul(wide, factor);
                let shifted = self.code.ins().sshr_imm_u(product, 31 + log);
                self.code.ins().ireduce(I32, shifted)
            } else {
                // The factor's top bit is set, so the signed multiplication reads it as `factor -
                // 2^64`. Adding `x` to the high half makes up for that.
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
        let x = self.get(a, type_for(from));
        let ty = type_for(to);
        let code = self.code.ins();
        match (is_floating(from), to) {
            (false, Num::Int) => code.ireduce(ty, x),
            (false, Num::Long) => code.sextend(ty, x),
            (false, Num::Float | Num::Double) => code.fcvt_from_sint(ty, x),
            (true, Num::Int | Num::Long) => code.fcvt_to_sint_sat(ty, x),
            (true, Num::Float) => code.fdemote(ty, x),
            (true, Num::Double) => code.fpromote(ty, x),
        }
    }

    /// Lowers a three-way comparison to -1, 0 or 1. `bias` says which result a NaN gives.
    pub(super) fn three_way(&mut self, num: Num, bias: NanBias, a: Value, b: Value) -> clif::Value {
        let x = self.get(a, type_for(num));
        let y = self.get(b, type_for(num));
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

    /// Lowers a numeric intrinsic.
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

        // A count of bits is an int, even for a long.
        self.cast(count, I32)
    }
}
