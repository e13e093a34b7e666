//! Limits the time and the memory that converting one class may take.
//!
//! The cost of some passes is the product of two sizes, such as the number of basic blocks times
//! the number of variables, so even a small class file can be very expensive to convert. Each pass
//! therefore charges its work to a [`Budget`] in steps. A step takes a few nanoseconds and
//! allocates at most four bytes.

use crate::error::{Error, Result};

/// The steps that every class is allowed. A method of the greatest legal length with a thousand
/// live variables takes about a quarter of them.
const STEPS: usize = 1 << 26;
/// The extra steps allowed for each byte of the class file, so that a large class may have many
/// long methods.
const STEPS_PER_BYTE: usize = 256;

/// The number of steps that it costs to take one instruction through all the passes.
pub const STEPS_PER_INSN: usize = 48;

/// The number of steps that the current class may still spend.
pub struct Budget(usize);

impl Budget {
    pub fn new(file_size: usize) -> Budget {
        Budget(STEPS + STEPS_PER_BYTE * file_size)
    }

    /// Deducts `steps`, or fails if fewer than that are left.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.0 = self
            .0
            .checked_sub(steps)
            .ok_or_else(|| Error::unsupported("the code is too complex to convert"))?;
        Ok(())
    }
}
