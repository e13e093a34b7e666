//! Defines a class: loads and checks the supertypes that its definition names, and then builds its
//! record with `meta::ClassBuilder`.

use rustc_hash::FxHashMap;
use vm_dex::{ClassDef, ClassDefIdx, Mutf8, descriptor};

use crate::meta::{ClassBuilder, ClassId, ClassRef, DexUnit, LinkError, Loader, Visibility};
use crate::runtime::{Env, Result, errors};

/// The limit on the depth of a hierarchy of classes or interfaces, far beyond that of any real
/// program. Each class copies its superclass's tables, so the memory for a hierarchy grows with the
/// square of its depth.
const MAX_DEPTH: usize = 1000;

/// Identifies, by loader and descriptor, a class that a thread is in the middle of defining. The
/// thread is still loading the class's supertypes. If the thread is asked to define the same class
/// meanwhile, the class is its own supertype.
#[derive(Clone, Copy)]
pub(crate) struct Defining(&'static Loader, &'static Mutf8);

/// Loads the supertypes of a class and builds its record. The caller must enter the class in its
/// loader's table.
pub(super) fn define(
    env: Env,
    unit: &'static DexUnit,
    index: ClassDefIdx,
    visibility: Visibility,
) -> Result<ClassRef> {
    let def = unit.dex().class_def(index);
    let descriptor = unit.dex().descriptor(def.class);
    let defining = &env.thread().defining;
    let is_circular = defining
        .borrow()
        .iter()
        .any(|&Defining(loader, name)| std::ptr::eq(loader, unit.loader()) && name == descriptor);
    if is_circular {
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
    let definer = Definer {
        env,
        unit,
        def,
        descriptor,
    };
    let supertypes = definer
        .superclass()
        .and_then(|superclass| Ok((superclass, definer.interfaces()?)));
    defining.borrow_mut().pop();
    let (superclass, interfaces) = supertypes?;
    let builder = ClassBuilder {
        space: env.vm().class_space(),
        unit,
        def,
        descriptor,
    };
    let class = builder
        .build(index, visibility, superclass, &interfaces)
        .or_else(|error| definer.refuse(error))?;
    if env.vm().options().log_classes {
        let name = class.to_string();
        let origin = &unit.file().origin;
        env.vm().log(&format!(
            "Loaded class {} from {origin}",
            name.escape_debug()
        ));
    }
    Ok(class)
}

/// Returns the length of the longest chain of superinterfaces of `interface`.
fn interface_depth(interface: ClassRef) -> usize {
    let mut depths: FxHashMap<ClassId, usize> = FxHashMap::default();
    // In this order, each interface is visited after all the interfaces that it extends.
    for class in interface.all_interfaces().iter().rev().chain([&interface]) {
        let depth = class
            .interfaces()
            .iter()
            .filter_map(|above| depths.get(&above.id()))
            .max();
        depths.insert(class.id(), depth.map_or(0, |depth| depth + 1));
    }
    depths[&interface.id()]
}

/// A class that is being defined. Its methods check the supertypes and throw the errors.
struct Definer<'e> {
    env: Env<'e>,
    unit: &'static DexUnit,
    def: ClassDef<'static>,
    descriptor: &'static Mutf8,
}

impl Definer<'_> {
    fn name(&self) -> String {
        descriptor::source_form(self.descriptor)
    }

    /// Throws a `ClassFormatError` that names the class, its file and the problem.
    fn malformed<T>(&self, problem: impl std::fmt::Display) -> Result<T> {
        Err(self.env.throw(
            errors::CLASS_FORMAT,
            format_args!("{} in {}: {problem}", self.name(), self.unit.file().origin),
        ))
    }

    /// Throws the Java error that stands for `error`.
    fn refuse<T>(&self, error: LinkError) -> Result<T> {
        let env = self.env;
        Err(match error {
            LinkError::Malformed(problem) => return self.malformed(problem),
            LinkError::TooManyClasses => env.throw(errors::OUT_OF_MEMORY, "too many classes"),
            LinkError::TooManyMethods => env.throw(
                errors::CLASS_FORMAT,
                format_args!("Too many methods in class {}", self.descriptor),
            ),
            LinkError::OverridesFinal { overrider, owner } => {
                let owner = owner.descriptor();
                env.throw(
                    errors::LINKAGE,
                    format_args!("Method {overrider} overrides final method in class {owner}"),
                )
            }
        })
    }

    /// Loads the superclass, and checks that this class may extend it. Only `Object` has none.
    fn superclass(&self) -> Result<Option<ClassRef>> {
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

    /// Loads the direct superinterfaces, and checks that this class may implement them.
    fn interfaces(&self) -> Result<Vec<ClassRef>> {
        let interfaces = self.unit.resolve_types(self.env, self.def.interfaces)?;
        for interface in &interfaces {
            if !interface.is_interface() {
                let message = format_args!(
                    "Class {} implements non-interface class {interface}",
                    self.name()
                );
                return Err(self.env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
            }
            self.check_access(*interface)?;
            // The depth cannot exceed the number of superinterfaces. That number is much cheaper to
            // find, so it is tested first.
            if interface.all_interfaces().len() >= MAX_DEPTH
                && interface_depth(*interface) >= MAX_DEPTH
            {
                return self.malformed(format_args!(
                    "more than {MAX_DEPTH} interfaces extend one another"
                ));
            }
        }
        Ok(interfaces)
    }

    fn check_access(&self, supertype: ClassRef) -> Result<()> {
        if supertype.is_visible_from(self.unit.loader(), self.descriptor) {
            return Ok(());
        }
        let message = format_args!(
            "Class {supertype} extended by class {} is inaccessible",
            self.name()
        );
        Err(self.env.throw(errors::ILLEGAL_ACCESS, message))
    }
}
