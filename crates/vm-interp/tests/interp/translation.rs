//! Runs the cases in `translation.txt`, which show the slots (the interpreter's pre-decoded
//! instructions) that dex instructions become.

use vm_dex::write::{Class, write_dex};
use vm_dex::{ClassDefIdx, Dex};
use vm_interp::abi::slot_listing;
use vm_interp::api::{Definition, DexFile, Env, Result};

use crate::{assemble, with_vm};

/// Assembles `method` into a class called `class_name`, and returns the listing of its slots.
fn listing_of(env: Env, class_name: &str, method: &str) -> Result<String> {
    let class = Class {
        methods: vec![assemble::parse_method(method)],
        ..assemble::class(class_name, Some("LO;"))
    };
    let file = DexFile {
        dex: Dex::open(write_dex(&[class]).unwrap().leak()).unwrap(),
        origin: "translation.txt".into(),
        self_contained: false,
    };
    let definition = Definition {
        file: Box::leak(Box::new(file)),
        class_def: ClassDefIdx(0),
    };
    let class = env.vm().boot_loader().define(env, definition)?;
    slot_listing(env, &class.methods()[0])
}

#[test]
fn each_case_becomes_its_listing() {
    with_vm(|env| {
        let mut failures = Vec::new();
        let cases = include_str!("translation.txt").split("\n# ").skip(1);
        for (number, case) in cases.enumerate() {
            let (title, rest) = case.split_once('\n').unwrap();
            let (method, expected) = rest.split_once("\n=>\n").unwrap();
            let actual = listing_of(env, &format!("LCase{number};"), method)?;
            if actual.trim_end() != expected.trim_end() {
                failures.push(format!("# {title}\n{actual}"));
            }
        }
        assert!(
            failures.is_empty(),
            "these differ:\n{}",
            failures.join("\n")
        );
        Ok(())
    });
}
