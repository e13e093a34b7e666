//! The cell sizes of small objects.

use crate::object::ALIGNMENT;

/// The unit in which the heap is handed out, and returned to the kernel.
pub(crate) const PAGE_SIZE: u32 = 4096;
/// A block holds cells of one size. All blocks are this big, so a freed one serves any class.
pub(crate) const BLOCK_SIZE: u32 = 8 * PAGE_SIZE;

/// Every multiple of 8 up to 128; then eight steps to each doubling, which wastes at most an eighth; then the sizes
/// that divide a block with nothing to spare.
#[rustfmt::skip]
const CELL_SIZES: [u16; SizeClass::COUNT] = [
    8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128,
    144, 160, 176, 192, 208, 224, 240, 256,
    288, 320, 352, 384, 416, 448, 480, 512,
    576, 640, 704, 768, 832, 896, 960, 1024,
    1128, 1256, 1360, 1488, 1632, 1816, 2048,
    2184, 2520, 2728, 2976, 3272, 3640, 4096, 4680, 5456, 6552, 8192, 10920, 16384,
];

/// The class of each size, in units of 8 bytes.
static CLASS_BY_UNITS: [u8; SizeClass::MAX_BYTES / ALIGNMENT as usize + 1] = {
    let mut table = [0; _];
    let (mut units, mut class) = (0, 0);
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
    pub const COUNT: usize = 60;
    /// A larger object gets whole pages.
    pub const MAX_BYTES: usize = 16384;

    /// The smallest class that holds `bytes`.
    #[inline(always)]
    pub fn of(bytes: usize) -> Option<SizeClass> {
        (bytes <= Self::MAX_BYTES)
            .then(|| SizeClass(CLASS_BY_UNITS[bytes.div_ceil(ALIGNMENT as usize)]))
    }

    #[inline(always)]
    pub const fn index(self) -> usize {
        // SAFETY: no constructor makes a larger one. Saying so spares the allocation fast path its bounds checks.
        unsafe { std::hint::assert_unchecked((self.0 as usize) < Self::COUNT) };
        self.0 as usize
    }

    /// The inverse of [`index`](Self::index). An index out of range gives the largest class, so this cannot panic.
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

/// What an object of `bytes` takes of the heap: a cell, or whole pages.
pub(crate) fn heap_size(bytes: usize) -> usize {
    SizeClass::of(bytes).map_or(bytes.next_multiple_of(PAGE_SIZE as usize), |class| {
        class.cell_size() as usize
    })
}
