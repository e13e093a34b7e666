//! Looks up classes and methods by the names that users type, in the program and in the class
//! library. It reads the dex files directly, so it works before the VM has started.

use std::fmt;

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashSet;
use vm_dex::write::Signature;
use vm_dex::{
    AccessFlags, ClassDef, ClassDefIdx, CodeItem, Dex, MethodId, MethodIdx, Mutf8, Mutf8Buf,
    descriptor,
};
use vm_library::PathEntry;
use vm_verify::ClassPath;

use crate::input::{Code, class_descriptor, library_dex_files, no_such_class};
use crate::suggest;

/// A method's name as the user types it: `La/B;->f(I)V`, or `a.B.f` without a signature.
pub struct MethodName<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub signature: Option<&'a str>,
}

impl<'a> MethodName<'a> {
    pub fn parse(text: &'a str) -> Result<MethodName<'a>> {
        let (qualified, signature) = text
            .rfind('(')
            .map_or((text, None), |at| (&text[..at], Some(&text[at..])));
        let is_well_formed =
            signature.is_none_or(|signature| Signature::parse(signature.as_bytes()).is_some());
        let parts = if is_well_formed {
            qualified
                .split_once("->")
                .or_else(|| qualified.rsplit_once('.'))
        } else {
            None
        };

        // The message advises quotes because the shell ends a command at an unquoted `;`.
        let (class, name) = parts.with_context(|| {
            format!("{text} is not a method: write a.B.f, or 'La/B;->f(I)V' in quotes")
        })?;
        Ok(MethodName {
            class,
            name,
            signature,
        })
    }
}

/// A method that a [`Catalog`] has found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    /// The descriptor of the class that declares the method.
    pub class: Mutf8Buf,
    pub name: String,
    pub signature: String,
    pub access: AccessFlags,
}

impl Method {
    pub fn is_abstract(&self) -> bool {
        self.access.contains(AccessFlags::ABSTRACT)
    }

    /// Returns the type descriptors of the parameters and of the result.
    pub fn types(&self) -> (Vec<String>, String) {
        let text = |descriptor: &[u8]| String::from_utf8_lossy(descriptor).into_owned();
        let signature = Signature::parse(self.signature.as_bytes())
            .expect("it was checked, or came from a valid dex");
        (
            signature
                .parameters
                .iter()
                .map(|parameter| text(parameter))
                .collect(),
            text(signature.result),
        )
    }
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}->{}{}", self.class, self.name, self.signature)
    }
}

/// An index of the classes on the class path and in the class library.
pub struct Catalog {
    /// The code of each class path entry. The first entry is the file that the user named.
    code: Vec<Code>,
    /// The classes of all the entries, indexed by descriptor.
    program: ClassPath<'static>,
    /// The dex files of the embedded class library.
    library: Vec<Dex<'static>>,
}

