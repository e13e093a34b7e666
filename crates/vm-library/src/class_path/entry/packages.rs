//! Reads what the manifest of a jar says about its packages: their titles, versions and vendors,
//! and whether they are sealed.
//!
//! All the classes of a *sealed* package must come from one jar. As under `java`, this is enforced
//! for the system class path.

use parking_lot::RwLock;
use vm_dex::Mutf8;
use vm_dex::container::Attributes;
use vm_interp::api::{Env, Result};

use super::PathEntry;

const SEALED: &str = "Sealed";
/// The attributes that `java.lang.Package` reports.
const PACKAGE_ATTRIBUTES: [&str; 7] = [
    "Specification-Title",
    "Specification-Version",
    "Specification-Vendor",
    "Implementation-Title",
    "Implementation-Version",
    "Implementation-Vendor",
    SEALED,
];

/// Returns the attributes that `jar` gives to the package of `class`, as alternating names and
/// values.
pub fn attributes(jar: &PathEntry, class: &Mutf8) -> Vec<String> {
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

/// Returns whether the word `Sealed` occurs in a manifest at all. Few manifests seal anything, and
/// a manifest without the word need not be searched each time a class is loaded.
pub(super) fn may_seal(manifest: &[u8]) -> bool {
    manifest
        .windows(SEALED.len())
        .any(|word| word.eq_ignore_ascii_case(SEALED.as_bytes()))
}

/// The entries of the system class path, among which sealing is enforced. It is empty during boot.
#[derive(Default)]
struct SystemClassPath(RwLock<&'static [&'static PathEntry]>);

/// Records the system class path for [`check_sealing`].
pub fn enforce_sealing_on(env: Env, class_path: &'static [&'static PathEntry]) {
    *env.vm().extension::<SystemClassPath>().0.write() = class_path;
}

/// Throws `SecurityException` if loading `class` from `entry` would split a sealed package between
/// two entries of the system class path.
pub(super) fn check_sealing(env: Env, entry: &PathEntry, class: &Mutf8) -> Result<()> {
    let Some(folder) = folder_of(class) else {
        return Ok(());
    };
    let class_path = *env.vm().extension::<SystemClassPath>().0.read();
    if !class_path.iter().any(|&other| std::ptr::eq(other, entry)) {
        return Ok(());
    }

    for other in class_path {
        if !entry.may_seal() && !other.may_seal() {
            continue;
        }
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

/// Returns whether `jar` seals the package in `folder`, which has the form `a/b/`.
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
