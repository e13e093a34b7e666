//! Helpers for the names and descriptors that several passes use.
//!
//! A descriptor is the text that stands for a type, such as `I` or `Ljava/lang/String;`, or for the
//! type of a method, such as `(IJ)V`. A primitive type's descriptor is one character, its shorty.

use vm_dex::write::{Signature, Text};
use vm_dex::{Kind, Mutf8, descriptor};

use crate::error::{Error, Result};

pub const OBJECT: &str = "Ljava/lang/Object;";
pub const STRING: &str = "Ljava/lang/String;";
pub const STRING_BUILDER: &str = "Ljava/lang/StringBuilder;";
pub const METHOD_HANDLE: &str = "Ljava/lang/invoke/MethodHandle;";

/// The most 32-bit words that the arguments of a method may take, including the receiver.
pub const MAX_ARGUMENT_WORDS: usize = 255;

/// Returns the type as Java source writes it, such as `java.lang.String[]`.
pub fn source_form(descriptor: &[u8]) -> String {
    descriptor::source_form(Mutf8::new(descriptor))
}

/// Returns the number of 32-bit words that values of these types take together.
pub fn total_words(types: &[&[u8]]) -> usize {
    types
        .iter()
        .map(|ty| usize::from(kind_of(ty).width()))
        .sum()
}

/// Returns the name that class files use for a class, such as `java/lang/String` for
/// `Ljava/lang/String;`. The internal name of an array class is its descriptor.
pub fn internal_name(descriptor: &[u8]) -> &[u8] {
    descriptor
        .strip_prefix(b"L")
        .and_then(|name| name.strip_suffix(b";"))
        .unwrap_or(descriptor)
}

/// Returns whether `descriptor` is well formed and is the type of a value, which `void` is not.
pub fn is_type(descriptor: &[u8]) -> bool {
    descriptor != b"V" && descriptor::is_valid(Mutf8::new(descriptor))
}

/// Splits a method descriptor into its parameter types and its result type.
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

/// Returns whether a type's values are 32-bit, 64-bit or references. The descriptor must be well
/// formed and not `void`.
pub fn kind_of(descriptor: &[u8]) -> Kind {
    Kind::of(descriptor[0]).unwrap_or(Kind::Single)
}

/// The shorty of each primitive type, and the class that boxes the type.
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

/// Returns the descriptor of the class that boxes a primitive type.
pub fn wrapper(shorty: u8) -> &'static str {
    WRAPPERS
        .iter()
        .find(|entry| entry.0 == shorty)
        .map_or("Ljava/lang/Void;", |entry| entry.1)
}
