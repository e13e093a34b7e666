//! Type descriptors, such as `[Ljava/lang/String;`, and the ways in which types and members are shown to people.

use crate::{Dex, FieldIdx, MethodIdx, Mutf8, ProtoIdx};

pub const MAX_DIMENSIONS: usize = 255;

/// Whether `text` names a type, `void` included. Names may hold any character that does not break the syntax.
pub fn is_valid(text: &Mutf8) -> bool {
    let depth = dimensions(text);
    match &text.as_bytes()[depth..] {
        _ if depth > MAX_DIMENSIONS => false,
        b"V" => depth == 0,
        [letter] => primitive_name(*letter).is_some(),
        [b'L', name @ .., b';'] => name.split(|&byte| byte == b'/').all(|part| {
            !part.is_empty() && !part.iter().any(|byte| matches!(byte, b'.' | b';' | b'['))
        }),
        _ => false,
    }
}

#[inline]
pub fn is_reference(descriptor: &Mutf8) -> bool {
    matches!(descriptor.first(), b'L' | b'[')
}

pub fn dimensions(descriptor: &Mutf8) -> usize {
    descriptor
        .as_bytes()
        .iter()
        .take_while(|&&byte| byte == b'[')
        .count()
}

/// The type of an array's elements; `None` for what is no array.
#[inline]
pub fn component(descriptor: &Mutf8) -> Option<&Mutf8> {
    descriptor.as_bytes().strip_prefix(b"[").map(Mutf8::new)
}

/// The type without any of its dimensions.
pub fn element(descriptor: &Mutf8) -> &Mutf8 {
    Mutf8::new(&descriptor.as_bytes()[dimensions(descriptor)..])
}

#[inline]
pub fn shorty_letter(descriptor: &Mutf8) -> u8 {
    if is_reference(descriptor) {
        b'L'
    } else {
        descriptor.first()
    }
}

pub fn primitive_name(letter: u8) -> Option<&'static str> {
    Some(match letter {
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

/// `java.lang.Object[]`
pub fn source_form(descriptor: &Mutf8) -> String {
    let element = element(descriptor);
    let name = match element.as_bytes() {
        [b'L', name @ .., b';'] => Mutf8::new(name).to_str().replace('/', "."),
        _ => primitive_name(element.first()).map_or_else(|| element.to_string(), String::from),
    };
    name + &"[]".repeat(dimensions(descriptor))
}

impl Dex<'_> {
    /// `(ILjava/lang/String;)V`
    pub fn signature(&self, index: ProtoIdx) -> String {
        let proto = self.proto(index);
        let parameters: String = proto
            .parameters
            .iter()
            .map(|ty| self.descriptor(ty).to_str())
            .collect();
        format!("({parameters}){}", self.descriptor(proto.return_type))
    }

    /// `void Main.f(int, java.lang.String)`, as in ART's messages.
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

    /// `int Main.count`, as in ART's messages.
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

    /// `LMain;->f(ILjava/lang/String;)V`
    pub fn smali_method(&self, index: MethodIdx) -> String {
        let method = self.method_id(index);
        format!(
            "{}->{}{}",
            self.descriptor(method.class),
            self.string(method.name),
            self.signature(method.proto)
        )
    }

    /// `LMain;->count:I`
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
