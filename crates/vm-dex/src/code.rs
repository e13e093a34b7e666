//! Reads a method's code item: its frame size, instructions and exception handlers.
//!
//! ```text
//! u16 registers, u16 ins, u16 outs, u16 number of try ranges
//! u32 offset of the debug information
//! u32 length of the instructions, in 16-bit code units
//! instructions
//! try ranges     each: u32 start, u16 length, u16 offset of its list of handlers
//! handler lists  each: count, (type, address) ..., and perhaps the address of a catch-all
//! ```
//!
//! *Ins* is the number of registers that hold the method's own arguments. *Outs* is the largest
//! number of registers that the method passes to a call. A *try range* is a span of instructions
//! whose exceptions go to one list of handlers. The try ranges and handler lists are present only
//! if there is at least one range, and then start at a multiple of four bytes.

use crate::cursor::{Cursor, u16_at, u32_at};
use crate::{Bytecode, Dex, DexPc, EncodedMethod, Instructions, Result, TypeIdx};

/// The size in bytes of the fields that come before the instructions.
pub(crate) const CODE_HEADER_SIZE: usize = 16;

/// The code of one method.
///
/// [`Dex::code_at`] checks only that the header, instructions and try ranges lie inside the file.
/// Whether they make sense is left to [`Dex::validate`] and the bytecode verifier.
#[derive(Clone, Copy, Debug)]
pub struct CodeItem<'a> {
    /// The number of registers in the method's frame.
    pub registers: u16,
    /// The number of registers that hold the arguments, which arrive in the frame's last registers.
    pub ins: u16,
    /// The largest number of argument registers that any invoke in the method passes. Some
    /// assemblers do not count `invoke-custom` and `invoke-polymorphic`, so this number may be too
    /// small.
    pub outs: u16,
    pub bytecode: Bytecode<'a>,
    pub(crate) debug_info_offset: u32,
    /// The undecoded rows of the table of try ranges.
    tries: &'a [[u8; 8]],
    /// The whole file.
    data: &'a [u8],
    /// The offset in `data` from which [`TryItem::handlers_offset`] counts.
    handlers_offset: usize,
}

/// A range of code and the handlers that guard it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TryItem {
    pub start: DexPc,
    /// The pc, or position in code units, just after the range.
    pub end: DexPc,
    /// The offset of the range's list of handlers. Ranges with the same offset share one list.
    pub handlers_offset: u16,
}

/// One `catch` clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// The class of exceptions to catch. `None` is a catch-all, which comes last in its list.
    pub catch_type: Option<TypeIdx>,
    /// The pc of the handler's first instruction.
    pub target: DexPc,
}

impl<'a> Dex<'a> {
    /// Reads a method's code. Returns `None` for an abstract or native method.
    pub fn code(&self, method: &EncodedMethod) -> Result<Option<CodeItem<'a>>> {
        if method.code_offset == 0 {
            return Ok(None);
        }
        self.code_at(method.code_offset).map(Some)
    }

    /// Reads the code item at `offset` in the file.
    pub fn code_at(&self, offset: u32) -> Result<CodeItem<'a>> {
        let mut cursor = self.cursor(offset, "the code");
        let header = cursor.bytes(CODE_HEADER_SIZE)?;
        let try_count = u16_at(header, 6);
        let unit_count = u32_at(header, 12);
        let bytecode = Bytecode {
            units: cursor.table(unit_count)?,
        };

        // Skip the padding that aligns the try ranges.
        if try_count != 0 && unit_count % 2 == 1 {
            cursor.bytes(2)?;
        }
        Ok(CodeItem {
            registers: u16_at(header, 0),
            ins: u16_at(header, 2),
            outs: u16_at(header, 4),
            bytecode,
            debug_info_offset: u32_at(header, 8),
            tries: cursor.table(try_count.into())?,
            data: self.data,
            handlers_offset: self.data.len() - cursor.rest.len(),
        })
    }
}

impl<'a> CodeItem<'a> {
    pub fn instructions(&self) -> Instructions<'a> {
        self.bytecode.instructions()
    }

    /// Returns the try ranges. In verified code they are in order and do not overlap.
    pub fn tries(&self) -> impl ExactSizeIterator<Item = TryItem> + Clone + use<'a> {
        self.tries.iter().map(read_try)
    }

    /// Returns the try range that covers `pc`, if there is one.
    pub fn try_at(&self, pc: DexPc) -> Option<TryItem> {
        let after = self.tries.partition_point(|row| read_try(row).start <= pc);
        self.tries[..after]
            .last()
            .map(read_try)
            .filter(|item| pc < item.end)
    }

    /// Returns the handlers of a try range, in the order in which an exception is matched against
    /// them.
    pub fn handlers(&self, item: &TryItem) -> Result<Vec<Handler>> {
        let offset = self.handlers_offset + usize::from(item.handlers_offset);
        let mut cursor = Cursor::new(self.data, offset, "a list of handlers");

        // The absolute value of `size` is the number of handlers that name an exception class. If
        // `size` is zero or negative, a catch-all follows them.
        let size = cursor.sleb()?;
        let mut handlers = cursor.repeat(size.unsigned_abs(), |cursor| {
            Ok(Handler {
                catch_type: Some(TypeIdx(cursor.uleb()?)),
                target: cursor.uleb()?,
            })
        })?;
        if size <= 0 {
            handlers.push(Handler {
                catch_type: None,
                target: cursor.uleb()?,
            });
        }
        Ok(handlers)
    }
}

/// Decodes one row of the table of try ranges.
pub(crate) fn read_try(row: &[u8; 8]) -> TryItem {
    let start = u32_at(row, 0);
    TryItem {
        start,
        end: start.saturating_add(u16_at(row, 4).into()),
        handlers_offset: u16_at(row, 6),
    }
}
