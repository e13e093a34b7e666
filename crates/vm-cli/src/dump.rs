//! `minidvm dump`: disassembles the classes of a file, or only those classes or methods that the
//! options select.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use vm_dex::container::{ContainerError, Entry};
use vm_dex::disassemble::Listing;
use vm_dex::{ClassDef, Dex, EncodedMethod};
use vm_library::{OpenError, PathEntry, open_container};

use crate::input::{Code, class_descriptor, name_of, no_such_class, open_program};
use crate::options::ClassPathOption;
use crate::{javac, messages, suggest};

#[derive(Args)]
pub struct Dump {
    /// Only this class, as a.B or La/B;
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// Only the methods with this name
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// A dex file, APK, bundle, jar, class file or folder
    file: PathBuf,
}

impl Dump {
    /// Runs the command, and returns its exit status.
    pub fn execute(self) -> Result<i32> {
        let code = open(&self.file)?;
        let in_file = || name_of(&self.file);
        for reject in &code.rejects {
            messages::complain(format_args!("{}: {reject}", in_file()));
        }

        let classes = self.chosen_classes(&code).with_context(in_file)?;
        let mut out = BufWriter::new(io::stdout().lock());
        if let Some(name) = &self.method {
            for (dex, method) in methods_named(name, &classes).with_context(in_file)? {
                Listing::new(dex, &mut out).method(&method)?;
            }
        } else {
            for (dex, def) in classes {
                Listing::new(dex, &mut out).class(&def)?;
            }
        }
        out.flush()?;
        Ok(0)
    }

    /// Returns the definitions of the class that `--class` names. If that option was not given,
    /// returns every class.
    fn chosen_classes(&self, code: &Code) -> Result<Vec<(Dex<'static>, ClassDef<'static>)>> {
        let Some(name) = &self.class else {
            return Ok(code.classes().collect());
        };
        let descriptor = class_descriptor(name);
        let classes: Vec<_> = code
            .classes()
            .filter(|(dex, def)| *dex.descriptor(def.class) == *descriptor)
            .collect();
        ensure!(!classes.is_empty(), no_such_class(name, code.class_names()));
        Ok(classes)
    }
}

/// Opens the file to disassemble. If Android would reject one of its dex files, this prints the
/// reason but keeps the file, so that it is listed as far as it can be read.
fn open(path: &Path) -> Result<Code> {
    if javac::is_source(path) {
        return Code::of(open_program(path, &ClassPathOption::default())?);
    }

    let in_file = || name_of(path);
    let container = Box::leak(Box::new(open_container(path).with_context(in_file)?));
    let entries = container.dex_files().with_context(in_file)?;
    if entries.is_empty() {
        let classes = PathEntry::new(Some(path), container).with_context(in_file)?;
        ensure!(
            !classes.class_names().is_empty(),
            "{}: {}",
            in_file(),
            ContainerError::NoCode
        );
        return Code::of(classes);
    }

    let mut dex_files = Vec::new();
    for Entry { name, bytes } in entries.leak() {
        let in_entry = |cause| OpenError::Dex {
            entry: name.clone(),
            cause,
        };
        for dex in Dex::open_all(bytes)
            .map_err(in_entry)
            .with_context(in_file)?
        {
            if let Err(cause) = dex.validate() {
                messages::complain(format_args!("{}: {}", in_file(), in_entry(cause)));
            }
            dex_files.push(dex);
        }
    }
    Ok(Code {
        dex_files,
        rejects: Vec::new(),
    })
}

/// Returns the methods of `classes` that are called `name`. If there are none, the error suggests
/// similar names.
fn methods_named<'a>(
    name: &str,
    classes: &[(Dex<'a>, ClassDef<'a>)],
) -> Result<Vec<(Dex<'a>, EncodedMethod)>> {
    let mut methods = Vec::new();
    for (dex, def) in classes {
        methods.extend(
            dex.class_data(def)
                .unwrap_or_default()
                .methods()
                .map(|&method| (*dex, method)),
        );
    }

    let bare_name = |(dex, method): &(Dex<'a>, EncodedMethod)| {
        dex.string(dex.method_id(method.method).name).to_str()
    };
    let named: Vec<_> = methods
        .iter()
        .filter(|method| bare_name(method) == name)
        .copied()
        .collect();
    ensure!(
        !named.is_empty(),
        "no method named {name}{}",
        suggest::nearest(name, methods.iter().map(bare_name))
    );
    Ok(named)
}
