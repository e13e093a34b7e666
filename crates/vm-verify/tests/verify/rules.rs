//! Tests which methods the verifier accepts and which it rejects. Most cases are data in
//! `rules.txt`. The other tests here cover what the notation of that file cannot express.
//! [`crate::assemble`] describes the notation, and the classes that a method can use.

use std::fmt::Write;

use vm_dex::{AccessFlags, Dex, MemberIdx, Mutf8, Mutf8Buf};
use vm_verify::{
    Check, ClassPath, Deferred, Hierarchy, RootMaps, Rules, verify_method, verify_method_by,
};

use crate::assemble::{file_with, subject};

/// The size of the header that precedes a method's instructions.
const CODE_HEADER_BYTES: usize = 16;

// The byte offsets, from the first instruction, of three fields of that header: the number of
// argument registers, the number of registers for outgoing arguments, and the length of the code.
const INS_SIZE: isize = -14;
const OUTS_SIZE: isize = -12;
const INSNS_SIZE: isize = -4;

/// Iterates over the cases of `rules.txt`, each as its title, its method and the expected verdict.
pub fn cases() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    include_str!("rules.txt")
        .split("\n\n")
        .filter(|case| !case.starts_with("##"))
        .map(|case| {
            let (rule, rest) = case.split_once('\n').unwrap();
            let (method, expected) = rest.split_once("\n=> ").unwrap();
            (rule, method, expected.trim_end())
        })
}

/// Verifies the method of `Test` by each set of rules, and describes the outcome. If the sets
/// disagree, the description gives both verdicts.
fn verdict_on(file: &[u8]) -> String {
    let dex = Dex::open(file).unwrap();
    dex.validate_ids().unwrap();
    let (class, method) = subject(&dex);
    let path = ClassPath::new([dex]);
    let verdict_by = |rules| match verify_method_by(rules, &dex, &class, &method, &mut &path) {
        Ok(verified) => describe(&verified.deferred),
        Err(error) => error.to_string(),
    };
    match [Rules::ClassFile, Rules::Dex, Rules::Device].map(verdict_by) {
        [_, dex, device] if dex != device => format!("dex: {dex}; device: {device}"),
        [class_file, dex, _] if class_file != dex => {
            format!("class file: {class_file}; dex: {dex}")
        }
        [verdict, ..] => verdict,
    }
}

/// Describes a method that passed: `ok`, or else the list of its deferred checks.
fn describe(deferred: &[Deferred]) -> String {
    let mut checks: Vec<String> = deferred
        .iter()
        .map(|deferred| match &deferred.check {
            Check::Instance { register, expected } => format!("deferred v{register} {expected}"),
            check => format!("{check:?}"),
        })
        .collect();
    checks.dedup();
    if checks.is_empty() {
        "ok".into()
    } else {
        checks.join(", ")
    }
}

/// Assembles and verifies a method, and describes the outcome.
fn verdict(method: &str) -> String {
    verdict_on(&file_with(method))
}

