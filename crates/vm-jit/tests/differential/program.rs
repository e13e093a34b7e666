//! Generates the classes of one random program, as a dex file.
//!
//! The class `Shape` has all the fields, the static methods under test (`run0` and so on), and a
//! virtual method `visit`. The subclasses of `Shape` may override `visit`, and the interface
//! `ShapeFace` declares it. All these methods take the same arguments, and use them in place of
//! local variables, so the arguments are called *variables* here. Any method can therefore call any
//! other by passing on its own variables.

use fastrand::Rng;
use vm_dex::AccessFlags;
use vm_dex::write::{Class, Code, Field, MemberRef, Method, Operand, Text, write_dex};

use crate::assembler::Assembler;
use crate::generator::{Generator, Style};

pub const OBJECT: &str = "Ljava/lang/Object;";
pub const SHAPE: &str = "LShape;";
/// The interface that `Shape` implements.
pub const FACE: &str = "LShapeFace;";
/// `Shape` and its subclasses, each with its superclass.
pub const SHAPES: [(&str, &str); 5] = [
    (SHAPE, OBJECT),
    ("LShape1;", SHAPE),
    ("LShape2;", SHAPE),
    ("LShape3;", "LShape1;"),
    ("LShape4;", SHAPE),
];
/// The types of every method's variables. In a virtual method, the first is the receiver.
pub const VARIABLES: [&str; 15] = [
    SHAPE, SHAPE, "I", "I", "I", "J", "J", "F", "D", "[I", "[I", "[B", "[D", "[LShape;", OBJECT,
];
/// The types of the fields. For each type there is a plain instance field, a volatile instance
/// field and a static field.
pub const FIELDS: [&str; 10] = ["I", "J", "F", "D", "B", "C", "S", "[I", SHAPE, OBJECT];
/// The number of methods under test in each program.
pub const STATIC_METHODS: usize = 4;

/// Puts the classes of the program with this seed in a package of their own, so that one VM can run
/// many programs.
#[derive(Clone, Copy)]
pub struct Names(pub u64);

impl Names {
    /// Returns the descriptor with the package added to each of the program's classes.
    pub fn of(self, descriptor: &str) -> Text {
        descriptor
            .replace("LShape", &format!("Lseed{}/Shape", self.0))
            .as_str()
            .into()
    }

    /// Returns a reference to a field or method, with the package added to each of the program's
    /// classes in `class` and `descriptor`.
    pub fn member(self, class: &str, name: &str, descriptor: &str) -> std::sync::Arc<MemberRef> {
        MemberRef::new(self.of(class), name, self.of(descriptor)).into()
    }
}

/// Returns the descriptor of a generated method. That of a virtual method omits the first variable,
/// which is its receiver.
pub fn signature(is_static: bool) -> String {
    format!("({})J", VARIABLES[usize::from(!is_static)..].concat())
}

/// Returns the name of the field with this type. `kind` is `plain`, `volatile` or `static`.
pub fn field_name(kind: &str, descriptor: &str) -> String {
    let index = FIELDS.iter().position(|&other| other == descriptor);
    format!("{kind}{}", index.expect(descriptor))
}

/// Returns the dex file of the program with this seed.
pub fn generate(seed: u64, style: Style) -> Vec<u8> {
    let mut random = Rng::with_seed(seed);
    let names = Names(seed);
    let method = |name: &str, descriptor: &str, flags, code| Method {
        name: name.into(),
        descriptor: names.of(descriptor),
        flags: flags | AccessFlags::PUBLIC,
        code,
        ..Method::default()
    };
    let visit = |flags, code| method("visit", &signature(false), flags, code);

    let mut classes = Vec::new();
    for (name, superclass) in SHAPES {
        let code = constructor(names, superclass);
        let mut methods = vec![method(
            "<init>",
            "()V",
            AccessFlags::CONSTRUCTOR,
            Some(code),
        )];
        if name == SHAPE || random.bool() {
            let body =
                Generator::method(random.fork(), names, Style::Structured, random.usize(..4));
            methods.push(visit(AccessFlags::empty(), Some(body)));
        }
        classes.push(Class {
            descriptor: names.of(name),
            flags: AccessFlags::PUBLIC,
            superclass: Some(names.of(superclass)),
            methods,
            ..Class::default()
        });
    }

    let shape = &mut classes[0];
    for number in 0..STATIC_METHODS {
        let size = method_size(&mut random, style, number);
        let body = Generator::method(random.fork(), names, style, size);
        let name = format!("run{number}");
        shape.methods.push(method(
            &name,
            &signature(true),
            AccessFlags::STATIC,
            Some(body),
        ));
    }
    shape.fields = fields(names);
    shape.interfaces.push(names.of(FACE));

    // One class is final, because the compiler emits a simpler `instance-of` test for a final
    // class, and that code needs testing too.
    classes[4].flags |= AccessFlags::FINAL;
    classes.push(Class {
        descriptor: names.of(FACE),
        flags: AccessFlags::PUBLIC | AccessFlags::INTERFACE | AccessFlags::ABSTRACT,
        superclass: Some(OBJECT.into()),
        methods: vec![visit(AccessFlags::ABSTRACT, None)],
        ..Class::default()
    });
    write_dex(&classes).unwrap()
}

/// Chooses the size of the static method with this number, in statements or blocks. The first
/// method is large, and the others are often small enough to be inlined.
fn method_size(random: &mut Rng, style: Style, number: usize) -> usize {
    match style {
        Style::Structured if number == 0 => 24,
        Style::Structured => random.usize(..12),
        Style::Arbitrary if number == 0 && random.u32(..50) == 0 => 200,
        Style::Arbitrary if number == 0 => random.usize(10..28),
        Style::Arbitrary => random.usize(4..12),
    }
}

/// Returns the fields of `Shape`: three for each type in [`FIELDS`], and two more. `fuel` is the
/// number of calls that the program may still make, and `digest` is a hash of values that it has
/// computed.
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

/// Returns a constructor that only calls the constructor of its superclass.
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
