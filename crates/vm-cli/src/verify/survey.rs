//! Checks every class of an input, on all cores.

use rayon::prelude::*;
use vm_dex::{ClassDef, Dex, DexPc, EncodedMethod};
use vm_verify::{Check, ClassPath, Definition, LinkChecker, Rules, class_fault, verify_method_by};

use crate::class_files::Reject;
use crate::input::{Code, library_dex_files};
use crate::progress;

pub(super) struct Failure {
    pub class: String,
    /// The method's name and signature, and the offset in it. `None` if the class as a whole is at fault.
    pub place: Option<(String, DexPc)>,
    pub message: String,
}

impl Failure {
    /// What failed, wherever in it.
    pub fn subject(&self) -> (&str, Option<&str>) {
        (
            &self.class,
            self.place.as_ref().map(|(method, _)| method.as_str()),
        )
    }
}

impl From<&Reject> for Failure {
    fn from(Reject { name, cause }: &Reject) -> Failure {
        Failure {
            class: format!("L{};", name.trim_end_matches(".class")),
            place: None,
            message: cause.to_string(),
        }
    }
}

#[derive(Default)]
pub(super) struct Survey {
    /// In the order of the file.
    pub failures: Vec<Failure>,
    pub methods: usize,
    pub deferred: usize,
}

impl Survey {
    /// Types come from the input itself, then from `libraries`, then from the embedded library.
    pub fn of(code: &Code, libraries: &[Code], rules: Rules) -> Survey {
        let given = [code]
            .into_iter()
            .chain(libraries)
            .flat_map(|code| code.dex_files.iter().copied());
        let path = ClassPath::new(given.chain(library_dex_files()));
        let checker = Checker {
            path: &path,
            links: LinkChecker::new(&path, 0..code.dex_files.len()),
            rules,
        };

        let files = code.dex_files.iter().enumerate();
        let classes: Vec<_> = files
            .flat_map(|(file, dex)| {
                dex.class_defs()
                    .map(move |(class, _)| Definition { file, class })
            })
            .collect();
        let bar = progress::bar("Verifying", classes.len());
        let rejects = Survey {
            failures: code.rejects.iter().map(Failure::from).collect(),
            ..Survey::default()
        };
        rejects.join(
            classes
                .par_iter()
                .map(|&class| checker.class(class))
                .inspect(|_| bar.inc(1))
                .reduce(Survey::default, Survey::join),
        )
    }

    fn join(mut self, other: Survey) -> Survey {
        self.failures.extend(other.failures);
        Survey {
            failures: self.failures,
            methods: self.methods + other.methods,
            deferred: self.deferred + other.deferred,
        }
    }
}

struct Checker<'p> {
    path: &'p ClassPath<'p>,
    links: LinkChecker<'p>,
    rules: Rules,
}

impl Checker<'_> {
    fn class(&self, definition: Definition) -> Survey {
        let dex = &self.path.files()[definition.file];
        let def = dex.class_def(definition.class);
        let descriptor = dex.descriptor(def.class);
        let class_failure = |message| Survey {
            failures: vec![Failure {
                class: descriptor.to_string(),
                place: None,
                message,
            }],
            ..Survey::default()
        };
        match (self.path.definition(descriptor), dex.class_data(&def)) {
            (Some(first), _) if first != definition => class_failure(format!(
                "defined twice, in dex files {} and {}",
                first.file + 1,
                definition.file + 1
            )),
            (_, Err(error)) => class_failure(error.to_string()),
            (_, Ok(data)) => {
                let loads = self.links.check_class(definition.file, &def);
                let fault = loads.err().or_else(|| class_fault(&def).map(String::from));
                let mut methods: Vec<&EncodedMethod> = data.methods().collect();
                // ART skips the second of two methods with one id.
                methods.dedup_by_key(|method| method.method);
                let surveys = methods
                    .into_iter()
                    .map(|method| self.method(definition.file, dex, &def, method));
                surveys.fold(fault.map(class_failure).unwrap_or_default(), Survey::join)
            }
        }
    }

    fn method(
        &self,
        file: usize,
        dex: &Dex<'_>,
        def: &ClassDef<'_>,
        method: &EncodedMethod,
    ) -> Survey {
        let (errors, deferred) =
            match verify_method_by(self.rules, dex, def, method, &mut { self.path }) {
                Ok(verified) => {
                    let code = dex.code(method).ok().flatten();
                    let links = code
                        .map(|code| self.links.check(file, def, &code))
                        .unwrap_or_default();
                    let open = verified
                        .deferred
                        .iter()
                        .filter(|it| matches!(it.check, Check::Instance { .. }));
                    (links.errors, open.count() + links.deferred)
                }
                Err(error) => (vec![error], 0),
            };
        let id = dex.method_id(method.method);
        let failures = errors.into_iter().map(|error| Failure {
            class: dex.descriptor(def.class).to_string(),
            place: Some((
                format!("{}{}", dex.string(id.name), dex.signature(id.proto)),
                error.pc,
            )),
            message: error.message,
        });
        Survey {
            failures: failures.collect(),
            methods: 1,
            deferred,
        }
    }
}
