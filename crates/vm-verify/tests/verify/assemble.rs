//! A small assembler that turns the tests' notation for a method into a dex file.
//!
//! ```text
//! static f(I)LS; 2 | if-eqz v1 :end | const-string v0 a | :end | return-object v0
//! ```
//!
//! A method starts with `[static|private] NAME(PARAMETERS)RESULT REGISTERS`, where `REGISTERS` is
//! the number of its registers. The arguments arrive in the highest-numbered registers. The
//! method's statements follow, separated by line breaks or by ` | `. A statement is one of these:
//!
//! - A label, such as `:end`.
//! - A try range, `try :from :to TYPE :handler`, in which the type `*` catches everything.
//! - An instruction as in smali, the usual assembly language for dex, but without commas and
//!   braces.
//!
//! The descriptors `LS;`, `LO;` and `LT;` abbreviate `String`, `Object` and `Throwable`.

use std::collections::HashMap;
use std::sync::Arc;

use vm_dex::write::{
    ArrayData, CallSite, Class, Code, Field, Instruction, MemberRef, Method, MethodHandle, Operand,
    Signature, Try, write_dex,
};
use vm_dex::{
    AccessFlags, ClassDef, Dex, EncodedMethod, Flow, IndexKind, MethodHandleKind, Mutf8, Op, Opcode,
};

/// Assembles a dex file in which the class `Test` has the given method. The file holds these
/// classes:
///
/// ```text
/// Object
///   Base                     declares the field i:I
///     Test                   declares the field own:I, and the method
///     Left                   implements Face
///       Leaf0 to Leaf39
///     Right
///   Face                     is an interface
///   Up, Down                 implement Face
///   String
///   Throwable
///     Exception
/// Orphan                     extends Gone, which is missing
/// ```
pub fn file_with(method: &str) -> Vec<u8> {
    let int_field = |name: &str| Field {
        name: name.into(),
        descriptor: "I".into(),
        ..Field::default()
    };
    let implementing_face = |name, superclass| Class {
        interfaces: vec!["LFace;".into()],
        ..class(name, Some(superclass))
    };

    let mut classes = vec![
        Class {
            methods: vec![parse_method(method)],
            fields: vec![int_field("own")],
            ..class("LTest;", Some("LBase;"))
        },
        Class {
            fields: vec![int_field("i")],
            ..class("LBase;", Some("LO;"))
        },
        implementing_face("LLeft;", "LBase;"),
        class("LRight;", Some("LBase;")),
        class("LOrphan;", Some("LGone;")),
        Class {
            flags: AccessFlags::PUBLIC | AccessFlags::INTERFACE | AccessFlags::ABSTRACT,
            ..class("LFace;", Some("LO;"))
        },
        class("LS;", Some("LO;")),
        class("LT;", Some("LO;")),
        class("LException;", Some("LT;")),
        implementing_face("LUp;", "LO;"),
        implementing_face("LDown;", "LO;"),
    ];
    // When more than 16 classes merge in one register, the verifier replaces them with their common
    // superclass. These 40 classes let tests exceed that limit.
    for number in 0..40 {
        classes.push(class(&format!("LLeaf{number};"), Some("LLeft;")));
    }
    classes.push(class("LO;", None));
    write_dex(&classes).unwrap()
}

/// Returns the class `Test` and its only method.
pub fn subject<'a>(dex: &Dex<'a>) -> (ClassDef<'a>, EncodedMethod) {
    let class = dex.class_def(dex.find_class(Mutf8::new(b"LTest;")).unwrap());
    let method = *dex.class_data(&class).unwrap().methods().next().unwrap();
    (class, method)
}

/// Returns a public class without members.
pub fn class(name: &str, superclass: Option<&str>) -> Class {
    Class {
        descriptor: expand(name).as_str().into(),
        flags: AccessFlags::PUBLIC,
        superclass: superclass.map(|name| expand(name).as_str().into()),
        ..Class::default()
    }
}

/// Replaces the abbreviated descriptors in `text` with the full ones.
fn expand(text: &str) -> String {
    text.replace("LS;", "Ljava/lang/String;")
        .replace("LO;", "Ljava/lang/Object;")
        .replace("LT;", "Ljava/lang/Throwable;")
}

