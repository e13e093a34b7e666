//! `BigInteger`'s long multiplication. A number is an array of unsigned 32-bit digits, the highest first.

use std::cell::Cell;

use vm_interp::{Array, ClassNatives, Env, Result, natives};

use super::region;

pub const NATIVES: &[ClassNatives] = natives! {
    "java/math/BigInteger" {
        "implMultiplyToLen" => multiply,
        "implSquareToLen" => square,
        "implMulAdd" => multiply_add,
    }
};

type Digits<'e> = Array<'e, i32>;

/// The product goes to the start of `room`, unless that is too small.
fn multiply<'e>(
    env: Env<'e>,
    x: Digits<'e>,
    x_length: i32,
    y: Digits<'e>,
    y_length: i32,
    room: Option<Digits<'e>>,
) -> Result<Digits<'e>> {
    let (x, y) = (
        limbs(env, region(x, 0, x_length)?)?,
        limbs(env, region(y, 0, y_length)?)?,
    );
    let length = x_length as usize + y_length as usize;
    let result = room
        .filter(|room| room.len() >= length)
        .map_or_else(|| env.new_array(length), Ok)?;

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
    region(result, 0, length as i32)?
        .iter()
        .rev()
        .zip(digits)
        .for_each(|(cell, digit)| cell.set(digit));
    Ok(result)
}

fn square<'e>(
    env: Env<'e>,
    x: Digits<'e>,
    length: i32,
    room: Option<Digits<'e>>,
) -> Result<Digits<'e>> {
    multiply(env, x, length, x, length, room)
}

/// The digits in pairs, the lowest first: a quarter as many multiplications.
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

/// Adds `x * factor` to the digits of `sum` above its lowest `offset`, and yields the carry.
fn multiply_add(
    _: Env,
    sum: Digits,
    x: Digits,
    offset: i32,
    length: i32,
    factor: i32,
) -> Result<i32> {
    let sum = region(
        sum,
        (sum.len() as i32).wrapping_sub(offset).wrapping_sub(length),
        length,
    )?;
    let carry = sum
        .iter()
        .zip(region(x, 0, length)?)
        .rev()
        .fold(0, |carry, (sum, digit)| {
            let total = unsigned(digit.get()) * unsigned(factor) + unsigned(sum.get()) + carry;
            sum.set(total as i32);
            total >> 32
        });
    Ok(carry as i32)
}
