//! Turns the tests' notation into dex files.
//!
//! A method is `[static|private] NAME(PARAMETERS)RESULT REGISTERS`, then a statement a line, or several parted by ` | `. A
//! statement is a label (`:end`), a try (`try :from :to TYPE :handler`, where the type `*` catches all), or an
//! instruction as in smali but without commas and braces. `S`, `O` and `T` after `L` stand for `String`, `Object`
//! and `Throwable`.

use std::collections::HashMap;
use std::sync::Arc;

use vm_dex::write::{
    ArrayData, CallSite, Class, Code, Field, Instruction, MemberRef, Method, MethodHandle, Operand,
    Signature, Try, write_dex,
};
use vm_dex::{
    AccessFlags, ClassDef, Dex, EncodedMethod, Flow, IndexKind, MethodHandleKind, Mutf8, Op, Opcode,
};

/// A file with `method` in the class `Test`, which extends `Base`, and these other classes: `Left` and `Right`, which
/// extend `Base`; `Leaf0` to `Leaf39`, which extend `Left`; `Orphan`, which extends the missing `Gone`; the interface
/// `Face`, which `Left` implements; `Up` and `Down`, which implement it too; `Object`, `String`, `Throwable` and
/// `Exception`. `Test` declares the field `own:I`, and `Base` the field `i:I`.
pub fn file_with(method: &str) -> Vec<u8> {
    let leaves: Vec<String> = (0..40).map(|n| format!("LLeaf{n};")).collect();
    let fixed = [
        ("LTest;", "LBase;"),
        ("LBase;", "LO;"),
        ("LLeft;", "LBase;"),
        ("LRight;", "LBase;"),
        ("LOrphan;", "LGone;"),
        ("LFace;", "LO;"),
        ("LS;", "LO;"),
        ("LT;", "LO;"),
        ("LException;", "LT;"),
        ("LUp;", "LO;"),
        ("LDown;", "LO;"),
    ];
    let pairs = fixed
        .into_iter()
        .chain(leaves.iter().map(|leaf| (leaf.as_str(), "LLeft;")));
    let mut classes: Vec<Class> = pairs
        .map(|(name, superclass)| class(name, Some(superclass)))
        .collect();
    classes.push(class("LO;", None));
    classes[0].methods.push(parse_method(method));
    classes[5].flags |= AccessFlags::INTERFACE | AccessFlags::ABSTRACT;
    for (position, name) in [(0, "own"), (1, "i")] {
        classes[position].fields.push(Field {
            name: name.into(),
            descriptor: "I".into(),
            ..Field::default()
        });
    }
    for position in [2, 9, 10] {
        classes[position].interfaces.push("LFace;".into());
    }
    write_dex(&classes).unwrap()
}

/// The class `Test`, and its one method.
pub fn subject<'a>(dex: &Dex<'a>) -> (ClassDef<'a>, EncodedMethod) {
    let class = dex.class_def(dex.find_class(Mutf8::new(b"LTest;")).unwrap());
    (
        class,
        *dex.class_data(&class).unwrap().methods().next().unwrap(),
    )
}

pub fn class(name: &str, superclass: Option<&str>) -> Class {
    Class {
        descriptor: expand(name).as_str().into(),
        flags: AccessFlags::PUBLIC,
        superclass: superclass.map(|name| expand(name).as_str().into()),
        ..Class::default()
    }
}

fn expand(text: &str) -> String {
    text.replace("LS;", "Ljava/lang/String;")
        .replace("LO;", "Ljava/lang/Object;")
        .replace("LT;", "Ljava/lang/Throwable;")
}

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
    let words: u16 = parameters
        .iter()
        .map(|ty| if matches!(ty[0], b'J' | b'D') { 2 } else { 1 })
        .sum();

    let (mut labels, mut instructions, mut tries) = (HashMap::new(), Vec::new(), Vec::new());
    for statement in statements {
        let words: Vec<&str> = statement.split(' ').collect();
        match words[0] {
            "try" => tries.push(words),
            label if label.starts_with(':') => {
                drop(labels.insert(label, instructions.len() as u32))
            }
            _ => instructions.push(words),
        }
    }
    let parse_try = |words: &Vec<&str>| {
        let (all, typed): (Vec<_>, Vec<_>) = words[3..].chunks(2).partition(|pair| pair[0] == "*");
        Try {
            start: labels[words[1]],
            end: labels[words[2]],
            catches: typed
                .iter()
                .map(|pair| (pair[0].into(), labels[pair[1]]))
                .collect(),
            catch_all: all.first().map(|pair| labels[pair[1]]),
        }
    };
    let code = Code {
        registers: registers.parse().unwrap(),
        ins: words + u16::from(!flags.is_static()),
        instructions: instructions
            .iter()
            .map(|words| parse_instruction(words, &labels))
            .collect(),
        tries: tries.iter().map(parse_try).collect(),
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

fn bootstrap() -> MethodHandle {
    MethodHandle {
        kind: MethodHandleKind::InvokeStatic,
        member: MemberRef::new("LTest;", "bootstrap", "()V"),
    }
}
