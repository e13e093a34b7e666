//! Generates *stand-ins*: empty classes that replace missing classes of the Android framework. They
//! let a class that extends `Activity`, for example, be loaded so that its helper methods can run.
//!
//! A stand-in has an empty constructor for each one that the program refers to. Its only other
//! methods are those that the user names with `--stub`. All the stand-ins form one extra dex file
//! at the end of the class path.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use vm_dex::write::{self, Instruction, MemberRef, Operand, Signature, Text};
use vm_dex::{AccessFlags, Dex, InvokeKind, MethodId, MethodIdx, Mutf8, Mutf8Buf, Op, Opcode};
use vm_interp::api::ClassRef;
use vm_library::PathEntry;

use super::catalog::{Catalog, Method, MethodName, bodies, method_ids};
use crate::input::{class_descriptor, entry_in_memory};
use crate::suggest;

/// The source file name of every stand-in. [`advise`] recognises a stand-in by this name, which
/// also appears in stack traces.
const SOURCE_FILE: &str = "stand-in";

const OBJECT: &str = "Ljava/lang/Object;";

/// The superclasses of stand-ins, as pairs of a pattern and a superclass. Apps rely on Android's
/// real hierarchy. For example, an `Activity` must be usable as a `Context`. The first pattern that
/// matches is used, and `*` matches any text.
const SUPERCLASSES: &[(&str, &str)] = &[
    ("*Exception;", "Ljava/lang/RuntimeException;"),
    (
        "Landroid/app/Activity;",
        "Landroid/view/ContextThemeWrapper;",
    ),
    ("Landroid/*Activity;", "Landroid/app/Activity;"),
    (
        "Landroid/app/Application;",
        "Landroid/content/ContextWrapper;",
    ),
    ("Landroid/app/Service;", "Landroid/content/ContextWrapper;"),
    ("Landroid/*Service;", "Landroid/app/Service;"),
    (
        "Landroid/view/ContextThemeWrapper;",
        "Landroid/content/ContextWrapper;",
    ),
    (
        "Landroid/content/ContextWrapper;",
        "Landroid/content/Context;",
    ),
    ("Landroid/view/ViewGroup;", "Landroid/view/View;"),
    ("Landroid/widget/*Layout;", "Landroid/view/ViewGroup;"),
    ("Landroid/widget/*View;", "Landroid/view/View;"),
];

/// The description of one class to generate.
#[derive(Default)]
struct StandIn {
    is_interface: bool,
    /// The methods that `--stub` has added.
    methods: Vec<Method>,
}

/// The stand-ins that one program needs, by class descriptor.
pub struct StandIns<'c> {
    catalog: &'c Catalog,
    classes: BTreeMap<Mutf8Buf, StandIn>,
}

