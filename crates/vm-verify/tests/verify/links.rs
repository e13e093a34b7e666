//! Tests that `LinkChecker` reports the classes and instructions for which the VM would throw a
//! `LinkageError`, and no others. The methods are written in the notation of [`crate::assemble`],
//! in which `LO;` stands for `Object`.

use vm_dex::write::{Class, Field, write_dex};
use vm_dex::{AccessFlags, Dex};
use vm_verify::{ClassPath, LinkChecker, class_fault};

use crate::assemble::{class, parse_method, subject};

/// Returns a subclass of `Object` with these flags and no members.
fn flagged(name: &str, flags: AccessFlags) -> Class {
    Class {
        flags,
        ..class(name, Some("LO;"))
    }
}

/// Returns the classes that accompany `Test` in each file. `p.Base` declares the members that the
/// tests refer to. `Orphan` extends `Gone`, which no file defines. `Hen` and `Egg` extend each
/// other.
fn others() -> Vec<Class> {
    use AccessFlags as Flags;
    let mut base = class("Lp/Base;", Some("LO;"));
    let methods = [
        ("g", Flags::PUBLIC),
        ("shared", Flags::PUBLIC | Flags::STATIC),
        ("last", Flags::PUBLIC | Flags::FINAL),
        ("local", Flags::FINAL),
        ("secret", Flags::PRIVATE),
        ("family", Flags::PROTECTED),
    ];
    for (name, flags) in methods {
        base.methods.push(vm_dex::write::Method {
            flags,
            ..parse_method(&format!("{name}()V 1 | return-void"))
        });
    }
    for (name, flags) in [
        ("i", Flags::PUBLIC),
        ("fixed", Flags::PUBLIC | Flags::FINAL),
        ("local", Flags::empty()),
    ] {
        base.fields.push(Field {
            name: name.into(),
            descriptor: "I".into(),
            flags,
            ..Field::default()
        });
    }
    vec![
        base,
        flagged("LFace;", Flags::PUBLIC | Flags::INTERFACE | Flags::ABSTRACT),
        flagged("LAbstract;", Flags::PUBLIC | Flags::ABSTRACT),
        flagged("LFinal;", Flags::PUBLIC | Flags::FINAL),
        flagged("Lp/Hidden;", Flags::empty()),
        class("LOrphan;", Some("LGone;")),
        class("LHen;", Some("LEgg;")),
        class("LEgg;", Some("LHen;")),
    ]
}

/// Adds a method called `method`, which consists of `statement`, to the class `test`. Returns all
/// link errors of that class, joined by semicolons. `Object` is in a separate file, which serves as
/// a library.
fn complaints(mut test: Class, method: &str, statement: &str) -> String {
    test.methods.push(parse_method(&format!(
        "{method}()V 1 | {statement} | return-void"
    )));
    let program = write_dex(&[vec![test], others()].concat()).unwrap();
    let library = write_dex(&[class("LO;", None)]).unwrap();

    let dex = Dex::open(&program).unwrap();
    let path = ClassPath::new([dex, Dex::open(&library).unwrap()]);
    let checker = LinkChecker::new(&path, 0..1);
    let (class, method) = subject(&dex);
    let mut found = Vec::from_iter(checker.check_class(0, &class).err());
    found.extend(class_fault(&class).map(String::from));
    let code = dex.code(&method).unwrap().unwrap();
    let links = checker.check(0, &class, &code);
    found.extend(links.errors.into_iter().map(|error| error.message));
    found.join("; ")
}

/// Asserts that `found` contains `expected`. An empty `expected` means that there must be no error.
#[track_caller]
fn expect(found: &str, expected: &str) {
    let matches = if expected.is_empty() {
        found.is_empty()
    } else {
        found.contains(expected)
    };
    assert!(matches, "expected `{expected}`, found `{found}`");
}

