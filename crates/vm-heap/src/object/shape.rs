//! Shapes, which are all that the collector knows of a class: how big its objects are and where
//! they keep references.
//!
//! A *mirror* is a `java.lang.Class` object. Mirrors differ in size, because each also holds the
//! static fields of its class. Three words, called the *tail*, follow its instance fields and
//! describe the rest:
//!
//! ```text
//! [header][instance fields][total size][count of static references][VM's word]
//! [static references ...][static primitives ...]
//! ```

use super::{DATA_OFFSET, HEADER_SIZE, REF_SIZE};

/// The bytes in a mirror's tail.
pub const MIRROR_TAIL_SIZE: usize = 12;
/// The offset, within a mirror's tail, of the number of static references.
pub(crate) const MIRROR_REF_COUNT: usize = 4;
/// The offset, within a mirror's tail, of a word that the heap stores for the VM and does not
/// interpret.
pub const MIRROR_VM_WORD: usize = 8;

/// The ways in which an object can be laid out.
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

/// The strength of a `java.lang.ref.Reference`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ReferenceKind {
    Soft,
    Weak,
    Phantom,
}

/// The layout of a class's objects. It is the first member of the record that an object's class
/// word names.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Shape {
    kind: ShapeKind,
    /// The strength of a `Reference`. Other kinds ignore it.
    strength: ReferenceKind,
    /// The base-2 logarithm of the size of an array's elements.
    element_shift: u8,
    /// Whether the class overrides `finalize`.
    finalizable: bool,
    size: u32,
    /// Bit n is set if the word at offset 4n is a strong reference.
    near_refs: u64,
    /// The offsets of the strong references that lie beyond the 64 words that `near_refs` covers.
    far_refs: Box<[u32]>,
    /// The offset of a `Reference`'s referent. Other kinds ignore it.
    referent_offset: u32,
}

impl Shape {
    /// Panics if an offset does not name an aligned field, because the marker trusts the offsets.
    fn new(kind: ShapeKind, size: u32, ref_offsets: &[u32]) -> Shape {
        assert!(size as usize >= HEADER_SIZE);
        let mut near_refs = 0;
        let mut far_refs = Vec::new();
        for &offset in ref_offsets {
            assert!(is_reference_field(offset, size));
            let index = offset / REF_SIZE as u32;
            if index < u64::BITS {
                near_refs |= 1 << index;
            } else {
                far_refs.push(offset);
            }
        }

        Shape {
            kind,
            strength: ReferenceKind::Weak,
            element_shift: 0,
            finalizable: false,
            size,
            near_refs,
            far_refs: far_refs.into(),
            referent_offset: 0,
        }
    }

    /// Returns the shape of an ordinary instance. `size` and the offsets of its reference fields
    /// count from the start of the header.
    pub fn instance(size: u32, ref_offsets: &[u32], finalizable: bool) -> Shape {
        Shape {
            finalizable,
            ..Shape::new(ShapeKind::Instance, size, ref_offsets)
        }
    }

    /// Returns the shape of a `java.lang.ref.Reference`. `ref_offsets` leaves out the referent.
    pub fn reference(
        strength: ReferenceKind,
        size: u32,
        ref_offsets: &[u32],
        referent_offset: u32,
        finalizable: bool,
    ) -> Shape {
        assert!(is_reference_field(referent_offset, size));
        Shape {
            strength,
            referent_offset,
            finalizable,
            ..Shape::new(ShapeKind::Reference, size, ref_offsets)
        }
    }

    /// Returns the shape of an array whose elements take `1 << element_shift` bytes, which is at
    /// most 8.
    pub fn primitive_array(element_shift: u32) -> Shape {
        assert!(element_shift <= size_of::<u64>().ilog2());
        Shape {
            element_shift: element_shift as u8,
            ..Shape::new(ShapeKind::PrimitiveArray, DATA_OFFSET as u32, &[])
        }
    }

    pub fn reference_array() -> Shape {
        Shape {
            element_shift: REF_SIZE.ilog2() as u8,
            ..Shape::new(ShapeKind::ReferenceArray, DATA_OFFSET as u32, &[])
        }
    }

    /// Returns the shape of `java.lang.Class`. The tail starts at `size`, which must be a multiple
    /// of 8.
    pub fn mirror(size: u32, ref_offsets: &[u32]) -> Shape {
        assert!(size.is_multiple_of(8));
        Shape::new(ShapeKind::Mirror, size, ref_offsets)
    }

    #[inline(always)]
    pub fn kind(&self) -> ShapeKind {
        self.kind
    }

    /// Returns the size of an instance, or of the fixed part of an array or a mirror.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.size
    }

    #[inline(always)]
    pub fn element_shift(&self) -> u32 {
        self.element_shift.into()
    }

    /// Returns the bytes that an array of `length` elements needs, including its header.
    #[inline(always)]
    pub fn array_size(&self, length: u32) -> usize {
        DATA_OFFSET + ((length as usize) << self.element_shift)
    }

    /// Returns whether the objects have a finalizer. If so, they must come from
    /// [`Heap::allocate_instance`](crate::Heap::allocate_instance), which registers them.
    #[inline(always)]
    pub fn is_finalizable(&self) -> bool {
        self.finalizable
    }

    /// Returns the strength of a `Reference` and the offset of its referent, or `None` for any
    /// other kind.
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
            visit(REF_SIZE * near.trailing_zeros() as usize);
            near &= near - 1;
        }
        for &offset in &self.far_refs {
            visit(offset as usize);
        }
    }
}

/// Returns whether a reference can lie at `offset` in an object of `size` bytes.
fn is_reference_field(offset: u32, size: u32) -> bool {
    let offset = offset as usize;
    offset.is_multiple_of(REF_SIZE) && offset >= HEADER_SIZE && offset + REF_SIZE <= size as usize
}
