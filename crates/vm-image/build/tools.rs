//! The steps written in Java (`tools/`), where the JDK's own module reader, compiler and bytecode library are at hand.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache::{Cache, fingerprint, read_tree};
use crate::jdk::{Jdk, run};

const EXPORT_ASM: [&str; 3] = [
    "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.org.objectweb.asm.commons=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.org.objectweb.asm.tree=ALL-UNNAMED",
];

/// Contents by path, such as `java/lang/Object.class`.
pub type Files<'a> = BTreeMap<&'a str, &'a [u8]>;

pub struct Tools<'a> {
    jdk: &'a Jdk,
    cache: &'a Cache,
    classes: PathBuf,
    version: u64,
}

impl<'a> Tools<'a> {
    pub fn compile(jdk: &'a Jdk, cache: &'a Cache) -> Result<Self> {
        let sources = read_tree(Path::new("tools"))?;
        let version = fingerprint((jdk, &sources));
        let classes = cache.folder("tools", version, |folder| {
            let paths = sources
                .iter()
                .map(|(path, _)| path)
                .filter(|path| path.extension() == Some("java".as_ref()));
            run(jdk
                .javac()
                .args(EXPORT_ASM)
                .args(["-Xlint:all", "-Werror", "-d"])
                .arg(folder)
                .args(paths))
            .map(drop)
        })?;
        Ok(Tools {
            jdk,
            cache,
            classes,
            version,
        })
    }

    /// The classes, resources and service lists of `modules`.
    pub fn extract(&self, modules: &[&str]) -> Result<Pack> {
        let extract = |_: &Path| run(self.command("ExtractModules").args(modules));
        self.cache
            .bytes("modules", (self.version, modules), extract)
            .map(Pack)
            .context("cannot read the JDK's modules")
    }

    /// The overlay's own classes, and the JDK's classes that it patches.
    pub fn overlay(&self) -> Result<Pack> {
        let inputs = (self.version, read_tree(Path::new("java"))?);
        let build = |scratch: &Path| run(self.command("BuildOverlay").arg("java").arg(scratch));
        self.cache
            .bytes("overlay", inputs, build)
            .map(Pack)
            .context("cannot build the overlay")
    }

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

/// What `Pack.java` printed.
pub struct Pack(Vec<u8>);

impl Pack {
    pub fn files(&self) -> Result<Files<'_>> {
        let mut rest = self.0.as_slice();
        let mut files = Files::new();
        while !rest.is_empty() {
            let (name, content) = take(&mut rest)
                .zip(take(&mut rest))
                .context("a build tool's output is cut short")?;
            files.insert(str::from_utf8(name)?, content);
        }
        Ok(files)
    }
}

fn take<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}