#[test]
fn an_instruction_that_is_certain_to_throw_is_reported() {
    // Each case is the code of a method of `Test`, which extends `p.Base`, and a part of the
    // expected error. An empty string means that no error is expected.
    let cases = [
        (
            "invoke-virtual v0 LTest;->g()V | iget v0 v0 LTest;->i:I",
            "",
        ),
        (
            "invoke-virtual v0 LTest;->g()I",
            "Test neither declares nor inherits the method int Test.g()",
        ),
        (
            "iget v0 v0 Lp/Base;->i:F",
            "p.Base neither declares nor inherits the field float p.Base.i",
        ),
        (
            "sget v0 LGone;->x:I | sget v0 LOrphan;->x:I | sget v0 LO;->x:I",
            "",
        ),
        ("sget v0 LHen;->x:I", "Hen neither declares nor inherits"),
        // The bad call is unreachable.
        ("return-void | invoke-virtual v0 LTest;->g()I", ""),
        ("sget v0 LTest;->i:I", "is not static"),
        ("invoke-static LTest;->g()V", "is not static"),
        ("invoke-virtual v0 LTest;->shared()V", "is static"),
        ("invoke-direct v0 LTest;->g()V", "is virtual"),
        ("invoke-interface v0 LTest;->g()V", "Test is a class"),
        ("invoke-virtual v0 LFace;->g()V", "Face is an interface"),
        ("invoke-super v0 LFinal;->g()V", "Final is no supertype"),
        (
            "invoke-super v0 Lp/Base;->family()V | iget v0 v0 LTest;->fixed:I",
            "",
        ),
        ("iput v0 v0 LTest;->fixed:I", "is final"),
        (
            "iget v0 v0 LTest;->local:I",
            "the field int Test.local is inaccessible to Test",
        ),
        (
            "invoke-direct v0 Lp/Base;->secret()V",
            "the method void p.Base.secret() is inaccessible",
        ),
        (
            "check-cast v0 [Lp/Hidden;",
            "the class p.Hidden is inaccessible",
        ),
        ("new-instance v0 LAbstract;", "Abstract is abstract"),
        ("new-instance v0 LFace;", "Face is an interface"),
        (
            "filled-new-array v0 [F",
            "not an array of ints or references",
        ),
    ];
    for (statement, expected) in cases {
        expect(
            &complaints(class("LTest;", Some("Lp/Base;")), "f", statement),
            expected,
        );
    }
}

#[test]
fn a_class_that_cannot_be_loaded_is_reported() {
    // Each case below is the class `Test`, the name of its only method, and a part of the expected
    // error.
    let extending = |superclass| class("LTest;", Some(superclass));
    let implementing = |interface: &str| Class {
        interfaces: vec![interface.into()],
        ..extending("LO;")
    };
    let cases = [
        (extending("LGone;"), "f", ""),
        (extending("LFinal;"), "f", "the superclass Final is final"),
        (
            extending("LFace;"),
            "f",
            "the superclass Face is an interface",
        ),
        (
            extending("Lp/Hidden;"),
            "f",
            "the class p.Hidden is inaccessible",
        ),
        (implementing("LFace;"), "f", ""),
        (
            implementing("LAbstract;"),
            "f",
            "Abstract, which is no interface",
        ),
        (
            extending("Lp/Base;"),
            "last",
            "void Test.last() overrides a final method of p.Base",
        ),
        // `p.Base.local` is final but package-private, so `Test.local` does not override it.
        (extending("Lp/Base;"), "local", ""),
        (
            flagged("LTest;", AccessFlags::ABSTRACT | AccessFlags::FINAL),
            "f",
            "abstract and final",
        ),
    ];
    for (test, method, expected) in cases {
        expect(&complaints(test, method, "nop"), expected);
    }
}

#[test]
fn each_class_of_a_cycle_is_reported() {
    let program = write_dex(&others()).unwrap();
    let dex = Dex::open(&program).unwrap();
    let path = ClassPath::new([dex]);
    let checker = LinkChecker::new(&path, 0..1);
    let faults: Vec<_> = dex
        .class_defs()
        .filter_map(|(_, class)| checker.check_class(0, &class).err())
        .collect();
    assert_eq!(faults, ["the class is among its own supertypes"; 2]);
}
