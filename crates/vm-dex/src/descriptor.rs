//! Type descriptors, and the ways in which types and members are shown to people.
//!
//! A *descriptor* is the name of a type as dex and class files spell it. A *shorty* is its
//! one-character summary, in which every reference type is `L`.
//!
//! | In source | Descriptor | Shorty |
//! |---|---|---|
//! | `int` | `I` | `I` |
//! | `long` | `J` | `J` |
//! | `java.lang.String` | `Ljava/lang/String;` | `L` |
//! | `boolean[][]` | `[[Z` | `L` |

use crate::{Dex, FieldIdx, MethodIdx, Mutf8, ProtoIdx};

/// The most dimensions that an array type may have.
pub const MAX_DIMENSIONS: usize = 255;

/// Returns whether `text` is the descriptor of a type, which may be `void`. A class's name is made
/// of non-empty parts with `/` between them, and a part may hold any character except `.`, `;` and
/// `[`.
pub fn is_valid(text: &Mutf8) -> bool {
    let depth = dimensions(text);
    if depth > MAX_DIMENSIONS {
        return false;
    }
    match &text.as_bytes()[depth..] {
        b"V" => depth == 0,
        [shorty] => primitive_name(*shorty).is_some(),
        [b'L', name @ .., b';'] => name.split(|&byte| byte == b'/').all(is_valid_name_part),
        _ => false,
    }
}

/// Returns whether `part` may stand between the slashes of a class's name.
fn is_valid_name_part(part: &[u8]) -> bool {
    !part.is_empty() && !part.iter().any(|byte| matches!(byte, b'.' | b';' | b'['))
}

/// Returns whether the type is a class, an interface or an array.
#[inline]
pub fn is_reference(descriptor: &Mutf8) -> bool {
    matches!(descriptor.first(), b'L' | b'[')
}

/// Returns the number of dimensions of an array type, or 0 for any other type.
pub fn dimensions(descriptor: &Mutf8) -> usize {
    descriptor
        .as_bytes()
        .iter()
        .take_while(|&&byte| byte == b'[')
        .count()
}

/// Removes one dimension from an array type: `[[I` gives `[I`. Returns `None` for any other type.
#[inline]
pub fn component(descriptor: &Mutf8) -> Option<&Mutf8> {
    descriptor.as_bytes().strip_prefix(b"[").map(Mutf8::new)
}

/// Removes all dimensions from a type: `[[I` gives `I`.
pub fn element(descriptor: &Mutf8) -> &Mutf8 {
    Mutf8::new(&descriptor.as_bytes()[dimensions(descriptor)..])
}

/// Returns the type's shorty.
#[inline]
pub fn shorty_letter(descriptor: &Mutf8) -> u8 {
    if is_reference(descriptor) {
        b'L'
    } else {
        descriptor.first()
    }
}

/// Returns the Java keyword for the shorty of a primitive type or of `void`.
pub fn primitive_name(shorty: u8) -> Option<&'static str> {
    Some(match shorty {
        b'V' => "void",
        b'Z' => "boolean",
        b'B' => "byte",
        b'C' => "char",
        b'S' => "short",
        b'I' => "int",
        b'J' => "long",
        b'F' => "float",
        b'D' => "double",
        _ => return None,
    })
}

/// Returns the type as Java source spells it, such as `java.lang.Object[]`.
pub fn source_form(descriptor: &Mutf8) -> String {
    let element = element(descriptor);
    let name = match element.as_bytes() {
        [b'L', name @ .., b';'] => Mutf8::new(name).to_str().replace('/', "."),
        _ => primitive_name(element.first()).map_or_else(|| element.to_string(), String::from),
    };
    name + &"[]".repeat(dimensions(descriptor))
}

impl Dex<'_> {
    /// Returns a prototype as a method descriptor, such as `(ILjava/lang/String;)V`.
    pub fn signature(&self, index: ProtoIdx) -> String {
        let proto = self.proto(index);
        let parameters: String = proto
            .parameters
            .iter()
            .map(|ty| self.descriptor(ty).to_str())
            .collect();
        format!("({parameters}){}", self.descriptor(proto.return_type))
    }

    /// Returns a method in the form that Android's runtime, ART, uses in its messages:
    /// `void Main.f(int, java.lang.String)`.
    pub fn pretty_method(&self, index: MethodIdx) -> String {
        let source = |ty| source_form(self.descriptor(ty));
        let method = self.method_id(index);
        let proto = self.proto(method.proto);
        let parameters = proto
            .parameters
            .iter()
            .map(source)
            .collect::<Vec<_>>()
            .join(", ");
        format!(
            "{} {}.{}({parameters})",
            source(proto.return_type),
            source(method.class),
            self.string(method.name)
        )
    }

    /// Returns a field as ART's messages show it: `int Main.count`.
    pub fn pretty_field(&self, index: FieldIdx) -> String {
        let source = |ty| source_form(self.descriptor(ty));
        let field = self.field_id(index);
        format!(
            "{} {}.{}",
            source(field.ty),
            source(field.class),
            self.string(field.name)
        )
    }

    /// Returns a method as smali, the assembly language for dex, spells it:
    /// `LMain;->f(ILjava/lang/String;)V`.
    pub fn smali_method(&self, index: MethodIdx) -> String {
        let method = self.method_id(index);
        format!(
            "{}->{}{}",
            self.descriptor(method.class),
            self.string(method.name),
            self.signature(method.proto)
        )
    }

    /// Returns a field as smali spells it: `LMain;->count:I`.
    pub fn smali_field(&self, index: FieldIdx) -> String {
        let field = self.field_id(index);
        format!(
            "{}->{}:{}",
            self.descriptor(field.class),
            self.string(field.name),
            self.descriptor(field.ty)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_read_as_source() {
        for (descriptor, source) in [
            ("V", "void"),
            ("[[I", "int[][]"),
            ("[La/b$c;", "a.b$c[]"),
            ("La b;", "a b"),
        ] {
            assert!(is_valid(&Mutf8::encode(descriptor)));
            assert_eq!(source_form(&Mutf8::encode(descriptor)), source);
        }
    }

    #[test]
    fn broken_descriptors_are_invalid() {
        for text in [
            "",
            "[",
            "[V",
            "II",
            "L;",
            "La",
            "La//b;",
            "La.b;",
            "La;b;",
            &("[".repeat(256) + "I"),
        ] {
            assert!(!is_valid(&Mutf8::encode(text)), "{text}");
        }
    }
}
