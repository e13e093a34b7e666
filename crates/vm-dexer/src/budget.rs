//! A bound on the work, and so on the memory, that one class may cost.

use crate::error::{Error, Result};

/// A step takes a few nanoseconds and at most four bytes. A method of the greatest length with a thousand live
/// variables takes about a quarter of these.
const STEPS: usize = 1 << 26;
/// So that a class may have many long methods.
const STEPS_PER_BYTE: usize = 256;

/// What an instruction costs on its way through all the steps.
pub const STEPS_PER_INSN: usize = 48;

/// Charged wherever the cost is a product, such as blocks times variables, that a small class file can make huge.
pub struct Budget(usize);

impl Budget {
    pub fn new(file_size: usize) -> Budget {
        Budget(STEPS + STEPS_PER_BYTE * file_size)
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.0 = self
            .0
            .checked_sub(steps)
            .ok_or_else(|| Error::unsupported("the code is too complex to convert"))?;
        Ok(())
    }
}
