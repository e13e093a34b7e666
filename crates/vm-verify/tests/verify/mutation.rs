//! No damage to a file makes the reader, the verifier or the analyses panic.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use std::sync::LazyLock;

use vm_dex::write::{Annotation, Class, Field, Method, Value, write_dex};
use vm_dex::{AccessFlags, Dex, Visibility};
use vm_verify::{ClassPath, LinkChecker, RootMaps, verify_method};

use crate::assemble::{class, parse_method};

/// Small files, so that most changes hit something that is read: each has a few of the rules' methods.
static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let methods: Vec<Method> = crate::rules::cases().map(|(_, method, _)| parse_method(method)).collect();
    methods.chunks(4).map(|methods| write_dex(&[class_with(methods), class("LBase;", Some("LO;"))]).unwrap()).collect()
});

fn class_with(methods: &[Method]) -> Class {
    let elements = vec![("value".into(), Value::Array(vec![Value::Int(-300), Value::String("é".into())]))];
    let annotations = vec![Annotation { visibility: Visibility::Runtime, descriptor: "LNote;".into(), elements }];
    let field = Field {
        name: "d".into(),
        descriptor: "D".into(),
        flags: AccessFlags::STATIC,
        value: Some(Value::Double(0.5)),
        annotations: annotations.clone(),
    };
    let renamed = |(n, method): (usize, &Method)| Method { name: format!("m{n}").as_str().into(), ..method.clone() };
    let methods = methods.iter().enumerate().map(renamed).collect();
    Class { methods, fields: vec![field], annotations, ..class("LTest;", Some("LBase;")) }
}

fn exercise(file: &[u8]) {
    let Ok(dex) = Dex::open(file) else { return };
    // Only a valid file is promised a meaningful verdict, but none may cause a panic.
    let is_valid = dex.validate_ids().is_ok();
    let path = ClassPath::new([dex]);
    let links = LinkChecker::new(&path, 0..1);
    for (_, class) in dex.class_defs() {
        let _ = (dex.static_values(&class), dex.class_annotations(&class));
        let Ok(data) = dex.class_data(&class) else { continue };
        for field in data.fields() {
            let _ = (dex.pretty_field(field.field), dex.field_annotations(&class, field.field));
        }
        for method in data.methods() {
            let _ = (dex.pretty_method(method.method), dex.parameter_annotations(&class, method.method));
            let Ok(Some(code)) = dex.code(method) else { continue };
            let _ = (dex.line_at(&code, 3), dex.parameter_names(&code), links.check(0, &code));
            let roots = RootMaps::compute(&dex, method.method, method.access.is_static(), &code);
            if is_valid && verify_method(&dex, &class, method, &mut &path).is_ok() {
                assert!(roots.is_ok(), "verified code has no root maps: {roots:?}");
            }
        }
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
        exercise(&bytes);
    }
}