/// Parses a method in the notation that the module's header describes.
pub fn parse_method(text: &str) -> Method {
    let text = expand(text);
    let mut statements = text
        .lines()
        .flat_map(|line| line.split(" | "))
        .map(str::trim);
    let head = statements.next().unwrap();
    let (signature, registers) = head
        .trim_start_matches("static ")
        .trim_start_matches("private ")
        .split_once(' ')
        .unwrap();
    let (name, descriptor) = signature.split_at(signature.find('(').unwrap());

    let mut flags = match head.split(' ').next() {
        Some("static") => AccessFlags::STATIC,
        Some("private") => AccessFlags::PRIVATE,
        _ => AccessFlags::PUBLIC,
    };
    flags.set(AccessFlags::CONSTRUCTOR, name == "<init>");
    let parameters = Signature::parse(descriptor.as_bytes()).unwrap().parameters;
    let parameter_registers: u16 = parameters
        .iter()
        .map(|ty| if matches!(ty[0], b'J' | b'D') { 2 } else { 1 })
        .sum();

    // A label stands for the index of the instruction that follows it.
    let mut labels = HashMap::new();
    let mut instructions = Vec::new();
    let mut tries = Vec::new();
    for statement in statements {
        let words: Vec<&str> = statement.split(' ').collect();
        match words[0] {
            "try" => tries.push(words),
            label if label.starts_with(':') => {
                labels.insert(label, instructions.len() as u32);
            }
            _ => instructions.push(words),
        }
    }

    let code = Code {
        registers: registers.parse().unwrap(),
        ins: parameter_registers + u16::from(!flags.is_static()),
        instructions: instructions
            .iter()
            .map(|words| parse_instruction(words, &labels))
            .collect(),
        tries: tries
            .iter()
            .map(|words| parse_try(words, &labels))
            .collect(),
        lines: vec![(0, 1)],
    };
    Method {
        name: name.into(),
        descriptor: descriptor.into(),
        flags,
        code: Some(code),
        ..Method::default()
    }
}

/// Parses `try :from :to` and the pairs of a type and a handler's label that follow it.
fn parse_try(words: &[&str], labels: &HashMap<&str, u32>) -> Try {
    let (catch_all, typed): (Vec<_>, Vec<_>) =
        words[3..].chunks(2).partition(|pair| pair[0] == "*");
    Try {
        start: labels[words[1]],
        end: labels[words[2]],
        catches: typed
            .iter()
            .map(|pair| (pair[0].into(), labels[pair[1]]))
            .collect(),
        catch_all: catch_all.first().map(|pair| labels[pair[1]]),
    }
}

/// Parses an opcode, its registers and its remaining operand. The operand of a switch is its
/// labels, and that of `fill-array-data` is the width of an element.
fn parse_instruction(words: &[&str], labels: &HashMap<&str, u32>) -> Instruction {
    let opcode = *Opcode::ALL
        .iter()
        .find(|opcode| opcode.name() == words[0])
        .unwrap_or_else(|| panic!("{words:?}"));
    let registers: Vec<u16> = words[1..]
        .iter()
        .map_while(|word| word.strip_prefix('v')?.parse().ok())
        .collect();
    let rest = &words[1 + registers.len()..];

    // Parses `CLASS->NAME:TYPE` or `CLASS->NAME(PARAMETERS)RESULT`. `separator` is the character
    // that follows the name.
    let member = |separator: char| {
        let (class, member) = rest[0].split_once("->").unwrap();
        let (name, descriptor) = member.split_at(member.find(separator).unwrap());
        MemberRef::new(class, name, descriptor.trim_start_matches(':'))
    };
    let operand = match opcode.index_kind() {
        IndexKind::String => Operand::String(rest[0].into()),
        IndexKind::Type => Operand::Type(rest[0].into()),
        IndexKind::Proto => Operand::Proto(rest[0].into()),
        IndexKind::Field => Operand::Field(Arc::new(member(':'))),
        IndexKind::Method => Operand::Method(Arc::new(member('('))),
        IndexKind::MethodAndProto => Operand::Polymorphic(Arc::new((member('('), rest[1].into()))),
        IndexKind::MethodHandle => Operand::MethodHandle(Arc::new(bootstrap())),
        IndexKind::CallSite => {
            let site = CallSite {
                bootstrap: bootstrap(),
                name: "site".into(),
                descriptor: rest[0].into(),
                arguments: vec![],
            };
            Operand::CallSite(Arc::new(site))
        }
        IndexKind::None if opcode.flow().contains(Flow::BRANCH) => Operand::Target(labels[rest[0]]),
        IndexKind::None if opcode.flow().contains(Flow::SWITCH) => {
            // The cases get the keys 0, 1, 2 and so on.
            Operand::Switch((0..).zip(rest.iter().map(|label| labels[label])).collect())
        }
        IndexKind::None if opcode.op() == Op::FillArrayData => {
            let element_width = rest[0].parse().unwrap();
            Operand::ArrayData(Arc::new(ArrayData {
                element_width,
                bytes: vec![0; element_width.into()],
            }))
        }
        IndexKind::None => rest.first().map_or(Operand::None, |literal| {
            Operand::Literal(literal.parse().unwrap())
        }),
    };

    if opcode.name().ends_with("/range") {
        Instruction::range(opcode, registers[0], registers.len() as u8, operand)
    } else {
        Instruction::new(opcode, &registers, operand)
    }
}

/// Returns the method handle that every call site and every `const-method-handle` uses.
fn bootstrap() -> MethodHandle {
    MethodHandle {
        kind: MethodHandleKind::InvokeStatic,
        member: MemberRef::new("LTest;", "bootstrap", "()V"),
    }
}