impl Catalog {
    pub fn new(class_path: &[&'static PathEntry]) -> Result<Catalog> {
        let code = Code::of_all(class_path)?;
        let program = ClassPath::new(code.iter().flat_map(|code| code.dex_files.iter().copied()));
        Ok(Catalog {
            code,
            program,
            library: library_dex_files().collect(),
        })
    }

    /// Returns the code of the file that the user named, without the rest of the class path.
    pub fn file(&self) -> &Code {
        &self.code[0]
    }

    /// Returns the dex files of the whole class path, without the class library.
    pub fn program(&self) -> &[Dex<'static>] {
        self.program.files()
    }

    /// Finds the definition of a class. The class library is searched before the program, as the
    /// VM's class loaders do.
    pub fn class(&self, descriptor: &Mutf8) -> Option<(Dex<'static>, ClassDef<'static>)> {
        let (dex, index) = match vm_image::find_class(descriptor.as_bytes()) {
            Some(location) => (self.library[location.dex], ClassDefIdx(location.class_def)),
            None => self
                .program
                .definition(descriptor)
                .map(|found| (self.program()[found.file], found.class))?,
        };
        Some((dex, dex.class_def(index)))
    }

    /// Finds the declared or inherited method that `wanted` names. If there is not exactly one, the
    /// error lists the candidates or suggests similar names.
    pub fn method(&self, wanted: &MethodName<'_>) -> Result<Method> {
        let class = class_descriptor(wanted.class);
        self.class(&class).with_context(|| {
            no_such_class(wanted.class, self.code.iter().flat_map(Code::class_names))
        })?;

        let named = self.methods(&class, |name| name == wanted.name);
        let mut fitting = named.clone();
        fitting.retain(|method| {
            wanted
                .signature
                .is_none_or(|signature| signature == method.signature)
        });

        // A bridge method that the compiler generated must not make the real method ambiguous.
        if fitting
            .iter()
            .any(|method| !method.access.contains(AccessFlags::BRIDGE))
        {
            fitting.retain(|method| !method.access.contains(AccessFlags::BRIDGE));
        }

        let listed = |methods: &[Method]| {
            suggest::list(&methods.iter().map(Method::to_string).collect::<Vec<_>>())
        };
        let class_name = descriptor::source_form(&class);
        let name = wanted.name;
        match (fitting.len(), wanted.signature) {
            (1, _) => Ok(fitting.remove(0)),
            (2.., _) => bail!(
                "{class_name}.{name} is ambiguous; name one of {}",
                listed(&fitting)
            ),
            (0, Some(signature)) if !named.is_empty() => {
                bail!(
                    "{class_name} has no method {name}{signature}; it has {}",
                    listed(&named)
                )
            }
            (0, _) => {
                let names = self
                    .methods(&class, |_| true)
                    .into_iter()
                    .map(|method| method.name);
                bail!(
                    "{class_name} has no method named {name}{}",
                    suggest::nearest(name, names)
                )
            }
        }
    }

    /// Returns the methods that `class` declares or inherits and whose names `has_name` accepts.
    /// Overridden methods are left out.
    pub fn methods(&self, class: &Mutf8, has_name: impl Fn(&Mutf8) -> bool) -> Vec<Method> {
        let mut methods = Vec::new();
        let mut seen = FxHashSet::default();
        for (depth, (dex, def)) in self.supertypes(class).into_iter().enumerate() {
            for method in dex.class_data(&def).unwrap_or_default().methods() {
                let id = dex.method_id(method.method);
                let name = dex.string(id.name);
                // `<init>` and `<clinit>` are not inherited.
                let is_member = depth == 0 || name.first() != b'<';
                if has_name(name) && is_member && seen.insert((name, dex.signature(id.proto))) {
                    methods.push(Method {
                        class: dex.descriptor(def.class).into(),
                        name: name.to_string(),
                        signature: dex.signature(id.proto),
                        access: method.access,
                    });
                }
            }
        }
        methods
    }

    /// Returns `class` and its superclasses, followed by all their interfaces. Classes that cannot
    /// be found are left out.
    pub fn supertypes(&self, class: &Mutf8) -> Vec<(Dex<'static>, ClassDef<'static>)> {
        let mut found: Vec<(Dex<'static>, ClassDef<'static>)> = Vec::from_iter(self.class(class));
        let mut seen = FxHashSet::from_iter([class]);
        // Make two breadth-first passes over the growing list. The first follows only superclasses,
        // so that all of them come before any interface.
        for with_interfaces in [false, true] {
            let mut next = 0;
            while let Some(&(dex, def)) = found.get(next) {
                let mut parents = Vec::from_iter(def.superclass);
                if with_interfaces {
                    parents.extend(def.interfaces.iter());
                }
                let unseen = parents
                    .into_iter()
                    .map(|parent| dex.descriptor(parent))
                    .filter(|parent| seen.insert(parent));
                found.extend(unseen.filter_map(|parent| self.class(parent)));
                next += 1;
            }
        }
        found
    }
}

/// Returns every method that a dex file defines or refers to.
pub fn method_ids(dex: &Dex<'_>) -> impl Iterator<Item = (MethodIdx, MethodId)> {
    (0..dex.method_count())
        .map(MethodIdx)
        .map(|index| (index, dex.method_id(index)))
}

/// Returns the code of every method of a dex file. Malformed classes and methods are skipped.
pub fn bodies<'a>(dex: &Dex<'a>) -> impl Iterator<Item = (MethodIdx, CodeItem<'a>)> {
    let classes = dex
        .class_defs()
        .filter_map(|(_, def)| dex.class_data(&def).ok());
    let methods =
        classes.flat_map(|data| data.direct_methods.into_iter().chain(data.virtual_methods));
    methods.filter_map(|method| Some((method.method, dex.code(&method).ok()??)))
}
