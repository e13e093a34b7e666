//! Builds the record of a class from its definition, once its supertypes have been loaded.

use std::sync::OnceLock;

use vm_dex::{AccessFlags, ClassData, ClassDef, ClassDefIdx, Mutf8, Op, Shorty};
use vm_heap::RootSlot;

use super::class::{Members, Owner};
use super::layout;
use super::lookup::position_of;
use super::subtype::Supertypes;
use super::vtable::{self, Entry, Subclass};
use crate::meta::{
    Class, ClassRef, ClassSpace, DexUnit, Field, Initialization, LinkError, Method, MethodId,
    Selector, Slice, Visibility,
};

type Result<T> = std::result::Result<T, LinkError>;

/// Builds the record of one class from the definition `def`, and stores it in `space`.
pub(crate) struct ClassBuilder {
    pub space: ClassSpace,
    pub unit: &'static DexUnit,
    pub def: ClassDef<'static>,
    pub descriptor: &'static Mutf8,
}

fn malformed<T>(problem: impl std::fmt::Display) -> Result<T> {
    Err(LinkError::Malformed(problem.to_string()))
}

impl ClassBuilder {
    /// Checks the members, lays out the vtable and the fields, and adds the class to the VM's list.
    /// The class is not yet entered in any loader's table.
    pub fn build(
        &self,
        index: ClassDefIdx,
        visibility: Visibility,
        superclass: Option<ClassRef>,
        interfaces: &[ClassRef],
    ) -> Result<ClassRef> {
        let metadata = self.space.metadata;
        let is_interface = self.def.access.is_interface();
        let is_boot = self.unit.loader().is_boot();
        let data = self.unit.dex().class_data(&self.def).or_else(malformed)?;
        if is_interface && !data.instance_fields.is_empty() {
            return malformed("an interface has instance fields");
        }
        if is_interface
            && data
                .methods()
                .any(|method| method.access.contains(AccessFlags::NATIVE))
        {
            return malformed("an interface has a native method");
        }
        // Reserve the memory for the class's record first, because the record of each field and
        // method holds that address.
        let place = metadata.reserve::<Class>(1);
        if !is_boot && !metadata.has_room_after(place) {
            return Err(LinkError::TooManyClasses);
        }

        let methods = self.methods(Owner(place), &data)?;
        let direct_methods = data.direct_methods.len();
        let virtual_methods = &mut methods[direct_methods..];
        let finalizable = self.is_finalizable(superclass, virtual_methods);
        // The methods of an interface get no vtable entries.
        let own = if is_interface {
            &mut []
        } else {
            virtual_methods
        };
        let subclass = Subclass {
            unit: self.unit,
            descriptor: self.descriptor,
            superclass,
            virtual_methods: own,
        };
        let entries = vtable::lay_out(subclass)?;
        let methods: &'static [Method] = methods;
        let vtable = match superclass {
            // A type that changes nothing in the vtable shares its superclass's table.
            Some(superclass) if is_interface || direct_methods == methods.len() => {
                superclass.vtable()
            }
            _ => metadata.store_all(entries.into_iter().map(|entry| match entry {
                Entry::Inherited(method) => method,
                Entry::Own(position) => &methods[direct_methods + position],
            })),
        };

        let fields = self.fields(Owner(place), &data)?;
        let (static_fields, instance_fields) = fields.split_at_mut(data.static_fields.len());
        let Some(statics) = layout::place_statics(static_fields) else {
            return malformed("too many static fields");
        };
        let shape = layout::place_instance_fields(
            instance_fields,
            superclass,
            is_boot.then_some(self.descriptor),
            finalizable,
        );

        let class = Class {
            shape,
            supertypes: Supertypes::new(
                metadata,
                metadata.class_id(place),
                superclass,
                interfaces,
                !is_interface,
            ),
            component: None,
            vtable: Slice::new(vtable),
            implementations: Default::default(),
            init: Initialization::pending(),
            mirror: RootSlot::default(),
            flags: self.def.access,
            visibility,
            descriptor: self.descriptor,
            loader: self.unit.loader(),
            source: Some((self.unit, index)),
            superclass,
            interfaces: metadata.store_all(interfaces.iter().copied()),
            members: Members {
                fields,
                static_fields: data.static_fields.len(),
                statics,
                methods,
                direct_methods,
            },
            array: OnceLock::new(),
            nest_host: OnceLock::new(),
        };
        // SAFETY: `place` was reserved above for this class, and is still unused.
        Ok(unsafe { self.space.publish_class(place, class) })
    }

    /// Makes the records of the fields, which have no offsets yet.
    fn fields(&self, owner: Owner, data: &ClassData) -> Result<&'static mut [Field]> {
        let dex = self.unit.dex();
        let fields = data.fields().map(|encoded| {
            let shorty = Shorty::of(dex.descriptor(dex.field_id(encoded.field).ty));
            Field {
                owner,
                index: encoded.field,
                flags: encoded.access,
                offset: 0,
                shorty,
            }
        });
        let fields: Vec<Field> = fields.collect();
        if fields.iter().any(|field| field.shorty == Shorty::Void) {
            return malformed("a field is void");
        }
        Ok(self.space.metadata.store_all(fields.into_iter()))
    }

    /// Makes the records of the methods, which have no vtable indices yet.
    fn methods(&self, owner: Owner, data: &ClassData) -> Result<&'static mut [Method]> {
        let metadata = self.space.metadata;
        let trusted = self.unit.loader().is_boot();
        let never_virtual = AccessFlags::PRIVATE | AccessFlags::STATIC | AccessFlags::CONSTRUCTOR;
        if let Some(method) = data
            .virtual_methods
            .iter()
            .find(|method| method.access.intersects(never_virtual))
        {
            return malformed(format_args!(
                "{} cannot be virtual",
                self.unit.dex().pretty_method(method.method)
            ));
        }

        let direct = data.direct_methods.len();
        let all = direct + data.virtual_methods.len();
        let encoded = |at: usize| {
            data.direct_methods
                .get(at)
                .unwrap_or_else(|| &data.virtual_methods[at - direct])
        };
        let methods = metadata
            .store_all((0..all).map(|at| {
                Method::new(owner, encoded(at), trusted, self.space.classes.first_entry)
            }));
        for method in methods.iter_mut() {
            method.id = MethodId::from_bits(metadata.offset_of(method));
        }
        Ok(methods)
    }

    /// Returns whether instances have a `finalize` method that does anything. `own` holds the
    /// virtual methods that the class declares.
    fn is_finalizable(&self, superclass: Option<ClassRef>, own: &[Method]) -> bool {
        let Some(superclass) = superclass else {
            return false;
        };
        // `Object` declares `finalize`, so the method has the same index in every vtable.
        let slot = self.space.classes.finalize_slot.get_or_init(|| {
            let finalize = superclass.resolve_method(Selector::text("finalize", "()V"));
            finalize
                .and_then(Method::vtable_index)
                .expect("Object has finalize")
        });
        let Some(position) = position_of(self.unit, own, superclass.vtable[*slot].selector())
        else {
            return superclass.shape.is_finalizable();
        };
        let code = self
            .unit
            .dex()
            .code(&own[position].encoded())
            .ok()
            .flatten();
        // A `finalize` that returns at once does nothing, so the collector need not call it.
        let first_instruction = code.and_then(|code| code.bytecode.decode(0).ok());
        let is_empty = first_instruction.is_some_and(|first| first.op() == Op::ReturnVoid);
        !is_empty
    }
}
