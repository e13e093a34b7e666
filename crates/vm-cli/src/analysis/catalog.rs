//! Finds methods by the names that people write, in the program or the library, without starting the VM.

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

/// A method as it is written: `La/B;->f(I)V`, or `a.B.f` without a signature.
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
        let parts = qualified
            .split_once("->")
            .or_else(|| qualified.rsplit_once('.'))
            .filter(|_| is_well_formed);
        // The shell takes an unquoted `;` for the end of the command.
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    /// The class that declares it.
    pub class: Mutf8Buf,
    pub name: String,
    pub signature: String,
    pub access: AccessFlags,
}

impl Method {
    pub fn is_abstract(&self) -> bool {
        self.access.contains(AccessFlags::ABSTRACT)
    }

    /// The descriptors of the parameters, and of the result.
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

pub struct Catalog {
    code: Vec<Code>,
    program: ClassPath<'static>,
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

    /// The code of FILE, without the rest of the class path.
    pub fn file(&self) -> &Code {
        &self.code[0]
    }

    pub fn program(&self) -> &[Dex<'static>] {
        self.program.files()
    }

    /// The library comes first, as it does for the VM's loaders.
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

    /// The one method that the name can mean, declared or inherited.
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
        if fitting
            .iter()
            .any(|method| !method.access.contains(AccessFlags::BRIDGE))
        {
            fitting.retain(|method| !method.access.contains(AccessFlags::BRIDGE));
        }
        let listed = |methods: &[Method]| {
            suggest::list(&methods.iter().map(Method::to_string).collect::<Vec<_>>())
        };
        let (class_name, name) = (descriptor::source_form(&class), wanted.name);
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

    /// The methods that a class declares or inherits, without those that are overridden.
    pub fn methods(&self, class: &Mutf8, has_name: impl Fn(&Mutf8) -> bool) -> Vec<Method> {
        let (mut methods, mut seen) = (Vec::new(), FxHashSet::default());
        for (depth, (dex, def)) in self.supertypes(class).into_iter().enumerate() {
            for method in dex.class_data(&def).unwrap_or_default().methods() {
                let id = dex.method_id(method.method);
                let name = dex.string(id.name);
                if has_name(name)
                    && (depth == 0 || name.first() != b'<')
                    && seen.insert((name, dex.signature(id.proto)))
                {
                    let (class, signature) =
                        (dex.descriptor(def.class).into(), dex.signature(id.proto));
                    methods.push(Method {
                        class,
                        name: name.to_string(),
                        signature,
                        access: method.access,
                    });
                }
            }
        }
        methods
    }

    /// The class and its superclasses, then their interfaces. Those that are missing are left out.
    pub fn supertypes(&self, class: &Mutf8) -> Vec<(Dex<'static>, ClassDef<'static>)> {
        let mut found: Vec<(Dex<'static>, ClassDef<'static>)> = Vec::from_iter(self.class(class));
        let mut seen = FxHashSet::from_iter([class]);
        for with_interfaces in [false, true] {
            let mut next = 0;
            while let Some(&(dex, def)) = found.get(next) {
                let parents = def
                    .superclass
                    .into_iter()
                    .chain(def.interfaces.iter().filter(|_| with_interfaces));
                let unseen = parents
                    .map(|parent| dex.descriptor(parent))
                    .filter(|parent| seen.insert(parent));
                found.extend(unseen.filter_map(|parent| self.class(parent)));
                next += 1;
            }
        }
        found
    }
}

/// Every method that a dex file defines or refers to.
pub fn method_ids(dex: &Dex<'_>) -> impl Iterator<Item = (MethodIdx, MethodId)> {
    (0..dex.method_count())
        .map(MethodIdx)
        .map(|index| (index, dex.method_id(index)))
}

/// The code of every method of a dex file. What cannot be read is left out.
pub fn bodies<'a>(dex: &Dex<'a>) -> impl Iterator<Item = (MethodIdx, CodeItem<'a>)> {
    let classes = dex
        .class_defs()
        .filter_map(|(_, def)| dex.class_data(&def).ok());
    let methods =
        classes.flat_map(|data| data.direct_methods.into_iter().chain(data.virtual_methods));
    methods.filter_map(|method| Some((method.method, dex.code(&method).ok()??)))
}
