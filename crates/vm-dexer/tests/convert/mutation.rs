//! A fuzz test, which changes one or two bytes of a valid class file and converts it.
//!
//! The converter must either refuse the damaged file or give dex that the VM can open. The dex need
//! not pass Android's stricter rules for names and flags.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng};
use vm_dex::Dex;
use vm_dex::write::write_dex;
use vm_dexer::{Options, convert_class};

use crate::classes::{
    SERIALIZABLE, with_attributes, with_concatenation, with_dynamic_constant, with_lambda,
};
use crate::program::Program;

/// The valid class files that the test damages.
static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let rng = &mut TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let programs = (0..6).map(|_| Program::random(rng, 4, 8, 4).compile());
    let others = [
        with_attributes(2),
        with_concatenation("a\u{1}"),
        with_dynamic_constant(),
        with_lambda(SERIALIZABLE),
    ];
    programs
        .chain(others)
        .map(|mut file| file.bytes())
        .collect()
});

/// Chooses a byte. It favours 0xff, and small values that may be valid tags or indices.
fn replacement_byte() -> impl Strategy<Value = u8> {
    prop_oneof![any::<u8>(), 0..24u8, Just(0xff)]
}

proptest! {
    #![proptest_config(Config {
        cases: 30_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn damaged_class_files_cause_no_panic(
        file: Index,
        changes in prop::collection::vec((any::<Index>(), replacement_byte()), 1..3),
    ) {
        let mut bytes = file.get(&FILES).clone();
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Ok(classes) = convert_class(&bytes, &Options::default()) {
            Dex::open(&write_dex(&classes).unwrap()).unwrap().validate_ids().unwrap();
        }
    }
}
