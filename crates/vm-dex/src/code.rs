//! A method's code item: its registers, instructions and exception handlers.

use crate::cursor::{Cursor, u16_at, u32_at};
use crate::{Bytecode, Dex, DexPc, EncodedMethod, Instructions, Result, TypeIdx};

/// It lies inside the file; whether what it says is sensible is for the verifier to find.
#[derive(Clone, Copy, Debug)]
pub struct CodeItem<'a> {
    pub registers: u16,
    /// The arguments arrive in the last `ins` registers.
    pub ins: u16,
    /// The most argument registers that one invoke passes; some assemblers leave out the custom and polymorphic ones.
    pub outs: u16,
    pub bytecode: Bytecode<'a>,
    pub(crate) debug_info_offset: u32,
    tries: &'a [[u8; 8]],
    data: &'a [u8],
    handlers_offset: usize,
}

/// A range of code and the handlers that guard it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TryItem {
    pub start: DexPc,
    /// Exclusive.
    pub end: DexPc,
    /// Tries with the same offset share their handlers.
    pub handlers_offset: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// `None` catches everything, and comes last.
    pub catch_type: Option<TypeIdx>,
    pub target: DexPc,
}

impl<'a> Dex<'a> {
    /// `None` for an abstract or native method.
    pub fn code(&self, method: &EncodedMethod) -> Result<Option<CodeItem<'a>>> {
        (method.code_offset != 0)
            .then(|| self.code_at(method.code_offset))
            .transpose()
    }

    pub fn code_at(&self, offset: u32) -> Result<CodeItem<'a>> {
        let mut cursor = self.cursor(offset, "the code");
        let header = cursor.bytes(16)?;
        let (try_count, unit_count) = (u16_at(header, 6), u32_at(header, 12));
        let bytecode = Bytecode {
            units: cursor.table(unit_count)?,
        };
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

    /// In verified code they are in order, and do not overlap.
    pub fn tries(&self) -> impl ExactSizeIterator<Item = TryItem> + Clone + use<'a> {
        self.tries.iter().map(read_try)
    }

    /// The try that covers `pc`.
    pub fn try_at(&self, pc: DexPc) -> Option<TryItem> {
        let after = self.tries.partition_point(|row| read_try(row).start <= pc);
        self.tries[..after]
            .last()
            .map(read_try)
            .filter(|item| pc < item.end)
    }

    /// In the order in which they are tried.
    pub fn handlers(&self, item: &TryItem) -> Result<Vec<Handler>> {
        let offset = self.handlers_offset + usize::from(item.handlers_offset);
        let mut cursor = Cursor::new(self.data, offset, "a list of handlers");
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

pub(crate) fn read_try(row: &[u8; 8]) -> TryItem {
    let start = u32_at(row, 0);
    TryItem {
        start,
        end: start.saturating_add(u16_at(row, 4).into()),
        handlers_offset: u16_at(row, 6),
    }
}