impl<'c> StandIns<'c> {
    pub fn new(catalog: &'c Catalog) -> StandIns<'c> {
        StandIns {
            catalog,
            classes: BTreeMap::new(),
        }
    }

    /// Adds a stand-in for each missing Android class that the program extends or implements.
    pub fn add_supertypes(&mut self) {
        for dex in self.catalog.program() {
            for (_, def) in dex.class_defs() {
                if let Some(superclass) = def.superclass {
                    self.add(dex.descriptor(superclass), false);
                }
                for interface in def.interfaces.iter() {
                    self.add(dex.descriptor(interface), true);
                }
            }
        }
    }

    /// Adds a stand-in for `class` and for its superclasses, if they are missing.
    fn add(&mut self, class: &Mutf8, is_interface: bool) {
        if self.is_missing(class) && !self.classes.contains_key(class) {
            self.classes.insert(
                class.to_owned(),
                StandIn {
                    is_interface,
                    methods: Vec::new(),
                },
            );
            if !is_interface {
                self.add(superclass(class), false);
            }
        }
    }

    /// Whether `class` is an Android class that neither the program nor the class library defines.
    fn is_missing(&self, class: &Mutf8) -> bool {
        class.as_bytes().starts_with(b"Landroid/") && self.catalog.class(class).is_none()
    }

    /// Among `class` and its superclasses, returns the missing class that is nearest to `Object`.
    /// The methods of `--stub` are declared in that class's stand-in, so that all its subclasses
    /// inherit them.
    fn topmost_missing_class(&self, class: &Mutf8) -> Option<Mutf8Buf> {
        let parents = self
            .catalog
            .supertypes(class)
            .into_iter()
            .filter_map(|(dex, def)| Some(dex.descriptor(def.superclass?)));
        let first = [class]
            .into_iter()
            .chain(parents.map(|parent| parent as &Mutf8))
            .find(|class| self.is_missing(class))?;
        let chain = std::iter::successors(Some(first), |class| {
            Some(superclass(class)).filter(|parent| self.is_missing(parent))
        });
        chain.last().map(Mutf8::to_owned)
    }

    /// Adds the method `wanted` to a stand-in. The method's signature, and whether it is static,
    /// are inferred from the instructions in the program that call it. Returns `None` if the method
    /// cannot belong to a stand-in.
    pub fn add_method(&mut self, wanted: &MethodName<'_>) -> Result<Option<Method>> {
        let named = class_descriptor(wanted.class);
        let Some(owner) = self.topmost_missing_class(&named) else {
            return Ok(None);
        };

        // Collect the program's calls of this method, as a map from signature to kind of invoke.
        let mut calls = BTreeMap::new();
        for dex in self.catalog.program() {
            let fits = |(_, id): &(MethodIdx, MethodId)| {
                *dex.string(id.name) == *wanted.name
                    && wanted
                        .signature
                        .is_none_or(|signature| signature == dex.signature(id.proto))
                    && self
                        .topmost_missing_class(dex.descriptor(id.class))
                        .as_ref()
                        == Some(&owner)
            };
            let references: Vec<MethodIdx> = method_ids(dex)
                .filter(fits)
                .map(|(index, _)| index)
                .collect();
            calls.extend(invocations(dex, &references));
        }

        let signatures: Vec<String> = calls
            .keys()
            .map(|signature| format!("{}{signature}", wanted.name))
            .collect();
        // If any call remains after the first has been taken, the program uses several overloads.
        let (signature, kind) = match (calls.pop_first(), wanted.signature) {
            _ if !calls.is_empty() => {
                bail!(
                    "the name is ambiguous; add one of the signatures {}",
                    suggest::list(&signatures)
                )
            }
            (Some(call), _) => call,
            // The program never calls the method directly, but reflection or code that is loaded
            // later may.
            (None, Some(signature)) if self.is_missing(&named) => {
                (signature.to_owned(), InvokeKind::Virtual)
            }
            (None, None) if self.is_missing(&named) => {
                let advice = suggest::nearest(wanted.name, self.names_called_on(&owner));
                bail!(
                    "the program calls no method named {} on {}{advice}",
                    wanted.name,
                    wanted.class
                )
            }
            (None, _) => return Ok(None),
        };

        let mut access = AccessFlags::PUBLIC | AccessFlags::NATIVE;
        access.set(AccessFlags::STATIC, kind == InvokeKind::Static);
        let method = Method {
            class: owner.clone(),
            name: wanted.name.to_owned(),
            signature,
            access,
        };

        self.add(&named, kind == InvokeKind::Interface);
        self.add(&owner, false);
        let methods = &mut self.classes.get_mut(&owner).expect("it was added").methods;
        // Constructors are generated separately, for every stand-in.
        if !methods.contains(&method) && method.name != "<init>" {
            methods.push(method.clone());
        }
        Ok(Some(method))
    }

    /// Returns the names of the methods that the program refers to on `owner` and its subclasses.
    fn names_called_on(&self, owner: &Mutf8) -> impl Iterator<Item = String> {
        let all = self
            .catalog
            .program()
            .iter()
            .flat_map(|dex| method_ids(dex).map(move |(_, id)| (dex, id)));
        let called = all.filter(move |(dex, id)| {
            self.topmost_missing_class(dex.descriptor(id.class))
                .as_deref()
                == Some(owner)
        });
        called.map(|(dex, id)| dex.string(id.name).to_string())
    }

    /// Writes the stand-ins to a dex file, and returns it as a class path entry. Returns `None` if
    /// there are no stand-ins.
    pub fn into_entry(self) -> Result<Option<&'static PathEntry>> {
        if self.classes.is_empty() {
            return Ok(None);
        }
        let constructors = self.constructors();
        let classes = self
            .classes
            .iter()
            .map(|(class, stand_in)| stand_in.define(class, &constructors[&**class]));
        entry_in_memory(None, write::write_dex(&classes.collect::<Vec<_>>())?).map(Some)
    }

    /// Returns the constructor signatures of each stand-in: `()V` and those that the program refers
    /// to.
    fn constructors(&self) -> BTreeMap<&Mutf8, BTreeSet<String>> {
        let mut all: BTreeMap<_, _> = self
            .classes
            .keys()
            .map(|class| (&**class, BTreeSet::from(["()V".into()])))
            .collect();
        for dex in self.catalog.program() {
            for (_, id) in method_ids(dex) {
                if dex.string(id.name) == "<init>"
                    && let Some(signatures) = all.get_mut(dex.descriptor(id.class))
                {
                    signatures.insert(dex.signature(id.proto));
                }
            }
        }
        all
    }
}

