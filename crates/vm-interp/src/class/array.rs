//! The classes that have no members: arrays, primitive types, and what is left of a class that failed to link.

use std::sync::OnceLock;

use vm_dex::{AccessFlags, ClassDefIdx, Mutf8, Mutf8Buf, descriptor};
use vm_heap::{HEADER_SIZE, RootSlot, Shape};

use super::init::Initialization;
use super::subtype::Supertypes;
use super::{Members, Visibility};
use crate::compiler::layout::Slice;
use crate::{Class, DexUnit, Env, Result, Vm, errors};

pub(crate) static PRIMITIVE_LETTERS: [u8; 9] = *b"ZBCSIJFDV";

/// Nothing extends these types, and `new` does not make them.
const CLOSED: AccessFlags = AccessFlags::ABSTRACT.union(AccessFlags::FINAL);

impl Class {
    pub(crate) fn new_primitive(vm: &'static Vm, letter: &'static u8) -> &'static Class {
        let place = vm.metadata().reserve::<Class>(1);
        let class = Class::bare(
            vm,
            vm.metadata().word(place.as_ptr()),
            Mutf8::new(std::slice::from_ref(letter)),
        );
        // SAFETY: the place is new.
        unsafe { vm.publish_class(place, class) }
    }

    /// Makes the record of a class that failed to link. It has no members and no instances, and exists only to be the
    /// element type of arrays, as ART allows.
    pub(super) fn new_erroneous(
        env: Env,
        unit: &'static DexUnit,
        index: ClassDefIdx,
    ) -> Result<&'static Class> {
        let vm = env.vm();
        let object = env.boot_class("java/lang/Object")?;
        let definition = unit.dex().class_def(index);
        let place = vm.metadata().reserve::<Class>(1);
        let word = vm.metadata().word(place.as_ptr());
        let class = Class {
            supertypes: Supertypes::new(vm.metadata(), word, Some(object), &[], true),
            vtable: object.vtable,
            flags: CLOSED | definition.access & AccessFlags::PUBLIC,
            visibility: Visibility::Unlisted,
            loader: unit.loader(),
            source: Some((unit, index)),
            superclass: Some(object),
            ..Class::bare(vm, word, unit.dex().descriptor(definition.class))
        };
        // SAFETY: the place is new.
        Ok(unsafe { vm.publish_class(place, class) })
    }

    fn bare(vm: &'static Vm, word: u32, descriptor: &'static Mutf8) -> Class {
        Class {
            shape: Shape::instance(HEADER_SIZE as u32, &[], false),
            supertypes: Supertypes::new(vm.metadata(), word, None, &[], true),
            component: None,
            vtable: Slice::new(&[]),
            implementations: Default::default(),
            init: Initialization::done(),
            mirror: RootSlot::default(),
            flags: CLOSED | AccessFlags::PUBLIC,
            visibility: Visibility::Named,
            descriptor,
            loader: vm.boot_loader(),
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

    /// The class of arrays of this type.
    #[inline]
    pub fn array_class(&'static self, env: Env) -> Result<&'static Class> {
        self.existing_array_class()
            .map_or_else(|| self.make_array_class(env), Ok)
    }

    /// The class of arrays of this type with that many more dimensions. With none, it is this type itself.
    pub fn with_dimensions(&'static self, env: Env, dimensions: usize) -> Result<&'static Class> {
        (0..dimensions).try_fold(self, |class, _| class.array_class(env))
    }

    fn make_array_class(&'static self, env: Env) -> Result<&'static Class> {
        if self.letter() == b'V'
            || descriptor::dimensions(self.descriptor) == descriptor::MAX_DIMENSIONS
        {
            return Err(env.throw(
                errors::NO_CLASS_DEF_FOUND,
                format_args!("There can be no array of {self}"),
            ));
        }
        let object = env.boot_class("java/lang/Object")?;
        let interfaces = [
            env.boot_class("java/lang/Cloneable")?,
            env.boot_class("java/io/Serializable")?,
        ];
        // In the display, `String[]` is below `Object[]`, which like `int[]` is below `Object`.
        let parent = self
            .display_parent(env)?
            .map_or(Ok(object), |parent| parent.array_class(env))?;

        let (vm, metadata) = (env.vm(), env.vm().metadata());
        Ok(self.array.get_or_init(|| {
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
                ..Class::bare(vm, word, descriptor)
            };
            // SAFETY: the place is new.
            unsafe { vm.publish_class(place, class) }
        }))
    }

    /// The nearest supertype that is not an interface.
    fn display_parent(&self, env: Env) -> Result<Option<&'static Class>> {
        match self
            .component
            .map(|component| component.display_parent(env))
            .transpose()?
            .flatten()
        {
            Some(parent) => parent.array_class(env).map(Some),
            None => Ok(self.superclass),
        }
    }
}
