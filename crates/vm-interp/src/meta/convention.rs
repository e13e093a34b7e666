//! The shape of a method's arguments and result, kept at hand for calls that pass into or out of compiled code.

use std::sync::atomic::Ordering::Relaxed;

use vm_dex::Kind;

use crate::meta::Method;

/// How many arguments have a bit that says whether they are wide.
const MASK_BITS: usize = 14;
const KNOWN: u32 = 1 << 31;
const RETURNS_WIDE: u32 = 1 << 30;

/// From the top: the two flags, the mask, the number of registers, the number of arguments.
#[derive(Clone, Copy)]
pub(crate) struct Convention(u32);

impl Convention {
    #[inline]
    pub fn slots(self) -> usize {
        usize::from((self.0 >> 8) as u8)
    }

    #[inline]
    pub fn returns_wide(self) -> bool {
        self.0 & RETURNS_WIDE != 0
    }

    /// For each argument, whether it is wide.
    #[inline]
    pub fn widths(self, method: &Method) -> impl Iterator<Item = bool> {
        (0..usize::from(self.0 as u8)).map(move |index| match index {
            ..MASK_BITS => self.0 >> (16 + index) & 1 != 0,
            _ => is_wide(method, index),
        })
    }
}

#[cold]
fn is_wide(method: &Method, index: usize) -> bool {
    method.argument_kinds().nth(index) == Some(Kind::Wide)
}

impl Method {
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
        let wide = self
            .argument_kinds()
            .take(MASK_BITS)
            .enumerate()
            .filter(|&(_, kind)| kind == Kind::Wide);
        let mask: u32 = wide.map(|(index, _)| 1 << (16 + index)).sum();
        let result = if self.return_shorty().kind() == Some(Kind::Wide) {
            RETURNS_WIDE
        } else {
            0
        };
        let counts =
            (self.argument_slots().min(255) << 8 | self.argument_kinds().count().min(255)) as u32;
        self.convention
            .store(KNOWN | result | mask | counts, Relaxed);
        KNOWN | result | mask | counts
    }
}
