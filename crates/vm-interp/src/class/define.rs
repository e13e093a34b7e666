//! From a class definition in a dex file to a linked [`Class`].

use std::ptr::NonNull;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use vm_dex::{AccessFlags, ClassData, ClassDef, ClassDefIdx, Mutf8, Op, descriptor};
use vm_heap::RootSlot;

use super::init::Initialization;
use super::lookup::position_of;
use super::subtype::Supertypes;
use super::vtable::{self, Entry, Subclass};
use super::{Members, Owner, layout};
use crate::compiler::layout::Slice;
use crate::{Class, DexUnit, Env, Field, Loader, Method, Result, Selector, Vm, errors};

/// Far beyond any real hierarchy. A class copies its superclass's tables, so depth costs its square.
const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// The defining loader knows the class by its name.
    Named,
    /// No loader finds the class by name; only its own file does.
    Unlisted,
    /// As `Unlisted`, and it is a hidden class to Java code: `isHidden` is true, and its name ends in a unique number.
    Hidden,
}

/// A class that a thread has begun to define. Meeting it again is a circularity.
#[derive(Clone, Copy)]
pub(crate) struct Defining(&'static Loader, &'static Mutf8);

/// Builds a class, loading its supertypes. No loader knows it yet.
pub(super) fn define(
    env: Env,
    unit: &'static DexUnit,
    index: ClassDefIdx,
    visibility: Visibility,
) -> Result<&'static Class> {
    let def = unit.dex().class_def(index);
    let descriptor = unit.dex().descriptor(def.class);
    let defining = &env.thread().defining;
    if defining
        .borrow()
        .iter()
        .any(|&Defining(loader, name)| std::ptr::eq(loader, unit.loader()) && name == descriptor)
    {
        return Err(env.throw(
            errors::CLASS_CIRCULARITY,
            descriptor::source_form(descriptor),
        ));
    }
    if !env.thread().stack.has_native_room() {
        return Err(env.throw_stack_overflow());
    }
    defining
        .borrow_mut()
        .push(Defining(unit.loader(), descriptor));
    let builder = Builder {
        env,
        unit,
        def,
        descriptor,
    };
    let supertypes = builder
        .superclass()
        .and_then(|superclass| Ok((superclass, builder.interfaces()?)));
    defining.borrow_mut().pop();
    let (superclass, interfaces) = supertypes?;
    let class = builder.build(index, visibility, superclass, &interfaces)?;
    if env.vm().options.log_classes {
        eprintln!(
            "Loaded class {} from {}",
            class.to_string().escape_debug(),
            unit.file().origin
        );
    }
    Ok(class)
}

/// The length of the longest chain of interfaces above this one.
fn interface_depth(interface: &'static Class) -> usize {
    let mut depths: FxHashMap<u32, usize> = FxHashMap::default();
    for class in interface.all_interfaces().iter().rev().chain([&interface]) {
        let depth = class
            .interfaces()
            .iter()
            .filter_map(|above| depths.get(&above.word()))
            .max();
        depths.insert(class.word(), depth.map_or(0, |depth| depth + 1));
    }
    depths[&interface.word()]
}

struct Builder<'e> {
    env: Env<'e>,
    unit: &'static DexUnit,
    def: ClassDef<'static>,
    descriptor: &'static Mutf8,
}

