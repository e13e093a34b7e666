//! A small valid dex file for the validator's tests, and functions that damage it.
//!
//! The file has every kind of section that the writer produces. It defines an interface `B`, and a
//! class `C` that implements it and has three static fields and three methods.

use std::sync::Arc;

use crate::cursor::{u16_at, u32_at};
use crate::header::at;
use crate::section::{MAP_ROW_SIZE, Section};
use crate::write::*;
use crate::{AccessFlags as Flags, Dex, MethodHandleKind, Opcode, Visibility};

/// The position of the interface in [`classes`], and also in the file.
pub const INTERFACE: usize = 0;
/// The position of the class in [`classes`], and also in the file.
pub const CLASS: usize = 1;

/// Returns a field of type `int`.
pub fn field(name: &str, flags: Flags) -> Field {
    Field {
        name: name.into(),
        descriptor: "I".into(),
        flags,
        ..Field::default()
    }
}

/// Returns a method `()V`, which has code unless it is abstract or native.
pub fn method(name: &str, flags: Flags) -> Method {
    let instructions = vec![Instruction::new(Opcode::ReturnVoid, &[], Operand::None)];
    let code = Code {
        registers: 1,
        instructions,
        ..Code::default()
    };
    let has_code = !flags.intersects(Flags::ABSTRACT | Flags::NATIVE);
    let code = if has_code { Some(code) } else { None };
    Method {
        name: name.into(),
        descriptor: "()V".into(),
        flags,
        code,
        ..Method::default()
    }
}

/// Returns an annotation with two elements, the first of which holds `value`.
pub fn annotation(descriptor: &str, value: Value) -> Annotation {
    let elements = vec![("a".into(), value), ("b".into(), Value::Null)];
    Annotation {
        visibility: Visibility::Runtime,
        descriptor: descriptor.into(),
        elements,
    }
}

/// Returns code that is five code units long: an `invoke-custom` of three units in one try range, a
/// `nop` in another, and a return.
fn guarded_code() -> Code {
    let bootstrap = MethodHandle {
        kind: MethodHandleKind::InvokeStatic,
        member: MemberRef::new("LC;", "b", "()V"),
    };
    let site = CallSite {
        bootstrap,
        name: "a".into(),
        descriptor: "()V".into(),
        arguments: Vec::new(),
    };
    let instructions = vec![
        Instruction::new(Opcode::InvokeCustom, &[], Operand::CallSite(Arc::new(site))),
        Instruction::new(Opcode::Nop, &[], Operand::None),
        Instruction::new(Opcode::ReturnVoid, &[], Operand::None),
    ];
    let guard = |start| Try {
        start,
        end: start + 1,
        catches: vec![("LC;".into(), 2)],
        catch_all: Some(2),
    };
    Code {
        registers: 2,
        ins: 1,
        instructions,
        tries: vec![guard(0), guard(1)],
        lines: vec![(0, 1), (1, 100), (2, 1)],
    }
}

/// Returns the classes of the sample file.
pub fn classes() -> Vec<Class> {
    let annotations = vec![
        annotation("LB;", Value::Int(1)),
        annotation("LC;", Value::Null),
    ];
    let interface = Class {
        descriptor: "LB;".into(),
        flags: Flags::INTERFACE | Flags::ABSTRACT,
        superclass: Some("LO;".into()),
        methods: vec![method("a", Flags::PUBLIC | Flags::ABSTRACT)],
        ..Class::default()
    };
    let constant = |name, value| Field {
        value: Some(Value::Int(value)),
        annotations: annotations.clone(),
        ..field(name, Flags::STATIC)
    };
    let guarded = Method {
        descriptor: "(I)V".into(),
        code: Some(guarded_code()),
        parameter_annotations: vec![annotations.clone()],
        ..method("a", Flags::STATIC)
    };
    let class = Class {
        descriptor: "LC;".into(),
        flags: Flags::PUBLIC,
        superclass: Some("LO;".into()),
        interfaces: vec!["LB;".into()],
        source_file: Some("é".into()),
        fields: vec![constant("a", 1), constant("b", 2), constant("c", 3)],
        methods: vec![
            guarded,
            method("b", Flags::STATIC),
            method("c", Flags::PUBLIC),
        ],
        annotations,
    };
    vec![interface, class]
}

/// The bytes of a dex file.
#[derive(Clone)]
pub struct File(pub Vec<u8>);

impl File {
    pub fn of(classes: &[Class]) -> File {
        File(write_dex(classes).unwrap())
    }

    /// Returns the 32-bit number at `offset`.
    pub fn word(&self, offset: usize) -> usize {
        u32_at(&self.0, offset) as usize
    }

    /// Overwrites the bytes at `offset`.
    pub fn set(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Overwrites the 32-bit number at `offset`.
    pub fn set_word(&mut self, offset: usize, value: usize) {
        self.set(offset, &(value as u32).to_le_bytes());
    }

    /// Returns the offset of a section's row in the map, which is the file's list of its sections.
    pub fn row(&self, section: Section) -> usize {
        (self.word(at::MAP_OFFSET) + 4..)
            .step_by(MAP_ROW_SIZE)
            .find(|&row| u16_at(&self.0, row) == section as u16)
            .unwrap()
    }

    /// Returns the offset of a section.
    pub fn start(&self, section: Section) -> usize {
        self.word(self.row(section) + 8)
    }

    /// Overwrites bytes at a distance from the start of a section.
    pub fn patch(&mut self, section: Section, distance: usize, bytes: &[u8]) {
        self.set(self.start(section) + distance, bytes);
    }

    /// Adds a section after the map, which the writer puts last.
    pub fn append(&mut self, section: Section, count: u32, contents: &[u8]) {
        let map = self.word(at::MAP_OFFSET);
        self.set_word(map, self.word(map) + 1);
        let offset = (self.0.len() + MAP_ROW_SIZE) as u32;
        self.0.extend(
            [section as u32, count, offset]
                .into_iter()
                .flat_map(u32::to_le_bytes),
        );
        self.0.extend(contents);
        self.set_word(at::FILE_SIZE, self.0.len());
        self.set_word(at::DATA_AREA, self.0.len() - self.word(at::DATA_AREA + 4));
    }

    /// Repairs the checksum, and validates the file. Returns the error message, or `None` if the
    /// file is accepted.
    pub fn fault(&mut self) -> Option<String> {
        let size = self.word(at::FILE_SIZE).min(self.0.len());
        repair_checksum(&mut self.0[..size]);
        Dex::open(&self.0)
            .and_then(|dex| dex.validate())
            .err()
            .map(|error| error.to_string())
    }
}
