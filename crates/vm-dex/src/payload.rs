//! Payloads: the tables of switch cases and array elements that are stored among the instructions.
//!
//! A switch or a `fill-array-data` holds only the distance to its payload. A payload is never
//! executed. Its first 16-bit code unit, the *signature*, tells its kind. The signature's low byte
//! is 0, which is the opcode of `nop`, and its high byte is not:
//!
//! ```text
//! packed switch   0x0100, u16 count, i32 first key, i32 branch offsets ...
//! sparse switch   0x0200, u16 count, i32 keys ..., i32 branch offsets ...
//! array data      0x0300, u16 element width, u32 count, elements ...
//! ```

/// The first code unit of a packed switch's payload, whose keys are consecutive.
pub const PACKED_SWITCH_SIGNATURE: u16 = 0x0100;
/// The first code unit of a sparse switch's payload, which lists its keys.
pub const SPARSE_SWITCH_SIGNATURE: u16 = 0x0200;
/// The first code unit of the payload of a `fill-array-data`.
pub const ARRAY_DATA_SIGNATURE: u16 = 0x0300;

/// A table that is stored among the instructions.
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    Switch(Switch<'a>),
    ArrayData(ArrayData<'a>),
}

impl Payload<'_> {
    /// Returns the length in code units, including the fields before the table.
    pub fn units(&self) -> u32 {
        // The signature and the other leading fields take 4 code units, or 2 in a sparse switch.
        // Each key and each branch offset takes 2.
        let units = match self {
            Payload::Switch(switch) => match switch.keys {
                Keys::From(_) => 4 + 2 * switch.len(),
                Keys::Listed(_) => 2 + 4 * switch.len(),
            },
            Payload::ArrayData(data) => 4 + data.bytes.len().div_ceil(2),
        };
        units as u32
    }
}

/// The cases of a packed or a sparse switch.
#[derive(Clone, Copy, Debug)]
pub struct Switch<'a> {
    keys: Keys<'a>,
    offsets: &'a [[u8; 4]],
}

/// The values that a switch has cases for.
#[derive(Clone, Copy, Debug)]
enum Keys<'a> {
    /// The keys of a packed switch count up from this one.
    From(i32),
    /// The keys of a sparse switch are listed one by one.
    Listed(&'a [[u8; 4]]),
}

impl<'a> Switch<'a> {
    pub fn len(self) -> usize {
        self.offsets.len()
    }

    pub fn is_empty(self) -> bool {
        self.offsets.is_empty()
    }

    /// Returns the lowest key of a packed switch, or `None` for a sparse switch.
    pub fn first_key(self) -> Option<i32> {
        match self.keys {
            Keys::From(first) => Some(first),
            Keys::Listed(_) => None,
        }
    }

    /// Returns each key with its branch offset. The offset counts from the switch instruction, not
    /// from the payload.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, i32)> + Clone + 'a {
        self.offsets
            .iter()
            .enumerate()
            .map(move |(position, &offset)| {
                let key = match self.keys {
                    Keys::From(first) => first.wrapping_add(position as i32),
                    Keys::Listed(keys) => i32::from_le_bytes(keys[position]),
                };
                (key, i32::from_le_bytes(offset))
            })
    }
}

/// The elements of a `fill-array-data`.
#[derive(Clone, Copy, Debug)]
pub struct ArrayData<'a> {
    /// The size of one element, in bytes.
    pub width: u16,
    pub count: u32,
    /// The elements, which are little-endian and take `width * count` bytes.
    pub bytes: &'a [u8],
}

/// Decodes a payload from the `bytes` that follow its signature. Returns `None` if they end too
/// soon.
pub(crate) fn read_payload(signature: u16, bytes: &[u8]) -> Option<Payload<'_>> {
    // `size` is the number of cases in a switch, or the width of an element in array data.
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
