//! A 32-bit summary of a method's arguments and result.
//!
//! A call between interpreted and compiled code must know which values are *wide*: a `long` or a
//! `double`, which takes two registers. Each method caches this summary, so that such a call does
//! not have to read the signature from the dex file.

use std::sync::atomic::Ordering::Relaxed;

use vm_dex::Kind;

use crate::meta::Method;

/// The width of the *mask*, which has one bit for each of the first 14 arguments. A bit is set if
/// that argument is wide. The mask gets all the bits that the rest of the summary leaves free. The
/// widths of further arguments are read from the signature.
const MASK_BITS: usize = 14;
/// The position of the lowest bit of the mask.
const MASK_SHIFT: usize = 16;
/// The position of the byte that holds how many registers the arguments take.
const SLOTS_SHIFT: usize = 8;
/// The bit that is set in every summary, so that 0 can mean "not computed yet".
const KNOWN: u32 = 1 << 31;
/// The bit that is set if the result is wide.
const RETURNS_WIDE: u32 = 1 << 30;

/// The summary of one method's signature. The receiver counts as an argument.
///
/// | Bits | Content |
/// | --- | --- |
/// | 0 to 7 | the number of arguments |
/// | 8 to 15 | the number of registers that the arguments take |
/// | 16 to 29 | the mask, with a bit set for each wide argument |
/// | 30, 31 | [`RETURNS_WIDE`], [`KNOWN`] |
#[derive(Clone, Copy)]
pub(crate) struct Convention(u32);

impl Convention {
    /// Returns how many registers the arguments take.
    #[inline]
    pub fn slots(self) -> usize {
        usize::from((self.0 >> SLOTS_SHIFT) as u8)
    }

    #[inline]
    pub fn returns_wide(self) -> bool {
        self.0 & RETURNS_WIDE != 0
    }

    /// Returns, for each argument of `method`, whether it is wide. `self` must be that method's
    /// summary.
    #[inline]
    pub fn widths(self, method: &Method) -> impl Iterator<Item = bool> {
        (0..usize::from(self.0 as u8)).map(move |index| match index {
            ..MASK_BITS => (self.0 >> (MASK_SHIFT + index)) & 1 != 0,
            _ => is_wide(method, index),
        })
    }
}

#[cold]
fn is_wide(method: &Method, index: usize) -> bool {
    method.argument_kinds().nth(index) == Some(Kind::Wide)
}

impl Method {
    /// Returns the summary of this method's signature, computing it on first use.
    #[inline]
    pub(crate) fn convention(&self) -> Convention {
        let cached = self.convention.load(Relaxed);
        Convention(if cached == 0 {
            self.find_convention()
        } else {
            cached
        })
    }

    #[cold]
    fn find_convention(&self) -> u32 {
        let count = self.argument_kinds().count().min(u8::MAX.into());
        let slots = self.argument_slots().min(u8::MAX.into());
        let mut bits = KNOWN | ((slots << SLOTS_SHIFT) | count) as u32;

        for (index, kind) in self.argument_kinds().take(MASK_BITS).enumerate() {
            if kind == Kind::Wide {
                bits |= 1 << (MASK_SHIFT + index);
            }
        }
        if self.return_shorty().kind() == Some(Kind::Wide) {
            bits |= RETURNS_WIDE;
        }

        self.convention.store(bits, Relaxed);
        bits
    }
}