#[test]
fn each_rule_holds() {
    let mut failures = String::new();
    for (rule, method, expected) in cases() {
        let found = verdict(method);
        let matches = if expected == "ok" {
            found == expected
        } else {
            found.contains(expected)
        };
        if !matches {
            writeln!(failures, "{rule}: expected `{expected}`, found `{found}`").unwrap();
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// Verifies code that no assembler would write. It assembles `method`, and then writes `bytes` into
/// the file, starting `offset` bytes after the start of the first instruction. A negative offset
/// reaches the header that precedes the instructions.
fn patched(method: &str, offset: isize, bytes: &[u8]) -> String {
    let mut file = file_with(method);
    let instructions =
        subject(&Dex::open(&file).unwrap()).1.code_offset as usize + CODE_HEADER_BYTES;
    file[instructions.strict_add_signed(offset)..][..bytes.len()].copy_from_slice(bytes);
    verdict_on(&file)
}

#[test]
fn malformed_code_is_rejected() {
    // Byte 0 is the opcode of the `goto` and byte 1 its distance. The `return-void` is at byte 8.
    // Writing 0x14 there turns it into a `const`, which is too long to fit in the code.
    let branch = "static f()V 1 | goto :end | const v0 0 | :end | return-void";
    // Byte 0 is the opcode (0x2b is `packed-switch`), and byte 2 the distance to the switch's
    // table. That table has its number of cases at byte 10, and its first key at byte 12.
    let switch = "static f(I)V 1 | sparse-switch v0 :a :a | :a | return-void";
    // The upper four bits of byte 1 hold the number of arguments, and bytes 2 and 3 are the
    // method's index.
    let call = "static f(I)V 1 | invoke-static v0 LTest;->g(I)V | return-void";
    // The record of the try range is stored after the instructions. It holds the range's start at
    // byte 8 and its length at byte 12.
    let guarded =
        "static f()V 1 | try :a :b * :b | :a | const-string v0 a | nop | :b | return-void";
    // Each case is a method, an offset, the bytes to write there, and a part of the verdict.
    let cases: [(&str, isize, &[u8], &str); 19] = [
        (branch, 0, &[0x3e], "unused opcode 0x3e"),
        (
            branch,
            1,
            &[2],
            "does not lead to the start of an instruction",
        ),
        (
            branch,
            1,
            &[0xff],
            "does not lead to the start of an instruction",
        ),
        (branch, 1, &[0], "only goto/32 may branch to itself"),
        (branch, 8, &[0x14], "runs past the end of the code"),
        (
            branch,
            INSNS_SIZE,
            &[0],
            "does not start with an instruction",
        ),
        (switch, 0, &[0x2b], "is not one for packed-switch"),
        (switch, 2, &[3], "does not lead to an aligned payload"),
        (switch, 10, &[9], "the payload runs past the end"),
        (switch, 12, &[1], "the keys of the switch do not ascend"),
        (call, 1, &[0x60], "invalid argument count (6)"),
        (call, 3, &[0x7f], "is out of range"),
        (call, INS_SIZE, &[0], "the code declares 0"),
        (call, OUTS_SIZE, &[0], "outs_size is 0"),
        (
            "static f(I)V 1 | invoke-custom v0 (I)V | return-void",
            OUTS_SIZE,
            &[0],
            "outs_size is 0",
        ),
        (
            "static f()V 0 | nop | return-void",
            1,
            &[7],
            "its upper byte is not zero",
        ),
        ("static f()V 0 | return-void | nop", 3, &[7], "ok"),
        (guarded, 8, &[1], "starts inside an instruction"),
        (guarded, 12, &[9], "outside the code"),
    ];
    for (method, offset, bytes, expected) in cases {
        let found = patched(method, offset, bytes);
        assert!(
            found.contains(expected),
            "expected `{expected}`, found `{found}`"
        );
    }
}

/// Verifies a method in which all `types` merge in v0. The method is a loop around a switch, each
/// case of which loads one of the types. The statements `tail` then use v0, and the method's return
/// type is `result`.
fn merge_of(types: impl Iterator<Item = String> + Clone, result: &str, tail: &str) -> String {
    let labels: String = types
        .clone()
        .enumerate()
        .map(|(case, _)| format!(" :c{case}"))
        .collect();
    let arm = |(case, ty)| format!(":c{case} | sget-object v0 LTest;->f:{ty} | goto :top\n");
    let arms: String = types.enumerate().map(arm).collect();
    verdict(&format!(
        "static f(I){result} 2 | const/4 v0 0 | :top | packed-switch v1{labels} | {tail}\n{arms}"
    ))
}

#[test]
fn many_classes_merge_into_their_common_superclass() {
    let leaves = || (0..40).map(|n| format!("LLeaf{n};"));
    let with = |other: &str| leaves().chain([other.to_string()]);
    assert_eq!(merge_of(leaves(), "LLeft;", "return-object v0"), "ok");
    assert_eq!(
        merge_of(with("LRight;"), "LBase;", "return-object v0"),
        "ok"
    );
    assert!(merge_of(with("LRight;"), "LLeft;", "return-object v0").contains("v0 holds Base"));
    assert_eq!(
        merge_of(with("LGone;"), "LLeft;", "return-object v0"),
        "deferred v0 LLeft;"
    );
    let arrays = leaves().map(|leaf| format!("[{leaf}"));
    assert_eq!(
        merge_of(arrays, "LLeft;", "aget-object v0 v0 v1 | return-object v0"),
        "ok"
    );
}

#[test]
fn merging_and_using_a_type_as_itself_or_as_object_loads_no_class() {
    struct PanickingHierarchy;
    impl Hierarchy for PanickingHierarchy {
        fn is_interface(&mut self, class: &Mutf8) -> Option<bool> {
            panic!("asked about {class}")
        }
        fn is_subclass(&mut self, class: &Mutf8, _: &Mutf8) -> Option<bool> {
            panic!("asked about {class}")
        }
        fn implements(&mut self, class: &Mutf8, _: &Mutf8) -> Option<bool> {
            panic!("asked about {class}")
        }
        fn own_member(&mut self, _: &Dex<'_>, member: MemberIdx) -> Option<AccessFlags> {
            panic!("asked about {member:?}")
        }
        fn superclass(&mut self, class: &Mutf8) -> Option<Mutf8Buf> {
            panic!("asked about {class}")
        }
        fn declaring_class(&mut self, _: &Dex<'_>, member: MemberIdx) -> Option<Mutf8Buf> {
            panic!("asked about {member:?}")
        }
    }
    let file = file_with(
        "static f(LLeft;LRight;)LO; 3 | invoke-virtual v1 LLeft;->g()V
         invoke-interface v2 LFace;->g()V
         instance-of v0 v1 LLeaf0; | if-eqz v0 :end | move-object v1 v2 | :end | return-object v1",
    );
    let dex = Dex::open(&file).unwrap();
    let (class, method) = subject(&dex);
    assert_eq!(
        verify_method(&dex, &class, &method, &mut PanickingHierarchy)
            .unwrap()
            .deferred,
        []
    );
}

#[test]
fn a_huge_method_verifies_and_gets_root_maps() {
    // The method sets about 1,000 registers to null. A loop of 60,000 instructions then stores a
    // string in each of them on some paths. Only v998 is read after the loop.
    let mut text = String::from("static f(I)V 1000 | move/from16 v0 v999 | const/4 v1 0\n");
    for register in 2..999 {
        writeln!(text, "move-object/16 v{register} v1").unwrap();
    }
    text.push_str("try :top :end * :end | :top\n");
    for n in 0..20_000 {
        writeln!(
            text,
            "if-eqz v0 :s{n} | const-string v1 a | move-object/16 v{} v1 | :s{n}",
            2 + n % 997
        )
        .unwrap();
    }
    text.push_str("if-nez v0 :top | :end | move-object/16 v1 v998 | return-void");
    let file = file_with(&text);
    assert_eq!(verdict_on(&file), "ok");

    let dex = Dex::open(&file).unwrap();
    let (_, method) = subject(&dex);
    let code = dex.code(&method).unwrap().unwrap();
    // The last two instructions take four code units, so the assertion looks at the final move.
    let roots = RootMaps::compute(&dex, method.method, true, &code).unwrap();
    assert_eq!(
        roots
            .before(code.bytecode.len() - 4)
            .iter()
            .collect::<Vec<_>>(),
        [998]
    );
}

#[test]
fn a_method_that_takes_a_round_for_each_of_its_registers_is_refused() {
    let mut text = String::from("static f(I)V 8000 | move/from16 v0 v7999 | const/4 v1 0\n");
    for register in 2..7999 {
        writeln!(text, "move/16 v{register} v1").unwrap();
    }
    // The loop copies each register to the one below it. The int in v7999 therefore spreads by only
    // one register each time that the verifier goes through the loop, and it would take about 8,000
    // passes for the types to stop changing.
    text.push_str(":top\n");
    for register in 2..7999 {
        writeln!(text, "move/16 v{register} v{}", register + 1).unwrap();
    }
    text.push_str("if-nez v0 :top | return-void");
    assert!(verdict(&text).contains("too complex to verify"));
}

#[test]
fn a_method_whose_tables_would_exhaust_memory_is_refused() {
    let method = format!("static f()V 65535\n{}return-void", "nop\n".repeat(10_000));
    assert!(verdict(&method).contains("the method is too large"));
}
