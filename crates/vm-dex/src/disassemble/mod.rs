//! A listing for people, in smali's spelling, with offsets in place of labels and every register as `vN`.
//!
//! Nothing need be verified first. What cannot be read becomes a `# error:` line, and the listing goes on.
//! No control character of the file's reaches the output.

mod operands;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::{
    AccessFlags, ClassData, ClassDef, CodeItem, DebugEvent, Dex, DexPc, EncodedMethod, Op, Payload,
    Result, TryItem,
};
use operands::{instruction, offset, payload, quoted, value};

const CLASS_FLAGS: AccessFlags = AccessFlags::from_bits_retain(0x761f);
const FIELD_FLAGS: AccessFlags = AccessFlags::from_bits_retain(0x50df);
const METHOD_FLAGS: AccessFlags = AccessFlags::from_bits_retain(0x3_1dff);

/// Writes parts of one dex file.
pub struct Listing<'a, W> {
    dex: Dex<'a>,
    out: W,
}

impl<'a, W: Write> Listing<'a, W> {
    pub fn new(dex: Dex<'a>, out: W) -> Self {
        Listing { dex, out }
    }

    /// The class with all its members.
    pub fn class(&mut self, def: &ClassDef<'_>) -> io::Result<()> {
        let dex = self.dex;
        self.line(
            0,
            format_args!(
                ".class {}{}",
                keywords(def.access & CLASS_FLAGS),
                dex.descriptor(def.class)
            ),
        )?;
        if let Some(superclass) = def.superclass {
            self.line(0, format_args!(".super {}", dex.descriptor(superclass)))?;
        }
        for interface in def.interfaces.iter() {
            self.line(0, format_args!(".implements {}", dex.descriptor(interface)))?;
        }
        if let Some(source) = def.source_file {
            self.line(
                0,
                format_args!(".source {}", quoted(dex.string(source).utf16(), '"')),
            )?;
        }
        let data = self.or_report(0, dex.class_data_as_listed(def))?;
        self.fields(def, &data)?;
        self.line(0, "")?;
        data.methods().try_for_each(|method| self.method(method))
    }

    pub fn method(&mut self, method: &EncodedMethod) -> io::Result<()> {
        self.line(
            0,
            format_args!(".method {}", self.dex.smali_method(method.method)),
        )?;
        let access = keywords(method.access & METHOD_FLAGS)
            .replace("volatile", "bridge")
            .replace("transient", "varargs");
        if !access.is_empty() {
            self.line(1, format_args!(".access {}", access.trim_end()))?;
        }
        if let Some(code) = self.or_report(1, self.dex.code(method))? {
            self.line(
                1,
                format_args!(
                    ".registers {}  # the last {} hold the arguments",
                    code.registers, code.ins
                ),
            )?;
            self.instructions(&code)?;
            code.tries()
                .try_for_each(|item| self.handlers(&code, &item))?;
        }
        self.line(0, ".end method")?;
        self.line(0, "")
    }

    fn fields(&mut self, def: &ClassDef<'_>, data: &ClassData) -> io::Result<()> {
        let dex = self.dex;
        let values = self.or_report(0, dex.static_values_as_listed(def))?;
        let mut values = values.iter().take(data.static_fields.len());
        for field in data.fields() {
            let id = dex.field_id(field.field);
            let initial = values
                .next()
                .map(|initial| format!(" = {}", value(&dex, initial)))
                .unwrap_or_default();
            let access = keywords(field.access & FIELD_FLAGS);
            self.line(
                0,
                format_args!(
                    ".field {access}{}:{}{initial}",
                    dex.string(id.name),
                    dex.descriptor(id.ty)
                ),
            )?;
        }
        Ok(())
    }

    fn instructions(&mut self, code: &CodeItem<'_>) -> io::Result<()> {
        let dex = self.dex;
        let lines = self.or_report(1, source_lines(&dex, code))?;
        let switches = switches_by_payload(code);
        let mut pc = 0;
        while pc < code.bytecode.len() {
            if let Some(line) = lines.get(&pc) {
                self.line(1, format_args!(".line {line}"))?;
            }
            let (text, units) = match (code.bytecode.payload(pc), code.bytecode.decode(pc)) {
                (Ok(Some(table)), _) => (
                    payload(&table, switches.get(&pc).copied()).to_string(),
                    Payload::units(&table),
                ),
                (Ok(None), Ok(decoded)) => {
                    (instruction(&dex, pc, &decoded).to_string(), decoded.units())
                }
                // Junk is often dead code between real instructions, so try again at the next code unit.
                (Err(error), _) | (_, Err(error)) => (format!("# error: {error}"), 1),
            };
            self.line(1, format_args!("{}: {text}", offset(pc)))?;
            pc += units;
        }
        Ok(())
    }

    fn handlers(&mut self, code: &CodeItem<'_>, item: &TryItem) -> io::Result<()> {
        for handler in self.or_report(1, code.handlers(item))? {
            let caught = match handler.catch_type {
                Some(ty) => format!(".catch {}", self.dex.descriptor(ty)),
                None => ".catchall".to_owned(),
            };
            let (start, end, target) =
                (offset(item.start), offset(item.end), offset(handler.target));
            self.line(1, format_args!("{caught} {{{start} .. {end}}} {target}"))?;
        }
        Ok(())
    }

    fn or_report<T: Default>(&mut self, depth: usize, part: Result<T>) -> io::Result<T> {
        part.or_else(|error| {
            self.line(depth, format_args!("# error: {error}"))
                .map(|()| T::default())
        })
    }

    fn line(&mut self, depth: usize, text: impl Display) -> io::Result<()> {
        writeln!(
            self.out,
            "{:1$}{2}",
            "",
            depth * 4,
            printable(&text.to_string())
        )
    }
}

/// `text` with Java's escapes for its control characters, so that it stays one line and cannot drive a terminal.
pub fn printable(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        let mut rest = text;
        while let Some((at, control)) = rest.char_indices().find(|(_, c)| c.is_control()) {
            write!(out, "{}\\u{:04x}", &rest[..at], u32::from(control))?;
            rest = &rest[at + control.len_utf8()..];
        }
        out.write_str(rest)
    })
}

/// Each with a space after it. The two bits that fields and methods share get their names as in fields.
fn keywords(access: AccessFlags) -> String {
    access
        .iter_names()
        .map(|(name, _)| name.to_lowercase().replace('_', "-") + " ")
        .collect()
}

fn source_lines(dex: &Dex<'_>, code: &CodeItem<'_>) -> Result<BTreeMap<DexPc, u32>> {
    let mut lines = BTreeMap::new();
    for event in dex.debug_events(code)? {
        if let (pc, DebugEvent::Line(line)) = event? {
            lines.insert(pc, line);
        }
    }
    Ok(lines)
}

/// A payload's targets count from the switch that uses it.
fn switches_by_payload(code: &CodeItem<'_>) -> BTreeMap<DexPc, DexPc> {
    let switches = code
        .instructions()
        .flatten()
        .filter(|(_, it)| matches!(it.op(), Op::PackedSwitch | Op::SparseSwitch));
    switches
        .map(|(pc, switch)| (switch.target(pc), pc))
        .collect()
}
