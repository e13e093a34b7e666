//! The tables that lie among instructions: switch cases and array contents.

use crate::error::{CodeError, CodeProblem};
use crate::{Bytecode, DexPc};

/// The first code unit of each kind of payload.
pub const PACKED_SWITCH_SIGNATURE: u16 = 0x0100;
pub const SPARSE_SWITCH_SIGNATURE: u16 = 0x0200;
pub const ARRAY_DATA_SIGNATURE: u16 = 0x0300;

#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    Switch(Switch<'a>),
    ArrayData(ArrayData<'a>),
}

impl Payload<'_> {
    /// The length in code units.
    pub fn units(&self) -> u32 {
        (match self {
            Payload::Switch(Switch {
                keys: Keys::From(_),
                offsets,
            }) => 4 + 2 * offsets.len(),
            Payload::Switch(Switch {
                keys: Keys::Listed(_),
                offsets,
            }) => 2 + 4 * offsets.len(),
            Payload::ArrayData(data) => 4 + data.bytes.len().div_ceil(2),
        }) as u32
    }
}

/// The cases of a packed or a sparse switch.
#[derive(Clone, Copy, Debug)]
pub struct Switch<'a> {
    keys: Keys<'a>,
    offsets: &'a [[u8; 4]],
}

#[derive(Clone, Copy, Debug)]
enum Keys<'a> {
    From(i32),
    Listed(&'a [[u8; 4]]),
}

impl<'a> Switch<'a> {
    pub fn len(self) -> usize {
        self.offsets.len()
    }

    pub fn is_empty(self) -> bool {
        self.offsets.is_empty()
    }

    /// The lowest key of a packed switch; `None` for a sparse one.
    pub fn first_key(self) -> Option<i32> {
        match self.keys {
            Keys::From(first) => Some(first),
            Keys::Listed(_) => None,
        }
    }

    /// Each key with its branch offset, which counts from the switch instruction and not from the payload.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, i32)> + Clone + 'a {
        self.offsets.iter().enumerate().map(move |(n, &offset)| {
            let key = match self.keys {
                Keys::From(first) => first.wrapping_add(n as i32),
                Keys::Listed(keys) => i32::from_le_bytes(keys[n]),
            };
            (key, i32::from_le_bytes(offset))
        })
    }
}

/// The elements of a `fill-array-data`.
#[derive(Clone, Copy, Debug)]
pub struct ArrayData<'a> {
    /// Bytes in one element.
    pub width: u16,
    pub count: u32,
    /// `width * count` bytes, each element little-endian.
    pub bytes: &'a [u8],
}

impl<'a> Bytecode<'a> {
    /// The payload that starts at `pc`, if one does.
    #[inline]
    pub fn payload(self, pc: DexPc) -> Result<Option<Payload<'a>>, CodeError> {
        match self.unit(pc) {
            Some(
                signature @ (PACKED_SWITCH_SIGNATURE
                | SPARSE_SWITCH_SIGNATURE
                | ARRAY_DATA_SIGNATURE),
            ) => {
                let payload = read_payload(signature, self.units[pc as usize + 1..].as_flattened());
                payload.map(Some).ok_or(CodeError {
                    pc,
                    problem: CodeProblem::TruncatedPayload,
                })
            }
            _ => Ok(None),
        }
    }

    /// The switch payload, packed or sparse, at `pc`: the instruction's `target`.
    pub fn switch(self, pc: DexPc) -> Result<Switch<'a>, CodeError> {
        match self.payload(pc)? {
            Some(Payload::Switch(switch)) => Ok(switch),
            _ => Err(CodeError {
                pc,
                problem: CodeProblem::WrongPayload,
            }),
        }
    }

    /// The array payload at `pc`: the instruction's `target`.
    pub fn array_data(self, pc: DexPc) -> Result<ArrayData<'a>, CodeError> {
        match self.payload(pc)? {
            Some(Payload::ArrayData(data)) => Ok(data),
            _ => Err(CodeError {
                pc,
                problem: CodeProblem::WrongPayload,
            }),
        }
    }
}

fn read_payload(signature: u16, bytes: &[u8]) -> Option<Payload<'_>> {
    let (&size, rest) = bytes.split_first_chunk()?;
    let size = u16::from_le_bytes(size);
    let words = rest.as_chunks::<4>().0;
    Some(match signature {
        PACKED_SWITCH_SIGNATURE => {
            let (&first, offsets) = words.split_first()?;
            let keys = Keys::From(i32::from_le_bytes(first));
            Payload::Switch(Switch {
                keys,
                offsets: offsets.get(..size.into())?,
            })
        }
        SPARSE_SWITCH_SIGNATURE => {
            let (keys, offsets) = words.split_at_checked(size.into())?;
            Payload::Switch(Switch {
                keys: Keys::Listed(keys),
                offsets: offsets.get(..size.into())?,
            })
        }
        _ => {
            let (&count, elements) = rest.split_first_chunk()?;
            let count = u32::from_le_bytes(count);
            let bytes = elements.get(..usize::from(size).checked_mul(count as usize)?)?;
            Payload::ArrayData(ArrayData {
                width: size,
                count,
                bytes,
            })
        }
    })
}
