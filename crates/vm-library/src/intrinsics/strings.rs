//! Searching, comparing and converting the bytes of strings.

use std::cell::Cell;

use vm_interp::{Array, ClassNatives, Env, Result, natives};

use super::{bytes, elements, region};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/lang/StringLatin1" {
        "hashCode" => hash_code,
        "compareTo" "([B[BII)I" => compare,
        "indexOfChar" => index_of_char,
        "indexOf" "([BI[BII)I" => index_of,
        "lastIndexOf" "([BII)I" => last_index_of_char,
        "inflate" "([BI[CII)V" => inflate,
    }
    "java/lang/StringUTF16" {
        "compress" "([CI[BII)I" => compress,
    }
    "java/lang/StringCoding" {
        "hasNegatives" => has_negatives,
        "implEncodeAsciiArray" => encode_ascii,
    }
};

fn hash_code(_: Env, text: Array<u8>) -> i32 {
    elements(text).iter().fold(0, |hash: i32, byte| {
        hash.wrapping_mul(31).wrapping_add(byte.get().into())
    })
}

fn compare(
    _: Env,
    left: Array<u8>,
    right: Array<u8>,
    left_length: i32,
    right_length: i32,
) -> Result<i32> {
    let mut pairs = bytes(left, 0, left_length)?
        .iter()
        .zip(bytes(right, 0, right_length)?);
    Ok(pairs
        .find(|(a, b)| a != b)
        .map_or(left_length - right_length, |(&a, &b)| {
            i32::from(a) - i32::from(b)
        }))
}

/// Searches `text[from..end]`, and yields an index in `text` or -1.
fn search(
    text: Array<u8>,
    from: i32,
    end: i32,
    find: impl FnOnce(&[u8]) -> Option<usize>,
) -> Result<i32> {
    if from >= end {
        return Ok(-1);
    }
    Ok(find(bytes(text, from, end.wrapping_sub(from))?).map_or(-1, |found| from + found as i32))
}

fn index_of_char(_: Env, text: Array<u8>, wanted: i32, from: i32, end: i32) -> Result<i32> {
    search(text, from, end, |text| memchr::memchr(wanted as u8, text))
}

fn last_index_of_char(_: Env, text: Array<u8>, wanted: i32, last: i32) -> Result<i32> {
    search(text, 0, last.min(text.len() as i32 - 1) + 1, |text| {
        memchr::memrchr(wanted.try_into().ok()?, text)
    })
}

fn index_of(
    _: Env,
    text: Array<u8>,
    length: i32,
    wanted: Array<u8>,
    wanted_length: i32,
    from: i32,
) -> Result<i32> {
    let wanted = bytes(wanted, 0, wanted_length)?;
    search(text, from, length, |text| {
        memchr::memmem::find(text, wanted)
    })
}

fn has_negatives(_: Env, array: Array<u8>, offset: i32, count: i32) -> Result<bool> {
    Ok(count > 0 && !bytes(array, offset, count)?.is_ascii())
}

fn inflate(
    _: Env,
    source: Array<u8>,
    from: i32,
    target: Array<u16>,
    to: i32,
    count: i32,
) -> Result<()> {
    if count > 0 {
        let pairs = region(source, from, count)?
            .iter()
            .zip(region(target, to, count)?);
        pairs.for_each(|(byte, char)| char.set(byte.get().into()));
    }
    Ok(())
}

/// 0 unless every character fits.
fn compress(
    _: Env,
    source: Array<u16>,
    from: i32,
    target: Array<u8>,
    to: i32,
    count: i32,
) -> Result<i32> {
    let copied = narrow(
        region(source, from, count)?,
        region(target, to, count)?,
        0xff,
    );
    Ok(if copied == count { count } else { 0 })
}

fn encode_ascii(
    _: Env,
    source: Array<u16>,
    from: i32,
    target: Array<u8>,
    to: i32,
    count: i32,
) -> Result<i32> {
    Ok(narrow(
        region(source, from, count)?,
        region(target, to, count)?,
        0x7f,
    ))
}

/// Copies characters up to the first that is above `limit`, and yields how many.
fn narrow(source: &[Cell<u16>], target: &[Cell<u8>], limit: u16) -> i32 {
    let count = source
        .iter()
        .position(|char| char.get() > limit)
        .unwrap_or(source.len());
    source[..count]
        .iter()
        .zip(target)
        .for_each(|(char, byte)| byte.set(char.get() as u8));
    count as i32
}
