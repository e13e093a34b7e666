//! The classes of a generated program.
//!
//! `Shape` has the fields, some static methods and a virtual one, which its subclasses may override and the interface
//! `ShapeFace` declares. All those methods take the same arguments, and have no other variables.

use fastrand::Rng;
use vm_dex::AccessFlags;
use vm_dex::write::{Class, Code, Field, MemberRef, Method, Operand, Text, write_dex};

use crate::assembler::Assembler;
use crate::generator::{Generator, Style};

pub const OBJECT: &str = "Ljava/lang/Object;";
pub const SHAPE: &str = "LShape;";
pub const FACE: &str = "LShapeFace;";
/// Each class and its superclass.
pub const SHAPES: [(&str, &str); 5] = [
    (SHAPE, OBJECT),
    ("LShape1;", SHAPE),
    ("LShape2;", SHAPE),
    ("LShape3;", "LShape1;"),
    ("LShape4;", SHAPE),
];
pub const VARIABLES: [&str; 15] = [
    SHAPE, SHAPE, "I", "I", "I", "J", "J", "F", "D", "[I", "[I", "[B", "[D", "[LShape;", OBJECT,
];
/// The types of the fields. Each has an instance field, a volatile one and a static one.
pub const FIELDS: [&str; 10] = ["I", "J", "F", "D", "B", "C", "S", "[I", SHAPE, OBJECT];
pub const STATIC_METHODS: usize = 4;

/// Gives a program's classes a package of their own, so that one VM can run many programs.
#[derive(Clone, Copy)]
pub struct Names(pub u64);

impl Names {
    pub fn of(self, descriptor: &str) -> Text {
        descriptor
            .replace("LShape", &format!("Lseed{}/Shape", self.0))
            .as_str()
            .into()
    }

    pub fn member(self, class: &str, name: &str, descriptor: &str) -> std::sync::Arc<MemberRef> {
        MemberRef::new(self.of(class), name, self.of(descriptor)).into()
    }
}

/// The first variable is a virtual method's receiver.
pub fn signature(is_static: bool) -> String {
    format!("({})J", VARIABLES[usize::from(!is_static)..].concat())
}

pub fn field_name(kind: &str, descriptor: &str) -> String {
    format!(
        "{kind}{}",
        FIELDS
            .iter()
            .position(|&other| other == descriptor)
            .expect(descriptor)
    )
}

pub fn generate(seed: u64, style: Style) -> Vec<u8> {
    let (mut random, names) = (Rng::with_seed(seed), Names(seed));
    let method = |name: &str, descriptor: &str, flags, code| Method {
        name: name.into(),
        descriptor: names.of(descriptor),
        flags: flags | AccessFlags::PUBLIC,
        code,
        ..Method::default()
    };
    let mut classes = Vec::new();
    for (name, superclass) in SHAPES {
        let mut methods = vec![method(
            "<init>",
            "()V",
            AccessFlags::CONSTRUCTOR,
            Some(constructor(names, superclass)),
        )];
        if name == SHAPE || random.bool() {
            let body =
                Generator::method(random.fork(), names, Style::Structured, random.usize(..4));
            methods.push(method(
                "visit",
                &signature(false),
                AccessFlags::empty(),
                Some(body),
            ));
        }
        let (descriptor, superclass) = (names.of(name), Some(names.of(superclass)));
        classes.push(Class {
            descriptor,
            flags: AccessFlags::PUBLIC,
            superclass,
            methods,
            ..Class::default()
        });
    }
    for number in 0..STATIC_METHODS {
        let size = match style {
            Style::Structured if number == 0 => 24,
            Style::Structured => random.usize(..12),
            Style::Arbitrary if number == 0 && random.u32(..50) == 0 => 200,
            Style::Arbitrary if number == 0 => random.usize(10..28),
            Style::Arbitrary => random.usize(4..12),
        };
        let body = Generator::method(random.fork(), names, style, size);
        classes[0].methods.push(method(
            &format!("run{number}"),
            &signature(true),
            AccessFlags::STATIC,
            Some(body),
        ));
    }
    classes[0].fields = fields(names);
    classes[0].interfaces.push(names.of(FACE));
    classes[4].flags |= AccessFlags::FINAL;
    classes.push(Class {
        descriptor: names.of(FACE),
        flags: AccessFlags::PUBLIC | AccessFlags::INTERFACE | AccessFlags::ABSTRACT,
        superclass: Some(OBJECT.into()),
        methods: vec![method(
            "visit",
            &signature(false),
            AccessFlags::ABSTRACT,
            None,
        )],
        ..Class::default()
    });
    write_dex(&classes).unwrap()
}

fn fields(names: Names) -> Vec<Field> {
    let field = |name: &str, descriptor, flags| Field {
        name: name.into(),
        descriptor: names.of(descriptor),
        flags: flags | AccessFlags::PUBLIC,
        ..Field::default()
    };
    let kinds = [
        ("plain", AccessFlags::empty()),
        ("volatile", AccessFlags::VOLATILE),
        ("static", AccessFlags::STATIC),
    ];
    let of_type = |descriptor| {
        kinds.map(|(kind, flags)| field(&field_name(kind, descriptor), descriptor, flags))
    };
    let own = [
        field("fuel", "I", AccessFlags::STATIC),
        field("digest", "J", AccessFlags::STATIC),
    ];
    FIELDS.into_iter().flat_map(of_type).chain(own).collect()
}

fn constructor(names: Names, superclass: &str) -> Code {
    let mut code = Assembler::default();
    code.emit(
        "invoke-direct",
        &[0],
        Operand::Method(names.member(superclass, "<init>", "()V")),
    );
    code.plain("return-void", &[]);
    code.finish(1, 1)
}
