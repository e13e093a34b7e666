//! No damage to a file makes the reader, the verifier or the analyses panic.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use vm_dex::write::{Annotation, Class, Field, Method, Value, write_dex};
use vm_dex::{AccessFlags, Visibility};

use crate::assemble::{class, parse_method};
use crate::exercise;

/// Small files, so that most changes hit something that is read: each has a few of the rules' methods.
static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let methods: Vec<Method> = crate::rules::cases()
        .map(|(_, method, _)| parse_method(method))
        .collect();
    methods
        .chunks(4)
        .map(|methods| write_dex(&[class_with(methods), class("LBase;", Some("LO;"))]).unwrap())
        .collect()
});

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
    let renamed = |(n, method): (usize, &Method)| Method {
        name: format!("m{n}").as_str().into(),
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
        changes in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), 0..4u8, Just(0xff)]), 1..5),
    ) {
        let mut bytes = file.get(&FILES).clone();
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        exercise::read(&bytes);
        exercise::verify(&bytes);
    }
}
