//! Empty classes in place of Android's, so that a helper inside an Activity can run.
//!
//! A stand-in has the constructors that the program names, which do nothing, and the methods that `--stub` gives it.
//! Together they make one more dex file at the end of the class path.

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

/// Marks a stand-in's class, and names it in stack traces.
const SOURCE_FILE: &str = "stand-in";

const OBJECT: &str = "Ljava/lang/Object;";

/// The superclasses that apps rely on: an Activity must pass for a Context. The first pattern that fits counts, and `*`
/// is any text.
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

#[derive(Default)]
struct StandIn {
    is_interface: bool,
    methods: Vec<Method>,
}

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

    /// Stands in for each of Android's classes that the program extends or implements.
    pub fn add_supertypes(&mut self) {
        for dex in self.catalog.program() {
            for (_, def) in dex.class_defs() {
                def.superclass
                    .into_iter()
                    .for_each(|class| self.add(dex.descriptor(class), false));
                def.interfaces
                    .iter()
                    .for_each(|interface| self.add(dex.descriptor(interface), true));
            }
        }
    }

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

    fn is_missing(&self, class: &Mutf8) -> bool {
        class.as_bytes().starts_with(b"Landroid/") && self.catalog.class(class).is_none()
    }

    /// The last missing class on the way up from `class`. A method there is found through all the others.
    fn top(&self, class: &Mutf8) -> Option<Mutf8Buf> {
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
            Some(superclass(class)).filter(|it| self.is_missing(it))
        });
        chain.last().map(Mutf8::to_owned)
    }

    /// Gives a stand-in the method, as the program calls it. `None` if no stand-in could have such a method.
    pub fn add_method(&mut self, wanted: &MethodName<'_>) -> Result<Option<Method>> {
        let named = class_descriptor(wanted.class);
        let Some(top) = self.top(&named) else {
            return Ok(None);
        };
        let mut calls = BTreeMap::new();
        for dex in self.catalog.program() {
            let fits = |(_, id): &(MethodIdx, MethodId)| {
                *dex.string(id.name) == *wanted.name
                    && wanted
                        .signature
                        .is_none_or(|signature| signature == dex.signature(id.proto))
                    && self.top(dex.descriptor(id.class)).as_ref() == Some(&top)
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
        let (signature, kind) = match (calls.pop_first(), wanted.signature) {
            _ if !calls.is_empty() => {
                bail!(
                    "the name is ambiguous; add one of the signatures {}",
                    suggest::list(&signatures)
                )
            }
            (Some(call), _) => call,
            // Reflection, or code that is loaded later, may still want it.
            (None, Some(signature)) if self.is_missing(&named) => {
                (signature.to_owned(), InvokeKind::Virtual)
            }
            (None, None) if self.is_missing(&named) => {
                let advice = suggest::nearest(wanted.name, self.names_called_on(&top));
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
            class: top.clone(),
            name: wanted.name.to_owned(),
            signature,
            access,
        };
        self.add(&named, kind == InvokeKind::Interface);
        self.add(&top, false);
        let methods = &mut self.classes.get_mut(&top).expect("it was added").methods;
        // Every stand-in has its constructors anyway.
        methods.extend(
            (!methods.contains(&method) && method.name != "<init>").then(|| method.clone()),
        );
        Ok(Some(method))
    }

    fn names_called_on(&self, top: &Mutf8) -> impl Iterator<Item = String> {
        let all = self
            .catalog
            .program()
            .iter()
            .flat_map(|dex| method_ids(dex).map(move |(_, id)| (dex, id)));
        let called =
            all.filter(move |(dex, id)| self.top(dex.descriptor(id.class)).as_deref() == Some(top));
        called.map(|(dex, id)| dex.string(id.name).to_string())
    }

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

    /// The signatures of each stand-in's constructors.
    fn constructors(&self) -> BTreeMap<&Mutf8, BTreeSet<String>> {
        let mut all: BTreeMap<_, _> = self
            .classes
            .keys()
            .map(|it| (&**it, BTreeSet::from(["()V".into()])))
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
    fn define(&self, class: &Mutf8, constructors: &BTreeSet<String>) -> write::Class {
        let superclass = Text::from(if self.is_interface {
            Mutf8::new(OBJECT.as_bytes())
        } else {
            superclass(class)
        });
        // An interface cannot have a native method, and a file with one is refused whole.
        let methods = if self.is_interface {
            &[]
        } else {
            &self.methods[..]
        };
        let stubbed = methods.iter().map(|method| write::Method {
            name: method.name.as_str().into(),
            descriptor: method.signature.as_str().into(),
            flags: method.access,
            ..write::Method::default()
        });
        let constructors = constructors.iter().filter(|_| !self.is_interface);
        let mut flags = AccessFlags::PUBLIC;
        flags.set(
            AccessFlags::INTERFACE | AccessFlags::ABSTRACT,
            self.is_interface,
        );
        write::Class {
            descriptor: class.into(),
            flags,
            source_file: Some(SOURCE_FILE.into()),
            methods: constructors
                .filter_map(|signature| constructor(&superclass, signature))
                .chain(stubbed)
                .collect(),
            superclass: Some(superclass),
            ..write::Class::default()
        }
    }
}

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

/// One that only calls `super()`. `None` for a signature that no constructor can have.
fn constructor(superclass: &Text, signature: &str) -> Option<write::Method> {
    let parameters = Signature::parse(signature.as_bytes())
        .filter(|parsed| parsed.result == b"V")?
        .parameters;
    let words = parameters.iter().map(|parameter| {
        if matches!(parameter, [b'J' | b'D']) {
            2
        } else {
            1
        }
    });
    let registers = u8::try_from(1 + words.sum::<usize>()).ok()?.into();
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

/// The signature and the kind of each call of one of `references`. Only a call tells whether a method is static.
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

/// Ends the message of a `NoSuchMethodError` or `NoSuchFieldError`, if a stand-in may be the reason.
pub fn advise(class: ClassRef, member: &str) -> Option<String> {
    let supertypes = class.ancestry().chain(
        class
            .ancestry()
            .flat_map(|class| class.interfaces().iter().copied()),
    );
    let stand_in =
        { supertypes }.find(|class| class.source_file().is_some_and(|file| file == SOURCE_FILE))?;
    let remedy = match member.contains('(') {
        true if member.ends_with(")V") => format!(
            "skip the method with --stub '{}->{member}='",
            stand_in.descriptor()
        ),
        true => format!(
            "give the method a result with --stub '{}->{member}=VALUE'",
            stand_in.descriptor()
        ),
        false => "--stub can replace the method that uses the field".to_owned(),
    };
    Some(format!(" ({stand_in} is an empty stand-in: {remedy})"))
}
