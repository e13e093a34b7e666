//! Size classes: the sizes to which small objects are rounded up.
//!
//! A small object occupies one *cell* of a *block*, and all the cells of a block have one size. For
//! example, an object of 130 bytes takes a cell of 144 bytes. An object that is too big for any
//! cell takes whole pages.

use super::ALIGNMENT;

/// The unit in which the heap is handed out, and returned to the kernel.
pub(crate) const PAGE_SIZE: u32 = 4096;
/// The size of every block. Because they are all alike, a freed block can serve any size class.
pub(crate) const BLOCK_SIZE: u32 = 8 * PAGE_SIZE;

/// The cell size of each class. Up to 128 bytes, every multiple of 8 has a class. From there up to
/// 1024 bytes there are eight classes between one power of two and the next, which wastes at most
/// an eighth of a cell. The larger sizes are chosen to divide a block with almost nothing left
/// over.
#[rustfmt::skip]
const CELL_SIZES: [u16; SizeClass::COUNT] = [
    8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128,
    144, 160, 176, 192, 208, 224, 240, 256,
    288, 320, 352, 384, 416, 448, 480, 512,
    576, 640, 704, 768, 832, 896, 960, 1024,
    1128, 1256, 1360, 1488, 1632, 1816, 2048,
    2184, 2520, 2728, 2976, 3272, 3640, 4096, 4680, 5456, 6552, 8192, 10920, 16384,
];

/// The class of each object size, indexed by the size in units of 8 bytes.
static CLASS_BY_UNITS: [u8; SizeClass::MAX_BYTES / ALIGNMENT as usize + 1] = {
    let mut table = [0; _];
    let mut units = 0;
    let mut class = 0;
    while units < table.len() {
        if units * ALIGNMENT as usize > CELL_SIZES[class] as usize {
            class += 1;
        }
        table[units] = class as u8;
        units += 1;
    }
    table
};

/// One of the cell sizes. Up to 128 bytes, class n has cells of 8(n + 1) bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct SizeClass(u8);

impl SizeClass {
    /// The number of size classes.
    pub const COUNT: usize = 60;
    /// The size of the largest cell. A larger object takes whole pages.
    pub const MAX_BYTES: usize = 16384;

    /// Returns the smallest class that holds `bytes`, or `None` for a large object.
    #[inline(always)]
    pub fn of(bytes: usize) -> Option<SizeClass> {
        if bytes > Self::MAX_BYTES {
            return None;
        }
        Some(SizeClass(
            CLASS_BY_UNITS[bytes.div_ceil(ALIGNMENT as usize)],
        ))
    }

    /// Returns the number of this class, which is less than [`COUNT`](Self::COUNT).
    #[inline(always)]
    pub const fn index(self) -> usize {
        // SAFETY: no constructor makes a class of `COUNT` or more. Telling the compiler removes the
        // bounds checks from the allocation fast path.
        unsafe { std::hint::assert_unchecked((self.0 as usize) < Self::COUNT) };
        self.0 as usize
    }

    /// Returns the class with this [`index`](Self::index). An index out of range gives the largest
    /// class, so this cannot panic.
    #[inline(always)]
    pub const fn from_index(index: usize) -> SizeClass {
        SizeClass(if index < Self::COUNT {
            index
        } else {
            Self::COUNT - 1
        } as u8)
    }

    #[inline(always)]
    pub const fn cell_size(self) -> u32 {
        CELL_SIZES[self.index()] as u32
    }
}

/// Returns the bytes of heap that an object of `bytes` occupies: a cell, or whole pages.
pub(crate) fn heap_size(bytes: usize) -> usize {
    SizeClass::of(bytes).map_or(bytes.next_multiple_of(PAGE_SIZE as usize), |class| {
        class.cell_size() as usize
    })
}
