//! Checks every class of a file in parallel. It verifies the bytecode of each method, and checks
//! that the classes and members that the code refers to can be *linked*: that they exist, are
//! accessible and are of the expected kind.

use rayon::prelude::*;
use vm_dex::{ClassDef, Dex, DexPc, EncodedMethod};
use vm_verify::{Check, ClassPath, Definition, LinkChecker, Rules, class_fault, verify_method_by};

use crate::class_files::Reject;
use crate::input::{Code, library_dex_files};
use crate::progress;

/// One fault in a class or a method.
pub(super) struct Failure {
    /// The descriptor of the class.
    pub class: String,
    /// The method's name and signature, and the offset of the faulty instruction in its code. It is
    /// `None` if the class as a whole is at fault.
    pub place: Option<(String, DexPc)>,
    pub message: String,
}

impl Failure {
    /// Returns the class and the method that failed, without the offset. `--baseline` compares
    /// these, because offsets change when code is rewritten.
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

/// The results of checking some classes or methods.
#[derive(Default)]
pub(super) struct Findings {
    /// The failures, in the order in which their classes appear in the file.
    pub failures: Vec<Failure>,
    /// The number of methods that were checked.
    pub methods: usize,
    /// The number of checks that could not be decided here, and are left until the code runs.
    pub deferred: usize,
}

impl Findings {
    /// Checks every class of `code`. A class that it refers to is looked up in `code` itself, then
    /// in `libraries`, and then in the embedded class library.
    pub fn of(code: &Code, libraries: &[Code], rules: Rules) -> Findings {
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
        let rejects = Findings {
            failures: code.rejects.iter().map(Failure::from).collect(),
            ..Findings::default()
        };
        let checked = classes.par_iter().map(|&class| {
            let findings = checker.check_class(class);
            bar.inc(1);
            findings
        });
        rejects.join(checked.reduce(Findings::default, Findings::join))
    }

    /// Combines two results. The failures of `self` come first.
    fn join(mut self, other: Findings) -> Findings {
        self.failures.extend(other.failures);
        Findings {
            failures: self.failures,
            methods: self.methods + other.methods,
            deferred: self.deferred + other.deferred,
        }
    }
}

/// The state that all the checking threads share.
struct Checker<'p> {
    path: &'p ClassPath<'p>,
    links: LinkChecker<'p>,
    rules: Rules,
}

impl Checker<'_> {
    /// Checks one class and all its methods.
    fn check_class(&self, definition: Definition) -> Findings {
        let dex = &self.path.files()[definition.file];
        let def = dex.class_def(definition.class);
        let descriptor = dex.descriptor(def.class);
        let class_failure = |message| Findings {
            failures: vec![Failure {
                class: descriptor.to_string(),
                place: None,
                message,
            }],
            ..Findings::default()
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
                // If a class lists the same method twice, ART ignores the second entry.
                methods.dedup_by_key(|method| method.method);

                let mut findings = fault.map(class_failure).unwrap_or_default();
                for method in methods {
                    findings = findings.join(self.check_method(definition.file, dex, &def, method));
                }
                findings
            }
        }
    }

    /// Verifies one method and, if it passes, checks its references to other classes. `file` is the
    /// index of `dex` in the class path.
    fn check_method(
        &self,
        file: usize,
        dex: &Dex<'_>,
        def: &ClassDef<'_>,
        method: &EncodedMethod,
    ) -> Findings {
        let (errors, deferred) =
            match verify_method_by(self.rules, dex, def, method, &mut { self.path }) {
                Ok(verified) => {
                    let code = dex.code(method).ok().flatten();
                    let links = code
                        .map(|code| self.links.check(file, def, &code))
                        .unwrap_or_default();
                    // Of the checks that the verifier left until run time, count only the type
                    // checks. The rest concern references to other classes, which the link checker
                    // counts itself.
                    let open = verified
                        .deferred
                        .iter()
                        .filter(|deferred| matches!(deferred.check, Check::Instance { .. }));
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
        Findings {
            failures: failures.collect(),
            methods: 1,
            deferred,
        }
    }
}
