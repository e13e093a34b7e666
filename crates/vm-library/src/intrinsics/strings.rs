//! Searches, compares and converts the arrays that hold the characters of strings.

use vm_interp::api::{Array, ClassNatives, Env, Result, natives};

use crate::racy_slice::RacySlice;

const LAST_ASCII: u16 = 0x7f;
const LAST_LATIN1: u16 = 0xff;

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

/// Implements `StringLatin1.hashCode`, the polynomial hash that `String.hashCode` specifies.
fn hash_code(_: Env, text: Array<u8>) -> i32 {
    RacySlice::of(text)
        .cells()
        .iter()
        .fold(0, |hash: i32, byte| {
            hash.wrapping_mul(31).wrapping_add(byte.get().into())
        })
}

/// Implements `StringLatin1.compareTo`. Returns the difference between the first characters that
/// differ, or else the difference between the lengths.
fn compare(
    _: Env,
    left: Array<u8>,
    right: Array<u8>,
    left_length: i32,
    right_length: i32,
) -> Result<i32> {
    let left = RacySlice::region(left, 0, left_length)?.cells();
    let right = RacySlice::region(right, 0, right_length)?.cells();

    for (left, right) in left.iter().zip(right) {
        if left.get() != right.get() {
            return Ok(i32::from(left.get()) - i32::from(right.get()));
        }
    }
    Ok(left_length - right_length)
}

/// Runs `find` on `text[from..end]`. Returns the index of the match in the whole of `text`, or -1.
fn search(
    text: Array<u8>,
    from: i32,
    end: i32,
    find: impl FnOnce(RacySlice<u8>) -> Option<usize>,
) -> Result<i32> {
    if from >= end {
        return Ok(-1);
    }
    let searched = RacySlice::region(text, from, end.wrapping_sub(from))?;
    Ok(find(searched).map_or(-1, |found| from + found as i32))
}

/// Implements `StringLatin1.indexOfChar`. Returns the first index of a character in
/// `text[from..end]`, or -1.
fn index_of_char(_: Env, text: Array<u8>, wanted: i32, from: i32, end: i32) -> Result<i32> {
    search(text, from, end, |text| text.find_byte(wanted as u8))
}

/// Implements `StringLatin1.lastIndexOf`. Returns the last index of a character at or before
/// `last`, or -1.
fn last_index_of_char(_: Env, text: Array<u8>, wanted: i32, last: i32) -> Result<i32> {
    search(text, 0, last.min(text.len() as i32 - 1) + 1, |text| {
        text.rfind_byte(wanted.try_into().ok()?)
    })
}

/// Implements `StringLatin1.indexOf`. Returns the first index of a substring at or after `from`, or
/// -1.
fn index_of(
    _: Env,
    text: Array<u8>,
    length: i32,
    wanted: Array<u8>,
    wanted_length: i32,
    from: i32,
) -> Result<i32> {
    let wanted = RacySlice::region(wanted, 0, wanted_length)?;
    search(text, from, length, |text| text.find(wanted))
}

/// Implements `StringCoding.hasNegatives`. Returns whether any byte of the range is outside ASCII.
fn has_negatives(_: Env, array: Array<u8>, offset: i32, count: i32) -> Result<bool> {
    Ok(count > 0 && !RacySlice::region(array, offset, count)?.is_ascii())
}

/// Implements `StringLatin1.inflate`, which widens Latin-1 bytes to `char`s.
fn inflate(
    _: Env,
    source: Array<u8>,
    from: i32,
    target: Array<u16>,
    to: i32,
    count: i32,
) -> Result<()> {
    if count > 0 {
        let source = RacySlice::region(source, from, count)?.cells();
        let target = RacySlice::region(target, to, count)?.cells();
        for (byte, unit) in source.iter().zip(target) {
            unit.set(byte.get().into());
        }
    }
    Ok(())
}

/// Implements `StringUTF16.compress`, which narrows `char`s to Latin-1 bytes. Returns `count` if
/// every character fits, and 0 otherwise.
fn compress(
    _: Env,
    source: Array<u16>,
    from: i32,
    target: Array<u8>,
    to: i32,
    count: i32,
) -> Result<i32> {
    let source = RacySlice::region(source, from, count)?;
    let target = RacySlice::region(target, to, count)?;
    let copied = narrow(source, target, LAST_LATIN1);
    Ok(if copied == count { count } else { 0 })
}

/// Implements `StringCoding.implEncodeAsciiArray`. Copies the leading ASCII characters, and returns
/// how many there were.
fn encode_ascii(
    _: Env,
    source: Array<u16>,
    from: i32,
    target: Array<u8>,
    to: i32,
    count: i32,
) -> Result<i32> {
    let source = RacySlice::region(source, from, count)?;
    let target = RacySlice::region(target, to, count)?;
    Ok(narrow(source, target, LAST_ASCII))
}

/// Copies characters until it meets one above `limit`, and returns how many it copied.
fn narrow(source: RacySlice<u16>, target: RacySlice<u8>, limit: u16) -> i32 {
    let source = source.cells();
    let first_too_large = source.iter().position(|unit| unit.get() > limit);
    let count = first_too_large.unwrap_or(source.len());

    for (unit, byte) in source[..count].iter().zip(target.cells()) {
        byte.set(unit.get() as u8);
    }
    count as i32
}
