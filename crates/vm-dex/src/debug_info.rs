//! Reads debug information: line numbers, and the names of parameters and local variables.
//!
//! A method's debug information holds its first line number, the names of its parameters, and then
//! a program for a small state machine, like a DWARF line table. The machine's state is a pc (a
//! position in the method's code, in 16-bit code units) and a line number. Its opcodes, which are
//! unrelated to Dalvik's, change the state or emit an event at the current pc.
//!
//! Most of a program consists of *special opcodes*, each of which advances both the pc and the
//! line, and emits a [`DebugEvent::Line`], in one byte:
//!
//! ```text
//! step  = opcode - FIRST_SPECIAL           for example, 0x2d gives a step of 35
//! pc   += step / LINE_RANGE                2 code units further
//! line += LINE_BASE + step % LINE_RANGE    1 line further
//! ```

use crate::cursor::Cursor;
use crate::{CodeItem, Dex, DexPc, Result, StringIdx, TypeIdx};

// The opcodes of the state machine.
pub(crate) const END_SEQUENCE: u8 = 0x00;
pub(crate) const ADVANCE_PC: u8 = 0x01;
pub(crate) const ADVANCE_LINE: u8 = 0x02;
pub(crate) const START_LOCAL: u8 = 0x03;
pub(crate) const START_LOCAL_EXTENDED: u8 = 0x04;
pub(crate) const END_LOCAL: u8 = 0x05;
pub(crate) const RESTART_LOCAL: u8 = 0x06;
const PROLOGUE_END: u8 = 0x07;
const EPILOGUE_BEGIN: u8 = 0x08;
pub(crate) const SET_FILE: u8 = 0x09;
/// The lowest special opcode. Every byte from this one up is special.
pub(crate) const FIRST_SPECIAL: u8 = 0x0a;
/// The smallest change of line that a special opcode can express.
pub(crate) const LINE_BASE: i32 = -4;
/// The number of different changes of line that special opcodes can express.
pub(crate) const LINE_RANGE: i32 = 15;

/// A fact that the debug information states about one pc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugEvent {
    /// The code for this source line starts here.
    Line(u32),
    /// A register holds a local variable from here on.
    StartLocal {
        register: u32,
        name: Option<StringIdx>,
        ty: Option<TypeIdx>,
        /// The variable's generic type, if it has one.
        signature: Option<StringIdx>,
    },
    /// A register no longer holds its variable.
    EndLocal { register: u32 },
    /// A register again holds the variable that it last held.
    RestartLocal { register: u32 },
    /// The method's prologue ends here, which makes this the place for a breakpoint on entry.
    PrologueEnd,
    /// The method's epilogue begins here, which makes this the place for a breakpoint on exit.
    EpilogueBegin,
    /// The lines that follow belong to another source file.
    SourceFile(Option<StringIdx>),
}

/// An iterator over a method's debug events, in the order of their pcs. It ends after the first
/// error.
#[derive(Clone, Debug)]
pub struct DebugEvents<'a> {
    /// The rest of the program, or `None` once the iterator has ended.
    cursor: Option<Cursor<'a>>,
    pc: DexPc,
    line: u32,
}

impl<'a> Dex<'a> {
    /// Returns the name of each parameter other than `this`. The result is empty if the method has
    /// no debug information.
    pub fn parameter_names(&self, code: &CodeItem<'_>) -> Result<Vec<Option<StringIdx>>> {
        if code.debug_info_offset == 0 {
            return Ok(Vec::new());
        }
        let mut cursor = self.cursor(code.debug_info_offset, "the debug information");
        let _first_line = cursor.uleb()?;
        let count = cursor.uleb()?;
        cursor.repeat(count, optional_string)
    }

    /// Returns a method's debug events. There are none if it has no debug information.
    pub fn debug_events(&self, code: &CodeItem<'_>) -> Result<DebugEvents<'a>> {
        if code.debug_info_offset == 0 {
            return Ok(DebugEvents {
                cursor: None,
                pc: 0,
                line: 0,
            });
        }
        let mut cursor = self.cursor(code.debug_info_offset, "the debug information");
        let line = cursor.uleb()?;
        for _parameter in 0..cursor.uleb()? {
            cursor.uleb()?;
        }
        Ok(DebugEvents {
            cursor: Some(cursor),
            pc: 0,
            line,
        })
    }

    /// Returns the source line of the instruction at `pc`, or `None` if the method has no lines.
    ///
    /// Android's compiler D8 may record lines only for instructions that can throw, so code before
    /// the first recorded line is counted as part of that line.
    pub fn line_at(&self, code: &CodeItem<'_>, pc: DexPc) -> Option<u32> {
        let mut found = None;
        for (start, event) in self.debug_events(code).ok()?.map_while(Result::ok) {
            if let DebugEvent::Line(line) = event {
                if start > pc && found.is_some() {
                    break;
                }
                found = Some(line);
            }
        }
        found
    }
}

/// Reads the index of a string that may be absent.
fn optional_string(cursor: &mut Cursor<'_>) -> Result<Option<StringIdx>> {
    Ok(cursor.optional_index()?.map(StringIdx))
}

impl DebugEvents<'_> {
    /// Runs the state machine until it emits an event. Returns `None` at the end of the program.
    fn advance(&mut self) -> Result<Option<DebugEvent>> {
        let Some(cursor) = &mut self.cursor else {
            return Ok(None);
        };
        loop {
            let event = match cursor.u8()? {
                END_SEQUENCE => return Ok(None),
                ADVANCE_PC => {
                    self.pc = self.pc.saturating_add(cursor.uleb()?);
                    continue;
                }
                ADVANCE_LINE => {
                    self.line = self.line.wrapping_add_signed(cursor.sleb()?);
                    continue;
                }
                opcode @ (START_LOCAL | START_LOCAL_EXTENDED) => DebugEvent::StartLocal {
                    register: cursor.uleb()?,
                    name: optional_string(cursor)?,
                    ty: cursor.optional_index()?.map(TypeIdx),
                    signature: if opcode == START_LOCAL_EXTENDED {
                        optional_string(cursor)?
                    } else {
                        None
                    },
                },
                END_LOCAL => DebugEvent::EndLocal {
                    register: cursor.uleb()?,
                },
                RESTART_LOCAL => DebugEvent::RestartLocal {
                    register: cursor.uleb()?,
                },
                PROLOGUE_END => DebugEvent::PrologueEnd,
                EPILOGUE_BEGIN => DebugEvent::EpilogueBegin,
                SET_FILE => DebugEvent::SourceFile(optional_string(cursor)?),
                special @ FIRST_SPECIAL.. => {
                    let step = i32::from(special - FIRST_SPECIAL);
                    self.pc = self.pc.saturating_add((step / LINE_RANGE) as u32);
                    self.line = self.line.wrapping_add_signed(LINE_BASE + step % LINE_RANGE);
                    DebugEvent::Line(self.line)
                }
            };
            return Ok(Some(event));
        }
    }
}

impl Iterator for DebugEvents<'_> {
    type Item = Result<(DexPc, DebugEvent)>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.advance().transpose() {
            Some(Ok(event)) => Some(Ok((self.pc, event))),
            Some(Err(error)) => {
                self.cursor = None;
                Some(Err(error))
            }
            None => {
                self.cursor = None;
                None
            }
        }
    }
}
