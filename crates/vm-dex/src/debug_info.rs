//! Line numbers, and the names of parameters and local variables.

use crate::cursor::Cursor;
use crate::{CodeItem, Dex, DexPc, Result, StringIdx, TypeIdx};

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
/// An opcode from here up advances both the pc and the line.
pub(crate) const FIRST_SPECIAL: u8 = 0x0a;
pub(crate) const LINE_BASE: i32 = -4;
pub(crate) const LINE_RANGE: i32 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugEvent {
    Line(u32),
    StartLocal {
        register: u32,
        name: Option<StringIdx>,
        ty: Option<TypeIdx>,
        signature: Option<StringIdx>,
    },
    EndLocal {
        register: u32,
    },
    RestartLocal {
        register: u32,
    },
    PrologueEnd,
    EpilogueBegin,
    SourceFile(Option<StringIdx>),
}

/// A method's debug events, in the order of their pcs. It ends after the first error.
#[derive(Clone, Debug)]
pub struct DebugEvents<'a> {
    /// `None` at the end.
    cursor: Option<Cursor<'a>>,
    pc: DexPc,
    line: u32,
}

impl<'a> Dex<'a> {
    /// One for each parameter, without `this`. Empty if the method has no debug information.
    pub fn parameter_names(&self, code: &CodeItem<'_>) -> Result<Vec<Option<StringIdx>>> {
        if code.debug_info_offset == 0 {
            return Ok(Vec::new());
        }
        let mut cursor = self.cursor(code.debug_info_offset, "the debug information");
        let (_line, count) = (cursor.uleb()?, cursor.uleb()?);
        cursor.repeat(count, optional_string)
    }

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

    /// The source line of the instruction at `pc`, if the file tells any. D8 gives lines only to what can throw, so
    /// what comes before that counts as part of the first line.
    pub fn line_at(&self, code: &CodeItem<'_>, pc: DexPc) -> Option<u32> {
        let mut lines = self
            .debug_events(code)
            .ok()?
            .map_while(Result::ok)
            .filter_map(|(at, event)| match event {
                DebugEvent::Line(line) => Some((at, line)),
                _ => None,
            });
        let first = lines.next()?;
        Some(
            lines
                .take_while(|&(at, _)| at <= pc)
                .last()
                .unwrap_or(first)
                .1,
        )
    }
}

fn optional_string(cursor: &mut Cursor<'_>) -> Result<Option<StringIdx>> {
    Ok(cursor.optional_index()?.map(StringIdx))
}

impl DebugEvents<'_> {
    fn advance(&mut self) -> Result<Option<DebugEvent>> {
        let Some(cursor) = &mut self.cursor else {
            return Ok(None);
        };
        loop {
            return Ok(Some(match cursor.u8()? {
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
            }));
        }
    }
}

impl Iterator for DebugEvents<'_> {
    type Item = Result<(DexPc, DebugEvent)>;

    fn next(&mut self) -> Option<Self::Item> {
        let event = self.advance();
        if !matches!(event, Ok(Some(_))) {
            self.cursor = None;
        }
        event
            .map(|event| event.map(|event| (self.pc, event)))
            .transpose()
    }
}
