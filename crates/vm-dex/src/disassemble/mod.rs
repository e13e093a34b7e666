//! The disassembler, which prints classes and methods for people to read.
//!
//! The listing follows smali, the usual assembly language for dex, except that it shows offsets in
//! place of labels and calls every register `vN`:
//!
//! ```text
//! .method LMain;->twice(I)I
//!     .access static
//!     .registers 2  # the last 1 hold the arguments
//!     0x0000: add-int v0, v1, v1
//!     0x0002: return v0
//! .end method
//! ```
//!
//! The file need not have been verified. A part that cannot be read becomes a `# error:` line, and
//! the listing continues. Control characters from the file are always escaped.

mod operands;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::{
    AccessFlags, ClassData, ClassDef, CodeItem, DebugEvent, Dex, DexPc, EncodedMethod, Op, Payload,
    Result, TryItem,
};
use operands::{instruction, offset, payload, quoted, value};

/// The access flags that classes, fields and methods can all have.
const COMMON_FLAGS: AccessFlags = AccessFlags::PUBLIC
    .union(AccessFlags::PRIVATE)
    .union(AccessFlags::PROTECTED)
    .union(AccessFlags::STATIC)
    .union(AccessFlags::FINAL)
    .union(AccessFlags::SYNTHETIC);
/// The access flags that have a meaning for a class.
const CLASS_FLAGS: AccessFlags = COMMON_FLAGS
    .union(AccessFlags::INTERFACE)
    .union(AccessFlags::ABSTRACT)
    .union(AccessFlags::ANNOTATION)
    .union(AccessFlags::ENUM);
/// The access flags that have a meaning for a field.
const FIELD_FLAGS: AccessFlags = COMMON_FLAGS
    .union(AccessFlags::VOLATILE)
    .union(AccessFlags::TRANSIENT)
    .union(AccessFlags::ENUM);
/// The access flags that have a meaning for a method.
const METHOD_FLAGS: AccessFlags = COMMON_FLAGS
    .union(AccessFlags::SYNCHRONIZED)
    .union(AccessFlags::BRIDGE)
    .union(AccessFlags::VARARGS)
    .union(AccessFlags::NATIVE)
    .union(AccessFlags::ABSTRACT)
    .union(AccessFlags::STRICT)
    .union(AccessFlags::CONSTRUCTOR)
    .union(AccessFlags::DECLARED_SYNCHRONIZED);

/// The number of spaces for each level of indentation.
const INDENT_WIDTH: usize = 4;

/// Prints classes and methods of one dex file to `out`.
pub struct Listing<'a, W> {
    dex: Dex<'a>,
    out: W,
}

impl<'a, W: Write> Listing<'a, W> {
    pub fn new(dex: Dex<'a>, out: W) -> Self {
        Listing { dex, out }
    }

    /// Prints a class with all its members.
    pub fn class(&mut self, def: &ClassDef<'_>) -> io::Result<()> {
        let dex = self.dex;
        let access = keywords(def.access & CLASS_FLAGS);
        let name = dex.descriptor(def.class);
        self.line(0, format_args!(".class {access}{name}"))?;
        if let Some(superclass) = def.superclass {
            self.line(0, format_args!(".super {}", dex.descriptor(superclass)))?;
        }
        for interface in def.interfaces.iter() {
            self.line(0, format_args!(".implements {}", dex.descriptor(interface)))?;
        }
        if let Some(source) = def.source_file {
            let source = quoted(dex.string(source).utf16(), '"');
            self.line(0, format_args!(".source {source}"))?;
        }

        let data = self.or_report(0, dex.class_data_as_listed(def))?;
        self.fields(def, &data)?;
        self.line(0, "")?;
        for method in data.methods() {
            self.method(method)?;
        }
        Ok(())
    }

