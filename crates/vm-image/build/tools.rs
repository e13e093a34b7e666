//! Compiles and runs the build steps that are written in Java, in `tools/`. They are in Java so
//! that they can use the JDK's own module reader, compiler and bytecode library.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache::{Cache, fingerprint, read_tree};
use crate::jdk::{Jdk, run};

/// The options that give the tools access to the JDK's internal copy of the ASM bytecode library.
const EXPORT_ASM: [&str; 3] = [
    "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.org.objectweb.asm.commons=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.org.objectweb.asm.tree=ALL-UNNAMED",
];

/// The contents of files by their paths, such as `java/lang/Object.class`.
pub type Files<'a> = BTreeMap<&'a str, &'a [u8]>;

/// The compiled Java tools.
pub struct Tools<'a> {
    jdk: &'a Jdk,
    cache: &'a Cache,
    /// The folder of the tools' class files.
    classes: PathBuf,
    /// A hash of the JDK and the tools' source. Cached results are valid only for the same hash.
    version: u64,
}

impl<'a> Tools<'a> {
    /// Compiles the tools, unless the cache has them.
    pub fn compile(jdk: &'a Jdk, cache: &'a Cache) -> Result<Self> {
        let sources = read_tree(Path::new("tools"))?;
        let version = fingerprint((jdk, &sources));
        let classes = cache.folder("tools", version, |folder| {
            let paths = sources
                .iter()
                .map(|(path, _)| path)
                .filter(|path| path.extension() == Some("java".as_ref()));
            let mut javac = jdk.javac();
            javac.args(EXPORT_ASM).args(["-Xlint:all", "-Werror"]);
            javac.arg("-d").arg(folder).args(paths);
            run(&mut javac)?;
            Ok(())
        })?;
        Ok(Tools {
            jdk,
            cache,
            classes,
            version,
        })
    }

    /// Returns the classes and resources of the JDK's `modules`, and a file in `META-INF/services`
    /// for each service that they provide.
    pub fn extract(&self, modules: &[&str]) -> Result<Pack> {
        let extract = |_: &Path| run(self.command("ExtractModules").args(modules));
        self.cache
            .bytes("modules", (self.version, modules), extract)
            .map(Pack)
            .context("cannot read the JDK's modules")
    }

    /// Builds the overlay, which is minidvm's changes to the class library in `java/`. Returns the
    /// classes that it adds, and the patched versions of the JDK's classes.
    pub fn overlay(&self) -> Result<Pack> {
        let inputs = (self.version, read_tree(Path::new("java"))?);
        let build = |scratch: &Path| run(self.command("BuildOverlay").arg("java").arg(scratch));
        self.cache
            .bytes("overlay", inputs, build)
            .map(Pack)
            .context("cannot build the overlay")
    }

    /// Returns a command that runs the tool with this main class.
    fn command(&self, main_class: &str) -> Command {
        let mut command = self.jdk.java();
        command
            .args(EXPORT_ASM)
            .arg("-cp")
            .arg(&self.classes)
            .arg(main_class);
        command
    }
}

/// The output of a tool: a list of files in the format that `tools/Pack.java` writes.
pub struct Pack(Vec<u8>);

impl Pack {
    /// Parses the output into its files.
    pub fn files(&self) -> Result<Files<'_>> {
        let mut rest = self.0.as_slice();
        let mut files = Files::new();
        while !rest.is_empty() {
            let name = take_field(&mut rest).context("a build tool's output is cut short")?;
            let content = take_field(&mut rest).context("a build tool's output is cut short")?;
            files.insert(str::from_utf8(name)?, content);
        }
        Ok(files)
    }
}

/// Removes a big-endian 32-bit length and that many bytes from the front of `rest`, and returns the
/// bytes.
fn take_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}
