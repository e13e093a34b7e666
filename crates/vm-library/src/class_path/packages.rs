//! What a jar's manifest says of its packages: their titles, versions and vendors, and whether they are sealed.

use vm_dex::Mutf8;
use vm_dex::container::Attributes;
use vm_interp::{Env, Result};

use super::PathEntry;
use crate::program::program;

const SEALED: &str = "Sealed";
const PACKAGE_ATTRIBUTES: [&str; 7] = [
    "Specification-Title",
    "Specification-Version",
    "Specification-Vendor",
    "Implementation-Title",
    "Implementation-Version",
    "Implementation-Vendor",
    SEALED,
];

/// Returns the names and values, in turn, of the attributes that a jar gives to the package of one of its classes.
pub(super) fn attributes(jar: &PathEntry, class: &Mutf8) -> Vec<String> {
    let Some(folder) = folder_of(class) else {
        return Vec::new();
    };
    let attributes = Attributes::of_package(jar.manifest(), &Mutf8::new(folder).to_str());
    let pair = |name: &str| Some([name.to_owned(), attributes.get(name)?.to_owned()]);
    PACKAGE_ATTRIBUTES
        .into_iter()
        .filter_map(pair)
        .flatten()
        .collect()
}

/// Whether a manifest may seal a package. Few do, and this test spares the others a search for each class.
pub(super) fn may_seal(manifest: &[u8]) -> bool {
    manifest
        .windows(SEALED.len())
        .any(|word| word.eq_ignore_ascii_case(SEALED.as_bytes()))
}

/// Refuses a class of the system class path if its package is sealed, and has classes from another element too.
pub(super) fn check_sealing(env: Env, entry: &PathEntry, class: &Mutf8) -> Result<()> {
    let (Some(folder), Some(program)) = (folder_of(class), program(env.vm())) else {
        return Ok(());
    };
    if !program
        .class_path
        .iter()
        .any(|&other| std::ptr::eq(other, entry))
    {
        return Ok(());
    }
    for other in program
        .class_path
        .iter()
        .filter(|other| entry.may_seal() || other.may_seal())
    {
        if other.path() == entry.path()
            || !other.has_converted(|class| folder_of(class) == Some(folder))
        {
            continue;
        }
        let folder = Mutf8::new(folder).to_str();
        let package = folder.trim_end_matches('/').replace('/', ".");
        let violation = if seals(other, &folder) {
            format!("package {package} is sealed")
        } else if seals(entry, &folder) {
            format!("can't seal package {package}: already defined")
        } else {
            continue;
        };
        return Err(env.throw(
            "java/lang/SecurityException",
            format_args!("sealing violation: {violation}"),
        ));
    }
    Ok(())
}

fn seals(jar: &PathEntry, folder: &str) -> bool {
    Attributes::of_package(jar.manifest(), folder)
        .get(SEALED)
        .is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// Returns `a/b/` for `La/b/C;`, and `None` for a class of the unnamed package.
fn folder_of(class: &Mutf8) -> Option<&[u8]> {
    let descriptor = class.as_bytes();
    descriptor.get(1..=descriptor.iter().rposition(|&byte| byte == b'/')?)
}
