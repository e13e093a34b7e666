//! Formats single instructions, payloads and constants for the listing.
//!
//! Most functions here return a value that formats itself when it is displayed. [`instruction`] can
//! therefore create such a value for every kind of operand, and only those that it prints are ever
//! formatted.
//!
//! A *pc* is a position in a method's code, and a *payload* is a table of switch cases or array
//! elements that is stored among the instructions.

use std::fmt::{self, Display, Formatter, Write};

use crate::{
    Args, ArrayData, CallSiteIdx, Dex, DexPc, EncodedValue, Format, IndexKind, Instruction,
    MemberIdx, MethodHandleIdx, MethodHandleKind, Opcode, Payload, ProtoIdx, Switch,
};

/// Formats a pc, such as `0x001a`.
pub(super) fn offset(pc: DexPc) -> impl Display {
    fmt::from_fn(move |out| write!(out, "{pc:#06x}"))
}

/// Formats the instruction at `pc`, such as `if-eqz v0, 0x001a`.
pub(super) fn instruction(dex: &Dex<'_>, pc: DexPc, decoded: &Instruction) -> impl Display {
    use Format::*;
    fmt::from_fn(move |out| {
        let Instruction {
            opcode, a, b, c, ..
        } = *decoded;
        let target = offset(decoded.target(pc));
        let literal = hexadecimal(decoded.literal);
        let constant = constant(dex, decoded);
        let suffix = if matches!(opcode, Opcode::ConstWide | Opcode::ConstWideHigh16) {
            "L"
        } else {
            ""
        };

        match opcode.format() {
            F10x => write!(out, "{opcode}"),
            F11x => write!(out, "{opcode} v{a}"),
            // A `/2addr` form decodes with `b` equal to `a`, and its second register in `c`.
            F12x if opcode.name().ends_with("/2addr") => write!(out, "{opcode} v{a}, v{c}"),
            F12x | F22x | F32x => write!(out, "{opcode} v{a}, v{b}"),
            F23x => write!(out, "{opcode} v{a}, v{b}, v{c}"),
            F11n | F21s | F21h | F31i | F51l => write!(out, "{opcode} v{a}, {literal}{suffix}"),
            F22b | F22s => write!(out, "{opcode} v{a}, v{b}, {literal}"),
            F10t | F20t | F30t => write!(out, "{opcode} {target}"),
            F21t | F31t => write!(out, "{opcode} v{a}, {target}"),
            F22t => write!(out, "{opcode} v{a}, v{b}, {target}"),
            F21c | F31c => write!(out, "{opcode} v{a}, {constant}"),
            F22c => write!(out, "{opcode} v{a}, v{b}, {constant}"),
            F35c | F3rc | F45cc | F4rcc => {
                write!(out, "{opcode} {{{}}}, {constant}", arguments(decoded.args))
            }
        }
    })
}

/// Formats a payload. `switch` is the pc of the switch that uses it; if no switch does, the
/// payload's branch offsets are shown as relative numbers.
pub(super) fn payload(table: &Payload<'_>, switch: Option<DexPc>) -> impl Display {
    fmt::from_fn(move |out| match *table {
        Payload::Switch(table) => write_switch(out, table, switch),
        Payload::ArrayData(data) => write_array_data(out, data),
    })
}

fn write_switch(out: &mut Formatter<'_>, table: Switch<'_>, switch: Option<DexPc>) -> fmt::Result {
    let is_packed = table.first_key().is_some();
    let kind = if is_packed { "packed" } else { "sparse" };
    write!(out, ".{kind}-switch ")?;
    list(out, table.cases(), |out, (key, jump)| {
        let key = hexadecimal(key.into());
        match switch {
            Some(pc) => write!(out, "{key} -> {}", offset(pc.wrapping_add_signed(jump))),
            None => write!(out, "{key} -> {jump:+}"),
        }
    })
}

fn write_array_data(out: &mut Formatter<'_>, data: ArrayData<'_>) -> fmt::Result {
    write!(out, ".array-data {} ", data.width)?;
    let elements = data.bytes.chunks(data.width.max(1).into());
    list(out, elements, |out, element| {
        out.write_str("0x")?;
        for byte in element.iter().rev() {
            write!(out, "{byte:02x}")?;
        }
        Ok(())
    })
}

/// Formats a constant.
pub(super) fn value(dex: &Dex<'_>, value: &EncodedValue) -> impl Display {
    fmt::from_fn(move |out| write_value(out, dex, value))
}

/// Formats UTF-16 text between two `quote` characters. Everything but printable ASCII is escaped,
/// so that the text can be pasted as an argument of `minidvm call`.
pub(super) fn quoted(units: impl Iterator<Item = u16> + Clone, quote: char) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char(quote)?;
        for unit in units.clone() {
            match u8::try_from(unit) {
                Ok(byte @ (b' '..=b'~' | b'\n' | b'\r' | b'\t')) => {
                    write!(out, "{}", byte.escape_ascii())?
                }
                _ => write!(out, "\\u{unit:04x}")?,
            }
        }
        out.write_char(quote)
    })
}

/// Formats a number as a sign and a magnitude, such as `-0x1`.
fn hexadecimal(number: i64) -> impl Display {
    let sign = if number < 0 { "-" } else { "" };
    fmt::from_fn(move |out| write!(out, "{sign}{:#x}", number.unsigned_abs()))
}

/// Formats argument registers, as `v0, v3` for a list or `v0 .. v3` for a range.
fn arguments(args: Args) -> impl Display {
    fmt::from_fn(move |out| match args {
        Args::Range {
            count: count @ 1..,
            first,
        } => write!(out, "v{first} .. v{}", first + u16::from(count - 1)),
        _ => list(out, args.iter(), |out, register| write!(out, "v{register}")),
    })
}

