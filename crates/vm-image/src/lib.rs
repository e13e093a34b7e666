//! The embedded class library: OpenJDK 17's modules, patched by the overlay in `java/` and converted to dex by the
//! build script. Internal to minidvm.
//!
//! Everything but the locale data, which is compressed, is read in place from the executable's read-only data. This
//! crate knows nothing of the VM.

mod locale_data;
mod table;

use std::ops::Range;

pub use locale_data::{locale_file, locale_paths};
use table::Table;

include!(concat!(env!("OUT_DIR"), "/layout.rs"));

// `include_bytes!` would also copy these megabytes into the crate's metadata and through LLVM on every rebuild. The
// fingerprint stops incremental compilation from reusing the object file of an older image.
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

// SAFETY: the assembly above defines this symbol as exactly `LENGTH` bytes that nothing writes.
unsafe extern "C" {
    safe static MINIDVM_IMAGE: [u8; LENGTH];
}

/// The value of the property `java.home`: a folder that exists only in [`home_file`].
pub const JAVA_HOME: &str = "/minidvm-java-home";

/// The JDK that the library came from, such as `17.0.9 (Eclipse Adoptium)`.
pub const JDK_VERSION: &str = VERSION;

/// Where a class is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassLocation {
    /// A position in [`dex_files`].
    pub dex: usize,
    pub class_def: u32,
}

fn part(range: Range<usize>) -> &'static [u8] {
    &MINIDVM_IMAGE[range]
}

/// The dex files, each 8-byte aligned. The first holds the overlay and every class that boot needs.
pub fn dex_files() -> impl ExactSizeIterator<Item = &'static [u8]> {
    DEX_FILES.into_iter().map(part)
}

/// Looks up a descriptor such as `Ljava/lang/Object;`. The classes of [`locale_file`] are not among these.
pub fn find_class(descriptor: &[u8]) -> Option<ClassLocation> {
    Table(part(CLASS_INDEX))
        .get(descriptor)
        .map(|[dex, class_def]| ClassLocation {
            dex: dex as usize,
            class_def,
        })
}

/// The descriptor of every class, in no particular order.
pub fn class_descriptors() -> impl Iterator<Item = &'static [u8]> {
    Table(part(CLASS_INDEX)).keys()
}

/// A resource of the library, such as `java/util/currency.data` or a file of `META-INF/services`.
pub fn resource(name: &str) -> Option<&'static [u8]> {
    file(RESOURCES, name).or_else(|| locale_file(name))
}

/// A file under [`JAVA_HOME`], by relative path, such as `lib/tzdb.dat`.
pub fn home_file(path: &str) -> Option<&'static [u8]> {
    file(HOME_FILES, path)
}

/// The relative path of every file under [`JAVA_HOME`], in no particular order.
pub fn home_paths() -> impl Iterator<Item = &'static str> {
    Table(part(HOME_FILES)).keys().map(text)
}

/// The licence of the embedded library and its third-party notices.
pub fn notices() -> &'static str {
    text(part(NOTICES))
}

fn file(table: Range<usize>, name: &str) -> Option<&'static [u8]> {
    Table(part(table))
        .get(name.as_bytes())
        .map(|[start, end]| part(start as usize..end as usize))
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("the build wrote a str")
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
