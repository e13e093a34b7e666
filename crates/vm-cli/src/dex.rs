//! `minidvm dex`: converts class files, jars and Java source to a dex file, or to an archive of dex
//! files and resources.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use vm_dex::container::{Code, Container, ContainerError, Entry, ZipWriter, multidex_name};
use vm_dex::write;
use vm_library::open_container;

use crate::input::name_of;
use crate::options::ClassPathOption;
use crate::output::Outputs;
use crate::{class_files, javac};

#[derive(Args)]
pub struct Convert {
    /// Class files, folders, jars or .java files
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A .dex file, or a .jar, .zip or .apk of classes*.dex and the inputs' resources
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    class_path: ClassPathOption,
}

/// An input's name for messages, and its contents.
type Source = (String, Container<'static>);

impl Convert {
    /// Runs the command, and returns its exit status.
    pub fn execute(self) -> Result<i32> {
        let destination = Outputs::sparing(&self.inputs).file(&self.output)?;
        let (java, binary): (Vec<&Path>, _) = self
            .inputs
            .iter()
            .map(PathBuf::as_path)
            .partition(|path| javac::is_source(path));

        let mut sources: Vec<Source> = Vec::new();
        // Holds javac's temporary folder, which must exist until its class files have been read.
        let mut compiled = None;
        if let Some(first) = java.first() {
            let class_path = binary
                .iter()
                .map(|&path| path.to_owned())
                .chain(self.class_path.paths())
                .collect::<Vec<_>>();
            let classes = compiled
                .insert(javac::compile(&java, &class_path).with_context(|| name_of(first))?);
            sources.push((name_of(first), Container::folder(classes.path())));
        }
        for path in binary {
            sources.push((
                name_of(path),
                open_container(path).with_context(|| name_of(path))?,
            ));
        }

        let (classes, rejects) = class_files::convert(&class_entries(&sources)?)?;
        if let Some(reject) = rejects.first() {
            bail!("{reject}");
        }
        let dex_files = write::write_multidex(&classes)?;

        if is_zip_name(&self.output) {
            let resources = resources(&sources)?;
            destination.write(|file| {
                let mut zip = ZipWriter::new(file);
                for (index, bytes) in dex_files.iter().enumerate() {
                    zip.add_deflated(&multidex_name(index), bytes)?;
                }
                for (name, bytes) in &resources {
                    zip.add_deflated(name, bytes)?;
                }
                zip.finish().map(drop)
            })?;
        } else if let [only] = &dex_files[..] {
            destination.write(|file| file.write_all(only))?;
        } else {
            bail!(
                "{}: these classes need {} dex files; name a .jar as the output",
                self.output.display(),
                dex_files.len()
            );
        }
        Ok(0)
    }
}

/// Collects the class files of all the inputs. Each entry's name is prefixed with the name of its
/// input, for use in error messages.
fn class_entries(sources: &[Source]) -> Result<Vec<Entry<'_>>> {
    let mut all = Vec::new();
    for (source, container) in sources {
        match container.code() {
            Ok(Code::Classes(entries)) => {
                for Entry { name, bytes } in entries {
                    let name = if name.is_empty() {
                        source.clone()
                    } else {
                        format!("{source}: {name}")
                    };
                    all.push(Entry { name, bytes });
                }
            }
            Ok(Code::Dex(_)) => bail!("{source}: this is dex already"),
            Err(ContainerError::NoCode) => {}
            Err(error) => return Err(error).context(source.clone()),
        }
    }
    ensure!(!all.is_empty(), "{}: holds no class files", sources[0].0);
    Ok(all)
}

/// Collects the resources of all the inputs. If several have the same name, the first is kept,
/// except that lists of service providers are concatenated.
fn resources(sources: &[Source]) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut resources: BTreeMap<String, Vec<u8>> = BTreeMap::new();
    for (source, container) in sources {
        for name in container
            .names()
            .context(source.clone())?
            .into_iter()
            .filter(|name| is_resource(name))
        {
            let bytes = container
                .resource(&name)
                .with_context(|| source.clone())?
                .unwrap_or_default();
            match resources.get_mut(&name) {
                None => drop(resources.insert(name, bytes.into_owned())),
                Some(providers) if name.starts_with("META-INF/services/") => {
                    providers.extend(b"\n".iter().chain(&*bytes))
                }
                Some(_) => {}
            }
        }
    }
    Ok(resources)
}

/// Whether the file `name` should be copied to the output. Class files are not, and neither is a
/// jar's signature, which converting the classes invalidates.
fn is_resource(name: &str) -> bool {
    let is_signature = name.starts_with("META-INF/")
        && [".SF", ".RSA", ".DSA", ".EC"]
            .iter()
            .any(|end| name.ends_with(end));
    !name.ends_with(".class") && !is_signature
}

fn is_zip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["jar", "zip", "apk"]
            .iter()
            .any(|zip| extension.eq_ignore_ascii_case(zip))
    })
}
