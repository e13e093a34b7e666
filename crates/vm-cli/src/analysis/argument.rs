//! Parses a method's arguments, from the command line or from JSON, according to the types of its
//! parameters. Types are given as descriptors, such as `I` or `Ljava/lang/String;`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use serde_json::value::RawValue;
use vm_dex::{Mutf8, descriptor};

use super::value::Value;

/// The parameter types that take text.
const TEXT_TYPES: [&str; 2] = ["Ljava/lang/String;", "Ljava/lang/CharSequence;"];

/// Each class that boxes a primitive, with the primitive's descriptor.
pub const BOXES: [(&str, &str); 8] = [
    ("Ljava/lang/Boolean;", "Z"),
    ("Ljava/lang/Byte;", "B"),
    ("Ljava/lang/Short;", "S"),
    ("Ljava/lang/Character;", "C"),
    ("Ljava/lang/Integer;", "I"),
    ("Ljava/lang/Long;", "J"),
    ("Ljava/lang/Float;", "F"),
    ("Ljava/lang/Double;", "D"),
];

/// Parses each of `items` as the argument for the matching parameter. `read` is the parser, either
/// [`from_word`] or [`from_json`].
pub fn read_all<T: ?Sized>(
    parameters: &[String],
    items: &[impl std::borrow::Borrow<T>],
    read: fn(&str, &T) -> Result<Value>,
) -> Result<Vec<Value>> {
    let wanted = parameters.len();
    let given = items.len();
    ensure!(
        wanted == given,
        "takes {wanted} argument{}, but got {given}",
        if wanted == 1 { "" } else { "s" }
    );

    let numbered = parameters.iter().zip(items).zip(1..);
    numbered
        .map(|((descriptor, item), n)| {
            read(descriptor, item.borrow()).with_context(|| format!("argument {n}"))
        })
        .collect()
}

/// Parses one command-line argument as a value of the type `descriptor`.
pub fn from_word(descriptor: &str, word: &str) -> Result<Value> {
    if word == "null" && is_reference(descriptor) {
        return Ok(Value::Null);
    }
    let misfit = |hint: &str| anyhow!("'{word}' does not fit {}: {hint}", java_name(descriptor));
    let whole = |bits| {
        integer(word, bits).ok_or_else(|| misfit(&format!("expected an integer of {bits} bits")))
    };

    Ok(match unboxed(descriptor) {
        "Z" => Value::Boolean(word.parse().map_err(|_| misfit("expected true or false"))?),
        "B" => Value::Byte(whole(8)? as i8),
        "S" => Value::Short(whole(16)? as i16),
        "I" => Value::Int(whole(32)? as i32),
        "J" => Value::Long(whole(64)?),
        "F" => Value::Float(word.parse().map_err(|_| misfit("expected a number"))?),
        "D" => Value::Double(word.parse().map_err(|_| misfit("expected a number"))?),
        "C" => match *unescape(word)? {
            [unit] => Value::Char(unit),
            _ => return Err(misfit("expected one UTF-16 character")),
        },
        text if TEXT_TYPES.contains(&text) => Value::String(unescape(word)?),
        "[B" if let Some(digits) = word.strip_prefix("hex:") => Value::Bytes(
            hex::decode(digits).map_err(|_| misfit("expected pairs of hexadecimal digits"))?,
        ),
        "[B" if let Some(digits) = word.strip_prefix("base64:") => {
            let engine = if digits.contains(['-', '_']) {
                URL_SAFE_PAD_INDIFFERENT
            } else {
                STANDARD_PAD_INDIFFERENT
            };
            let digits: String = digits.split_ascii_whitespace().collect();
            Value::Bytes(
                engine
                    .decode(digits)
                    .map_err(|_| misfit("expected Base64"))?,
            )
        }
        array if let Some(component) = array.strip_prefix('[') => {
            let hint = if array == "[B" {
                "expected hex:..., base64:... or a JSON array"
            } else {
                "expected a JSON array"
            };
            let items: Vec<&RawValue> = serde_json::from_str(word).map_err(|_| misfit(hint))?;
            Value::array(
                array,
                items
                    .iter()
                    .map(|item| from_json(component, item))
                    .collect::<Result<_>>()?,
            )
        }
        _ => return Err(misfit("only null can be given for this type")),
    })
}

