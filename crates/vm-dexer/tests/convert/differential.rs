//! Differential testing: each random program is run twice, once by evaluating its syntax tree and
//! once by interpreting the dex that it converts to. Both runs must make the same calls with the
//! same arguments.

use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::program::Program;
use crate::{machine, verified_dex};

/// Tests `programs` random programs. Each has about `locals` variables and `length` statements, and
/// its jumps span at most `reach` statements.
fn check(programs: u64, locals: usize, length: usize, reach: usize) {
    let mut calls = 0;
    for seed in 0..programs {
        let rng = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let program = Program::random(rng, locals, length, reach);
        let dex = verified_dex(&program.compile().convert().unwrap());
        let expected = program.run();
        assert!(
            machine::run(&dex, &program.arguments()) == expected,
            "seed {seed} behaves differently after conversion"
        );
        calls += expected.0.len() as u64;
    }
    assert!(
        calls > 5 * programs,
        "the programs end too soon to show anything"
    );
}

#[test]
fn with_few_registers() {
    check(2000, 3, 16, 6);
}

#[test]
fn with_about_sixteen_registers() {
    check(1000, 9, 32, 12);
}

#[test]
fn with_more_than_sixteen_registers() {
    check(300, 30, 64, 20);
}

#[test]
fn with_more_than_256_registers() {
    check(20, 300, 300, 50);
}

#[test]
fn with_a_thousand_variables_in_a_method_of_the_greatest_length() {
    check(1, 1000, 1400, 20);
}
