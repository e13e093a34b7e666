//! Long (schoolbook) multiplication for `BigInteger`.
//!
//! `BigInteger` stores a magnitude as an array of unsigned 32-bit *digits*, most significant first.
//! The multiplication here works on 64-bit *limbs*, least significant first, which takes a quarter
//! as many steps. For example, the digits `[1, 2, 3]` become the limbs `[2 << 32 | 3, 1]`. Faster
//! algorithms for very large numbers stay in Java.

use std::cell::Cell;

use vm_interp::api::{Array, ClassNatives, Env, Result, natives};

use crate::racy_slice::RacySlice;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/math/BigInteger" {
        "implMultiplyToLen" => multiply,
        "implSquareToLen" => square,
        "implMulAdd" => multiply_add,
    }
};

type Digits<'e> = Array<'e, i32>;

/// Implements `BigInteger.implMultiplyToLen`. Writes the product of `x` and `y` to the start of
/// `room`, or to a new array if `room` is null or too small, and returns that array.
fn multiply<'e>(
    env: Env<'e>,
    x: Digits<'e>,
    x_length: i32,
    y: Digits<'e>,
    y_length: i32,
    room: Option<Digits<'e>>,
) -> Result<Digits<'e>> {
    let x = limbs(env, RacySlice::region(x, 0, x_length)?.cells())?;
    let y = limbs(env, RacySlice::region(y, 0, y_length)?.cells())?;
    let length = x_length as usize + y_length as usize;
    let result = match room {
        Some(room) if room.len() >= length => room,
        _ => env.new_array(length)?,
    };

    let mut product = env.vec_with_capacity(x.len() + y.len())?;
    product.resize(x.len() + y.len(), 0);
    for (place, &factor) in x.iter().enumerate() {
        let mut carry = 0;
        for (sum, &limb) in product[place..].iter_mut().zip(&y) {
            (*sum, carry) = limb.carrying_mul_add(factor, *sum, carry);
        }
        product[place + y.len()] = carry;
    }

    let digits = product
        .iter()
        .flat_map(|&limb| [limb as i32, (limb >> 32) as i32]);
    let cells = RacySlice::region(result, 0, length as i32)?.cells();
    for (cell, digit) in cells.iter().rev().zip(digits) {
        cell.set(digit);
    }
    Ok(result)
}

/// Implements `BigInteger.implSquareToLen`, which multiplies `x` by itself.
fn square<'e>(
    env: Env<'e>,
    x: Digits<'e>,
    length: i32,
    room: Option<Digits<'e>>,
) -> Result<Digits<'e>> {
    multiply(env, x, length, x, length, room)
}

/// Packs pairs of digits into limbs, least significant first.
fn limbs(env: Env, digits: &[Cell<i32>]) -> Result<Vec<u64>> {
    let pairs = digits.rchunks(2);
    let mut limbs = env.vec_with_capacity(pairs.len())?;
    limbs.extend(pairs.map(|pair| {
        pair.iter()
            .fold(0, |limb, digit| limb << 32 | unsigned(digit.get()))
    }));
    Ok(limbs)
}

fn unsigned(digit: i32) -> u64 {
    digit.cast_unsigned().into()
}

/// Implements `BigInteger.implMulAdd`. Multiplies the first `length` digits of `x` by `factor`, and
/// adds the product to the `length` digits of `sum` that lie just above its lowest `offset` digits.
/// Returns the carry.
fn multiply_add(
    _: Env,
    sum: Digits,
    x: Digits,
    offset: i32,
    length: i32,
    factor: i32,
) -> Result<i32> {
    let start = (sum.len() as i32).wrapping_sub(offset).wrapping_sub(length);
    let sum = RacySlice::region(sum, start, length)?.cells();
    let x = RacySlice::region(x, 0, length)?.cells();

    let mut carry = 0;
    for (sum, digit) in sum.iter().zip(x).rev() {
        let total = unsigned(digit.get()) * unsigned(factor) + unsigned(sum.get()) + carry;
        sum.set(total as i32);
        carry = total >> 32;
    }
    Ok(carry as i32)
}
