//! The classes that have no members: arrays, primitive types, and what is left of a class that failed to link.

use std::sync::OnceLock;

use vm_dex::{AccessFlags, ClassDefIdx, Mutf8, Mutf8Buf};
use vm_heap::{HEADER_SIZE, RootSlot, Shape};

use super::class::Members;
use super::subtype::Supertypes;
use crate::meta::{Class, ClassSpace, DexUnit, Initialization, Slice, Visibility};

pub(crate) static PRIMITIVE_LETTERS: [u8; 9] = *b"ZBCSIJFDV";

/// Nothing extends these types, and `new` does not make them.
const CLOSED: AccessFlags = AccessFlags::ABSTRACT.union(AccessFlags::FINAL);

impl Class {
    pub(crate) fn new_primitive(space: ClassSpace, letter: &'static u8) -> &'static Class {
        let place = space.metadata.reserve::<Class>(1);
        let class = Class::bare(
            space,
            space.metadata.word(place.as_ptr()),
            Mutf8::new(std::slice::from_ref(letter)),
        );
        // SAFETY: the place is new.
        unsafe { space.publish_class(place, class) }
    }

    /// Makes the record of a class that failed to link. It has no members and no instances, and exists only to be the
    /// element type of arrays, as ART allows.
    pub(crate) fn new_erroneous(
        space: ClassSpace,
        object: &'static Class,
        unit: &'static DexUnit,
        index: ClassDefIdx,
    ) -> &'static Class {
        let definition = unit.dex().class_def(index);
        let place = space.metadata.reserve::<Class>(1);
        let word = space.metadata.word(place.as_ptr());
        let class = Class {
            supertypes: Supertypes::new(space.metadata, word, Some(object), &[], true),
            vtable: object.vtable,
            flags: CLOSED | definition.access & AccessFlags::PUBLIC,
            visibility: Visibility::Unlisted,
            loader: unit.loader(),
            source: Some((unit, index)),
            superclass: Some(object),
            ..Class::bare(space, word, unit.dex().descriptor(definition.class))
        };
        // SAFETY: the place is new.
        unsafe { space.publish_class(place, class) }
    }

    fn bare(space: ClassSpace, word: u32, descriptor: &'static Mutf8) -> Class {
        Class {
            shape: Shape::instance(HEADER_SIZE as u32, &[], false),
            supertypes: Supertypes::new(space.metadata, word, None, &[], true),
            component: None,
            vtable: Slice::new(&[]),
            implementations: Default::default(),
            init: Initialization::done(),
            mirror: RootSlot::default(),
            flags: CLOSED | AccessFlags::PUBLIC,
            visibility: Visibility::Named,
            descriptor,
            loader: space.classes.boot_loader,
            source: None,
            superclass: None,
            interfaces: &[],
            members: Members::default(),
            array: OnceLock::new(),
            nest_host: OnceLock::new(),
        }
    }

    /// The class of arrays of this type, if it has been made.
    pub fn existing_array_class(&self) -> Option<&'static Class> {
        self.array.get().copied()
    }
}

impl Class {
    /// Returns the class of arrays of this type, and makes it if no other thread has. `parent` is
    /// the type above it in the display.
    pub(crate) fn link_array_class(
        &'static self,
        space: ClassSpace,
        object: &'static Class,
        parent: &'static Class,
        interfaces: [&'static Class; 2],
    ) -> &'static Class {
        let metadata = space.metadata;
        self.array.get_or_init(|| {
            let mut descriptor = Mutf8Buf::from("[");
            descriptor.push(self.descriptor);
            let descriptor = Mutf8::new(metadata.store_all(descriptor.into_bytes().into_iter()));
            let place = metadata.reserve::<Class>(1);
            let word = metadata.word(place.as_ptr());
            let class = Class {
                shape: match self.letter() {
                    b'L' => Shape::reference_array(),
                    b'Z' | b'B' => Shape::primitive_array(0),
                    b'C' | b'S' => Shape::primitive_array(1),
                    b'I' | b'F' => Shape::primitive_array(2),
                    _ => Shape::primitive_array(3),
                },
                supertypes: Supertypes::new(
                    metadata,
                    word,
                    Some(parent),
                    &interfaces,
                    self.display_offset().is_some(),
                ),
                component: Some(self),
                vtable: object.vtable,
                flags: CLOSED | self.flags & AccessFlags::PUBLIC,
                loader: self.loader,
                superclass: Some(object),
                interfaces: metadata.store_all(interfaces.into_iter()),
                ..Class::bare(space, word, descriptor)
            };
            // SAFETY: the place is new.
            unsafe { space.publish_class(place, class) }
        })
    }
}