impl StandIn {
    /// Builds the definition of this stand-in, under the descriptor `class`.
    fn define(&self, class: &Mutf8, constructors: &BTreeSet<String>) -> write::Class {
        let superclass = Text::from(if self.is_interface {
            Mutf8::new(OBJECT.as_bytes())
        } else {
            superclass(class)
        });

        // An interface gets no methods. Stubbed methods are native, and a dex file is rejected if
        // an interface in it has a native method.
        let mut methods = Vec::new();
        if !self.is_interface {
            for signature in constructors {
                methods.extend(constructor(&superclass, signature));
            }
            methods.extend(self.methods.iter().map(|method| write::Method {
                name: method.name.as_str().into(),
                descriptor: method.signature.as_str().into(),
                flags: method.access,
                ..write::Method::default()
            }));
        }

        let mut flags = AccessFlags::PUBLIC;
        flags.set(
            AccessFlags::INTERFACE | AccessFlags::ABSTRACT,
            self.is_interface,
        );
        write::Class {
            descriptor: class.into(),
            flags,
            source_file: Some(SOURCE_FILE.into()),
            methods,
            superclass: Some(superclass),
            ..write::Class::default()
        }
    }
}

/// Returns the superclass that [`SUPERCLASSES`] gives the stand-in for `class`.
fn superclass(class: &Mutf8) -> &'static Mutf8 {
    let class = class.to_str();
    let fits = |pattern: &str| match pattern.split_once('*') {
        Some((start, end)) => class.starts_with(start) && class.ends_with(end),
        None => class == pattern,
    };
    Mutf8::new(
        SUPERCLASSES
            .iter()
            .find(|(pattern, _)| fits(pattern))
            .map_or(OBJECT, |(_, parent)| parent)
            .as_bytes(),
    )
}

/// Builds a constructor that only calls `super()`. Returns `None` if `signature` is not valid for a
/// constructor.
fn constructor(superclass: &Text, signature: &str) -> Option<write::Method> {
    let parameters = Signature::parse(signature.as_bytes())
        .filter(|parsed| parsed.result == b"V")?
        .parameters;
    let width = |parameter: &[u8]| {
        if matches!(parameter, [b'J' | b'D']) {
            2
        } else {
            1
        }
    };
    let parameter_registers: usize = parameters.iter().map(|parameter| width(parameter)).sum();
    // One more register holds `this`.
    let registers = u8::try_from(1 + parameter_registers).ok()?.into();

    let inherited = Operand::Method(Arc::new(MemberRef::new(
        superclass.clone(),
        "<init>",
        "()V",
    )));
    let instructions = vec![
        Instruction::new(Opcode::InvokeDirect, &[0], inherited),
        Instruction::new(Opcode::ReturnVoid, &[], Operand::None),
    ];
    Some(write::Method {
        name: "<init>".into(),
        descriptor: signature.into(),
        flags: AccessFlags::PUBLIC | AccessFlags::CONSTRUCTOR,
        code: Some(write::Code {
            registers,
            ins: registers,
            instructions,
            ..write::Code::default()
        }),
        ..write::Method::default()
    })
}

/// Returns the signature and the invoke kind of each call of one of `references`. The kind is
/// needed because a method reference alone does not say whether the method is static.
fn invocations(dex: &Dex<'_>, references: &[MethodIdx]) -> Vec<(String, InvokeKind)> {
    if references.is_empty() {
        return Vec::new();
    }
    let instructions = bodies(dex).flat_map(|(_, code)| code.instructions().flatten());
    let calls = instructions.filter_map(|(_, call)| match call.op() {
        Op::Invoke(kind) if references.contains(&call.method()) => {
            Some((dex.method_id(call.method()).proto, kind))
        }
        _ => None,
    });
    calls
        .map(|(proto, kind)| (dex.signature(proto), kind))
        .collect()
}

/// Returns advice to append to the message of a `NoSuchMethodError` or `NoSuchFieldError`, if
/// `class` is a stand-in or inherits from one. The member is then probably missing because the
/// stand-in is empty.
pub fn advise(class: ClassRef, member: &str) -> Option<String> {
    let interfaces = class
        .ancestry()
        .flat_map(|class| class.interfaces().iter().copied());
    let mut supertypes = class.ancestry().chain(interfaces);
    let stand_in =
        supertypes.find(|class| class.source_file().is_some_and(|file| file == SOURCE_FILE))?;

    let descriptor = stand_in.descriptor();
    let remedy = if !member.contains('(') {
        "--stub can replace the method that uses the field".to_owned()
    } else if member.ends_with(")V") {
        format!("skip the method with --stub '{descriptor}->{member}='")
    } else {
        format!("give the method a result with --stub '{descriptor}->{member}=VALUE'")
    };
    Some(format!(" ({stand_in} is an empty stand-in: {remedy})"))
}