/// Formats the string, type, member or other item that an instruction's index points to.
fn constant(dex: &Dex<'_>, decoded: &Instruction) -> impl Display {
    fmt::from_fn(move |out| match decoded.opcode.index_kind() {
        IndexKind::None => Ok(()),
        kind if dex.count(kind) <= Some(decoded.index) => {
            write!(out, "# error: index {} is out of range", decoded.index)
        }
        IndexKind::String => write!(out, "{}", quoted(dex.string(decoded.string()).utf16(), '"')),
        IndexKind::Type => write!(out, "{}", dex.descriptor(decoded.type_idx())),
        IndexKind::Field => out.write_str(&dex.smali_field(decoded.field())),
        IndexKind::Method => out.write_str(&dex.smali_method(decoded.method())),
        IndexKind::MethodAndProto => write!(
            out,
            "{}, {}",
            dex.smali_method(decoded.method()),
            dex.signature(decoded.proto)
        ),
        IndexKind::Proto => out.write_str(&dex.signature(ProtoIdx(decoded.index))),
        IndexKind::MethodHandle => write_method_handle(out, dex, decoded.method_handle()),
        IndexKind::CallSite => write_call_site(out, dex, decoded.call_site()),
    })
}

/// Writes a constant. As in smali, the suffixes `t`, `s`, `L` and `f` mark a byte, a short, a long
/// and a float.
fn write_value(out: &mut Formatter<'_>, dex: &Dex<'_>, value: &EncodedValue) -> fmt::Result {
    match *value {
        EncodedValue::Null => out.write_str("null"),
        EncodedValue::Boolean(flag) => write!(out, "{flag}"),
        EncodedValue::Byte(number) => write!(out, "{}t", hexadecimal(number.into())),
        EncodedValue::Short(number) => write!(out, "{}s", hexadecimal(number.into())),
        EncodedValue::Int(number) => write!(out, "{}", hexadecimal(number.into())),
        EncodedValue::Long(number) => write!(out, "{}L", hexadecimal(number)),
        EncodedValue::Float(number) => write!(out, "{number:?}f"),
        EncodedValue::Double(number) => write!(out, "{number:?}"),
        EncodedValue::Char(unit) => write!(out, "{}", quoted([unit].into_iter(), '\'')),
        EncodedValue::String(index) => write!(out, "{}", quoted(dex.string(index).utf16(), '"')),
        EncodedValue::Type(index) => write!(out, "{}", dex.descriptor(index)),
        EncodedValue::Field(index) => out.write_str(&dex.smali_field(index)),
        EncodedValue::Enum(index) => write!(out, ".enum {}", dex.smali_field(index)),
        EncodedValue::Method(index) => out.write_str(&dex.smali_method(index)),
        EncodedValue::MethodType(index) => out.write_str(&dex.signature(index)),
        EncodedValue::MethodHandle(index) => write_method_handle(out, dex, index),
        EncodedValue::Annotation(ref annotation) => {
            write!(out, ".subannotation {}", dex.descriptor(annotation.ty))
        }
        EncodedValue::Array(ref elements) => {
            out.write_char('{')?;
            list(out, elements.iter(), |out, element| {
                write_value(out, dex, element)
            })?;
            out.write_char('}')
        }
    }
}

/// Writes a method handle, such as `static-get@LMain;->count:I`.
fn write_method_handle(
    out: &mut Formatter<'_>,
    dex: &Dex<'_>,
    index: MethodHandleIdx,
) -> fmt::Result {
    let handle = match dex.method_handle(index) {
        Ok(handle) => handle,
        Err(error) => return write!(out, "# error: {error}"),
    };
    let kind = match handle.kind {
        MethodHandleKind::StaticPut => "static-put",
        MethodHandleKind::StaticGet => "static-get",
        MethodHandleKind::InstancePut => "instance-put",
        MethodHandleKind::InstanceGet => "instance-get",
        MethodHandleKind::InvokeStatic => "invoke-static",
        MethodHandleKind::InvokeInstance => "invoke-instance",
        MethodHandleKind::InvokeConstructor => "invoke-constructor",
        MethodHandleKind::InvokeDirect => "invoke-direct",
        MethodHandleKind::InvokeInterface => "invoke-interface",
    };
    match handle.member {
        MemberIdx::Field(field) => write!(out, "{kind}@{}", dex.smali_field(field)),
        MemberIdx::Method(method) => write!(out, "{kind}@{}", dex.smali_method(method)),
    }
}

/// Writes a call site as `call_site_N(name, type, arguments)@bootstrap`.
fn write_call_site(out: &mut Formatter<'_>, dex: &Dex<'_>, index: CallSiteIdx) -> fmt::Result {
    let site = match dex.call_site(index) {
        Ok(site) => site,
        Err(error) => return write!(out, "# error: {error}"),
    };
    let name_and_type = [
        EncodedValue::String(site.name),
        EncodedValue::MethodType(site.proto),
    ];
    write!(out, "call_site_{}(", index.0)?;
    list(
        out,
        name_and_type.iter().chain(&site.arguments),
        |out, argument| write_value(out, dex, argument),
    )?;
    out.write_str(")@")?;
    write_method_handle(out, dex, site.bootstrap)
}

/// Writes `items` with commas between them.
fn list<T>(
    out: &mut Formatter<'_>,
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    for (position, item) in items.enumerate() {
        if position > 0 {
            out.write_str(", ")?;
        }
        write_item(out, item)?;
    }
    Ok(())
}