/// Parses a JSON value as a value of the type `descriptor`. It reads the source text of the JSON,
/// because a general JSON parser would lose unpaired surrogates and the low digits of a `long`.
pub fn from_json(descriptor: &str, item: &RawValue) -> Result<Value> {
    let source = item.get();
    let takes_text = TEXT_TYPES.contains(&descriptor) || unboxed(descriptor) == "C";
    let Some(quoted) = source
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        ensure!(
            !takes_text || source == "null",
            "{source} does not fit {}: expected a string",
            java_name(descriptor)
        );
        return from_word(descriptor, source);
    };

    if !takes_text {
        from_word(descriptor, &String::from_utf16_lossy(&unescape(quoted)?))
    } else if TEXT_TYPES.contains(&descriptor) {
        Ok(Value::String(unescape(quoted)?))
    } else {
        from_word("C", quoted)
    }
}

/// Returns the type's name as Java source spells it.
fn java_name(descriptor: &str) -> String {
    descriptor::source_form(&Mutf8::encode(descriptor))
}

fn is_reference(descriptor: &str) -> bool {
    descriptor.starts_with(['L', '['])
}

/// Returns the primitive type that `descriptor` boxes, or `descriptor` itself if it boxes none.
fn unboxed(descriptor: &str) -> &str {
    BOXES
        .iter()
        .find(|(class, _)| *class == descriptor)
        .map_or(descriptor, |(_, primitive)| primitive)
}

/// Parses a signed integer that is `bits` wide. As in Java source, a hexadecimal number may set the
/// sign bit: `0xff` is the byte -1.
fn integer(word: &str, bits: u32) -> Option<i64> {
    let (sign, magnitude) = word.strip_prefix('-').map_or((1, word), |rest| (-1, rest));
    let (value, end) = match magnitude
        .strip_prefix("0x")
        .or(magnitude.strip_prefix("0X"))
    {
        Some(digits) => (
            sign * i128::from(u64::from_str_radix(digits, 16).ok()?),
            1 << bits,
        ),
        None => (word.parse().ok()?, 1 << (bits - 1)),
    };
    (-(1 << (bits - 1))..end)
        .contains(&value)
        .then_some(value as i64)
}

/// Decodes the escapes of a Java string literal into UTF-16. It also accepts `\/`, the only escape
/// that JSON has and Java lacks.
fn unescape(text: &str) -> Result<Vec<u16>> {
    let mut units = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (unit, length) = match escape.as_bytes() {
            [b'u', ..] => match escape
                .get(1..5)
                .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
            {
                Some(digits) => (u16::from_str_radix(digits, 16)?, 5),
                None => bail!("'{text}' has a \\u without four hexadecimal digits"),
            },
            [first @ b'0'..=b'7', ..] => {
                // An octal escape goes up to `\377`, so it can have three digits only if the first
                // is at most 3.
                let most = if *first <= b'3' { 3 } else { 2 };
                let length = escape
                    .bytes()
                    .take(most)
                    .take_while(|digit| (b'0'..=b'7').contains(digit))
                    .count();
                (u16::from_str_radix(&escape[..length], 8)?, length)
            }
            [letter, ..]
                if let Some(position) =
                    br#"btnfrs"'\/"#.iter().position(|known| known == letter) =>
            {
                (b"\x08\t\n\x0c\r \"'\\/"[position].into(), 1)
            }
            _ => {
                bail!("'{text}' has a backslash that starts no escape; write \\\\ for a backslash")
            }
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    Ok(units)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(descriptor: &str, word: &str, json: &str) {
        assert_eq!(
            from_word(descriptor, word).unwrap().json().to_string(),
            json
        );
    }

    #[test]
    fn hexadecimal_may_fill_the_sign_bit_but_decimal_may_not() {
        check("B", "0xff", "-1");
        check("J", "-0x8000000000000000", "-9223372036854775808");
        assert!(from_word("B", "255").is_err());
        assert!(from_word("B", "0x100").is_err());
    }

    #[test]
    fn text_takes_javas_escapes() {
        check(
            "Ljava/lang/String;",
            r"\u006eull\0\101\477\ud800",
            r#""null\u0000A'7\ud800""#,
        );
        check("Ljava/lang/String;", "null", "null");
        assert!(from_word("Ljava/lang/String;", r"C:\Users").is_err());
    }

    #[test]
    fn arrays_nest_and_keep_every_digit_and_surrogate() {
        check(
            "[[B",
            r#"["base64:Chs", [1, -1], null]"#,
            r#"["hex:0a1b", "hex:01ff", null]"#,
        );
        check(
            "[J",
            r#"[9007199254740993, "0x10"]"#,
            "[9007199254740993, 16]",
        );
        check(
            "[Ljava/lang/String;",
            r#"["null", null, "\udc00"]"#,
            r#"["null", null, "\udc00"]"#,
        );
    }
}
