//! All that the collector knows of a class: how big its objects are and where they keep references.

use crate::object::{DATA_OFFSET, HEADER_SIZE};

/// A mirror's tail follows its instance fields: total size, number of static references, a word of the VM's.
/// The static references come next, then the primitive statics.
pub const MIRROR_TAIL_SIZE: usize = 12;
pub(crate) const MIRROR_REF_COUNT: usize = 4;
/// The offset of the VM's word within a mirror's tail.
pub const MIRROR_VM_WORD: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ShapeKind {
    Instance,
    /// A `java.lang.ref.Reference`.
    Reference,
    /// A `java.lang.Class`, which carries its class's static fields.
    Mirror,
    PrimitiveArray,
    ReferenceArray,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ReferenceKind {
    Soft,
    Weak,
    Phantom,
}

/// The first member of the record that an object's class word names.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Shape {
    kind: ShapeKind,
    strength: ReferenceKind,
    element_shift: u8,
    finalizable: bool,
    size: u32,
    /// Bit n is set if the word at offset 4n is a strong reference.
    near_refs: u64,
    /// The offsets of the strong references that `near_refs` cannot reach.
    far_refs: Box<[u32]>,
    referent_offset: u32,
}

impl Shape {
    fn new(kind: ShapeKind, size: u32, ref_offsets: &[u32]) -> Shape {
        let fields = HEADER_SIZE as u32..size;
        assert!(
            size >= fields.start
                && ref_offsets
                    .iter()
                    .all(|at| at % 4 == 0 && fields.contains(at))
        );
        let is_near = |offset: &u32| offset / 4 < u64::BITS;
        Shape {
            kind,
            strength: ReferenceKind::Weak,
            element_shift: 0,
            finalizable: false,
            size,
            near_refs: ref_offsets
                .iter()
                .copied()
                .filter(is_near)
                .fold(0, |bits, offset| bits | 1 << (offset / 4)),
            far_refs: ref_offsets
                .iter()
                .copied()
                .filter(|offset| !is_near(offset))
                .collect(),
            referent_offset: 0,
        }
    }

    /// `size` and the offsets count from the start of the header.
    pub fn instance(size: u32, ref_offsets: &[u32], finalizable: bool) -> Shape {
        Shape {
            finalizable,
            ..Shape::new(ShapeKind::Instance, size, ref_offsets)
        }
    }

    /// `ref_offsets` leaves out the referent.
    pub fn reference(
        strength: ReferenceKind,
        size: u32,
        ref_offsets: &[u32],
        referent_offset: u32,
        finalizable: bool,
    ) -> Shape {
        Shape {
            strength,
            referent_offset,
            finalizable,
            ..Shape::new(ShapeKind::Reference, size, ref_offsets)
        }
    }

    /// An array whose elements take `1 << element_shift` bytes.
    pub fn primitive_array(element_shift: u32) -> Shape {
        Shape {
            element_shift: element_shift as u8,
            ..Shape::new(ShapeKind::PrimitiveArray, DATA_OFFSET as u32, &[])
        }
    }

    pub fn reference_array() -> Shape {
        Shape {
            element_shift: 2,
            ..Shape::new(ShapeKind::ReferenceArray, DATA_OFFSET as u32, &[])
        }
    }

    /// The shape of `java.lang.Class`. The tail starts at `size`, a multiple of 8.
    pub fn mirror(size: u32, ref_offsets: &[u32]) -> Shape {
        assert!(size.is_multiple_of(8));
        Shape::new(ShapeKind::Mirror, size, ref_offsets)
    }

    #[inline(always)]
    pub fn kind(&self) -> ShapeKind {
        self.kind
    }

    /// An instance's size; for an array or a mirror, that of the fixed part.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.size
    }

    #[inline(always)]
    pub fn element_shift(&self) -> u32 {
        self.element_shift.into()
    }

    #[inline(always)]
    pub fn array_size(&self, length: u32) -> usize {
        DATA_OFFSET + ((length as usize) << self.element_shift)
    }

    /// Such objects must come from [`Heap::allocate_instance`](crate::Heap::allocate_instance), which registers them.
    #[inline(always)]
    pub fn is_finalizable(&self) -> bool {
        self.finalizable
    }

    /// For a `Reference`, its strength and the offset of its referent.
    #[inline(always)]
    pub fn referent(&self) -> Option<(ReferenceKind, usize)> {
        (self.kind == ShapeKind::Reference)
            .then_some((self.strength, self.referent_offset as usize))
    }

    /// Calls `visit` with the offset of each instance field that holds a strong reference.
    #[inline(always)]
    pub fn for_each_ref_field(&self, mut visit: impl FnMut(usize)) {
        let mut near = self.near_refs;
        while near != 0 {
            visit(4 * near.trailing_zeros() as usize);
            near &= near - 1;
        }
        self.far_refs
            .iter()
            .for_each(|&offset| visit(offset as usize));
    }
}
