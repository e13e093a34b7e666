//! A read-only hash table that is searched directly in the bytes embedded in the executable, so
//! that start-up does not have to build it. The build script includes this file too, to write the
//! tables.
//!
//! The table uses open addressing with linear probing: a key whose slot is taken uses the next free
//! slot. It consists of these parts, in which every number is a little-endian `u32`:
//!
//! - The number of slots, which is a power of two.
//! - The slots. Each holds the byte offset of a record from the start of the table, or 0 if the
//!   slot is empty.
//! - The records, in the order in which they were passed to [`write()`]. Each holds two values, the
//!   length of the key, and the bytes of the key.

/// The two numbers that a key maps to. Their meaning depends on the table.
pub type Values = [u32; 2];

/// The size of each number in a table.
const WORD: usize = size_of::<u32>();

// The parameters of the 32-bit FNV-1a hash.
const FNV_OFFSET_BASIS: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;

/// A view of the bytes of a table that [`write()`] made.
#[derive(Clone, Copy)]
pub struct Table<'a>(pub &'a [u8]);

impl<'a> Table<'a> {
    /// Returns the values of `key`, or `None` if the table does not have it.
    pub fn get(self, key: &[u8]) -> Option<Values> {
        for slot in probe(key, self.slot_count()) {
            let offset = self.word(slot);
            if offset == 0 {
                break;
            }
            let (record_key, values) = self.record(offset);
            if record_key == key {
                return Some(values);
            }
        }
        None
    }

    /// Iterates over the keys, in no particular order.
    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        let offsets = (1..=self.slot_count()).map(move |slot| self.word(slot * WORD));
        offsets
            .filter(|&offset| offset != 0)
            .map(move |offset| self.record(offset).0)
    }

    fn slot_count(self) -> usize {
        self.word(0)
    }

    /// Returns the key and the values of the record at this byte offset.
    fn record(self, offset: usize) -> (&'a [u8], Values) {
        let first = self.word(offset) as u32;
        let second = self.word(offset + WORD) as u32;
        let key_length = self.word(offset + 2 * WORD);
        let key = &self.0[offset + 3 * WORD..][..key_length];
        (key, [first, second])
    }

    /// Reads the number at this byte offset.
    fn word(self, offset: usize) -> usize {
        let bytes = self.0[offset..]
            .first_chunk()
            .expect("the offset is inside the table");
        u32::from_le_bytes(*bytes) as usize
    }
}

/// Builds a table from keys and their values.
#[allow(dead_code, reason = "only the build script writes tables")]
pub fn write(entries: &[(&[u8], Values)]) -> Vec<u8> {
    // The table is at most two thirds full, so that every search soon meets an empty slot.
    let slot_count = (entries.len() * 3 / 2 + 1).next_power_of_two();
    let mut bytes = (slot_count as u32).to_le_bytes().to_vec();
    bytes.resize((1 + slot_count) * WORD, 0);

    for &(key, [first, second]) in entries {
        let slot = probe(key, slot_count)
            .find(|&slot| Table(&bytes).word(slot) == 0)
            .expect("the probe is endless");
        let offset = bytes.len() as u32;
        bytes[slot..][..WORD].copy_from_slice(&offset.to_le_bytes());
        for number in [first, second, key.len() as u32] {
            bytes.extend(number.to_le_bytes());
        }
        bytes.extend_from_slice(key);
    }
    bytes
}

/// Iterates endlessly over the byte offsets of the slots in which `key` may be, in the order of the
/// search. The hash is FNV-1a, which gives the same result on every machine.
fn probe(key: &[u8], slot_count: usize) -> impl Iterator<Item = usize> {
    let mut hash = FNV_OFFSET_BASIS;
    for &byte in key {
        hash = (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME);
    }

    let mask = slot_count - 1;
    let first_slot = hash as usize & mask;
    // Masking makes the search wrap around from the last slot to the first. Adding 1 skips the
    // table's first word, which holds the number of slots.
    (first_slot..).map(move |slot| (1 + (slot & mask)) * WORD)
}
