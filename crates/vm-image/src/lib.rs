//! The embedded class library. This crate is internal to minidvm, and knows nothing about the VM.
//!
//! The build script takes some modules of OpenJDK 17, patches them with the *overlay* in `java/`,
//! and converts them to dex. The result is the *image*: one block of bytes in the executable's
//! read-only data, which holds the dex files, the resources and the tables that index them.
//! Everything is read in place, except the locale data, which is compressed.

mod locale_data;
mod table;

use std::ops::Range;

pub use locale_data::{locale_file, locale_paths};
use table::Table;

// The constants that locate each part of the image, such as `CLASS_INDEX` and `DEX_FILES`.
include!(concat!(env!("OUT_DIR"), "/layout.rs"));

// The assembler includes the image, because `include_bytes!` would copy these megabytes into the
// crate's metadata and through LLVM on every rebuild. The first line of the assembly is a comment
// that holds a hash of the image. It changes whenever the image does, which stops incremental
// compilation from reusing the object file of an older image.
std::arch::global_asm!(
    concat!("/* ", env!("IMAGE_FINGERPRINT"), " */"),
    ".pushsection .rodata.minidvm_image, \"a\"",
    ".balign 4096",
    ".globl MINIDVM_IMAGE",
    ".hidden MINIDVM_IMAGE",
    "MINIDVM_IMAGE:",
    concat!(".incbin \"", env!("OUT_DIR"), "/image.bin\""),
    ".popsection",
    options(raw),
);

// SAFETY: the assembly above defines this symbol as the content of `image.bin`, in a read-only
// section. The build script wrote that file and set `LENGTH` to its size.
unsafe extern "C" {
    safe static MINIDVM_IMAGE: [u8; LENGTH];
}

/// The value of the system property `java.home`. No such folder exists on disk: the VM serves its
/// files from [`home_file`].
pub const JAVA_HOME: &str = "/minidvm-java-home";

/// The version and vendor of the JDK that the class library came from, such as `17.0.9 (Eclipse
/// Adoptium)`.
pub const JDK_VERSION: &str = VERSION;

/// Where a class is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassLocation {
    /// The position of the class's file in [`dex_files`].
    pub dex: usize,
    /// The index of the class's definition in that file.
    pub class_def: u32,
}

/// Returns the bytes of one part of the image.
fn part(range: Range<usize>) -> &'static [u8] {
    &MINIDVM_IMAGE[range]
}

/// Iterates over the dex files, each of which is aligned to 8 bytes. The first holds the overlay
/// and every class that the VM needs to start.
pub fn dex_files() -> impl ExactSizeIterator<Item = &'static [u8]> {
    DEX_FILES.into_iter().map(part)
}

/// Returns where the class with a descriptor such as `Ljava/lang/Object;` is defined. The classes
/// of the locale data are not in the dex files: see [`locale_file`].
pub fn find_class(descriptor: &[u8]) -> Option<ClassLocation> {
    let [dex, class_def] = Table(part(CLASS_INDEX)).get(descriptor)?;
    Some(ClassLocation {
        dex: dex as usize,
        class_def,
    })
}

/// Iterates over the descriptors of all classes in the dex files, in no particular order.
pub fn class_descriptors() -> impl Iterator<Item = &'static [u8]> {
    Table(part(CLASS_INDEX)).keys()
}

/// Returns a resource of the class library, such as `java/util/currency.data` or a file in
/// `META-INF/services`.
pub fn resource(name: &str) -> Option<&'static [u8]> {
    file(RESOURCES, name).or_else(|| locale_file(name))
}

/// Returns the file with this path relative to [`JAVA_HOME`], such as `lib/tzdb.dat`.
pub fn home_file(path: &str) -> Option<&'static [u8]> {
    file(HOME_FILES, path)
}

/// Iterates over the relative paths of all files under [`JAVA_HOME`], in no particular order.
pub fn home_paths() -> impl Iterator<Item = &'static str> {
    Table(part(HOME_FILES)).keys().map(text)
}

/// Returns the licence of the class library and its third-party notices.
pub fn notices() -> &'static str {
    text(part(NOTICES))
}

/// Looks up `name` in a table of files, and returns the file's content. `table` is the table's
/// range in the image.
fn file(table: Range<usize>, name: &str) -> Option<&'static [u8]> {
    Table(part(table))
        .get(name.as_bytes())
        .map(|[start, end]| part(start as usize..end as usize))
}

/// Converts bytes that the build script wrote from a string back to a string.
fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("the build script wrote UTF-8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_classes_of_the_jdk_and_of_the_overlay_but_no_patch() {
        assert_eq!(
            find_class(b"Ljava/lang/Object;").map(|found| found.dex),
            Some(0)
        );
        assert!(find_class(b"Ljavax/xml/XMLConstants;").is_some());
        assert!(find_class(b"Ldalvik/system/PathClassLoader;").is_some());
        assert_eq!(find_class(b"Ljava/lang/SystemPatch;"), None);
        assert!(class_descriptors().all(|descriptor| find_class(descriptor).is_some()));
    }

    #[test]
    fn dex_files_are_aligned() {
        assert!(dex_files().all(|dex| dex.starts_with(b"dex\n") && dex.as_ptr().addr() % 8 == 0));
    }

    #[test]
    fn provides_clauses_become_service_files() {
        let providers = resource("META-INF/services/java.nio.charset.spi.CharsetProvider");
        assert_eq!(
            providers.map(text),
            Some("sun.nio.cs.ext.ExtendedCharsets\n")
        );
    }

    #[test]
    fn security_properties_list_only_embedded_providers() {
        let properties = text(home_file("conf/security/java.security").unwrap());
        assert_eq!(
            properties
                .lines()
                .filter(|line| line.starts_with("security.provider."))
                .count(),
            5
        );
        assert!(properties.contains("jdk.tls.disabledAlgorithms="));
    }
}
