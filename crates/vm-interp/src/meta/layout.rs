//! Where fields lie: instance fields after their superclass's, static ones in the tail of the class's mirror.

use std::ops::Range;

use smallvec::SmallVec;
use vm_dex::{Access, Mutf8, Shorty};
use vm_heap::{HEADER_SIZE, MIRROR_TAIL_SIZE, ReferenceKind, Shape};

use crate::meta::{ClassRef, Field};

/// What a mirror sets aside for the instance fields of `Class`. It is fixed, since the supertypes of `Class` need their
/// statics placed before it is loaded.
const MIRROR_FIELDS_SIZE: u32 = 112;
/// An instruction holds a static field's offset as 16 bits of words.
const MAX_MIRROR_SIZE: u32 = 4 << 16;

/// What the heap must know of a mirror.
#[derive(Clone, Copy)]
pub(crate) struct Statics {
    pub references: u32,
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

fn size_of(field: &Field) -> u32 {
    match field.access() {
        Access::Wide => 8,
        Access::Single | Access::Object => 4,
        Access::Char | Access::Short => 2,
        Access::Boolean | Access::Byte => 1,
    }
}

/// Hands out aligned room, and fills the gaps that alignment leaves.
struct Packer {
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

    /// A gap ends at an aligned offset and sizes only shrink, so taking from its end keeps it aligned.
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

    /// Places the fields that have no offset yet, largest first, in at least `least` bytes each.
    fn place_all(&mut self, fields: &mut [Field], least: u32) {
        for size in [8, 4, 2, 1] {
            for field in fields
                .iter_mut()
                .filter(|field| field.offset == 0 && size_of(field).max(least) == size)
            {
                field.offset = self.place(size);
            }
        }
    }
}

/// `None` if there are too many.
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
    packer.place_all(fields, 4);
    (packer.end <= MAX_MIRROR_SIZE).then_some(Statics {
        references,
        mirror_size: packer.end,
    })
}

/// `library_name` is the class's descriptor if it is the library's, some of whose classes have special shapes.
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
    inherited.inspect(|shape| shape.for_each_ref_field(|offset| references.push(offset as u32)));
    references.extend(
        fields
            .iter()
            .filter(|field| field.shorty == Shorty::Object)
            .map(|field| field.offset),
    );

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