impl Builder<'_> {
    fn name(&self) -> String {
        descriptor::source_form(self.descriptor)
    }

    fn malformed<T>(&self, problem: impl std::fmt::Display) -> Result<T> {
        Err(self.env.throw(
            errors::CLASS_FORMAT,
            format_args!("{} in {}: {problem}", self.name(), self.unit.file().origin),
        ))
    }

    fn superclass(&self) -> Result<Option<&'static Class>> {
        if self.descriptor.first() != b'L' {
            return self.malformed("an array or a primitive type cannot be defined");
        }
        let Some(index) = self.def.superclass else {
            let is_root = self.unit.loader().is_boot() && self.descriptor == "Ljava/lang/Object;";
            return if is_root {
                Ok(None)
            } else {
                self.malformed("no superclass")
            };
        };
        let superclass = self.unit.resolve_type(self.env, index)?;
        let refuse = |error, problem| {
            Err(self.env.throw(
                error,
                format_args!("Superclass {superclass} of {} is {problem}", self.name()),
            ))
        };
        if self.def.access.is_interface() && superclass.superclass.is_some() {
            return self.malformed("an interface's superclass must be Object");
        }
        if superclass.is_interface() {
            return refuse(errors::INCOMPATIBLE_CLASS_CHANGE, "an interface");
        }
        if superclass.is_final() {
            return refuse(errors::VERIFY, "declared final");
        }
        if superclass.ancestry().nth(MAX_DEPTH).is_some() {
            return self.malformed(format_args!("more than {MAX_DEPTH} superclasses"));
        }
        self.check_access(superclass).map(|()| Some(superclass))
    }

    fn interfaces(&self) -> Result<Vec<&'static Class>> {
        let interfaces = self.unit.resolve_types(self.env, self.def.interfaces)?;
        for interface in &interfaces {
            if !interface.is_interface() {
                let message = format_args!(
                    "Class {} implements non-interface class {interface}",
                    self.name()
                );
                return Err(self.env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
            }
            self.check_access(interface)?;
            if interface.all_interfaces().len() >= MAX_DEPTH
                && interface_depth(interface) >= MAX_DEPTH
            {
                return self.malformed(format_args!(
                    "more than {MAX_DEPTH} interfaces extend one another"
                ));
            }
        }
        Ok(interfaces)
    }

    fn check_access(&self, supertype: &Class) -> Result<()> {
        if supertype.is_visible_from(self.unit.loader(), self.descriptor) {
            return Ok(());
        }
        let message = format_args!(
            "Class {supertype} extended by class {} is inaccessible",
            self.name()
        );
        Err(self.env.throw(errors::ILLEGAL_ACCESS, message))
    }

    fn build(
        &self,
        index: ClassDefIdx,
        visibility: Visibility,
        superclass: Option<&'static Class>,
        interfaces: &[&'static Class],
    ) -> Result<&'static Class> {
        let (vm, metadata) = (self.env.vm(), self.env.vm().metadata());
        let (is_interface, is_boot) =
            (self.def.access.is_interface(), self.unit.loader().is_boot());
        let data = self
            .unit
            .dex()
            .class_data(&self.def)
            .or_else(|error| self.malformed(error))?;
        if is_interface && !data.instance_fields.is_empty() {
            return self.malformed("an interface has instance fields");
        }
        if is_interface
            && data
                .methods()
                .any(|method| method.access.contains(AccessFlags::NATIVE))
        {
            return self.malformed("an interface has a native method");
        }
        let place = metadata.reserve::<Class>(1);
        if !is_boot && !metadata.has_room_after(place) {
            return Err(self.env.throw(errors::OUT_OF_MEMORY, "too many classes"));
        }

        let methods = self.methods(Owner(place), &data)?;
        let direct_methods = data.direct_methods.len();
        let virtual_methods = &mut methods[direct_methods..];
        let finalizable = self.is_finalizable(superclass, virtual_methods);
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
        let entries = vtable::lay_out(self.env, subclass)?;
        let methods: &'static [Method] = methods;
        let vtable = match superclass {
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
            return self.malformed("too many static fields");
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
                metadata.word(place.as_ptr()),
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
        // SAFETY: the place is new.
        Ok(unsafe { vm.publish_class(place, class) })
    }

    fn fields(&self, owner: Owner, data: &ClassData) -> Result<&'static mut [Field]> {
        let dex = self.unit.dex();
        let fields = data.fields().map(|encoded| {
            let letter = descriptor::shorty_letter(dex.descriptor(dex.field_id(encoded.field).ty));
            Field {
                owner,
                index: encoded.field,
                flags: encoded.access,
                offset: 0,
                letter,
            }
        });
        let fields: Vec<Field> = fields.collect();
        if fields
            .iter()
            .any(|field| vm_dex::Access::of(field.letter).is_none())
        {
            return self.malformed("a field is void");
        }
        Ok(self.env.vm().metadata().store_all(fields.into_iter()))
    }

    fn methods(&self, owner: Owner, data: &ClassData) -> Result<&'static mut [Method]> {
        let (metadata, trusted) = (self.env.vm().metadata(), self.unit.loader().is_boot());
        let never_virtual = AccessFlags::PRIVATE | AccessFlags::STATIC | AccessFlags::CONSTRUCTOR;
        if let Some(method) = data
            .virtual_methods
            .iter()
            .find(|method| method.access.intersects(never_virtual))
        {
            return self.malformed(format_args!(
                "{} cannot be virtual",
                self.unit.dex().pretty_method(method.method)
            ));
        }
        let (direct, all) = (
            data.direct_methods.len(),
            data.direct_methods.len() + data.virtual_methods.len(),
        );
        let encoded = |at: usize| {
            data.direct_methods
                .get(at)
                .unwrap_or_else(|| &data.virtual_methods[at - direct])
        };
        let methods =
            metadata.store_all((0..all).map(|at| Method::new(owner, encoded(at), trusted)));
        methods
            .iter_mut()
            .for_each(|method| method.word = metadata.word(method));
        Ok(methods)
    }

    /// Whether instances have a `finalize` that does anything.
    fn is_finalizable(&self, superclass: Option<&'static Class>, own: &[Method]) -> bool {
        let Some(superclass) = superclass else {
            return false;
        };
        let slot = self.env.vm().classes.finalize_slot.get_or_init(|| {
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
        !code
            .and_then(|code| code.bytecode.decode(0).ok())
            .is_some_and(|first| first.op() == Op::ReturnVoid)
    }
}

impl Vm {
    /// Moves a class to the place that its word and its members name, and adds it to the list of all.
    ///
    /// # Safety
    /// `place` must be reserved in the arena, and unused.
    pub(super) unsafe fn publish_class(
        &self,
        place: NonNull<Class>,
        class: Class,
    ) -> &'static Class {
        // SAFETY: by the contract.
        let class = unsafe {
            place.write(class);
            place.as_ref()
        };
        self.classes.all.lock().push(class);
        class
    }
}
