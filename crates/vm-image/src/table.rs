//! A hash table that is searched where it lies, so that it costs nothing at start-up. The build script shares this file.
//!
//! All numbers are little-endian `u32`. First come the number of slots (a power of two) and the slots, each the offset
//! of a record or 0; collisions take the next free slot. The records follow in the order given: the two values, the
//! key's length, the key.

pub type Values = [u32; 2];

const WORD: usize = size_of::<u32>();

#[derive(Clone, Copy)]
pub struct Table<'a>(pub &'a [u8]);

impl<'a> Table<'a> {
    pub fn get(self, key: &[u8]) -> Option<Values> {
        let offsets = probe(key, self.word(0))
            .map(|slot| self.word(slot))
            .take_while(|&offset| offset != 0);
        offsets
            .map(|offset| self.record(offset))
            .find(|record| record.0 == key)
            .map(|record| record.1)
    }

    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        let offsets = (1..=self.word(0)).map(move |slot| self.word(slot * WORD));
        offsets
            .filter(|&offset| offset != 0)
            .map(move |offset| self.record(offset).0)
    }

    fn record(self, offset: usize) -> (&'a [u8], Values) {
        let [first, second, length] = [0, 1, 2].map(|index| self.word(offset + index * WORD));
        (
            &self.0[offset + 3 * WORD..][..length],
            [first as u32, second as u32],
        )
    }

    fn word(self, offset: usize) -> usize {
        u32::from_le_bytes(
            *self.0[offset..]
                .first_chunk()
                .expect("the offset is inside the table"),
        ) as usize
    }
}

#[allow(dead_code, reason = "only the build script writes tables")]
pub fn write(entries: &[(&[u8], Values)]) -> Vec<u8> {
    // At most two thirds full, so that every search meets an empty slot soon.
    let slot_count = (entries.len() * 3 / 2 + 1).next_power_of_two();
    let mut bytes = (slot_count as u32).to_le_bytes().to_vec();
    bytes.resize((1 + slot_count) * WORD, 0);
    for &(key, [first, second]) in entries {
        let slot = probe(key, slot_count)
            .find(|&slot| Table(&bytes).word(slot) == 0)
            .expect("the probe is endless");
        let offset = bytes.len() as u32;
        bytes[slot..][..WORD].copy_from_slice(&offset.to_le_bytes());
        bytes.extend(
            [first, second, key.len() as u32]
                .into_iter()
                .flat_map(u32::to_le_bytes),
        );
        bytes.extend_from_slice(key);
    }
    bytes
}

/// The offsets of the slots where `key` may be, in order. The hash (FNV-1a) is the same on every machine.
fn probe(key: &[u8], slot_count: usize) -> impl Iterator<Item = usize> {
    let hash = key.iter().fold(0x811c_9dc5_u32, |hash, &byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    (hash as usize & (slot_count - 1)..).map(move |index| (1 + (index & (slot_count - 1))) * WORD)
}
