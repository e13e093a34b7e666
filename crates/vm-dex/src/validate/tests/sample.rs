//! A small valid dex file with every kind of section, and the means to damage it.

use std::sync::Arc;

use crate::cursor::{u16_at, u32_at};
use crate::section::Section;
use crate::write::*;
use crate::{AccessFlags as Flags, Dex, MethodHandleKind, Opcode, Visibility};

/// Positions in what [`classes`] returns, which is also the order of the file.
pub const INTERFACE: usize = 0;
pub const CLASS: usize = 1;

pub fn field(name: &str, flags: Flags) -> Field {
    Field {
        name: name.into(),
        descriptor: "I".into(),
        flags,
        ..Field::default()
    }
}

/// The method has code unless it is abstract or native.
pub fn method(name: &str, flags: Flags) -> Method {
    let instructions = vec![Instruction::new(Opcode::ReturnVoid, &[], Operand::None)];
    let code = Code {
        registers: 1,
        instructions,
        ..Code::default()
    };
    let code = (!flags.intersects(Flags::ABSTRACT | Flags::NATIVE)).then_some(code);
    Method {
        name: name.into(),
        descriptor: "()V".into(),
        flags,
        code,
        ..Method::default()
    }
}

pub fn note(descriptor: &str, value: Value) -> Annotation {
    let elements = vec![("a".into(), value), ("b".into(), Value::Null)];
    Annotation {
        visibility: Visibility::Runtime,
        descriptor: descriptor.into(),
        elements,
    }
}

/// Five code units, of which the first three are in one try range and the fourth in another.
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

pub fn classes() -> Vec<Class> {
    let notes = vec![note("LB;", Value::Int(1)), note("LC;", Value::Null)];
    let interface = Class {
        descriptor: "LB;".into(),
        flags: Flags::INTERFACE | Flags::ABSTRACT,
        superclass: Some("LO;".into()),
        methods: vec![method("a", Flags::PUBLIC | Flags::ABSTRACT)],
        ..Class::default()
    };
    let constant = |name, value| Field {
        value: Some(Value::Int(value)),
        annotations: notes.clone(),
        ..field(name, Flags::STATIC)
    };
    let guarded = Method {
        descriptor: "(I)V".into(),
        code: Some(guarded_code()),
        parameter_annotations: vec![notes.clone()],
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
        annotations: notes,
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

    pub fn word(&self, at: usize) -> usize {
        u32_at(&self.0, at) as usize
    }

    pub fn set(&mut self, at: usize, bytes: &[u8]) {
        self.0[at..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn set_word(&mut self, at: usize, value: usize) {
        self.set(at, &(value as u32).to_le_bytes());
    }

    /// Returns the offset of a section's row in the map.
    pub fn row(&self, section: Section) -> usize {
        (self.word(0x34) + 4..)
            .step_by(12)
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
        let map = self.word(0x34);
        self.set_word(map, self.word(map) + 1);
        let offset = self.0.len() as u32 + 12;
        self.0.extend(
            [section as u32, count, offset]
                .into_iter()
                .flat_map(u32::to_le_bytes),
        );
        self.0.extend(contents);
        self.set_word(0x20, self.0.len());
        self.set_word(0x68, self.0.len() - self.word(0x6c));
    }

    /// Repairs the checksum, and returns the cause for which the file is refused, if it is.
    pub fn fault(&mut self) -> Option<String> {
        let size = self.word(0x20).min(self.0.len());
        repair_checksum(&mut self.0[..size]);
        Dex::open(&self.0)
            .and_then(|dex| dex.validate())
            .err()
            .map(|error| error.to_string())
    }
}
