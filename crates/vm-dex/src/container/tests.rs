//! Tests of containers. Most build a small zip in memory, damage it, and check how it is read.
//!
//! A zip ends with a *central directory*, which has a *central record* for each entry, and then an
//! *end record*. `zip/records.rs` describes the format.

use super::*;

/// Returns a zip of these names and contents.
fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Vec::new());
    for (name, bytes) in entries {
        writer.add_deflated(name, bytes).unwrap();
    }
    writer.finish().unwrap()
}

/// Returns the names of the dex files that are found in a container.
fn dex_names(file: &[u8]) -> Vec<String> {
    Container::open(file)
        .unwrap()
        .dex_files()
        .unwrap()
        .into_iter()
        .map(|entry| entry.name)
        .collect()
}

/// Returns the error that opening a container and reading its code gives.
fn refusal(file: &[u8]) -> String {
    Container::open(file)
        .and_then(|container| container.code().map(drop))
        .unwrap_err()
        .to_string()
}

/// Reads an entry of a container as text.
fn resource(file: &[u8], name: &str) -> Option<String> {
    Container::open(file)
        .unwrap()
        .resource(name)
        .unwrap()
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

// The signatures (first bytes) of a data descriptor and of the end record. A data descriptor
// follows an entry's data, and holds its CRC and sizes.
const DESCRIPTOR: &[u8] = b"PK\x07\x08";
const END: &[u8] = b"PK\x05\x06";

// The offsets of fields in a central record.
const FLAGS: usize = 8;
const METHOD: usize = 10;
const CRC: usize = 16;
const SIZE: usize = 24;
const NAME: usize = 46;

// The offsets of fields in an entry's local header, in a data descriptor and in the end record.
const LOCAL_FLAGS: usize = 6;
const LOCAL_NAME: usize = 30;
const DESCRIPTOR_CRC: usize = 4;
const END_COUNTS: usize = 8;

/// Overwrites a field of the first record in the central directory.
fn forge(file: &mut [u8], field: usize, value: &[u8]) {
    forge_after(file, b"PK\x01\x02", field, value);
}

/// Overwrites a field of the first record with this signature.
fn forge_after(file: &mut [u8], signature: &[u8], field: usize, value: &[u8]) {
    let record = file
        .windows(4)
        .position(|bytes| bytes == signature)
        .unwrap();
    file[record + field..][..value.len()].copy_from_slice(value);
}

#[test]
fn multidex_goes_by_number_and_stops_at_a_gap() {
    let names = [
        "classes2.dex",
        "classes4.dex",
        "assets/classes3.dex",
        "classes.dex",
    ];
    assert_eq!(
        dex_names(&zip(&names.map(|name| (name, &b"x"[..])))),
        ["classes.dex", "classes2.dex"]
    );
}

#[test]
fn a_stored_entry_is_borrowed() {
    let mut writer = ZipWriter::new(Vec::new());
    writer.add_stored("a", b"text").unwrap();
    let container = Container::open(writer.finish().unwrap()).unwrap();
    assert!(matches!(
        container.resource("a").unwrap(),
        Some(Cow::Borrowed(b"text"))
    ));
    assert_eq!(container.resource("b").unwrap(), None);
}

#[test]
fn forged_flags_and_a_crc_that_is_wrong_everywhere_are_ignored() {
    let mut file = zip(&[("classes.dex", b"code")]);

    // These flags claim that the entry is encrypted.
    forge(&mut file, FLAGS, &[0x41, 0]);
    forge(&mut file, CRC, &[0; 4]);
    forge_after(&mut file, DESCRIPTOR, DESCRIPTOR_CRC, &[0; 4]);
    assert_eq!(
        &*Container::open(file).unwrap().dex_files().unwrap()[0].bytes,
        b"code"
    );
}

/// Each row of `changes` damages a zip in a way that the JDK accepts and Android refuses, and gives
/// a part of the error message.
#[test]
fn a_zip_of_dex_is_held_to_androids_rules_and_a_jar_is_not() {
    type Change = fn(&mut Vec<u8>);
    let changes: [(Change, &str); 6] = [
        (
            |file| drop(file.splice(..0, *b"#!/bin/sh\n")),
            "other bytes come before its first entry",
        ),
        (
            |file| file.extend(b"padding"),
            "it does not end with its end record",
        ),
        (
            |file| file[LOCAL_NAME] = b'x',
            "its local header has another name",
        ),
        (
            |file| forge(file, CRC, &[0; 4]),
            "its sizes or its CRC differ",
        ),
        (|file| file[LOCAL_FLAGS] = 0, "its sizes or its CRC differ"),
        (
            |file| forge_after(file, END, END_COUNTS, &[2, 0, 2, 0]),
            "has 1 of its 2 records",
        ),
    ];
    for (change, expected) in changes {
        let mut apk = zip(&[("classes.dex", b"code")]);
        change(&mut apk);
        assert!(refusal(&apk).contains(expected), "{}", refusal(&apk));
        let mut jar = zip(&[("A.class", b"code")]);
        change(&mut jar);
        assert_eq!(
            resource(&jar, "A.class").as_deref(),
            Some("code"),
            "{expected}"
        );
    }
}

#[test]
fn a_repeated_name_is_refused_in_an_apk_and_in_a_jar_the_later_entry_wins() {
    let apk = zip(&[("classes.dex", b"x"), ("a", b"1"), ("a", b"2")]);
    assert_eq!(
        refusal(&apk),
        "Android refuses this zip: it has two entries named a"
    );
    assert_eq!(
        resource(&zip(&[("a", b"1"), ("a", b"2")]), "a").as_deref(),
        Some("2")
    );
}

#[test]
fn records_past_the_count_exist_only_in_a_jar() {
    for (code, expected) in [("classes.dex", None), ("A.class", Some("text"))] {
        let mut file = zip(&[(code, b"x"), ("uncounted", b"text")]);
        forge_after(&mut file, END, END_COUNTS, &[1, 0, 1, 0]);
        assert_eq!(resource(&file, "uncounted").as_deref(), expected);
    }
}

#[test]
fn a_bad_name_and_an_unknown_method_are_refused() {
    let mut file = zip(&[("a", b"x"), ("classes.dex", b"x")]);
    forge(&mut file, NAME, &[0xff]);
    assert!(refusal(&file).ends_with("the name \\xff holds a NUL or is not UTF-8"));
    let mut file = zip(&[("classes.dex", b"x")]);
    forge(&mut file, METHOD, &[12, 0]);
    assert!(refusal(&file).starts_with("classes.dex: its compression method is 12"));
}

#[test]
fn a_name_may_hold_a_surrogate() {
    let mut file = zip(&[("abc", b"x"), ("classes.dex", b"x")]);
    forge(&mut file, NAME, b"\xed\xa0\x80");
    assert_eq!(dex_names(&file), ["classes.dex"]);
}

#[test]
fn zip64_counts_more_entries_than_the_end_record_can() {
    let mut writer = ZipWriter::new(Vec::new());
    for number in 0..0x10000 {
        writer.add_stored(&number.to_string(), b"").unwrap();
    }
    writer.add_stored("classes.dex", b"x").unwrap();
    assert_eq!(dex_names(&writer.finish().unwrap()), ["classes.dex"]);
}

#[test]
fn a_multi_release_jar_gives_the_latest_release_up_to_17() {
    let jar = |manifest: &[u8]| {
        zip(&[
            (MANIFEST, manifest),
            ("A.class", b"base"),
            ("META-INF/versions/9/A.class", b"9"),
            ("META-INF/versions/11/A.class", b"11"),
            ("META-INF/versions/11/B.class", b"only 11"),
            ("META-INF/versions/21/A.class", b"21"),
        ])
    };
    assert_eq!(resource(&jar(b""), "A.class").as_deref(), Some("base"));
    let container = Container::open(jar(b"Multi-Release: true\n")).unwrap();
    let classes = container.class_files().unwrap();
    assert_eq!(
        Vec::from_iter(classes.iter().map(|class| &*class.bytes)),
        [&b"11"[..], b"only 11"]
    );
    assert_eq!(
        container.class_file_names().unwrap(),
        ["A.class", "B.class"]
    );
}

#[test]
fn a_bundle_puts_its_base_first_and_drops_variants() {
    let small = zip(&[("classes.dex", b"x")]);
    let large = zip(&[("classes.dex", b"x"), ("asset", b"y")]);
    let file = zip(&[
        ("splits/a-master.apk", &large),
        ("splits/base-master.apk", &small),
        ("splits/base-master_2.apk", &small),
        ("standalones/all.apk", &large),
    ]);
    assert_eq!(
        dex_names(&file),
        [
            "splits/base-master.apk!classes.dex",
            "splits/a-master.apk!classes.dex"
        ]
    );
    assert_eq!(
        Container::open(file)
            .unwrap()
            .resource("asset")
            .unwrap()
            .as_deref(),
        Some(&b"y"[..])
    );
}

#[test]
fn an_entry_is_held_to_its_claimed_size() {
    let mut file = zip(&[("A.class", &[0; 1000])]);
    forge(&mut file, SIZE, &10u32.to_le_bytes());
    assert!(refusal(&file).starts_with("A.class: its data is damaged"));
    forge(&mut file, SIZE, &(1u32 << 30).to_le_bytes());
    assert!(refusal(&file).contains("past the limit of 268435456"));
}

#[test]
fn the_splits_of_a_bundle_share_one_limit() {
    let mut split = zip(&[("classes.dex", b"x")]);
    forge(&mut split, SIZE, &(200u32 << 20).to_le_bytes());
    assert!(
        refusal(&zip(&[("a.apk", &split), ("b.apk", &split)]))
            .contains("past the limit of 268435456")
    );
}

#[test]
fn a_file_without_a_program_is_refused_with_the_reason() {
    assert_eq!(refusal(b""), "the file is empty");
    assert_eq!(
        refusal(b"class Main {}"),
        "not a dex file, APK, jar or class file"
    );
    assert!(refusal(&zip(&[("classes.dex", b"x")])[..50]).starts_with("damaged or truncated zip"));
    assert!(
        refusal(&zip(&[("module-info.class", b"x"), ("._A.class", b"x")]))
            .starts_with("holds no code")
    );
}

#[test]
fn no_damaged_byte_causes_a_panic() {
    let file = zip(&[("a.apk", &zip(&[("classes.dex", b"code")]))]);
    let mut refusals = 0;
    for offset in 0..file.len() {
        for byte in [0, 0x7f, 0xff] {
            let mut damaged = file.clone();
            damaged[offset] = byte;
            let outcome = Container::open(damaged).and_then(|container| container.code().map(drop));
            if outcome.is_err() {
                refusals += 1;
            }
        }
    }
    assert!(refusals > 100);
}

#[test]
fn manifest_lines_are_unfolded_and_only_the_main_section_counts() {
    let text = b"Manifest-Version: 1.0\r\nmain-class: a.Caf\xc3\r\n \xa9 \r\n\r\n\
                 Name: x\r\nSealed: true\r\n";
    assert_eq!(Attributes::main(text).get("Main-Class"), Some("a.Café"));
    assert_eq!(Attributes::main(text).get("Sealed"), None);
}

#[test]
fn manifest_lines_may_end_in_a_lone_cr_and_the_last_value_counts() {
    let text = b"A: 1\rA: 2\rB: main\r\rName: p/\rB: own\r\r\rName: q/\rA: other\r";
    assert_eq!(Attributes::main(text).get("A"), Some("2"));
    let package = Attributes::of_package(text, "p/");
    assert_eq!(
        (package.get("A"), package.get("B")),
        (Some("2"), Some("own"))
    );
}

#[test]
fn a_resource_name_cannot_leave_its_folder() {
    let container = Container::folder(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
    assert!(container.contains("container/tests.rs"));
    assert!(!container.contains("../Cargo.toml"));
}
