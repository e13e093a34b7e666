//! A bound on the work, and so on the memory, that one method may cost.

use crate::error::{Error, Result};

/// A step takes a few nanoseconds and at most four bytes. A method of the greatest length with a thousand live
/// variables takes about a quarter of these.
const STEPS: usize = 1 << 26;

/// Charged wherever the cost is a product, such as blocks times variables, that a small class file can make huge.
pub struct Budget(usize);

impl Budget {
    pub fn new() -> Budget {
        Budget(STEPS)
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.0 = self.0.checked_sub(steps).ok_or_else(|| Error::unsupported("the method is too complex to convert"))?;
        Ok(())
    }
}
