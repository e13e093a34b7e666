//! The build script. It makes the *image*: the one block of bytes that holds minidvm's class
//! library.
//!
//! It extracts the classes and resources of some modules of an installed JDK 17, and applies the
//! *overlay*, which is the patches and extra classes in `java/`. It then converts the classes to
//! dex, and lays them out together with their resources and indices.
//! `docs/internals/class-library.md` describes the steps.

mod cache;
mod convert;
mod home;
mod jdk;
mod layout;
mod locale_data;
#[allow(dead_code, reason = "the build only writes tables")]
#[path = "../src/table.rs"]
mod table;
mod tools;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};

use cache::{Cache, fingerprint};
use jdk::Jdk;
use layout::Layout;
use tools::{Files, Tools};

/// The JDK's modules that make up the class library.
const MODULES: [&str; 12] = [
    "java.base",
    "java.compiler",
    "java.logging",
    "java.sql",
    "java.transaction.xa",
    "java.xml",
    "jdk.charsets",
    "jdk.crypto.ec",
    "jdk.localedata",
    "jdk.random",
    "jdk.unsupported",
    "jdk.zipfs",
];

fn main() -> ExitCode {
    for input in ["java", "tools", "boot-classes.txt"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=JAVA_HOME");
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns Cargo's target folder, given `OUT_DIR`, which is normally
/// `TARGET/PROFILE/build/PACKAGE/out`. If `OUT_DIR` has another form, it is returned unchanged.
fn target_folder(out: &Path) -> &Path {
    let ancestors: Vec<&Path> = out.ancestors().collect();
    match ancestors[..] {
        [_out, _package, build, _profile, target, ..] if build.ends_with("build") => target,
        _ => out,
    }
}

/// Writes `image.bin`, and `layout.rs`, which says where the image's parts are.
fn build() -> Result<()> {
    let jdk = Jdk::find()?;
    println!(
        "cargo::rerun-if-changed={}",
        jdk.home.join("lib/modules").display()
    );
    let out = PathBuf::from(env::var_os("OUT_DIR").context("OUT_DIR is not set")?);
    let cache = Cache::open(target_folder(&out).join("class-library"))?;

    let tools = Tools::compile(&jdk, &cache)?;
    let extracted = tools.extract(&MODULES)?;
    let overlay = tools.overlay()?;
    let (bundles, files): (Files, Files) = extracted
        .files()?
        .into_iter()
        .partition(|(name, _)| locale_data::is_bundle(name));
    let (classes, resources): (Files, Files) = files
        .into_iter()
        .partition(|(name, _)| name.ends_with(".class"));
    let dex_files = convert::to_dex(&cache, &classes, &overlay.files()?)?;

    let mut image = Layout::default();
    image.append_named("CLASS_INDEX", &convert::class_index(&dex_files)?);
    let dex_ranges: Vec<_> = dex_files.iter().map(|dex| image.append(dex)).collect();
    image.define(
        "DEX_FILES",
        &format!("[Range<usize>; {}]", dex_ranges.len()),
        dex_ranges,
    );
    image.append_files("RESOURCES", resources.into_iter());
    image.append_files(
        "HOME_FILES",
        home::files(&jdk)?
            .iter()
            .map(|(name, content)| (*name, content.as_slice())),
    );
    locale_data::append(&mut image, &cache, &bundles)?;
    image.append_named("NOTICES", home::notices(&jdk, &MODULES)?.as_bytes());
    image.define("VERSION", "&str", jdk.version());
    image.define("LENGTH", "usize", image.bytes.len());

    fs::write(out.join("image.bin"), &image.bytes)?;
    fs::write(out.join("layout.rs"), &image.constants)?;
    println!(
        "cargo::rustc-env=IMAGE_FINGERPRINT={:016x}",
        fingerprint(&image.bytes)
    );
    Ok(())
}
