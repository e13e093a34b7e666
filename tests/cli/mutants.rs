//! Fuzzes the VM with *mutants*: dex files in which random bytes have been changed and the checksum
//! has then been repaired. The VM may refuse a mutant or run it, but must never crash.
//!
//! `MINIDVM_MUTANTS=FIRST..END` sets the range of random seeds, for a longer run. Each seed gives
//! one mutant.

use std::fs;
use std::ops::Range;
use std::path::Path;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use vm_dex::write::repair_checksum;
use vm_dex::{ClassDefIdx, Dex};
use vm_verify::{ClassPath, verify_method};

use crate::{Shell, repository};

const SEEDS: Range<u64> = 0..120;
/// The sets of VM options. Each mutant runs with one of them, chosen at random.
const MODES: [&str; 3] = [
    "--no-jit",
    "--jit-threshold 2",
    "--gc-stress 300 --verify-heap",
];
/// The programs to mutate. They finish quickly, and they refer to no method that affects anything
/// outside the process.
const PROGRAMS: [&str; 9] = [
    "smali/*",
    "quirks/*",
    "lang/annotations-and-generics",
    "lang/arrays",
    "lang/exceptions",
    "lang/interfaces",
    "lang/lambdas",
    "lang/reflection",
    "lang/wide-frames",
];
/// The exit status when `timeout` kills a mutant that does not finish.
const KILLED: i32 = 128 + 9;

struct Mutator(TestRng);

impl Mutator {
    /// Returns a random number that is less than `limit`.
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn change_a_byte(&mut self, bytes: &mut [u8]) {
        let byte = &mut bytes[self.below(bytes.len())];
        *byte = match self.below(4) {
            0 => self.below(256) as u8,
            1 => *byte ^ 1 << self.below(8),
            2 => byte.wrapping_add(1),
            _ => byte.wrapping_sub(1),
        };
    }

    /// Changes one byte in the bytecode of a random method, and keeps the change only if the method
    /// still verifies. The verifier rejects most changes, and only code that it accepts can crash
    /// the VM. Returns `None` if `file` is unchanged.
    fn change_code(&mut self, file: &mut Vec<u8>) -> Option<()> {
        let dex = Dex::open(file).unwrap();
        let class = ClassDefIdx(self.below(dex.class_count() as usize) as u32);
        let members = dex.class_data(&dex.class_def(class)).unwrap();
        let method = members
            .methods()
            .nth(self.below(members.methods().count().max(1)))?;
        let code = dex.code(method).unwrap()?.bytecode.as_bytes();
        let (start, mut changed) = (code.as_ptr().addr() - file.as_ptr().addr(), file.clone());
        self.change_a_byte(&mut changed[start..][..code.len()]);

        let dex = Dex::open(&changed).unwrap();
        verify_method(
            &dex,
            &dex.class_def(class),
            method,
            &mut &ClassPath::new([dex]),
        )
        .ok()?;
        *file = changed;
        Some(())
    }

    /// Changes one byte anywhere in the file.
    fn change_anything(&mut self, file: &mut Vec<u8>) {
        let mut changed = file.clone();
        self.change_a_byte(&mut changed);
        repair_checksum(&mut changed);
        // A file that fails validation never reaches most of the VM, so only one in 32 of the
        // changes that make it invalid is kept.
        if Dex::open(&changed).and_then(|dex| dex.validate()).is_ok() || self.below(32) == 0 {
            *file = changed;
        }
    }

    /// Tries 4, 8, 16 or 32 changes, which are either all confined to bytecode or all free to fall
    /// anywhere in the file.
    fn mutant_of(&mut self, mut file: Vec<u8>) -> Vec<u8> {
        let in_code = self.below(2) == 0;
        for _ in 0..4 << self.below(4) {
            if in_code {
                _ = self.change_code(&mut file)
            } else {
                self.change_anything(&mut file)
            }
        }
        repair_checksum(&mut file);
        file
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("MINIDVM_MUTANTS") else {
        return SEEDS;
    };
    let (first, end) = text
        .split_once("..")
        .expect("MINIDVM_MUTANTS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_mutant_crashes_the_vm() {
    let shell = Shell::new();
    let listing = shell
        .run(&format!(
            "LC_ALL=C; ls -d programs/{{{}}}/*.dex",
            PROGRAMS.join(",")
        ))
        .stdout;
    let originals: Vec<Vec<u8>> = listing
        .lines()
        .map(|path| fs::read(repository().join(path)).unwrap())
        .collect();
    let (mut crashes, mut finished) = (0, 0);
    for seed in seeds() {
        let mut mutator = Mutator(TestRng::from_seed(
            RngAlgorithm::ChaCha,
            &seed.to_le_bytes().repeat(4),
        ));
        let (original, mode) = (
            &originals[mutator.below(originals.len())],
            MODES[mutator.below(MODES.len())],
        );
        fs::write(
            shell.path("mutant.dex"),
            mutator.mutant_of(original.clone()),
        )
        .unwrap();
        let run = format!("timeout -s KILL 5 minidvm run --heap-max 32m {mode} mutant.dex");
        let outcome = shell.run(&format!(
            "set -o pipefail; {run} 2>&1 >/dev/null | tail -c 4000"
        ));
        finished += u64::from(outcome.status == Some(0));
        if !matches!(outcome.status, Some(0..=2 | KILLED)) || outcome.stdout.contains("panicked") {
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mutant-{seed}.dex"));
            fs::copy(shell.path("mutant.dex"), &kept).unwrap();
            eprintln!(
                "{mode} {}: status {:?}\n{}",
                kept.display(),
                outcome.status,
                outcome.stdout
            );
            crashes += 1;
        }
    }
    println!("{finished} mutants ran to their end");
    assert_eq!(crashes, 0);
    assert!(
        finished > seeds().count() as u64 / 20,
        "too few mutants run to show anything"
    );
}

#[test]
fn only_dump_opens_a_file_that_android_refuses() {
    const HEADER_SIZE_FIELD: usize = 0x24;
    const FAULT: &str = "damaged.dex: bad dex header: it gives its size as 0x78, not 0x70";
    let shell = Shell::new();
    let mut file = fs::read(shell.path("samples.dex")).unwrap();
    file[HEADER_SIZE_FIELD] = 0x78;
    repair_checksum(&mut file);
    fs::write(shell.path("damaged.dex"), file).unwrap();

    shell.refuses("minidvm run damaged.dex", FAULT);
    shell.refuses("minidvm verify damaged.dex", FAULT);
    let dump = shell.run("minidvm dump damaged.dex");
    assert_eq!(
        (dump.status, dump.stderr),
        (Some(0), format!("minidvm: {FAULT}\n"))
    );
    assert_eq!(dump.stdout, shell.run("minidvm dump samples.dex").stdout);
}