    /// Prints a method with its code and its exception handlers.
    pub fn method(&mut self, method: &EncodedMethod) -> io::Result<()> {
        self.line(
            0,
            format_args!(".method {}", self.dex.smali_method(method.method)),
        )?;

        // `keywords` prints the bits 0x40 and 0x80 as `volatile` and `transient`. On a method they
        // mean `bridge` and `varargs`.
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
            for item in code.tries() {
                self.handlers(&code, &item)?;
            }
        }
        self.line(0, ".end method")?;
        self.line(0, "")
    }

    /// Prints a class's fields, with the initial values of those that have one.
    fn fields(&mut self, def: &ClassDef<'_>, data: &ClassData) -> io::Result<()> {
        let dex = self.dex;
        let values = self.or_report(0, dex.static_values_as_listed(def))?;
        // Value number N belongs to static field number N, and there may be fewer values than
        // static fields. `data.fields()` lists the static fields first, so the two lists line up.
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

    /// Prints a method's instructions with their source lines, and its payloads (the tables of
    /// switch cases and array elements that lie among the instructions).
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
                // Undecodable units are often dead code between real instructions, so the listing
                // resumes at the next code unit.
                (Err(error), _) | (_, Err(error)) => (format!("# error: {error}"), 1),
            };
            self.line(1, format_args!("{}: {text}", offset(pc)))?;
            pc += units;
        }
        Ok(())
    }

    /// Prints a line for each handler of a try range.
    fn handlers(&mut self, code: &CodeItem<'_>, item: &TryItem) -> io::Result<()> {
        for handler in self.or_report(1, code.handlers(item))? {
            let caught = match handler.catch_type {
                Some(ty) => format!(".catch {}", self.dex.descriptor(ty)),
                None => ".catchall".to_owned(),
            };
            let start = offset(item.start);
            let end = offset(item.end);
            let target = offset(handler.target);
            self.line(1, format_args!("{caught} {{{start} .. {end}}} {target}"))?;
        }
        Ok(())
    }

    /// Returns `part` if it could be read. Otherwise prints the error, and returns an empty value
    /// so that the listing can continue.
    fn or_report<T: Default>(&mut self, depth: usize, part: Result<T>) -> io::Result<T> {
        match part {
            Ok(part) => Ok(part),
            Err(error) => {
                self.line(depth, format_args!("# error: {error}"))?;
                Ok(T::default())
            }
        }
    }

    /// Prints one line, indented by `depth` levels and with its control characters escaped.
    fn line(&mut self, depth: usize, text: impl Display) -> io::Result<()> {
        let indent = depth * INDENT_WIDTH;
        let text = text.to_string();
        writeln!(self.out, "{:indent$}{}", "", printable(&text))
    }
}

/// Formats `text` with Java's `\uXXXX` escapes in place of its control characters, so that it stays
/// on one line and cannot send commands to a terminal.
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

/// Returns the keyword of each flag, with a space after each. The bits 0x40 and 0x80 always give
/// `volatile` and `transient`, although they mean something else on a method.
fn keywords(access: AccessFlags) -> String {
    access
        .iter_names()
        .map(|(name, _)| name.to_lowercase().replace('_', "-") + " ")
        .collect()
}

/// Returns the source line that starts at each pc.
fn source_lines(dex: &Dex<'_>, code: &CodeItem<'_>) -> Result<BTreeMap<DexPc, u32>> {
    let mut lines = BTreeMap::new();
    for event in dex.debug_events(code)? {
        if let (pc, DebugEvent::Line(line)) = event? {
            lines.insert(pc, line);
        }
    }
    Ok(lines)
}

/// Maps the pc of each switch payload to the pc of the switch that uses it. The listing needs this
/// because a payload's branch offsets count from the switch.
fn switches_by_payload(code: &CodeItem<'_>) -> BTreeMap<DexPc, DexPc> {
    let mut switches = BTreeMap::new();
    for (pc, decoded) in code.instructions().flatten() {
        if matches!(decoded.op(), Op::PackedSwitch | Op::SparseSwitch) {
            switches.insert(decoded.target(pc), pc);
        }
    }
    switches
}
