//! A mutation test: it overwrites random bytes of valid dex files, and checks that the reader, the
//! verifier and the analyses never panic on the result.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use vm_dex::write::{Annotation, Class, Field, Method, Value, write_dex};
use vm_dex::{AccessFlags, Visibility};

use crate::assemble::{class, parse_method};
use crate::exercise;

/// The files to damage. Each holds four of the methods from `rules.txt`. They are small so that
/// most of the overwritten bytes are ones that the reader or the verifier looks at.
static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let methods: Vec<Method> = crate::rules::cases()
        .map(|(_, method, _)| parse_method(method))
        .collect();
    methods
        .chunks(4)
        .map(|methods| write_dex(&[class_with(methods), class("LBase;", Some("LO;"))]).unwrap())
        .collect()
});

/// Returns a class with these methods, and with a static field and annotations so that those parts
/// of the format are damaged too.
fn class_with(methods: &[Method]) -> Class {
    let elements = vec![(
        "value".into(),
        Value::Array(vec![Value::Int(-300), Value::String("é".into())]),
    )];
    let annotations = vec![Annotation {
        visibility: Visibility::Runtime,
        descriptor: "LNote;".into(),
        elements,
    }];
    let field = Field {
        name: "d".into(),
        descriptor: "D".into(),
        flags: AccessFlags::STATIC,
        value: Some(Value::Double(0.5)),
        annotations: annotations.clone(),
    };
    // Most methods of `rules.txt` are called `f`, so each gets a name of its own.
    let renamed = |(number, method): (usize, &Method)| Method {
        name: format!("m{number}").as_str().into(),
        ..method.clone()
    };
    let methods = methods.iter().enumerate().map(renamed).collect();
    Class {
        methods,
        fields: vec![field],
        annotations,
        ..class("LTest;", Some("LBase;"))
    }
}

/// Generates any byte, but favours small values and 0xff, which make plausible counts and indices.
fn replacement_byte() -> impl Strategy<Value = u8> {
    prop_oneof![any::<u8>(), 0..4u8, Just(0xff)]
}

proptest! {
    #![proptest_config(Config {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn damaged_files_cause_no_panic(
        file: Index,
        changes in prop::collection::vec((any::<Index>(), replacement_byte()), 1..5),
    ) {
        let mut bytes = file.get(&FILES).clone();
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        exercise::read(&bytes);
        exercise::verify(&bytes);
    }
}
