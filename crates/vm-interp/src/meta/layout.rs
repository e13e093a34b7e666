//! Field layout: assigns each field its offset, by first-fit packing in order of decreasing size.
//!
//! Instance fields follow those of the superclass, so an inherited field has the same offset in
//! every subclass. Each field is aligned to its size, and smaller fields fill any gap that the
//! alignment leaves. Gaps among the superclass's fields are not reused.
//!
//! For example, if the superclass's fields end at offset 12, a class with a `long` and an `int`
//! puts the `long` at 16 and the `int` in the gap at 12.
//!
//! Static fields lie at the end of the class's *mirror*, which is its `java.lang.Class` object. The
//! references come first, so the collector needs to know only how many there are.

use std::ops::Range;

use smallvec::SmallVec;
use vm_dex::{Access, Mutf8, Shorty};
use vm_heap::{HEADER_SIZE, MIRROR_TAIL_SIZE, ReferenceKind, Shape};

use crate::meta::{ClassRef, Field};

/// The number of bytes that a mirror sets aside for its header and the instance fields of
/// `java.lang.Class`. Static fields come after this part. The size cannot be computed from
/// `java.lang.Class`, because its supertypes are loaded before it, and their static fields need
/// offsets by then.
const MIRROR_FIELDS_SIZE: u32 = 112;
/// The size of the largest mirror. The interpreter's instructions hold a static field's offset as a
/// 16-bit count of 4-byte words.
const MAX_MIRROR_SIZE: u32 = 4 << 16;

/// The summary of a class's static fields that is needed to allocate its mirror.
#[derive(Clone, Copy)]
pub(crate) struct Statics {
    /// How many of the static fields hold references.
    pub references: u32,
    /// The size of the mirror in bytes, including the static fields.
    pub mirror_size: u32,
}

impl Default for Statics {
    fn default() -> Statics {
        Statics {
            references: 0,
            mirror_size: MIRROR_FIELDS_SIZE + MIRROR_TAIL_SIZE as u32,
        }
    }
}

/// Returns the size of a field's value in bytes.
fn size_of(field: &Field) -> u32 {
    match field.access() {
        Access::Wide => 8,
        Access::Single | Access::Object => 4,
        Access::Char | Access::Short => 2,
        Access::Boolean | Access::Byte => 1,
    }
}

/// An allocator of aligned offsets, which fills the gaps that alignment leaves.
struct Packer {
    /// The offset just past the last field.
    end: u32,
    gaps: SmallVec<[Range<u32>; 4]>,
}

impl Packer {
    fn starting_at(end: u32) -> Packer {
        Packer {
            end,
            gaps: SmallVec::new(),
        }
    }

    /// Returns the offset for a field of `size` bytes.
    ///
    /// If a gap has room, the field goes at the gap's end. That offset is aligned, because fields
    /// are placed largest first, so the gap ends where an aligned field of at least this size
    /// begins.
    fn place(&mut self, size: u32) -> u32 {
        if let Some(gap) = self.gaps.iter_mut().find(|gap| gap.len() >= size as usize) {
            gap.end -= size;
            return gap.end;
        }
        let offset = self.end.next_multiple_of(size);
        if offset > self.end {
            self.gaps.push(self.end..offset);
        }
        self.end = offset + size;
        offset
    }

    /// Places the fields that have no offset yet, largest first. Each gets at least `min_size`
    /// bytes.
    fn place_all(&mut self, fields: &mut [Field], min_size: u32) {
        for size in [8, 4, 2, 1] {
            for field in fields.iter_mut() {
                if field.offset == 0 && size_of(field).max(min_size) == size {
                    field.offset = self.place(size);
                }
            }
        }
    }
}

/// Assigns an offset to each static field. Returns `None` if they do not fit in a mirror.
pub(super) fn place_statics(fields: &mut [Field]) -> Option<Statics> {
    let mut packer = Packer::starting_at(Statics::default().mirror_size);
    let mut references = 0;
    for field in fields
        .iter_mut()
        .filter(|field| field.shorty == Shorty::Object)
    {
        field.offset = packer.place(4);
        references += 1;
    }
    // Instructions address static fields in 4-byte words, so even a `byte` takes a whole word.
    packer.place_all(fields, 4);
    (packer.end <= MAX_MIRROR_SIZE).then_some(Statics {
        references,
        mirror_size: packer.end,
    })
}

/// Assigns an offset to each instance field, and returns the shape that describes an instance to
/// the collector.
///
/// `library_name` is the class's descriptor if the class belongs to the class library. It
/// identifies `Class` and the subclasses of `Reference`, which the collector treats specially.
pub(super) fn place_instance_fields(
    fields: &mut [Field],
    superclass: Option<ClassRef>,
    library_name: Option<&Mutf8>,
    finalizable: bool,
) -> Shape {
    let inherited = superclass.map(ClassRef::shape);
    let mut packer = Packer::starting_at(inherited.map_or(HEADER_SIZE as u32, Shape::size));
    packer.place_all(fields, 1);

    let mut references = SmallVec::<[u32; 16]>::new();
    if let Some(shape) = inherited {
        shape.for_each_ref_field(|offset| references.push(offset as u32));
    }
    references.extend(
        fields
            .iter()
            .filter(|field| field.shorty == Shorty::Object)
            .map(|field| field.offset),
    );

    // The *referent* is the object that a soft, weak or phantom reference points to. `Reference`
    // declares the field that holds it. Each of the three reference classes matched below has its
    // own strength, which any subclass inherits.
    let referent_of = |strength| Some((strength, superclass?.field("referent").offset()));
    let referent = match library_name.map_or(&[][..], Mutf8::as_bytes) {
        b"Ljava/lang/Class;" => {
            assert!(
                packer.end <= MIRROR_FIELDS_SIZE,
                "java.lang.Class needs {} bytes of fields",
                packer.end
            );
            return Shape::mirror(MIRROR_FIELDS_SIZE, &references);
        }
        b"Ljava/lang/ref/SoftReference;" => referent_of(ReferenceKind::Soft),
        b"Ljava/lang/ref/WeakReference;" => referent_of(ReferenceKind::Weak),
        b"Ljava/lang/ref/PhantomReference;" => referent_of(ReferenceKind::Phantom),
        _ => inherited.and_then(Shape::referent),
    };
    match referent {
        Some((strength, offset)) => {
            // The collector must not trace the referent as it does an ordinary field.
            references.retain(|&mut at| at as usize != offset);
            Shape::reference(
                strength,
                packer.end,
                &references,
                offset as u32,
                finalizable,
            )
        }
        None => Shape::instance(packer.end, &references, finalizable),
    }
}
