//! Descriptors and names that several steps need.

use vm_dex::write::{Signature, Text};
use vm_dex::{Kind, Mutf8, descriptor};

use crate::error::{Error, Result};

pub const OBJECT: &str = "Ljava/lang/Object;";
pub const STRING: &str = "Ljava/lang/String;";
pub const STRING_BUILDER: &str = "Ljava/lang/StringBuilder;";
pub const METHOD_HANDLE: &str = "Ljava/lang/invoke/MethodHandle;";

pub fn source_form(descriptor: &[u8]) -> String {
    descriptor::source_form(Mutf8::new(descriptor))
}

/// `java/lang/String` for `Ljava/lang/String;`. An array goes by its descriptor.
pub fn internal_name(descriptor: &[u8]) -> &[u8] {
    descriptor
        .strip_prefix(b"L")
        .and_then(|name| name.strip_suffix(b";"))
        .unwrap_or(descriptor)
}

/// Whether a dex file can name it as the type of a value.
pub fn is_type(descriptor: &[u8]) -> bool {
    descriptor != b"V" && descriptor::is_valid(Mutf8::new(descriptor))
}

pub fn signature(descriptor: &[u8]) -> Result<Signature<'_>> {
    Signature::parse(descriptor).ok_or_else(|| {
        Error::format(format!(
            "malformed method descriptor {:?}",
            Mutf8::new(descriptor)
        ))
    })
}

pub fn method_descriptor(parameters: &[&[u8]], result: &[u8]) -> Text {
    Text::concat(&[b"(", &parameters.concat(), b")", result])
}

/// The kind of a well-formed type other than `void`.
pub fn kind_of(descriptor: &[u8]) -> Kind {
    Kind::of(descriptor[0]).unwrap_or(Kind::Single)
}

/// Each primitive type's letter, and the class that boxes it.
pub const WRAPPERS: [(u8, &str); 8] = [
    (b'Z', "Ljava/lang/Boolean;"),
    (b'B', "Ljava/lang/Byte;"),
    (b'C', "Ljava/lang/Character;"),
    (b'S', "Ljava/lang/Short;"),
    (b'I', "Ljava/lang/Integer;"),
    (b'J', "Ljava/lang/Long;"),
    (b'F', "Ljava/lang/Float;"),
    (b'D', "Ljava/lang/Double;"),
];

pub fn wrapper(letter: u8) -> &'static str {
    WRAPPERS
        .iter()
        .find(|entry| entry.0 == letter)
        .map_or("Ljava/lang/Void;", |entry| entry.1)
}
