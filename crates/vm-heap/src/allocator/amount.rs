//! Defines [`Amount`], the type that the heap uses to count allocated and freed memory.

use std::ops::{AddAssign, SubAssign};

/// A number of objects, and the bytes of heap that they occupy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amount {
    pub objects: usize,
    pub bytes: usize,
}

impl Amount {
    /// Returns the amount of `count` cells of `size` bytes each.
    pub fn cells(count: u32, size: u32) -> Amount {
        Amount {
            objects: count as usize,
            bytes: count as usize * size as usize,
        }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        self.objects += other.objects;
        self.bytes += other.bytes;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Amount) {
        self.objects -= other.objects;
        self.bytes -= other.bytes;
    }
}
