//! Builds the classes that have no members: array types, primitive types, and the placeholders for
//! classes that could not be defined.

use std::sync::OnceLock;

use vm_dex::{AccessFlags, ClassDefIdx, Mutf8, Mutf8Buf, Shorty};
use vm_heap::{HEADER_SIZE, RootSlot, Shape};

use super::class::Members;
use super::subtype::Supertypes;
use crate::meta::{
    Class, ClassId, ClassRef, ClassSpace, DexUnit, Initialization, Slice, Visibility,
};

/// The descriptors of the primitive types and of `void`, each of which is one character.
pub(crate) static PRIMITIVE_LETTERS: [u8; 9] = *b"ZBCSIJFDV";

/// The flags of a type that no class can extend and that `new-instance` cannot instantiate.
const CLOSED: AccessFlags = AccessFlags::ABSTRACT.union(AccessFlags::FINAL);

impl ClassRef {
    /// Makes the class of the primitive type with this descriptor.
    pub(crate) fn new_primitive(space: ClassSpace, letter: &'static u8) -> ClassRef {
        let place = space.metadata.reserve::<Class>(1);
        let class = ClassRef::bare(
            space,
            space.metadata.class_id(place),
            Mutf8::new(std::slice::from_ref(letter)),
        );
        // SAFETY: `place` was reserved above for this class, and is still unused.
        unsafe { space.publish_class(place, class) }
    }

    /// Makes the placeholder for a class that could not be defined. It has no members and no
    /// instances. It exists because ART lets a program make arrays of such a class. `object` is the
    /// class `java.lang.Object`.
    pub(crate) fn new_erroneous(
        space: ClassSpace,
        object: ClassRef,
        unit: &'static DexUnit,
        index: ClassDefIdx,
    ) -> ClassRef {
        let definition = unit.dex().class_def(index);
        let place = space.metadata.reserve::<Class>(1);
        let id = space.metadata.class_id(place);
        let class = Class {
            supertypes: Supertypes::new(space.metadata, id, Some(object), &[], true),
            vtable: object.vtable,
            flags: CLOSED | definition.access & AccessFlags::PUBLIC,
            visibility: Visibility::Unlisted,
            loader: unit.loader(),
            source: Some((unit, index)),
            superclass: Some(object),
            ..ClassRef::bare(space, id, unit.dex().descriptor(definition.class))
        };
        // SAFETY: `place` was reserved above for this class, and is still unused.
        unsafe { space.publish_class(place, class) }
    }

    /// Returns the record of a public type without members or supertypes, for the caller to adjust.
    fn bare(space: ClassSpace, id: ClassId, descriptor: &'static Mutf8) -> Class {
        Class {
            shape: Shape::instance(HEADER_SIZE as u32, &[], false),
            supertypes: Supertypes::new(space.metadata, id, None, &[], true),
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

    /// Returns the class of arrays of this type, if it has been made.
    pub(crate) fn existing_array_class(self) -> Option<ClassRef> {
        self.array.get().copied()
    }

    /// Returns the class of arrays of this type, and makes it if no other thread has.
    ///
    /// `object` is the class `java.lang.Object`, and `interfaces` are `Cloneable` and
    /// `Serializable`. `parent` is the type one level above the array type in its display, the list
    /// of supertypes that `meta::subtype` describes, such as `Number[]` for `Integer[]`.
    pub(crate) fn link_array_class(
        self,
        space: ClassSpace,
        object: ClassRef,
        parent: ClassRef,
        interfaces: [ClassRef; 2],
    ) -> ClassRef {
        let metadata = space.metadata;
        *self.array.get_or_init(|| {
            let mut descriptor = Mutf8Buf::from("[");
            descriptor.push(self.descriptor);
            let descriptor = Mutf8::new(metadata.store_all(descriptor.into_bytes().into_iter()));
            let place = metadata.reserve::<Class>(1);
            let id = metadata.class_id(place);
            let class = Class {
                // The argument of `primitive_array` is log2 of the element's size in bytes.
                shape: match self.shorty() {
                    Shorty::Object => Shape::reference_array(),
                    Shorty::Boolean | Shorty::Byte => Shape::primitive_array(0),
                    Shorty::Char | Shorty::Short => Shape::primitive_array(1),
                    Shorty::Int | Shorty::Float => Shape::primitive_array(2),
                    _ => Shape::primitive_array(3),
                },
                supertypes: Supertypes::new(
                    metadata,
                    id,
                    Some(parent),
                    &interfaces,
                    // An array type is listed in displays only if its component type is. For
                    // example, `Integer[]` is listed, but `Comparable[]`, an array of interfaces,
                    // is not.
                    self.display_offset().is_some(),
                ),
                component: Some(self),
                vtable: object.vtable,
                flags: CLOSED | self.flags & AccessFlags::PUBLIC,
                loader: self.loader,
                superclass: Some(object),
                interfaces: metadata.store_all(interfaces.into_iter()),
                ..ClassRef::bare(space, id, descriptor)
            };
            // SAFETY: `place` was reserved above for this class, and is still unused.
            unsafe { space.publish_class(place, class) }
        })
    }
}
