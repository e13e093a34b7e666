use super::*;

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Vec::new());
    for (name, bytes) in entries {
        writer.add_deflated(name, bytes).unwrap();
    }
    writer.finish().unwrap()
}

fn dex_names(file: &[u8]) -> Vec<String> {
    Container::open(file).unwrap().dex_files().unwrap().into_iter().map(|entry| entry.name).collect()
}

fn refusal(file: &[u8]) -> String {
    Container::open(file).and_then(|container| container.code().map(drop)).unwrap_err().to_string()
}

/// Overwrites a field of the first record in the central directory.
fn forge(file: &mut [u8], field: usize, value: &[u8]) {
    let record = file.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    file[record + field..][..value.len()].copy_from_slice(value);
}

#[test]
fn multidex_goes_by_number_and_stops_at_a_gap() {
    let names = ["classes2.dex", "classes4.dex", "assets/classes3.dex", "classes.dex"];
    assert_eq!(dex_names(&zip(&names.map(|name| (name, &b"x"[..])))), ["classes.dex", "classes2.dex"]);
}

#[test]
fn a_stored_entry_is_borrowed() {
    let mut writer = ZipWriter::new(Vec::new());
    writer.add_stored("a", b"text").unwrap();
    let container = Container::open(writer.finish().unwrap()).unwrap();
    assert!(matches!(container.resource("a").unwrap(), Some(Cow::Borrowed(b"text"))));
    assert_eq!(container.resource("b").unwrap(), None);
}

#[test]
fn forged_flags_method_and_crc_are_ignored() {
    let mut file = zip(&[("classes.dex", b"code")]);
    forge(&mut file, 8, &[0x41, 0, 0x34, 0x12]);
    forge(&mut file, 16, &[0; 4]);
    assert_eq!(&*Container::open(file).unwrap().dex_files().unwrap()[0].bytes, b"code");
}

#[test]
fn a_launcher_script_may_precede_a_zip() {
    assert_eq!(dex_names(&[&b"#!/bin/sh\n"[..], &zip(&[("classes.dex", b"x")])].concat()), ["classes.dex"]);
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
    assert_eq!(dex_names(&file), ["splits/base-master.apk!classes.dex", "splits/a-master.apk!classes.dex"]);
    assert_eq!(Container::open(file).unwrap().resource("asset").unwrap().as_deref(), Some(&b"y"[..]));
}

#[test]
fn an_entry_is_held_to_its_claimed_size() {
    let mut file = zip(&[("classes.dex", &[0; 1000])]);
    forge(&mut file, 24, &10u32.to_le_bytes());
    assert!(refusal(&file).starts_with("classes.dex: its data is damaged"));
    forge(&mut file, 24, &(1u32 << 30).to_le_bytes());
    assert!(refusal(&file).contains("past the limit of 268435456"));
}

#[test]
fn the_splits_of_a_bundle_share_one_limit() {
    let mut split = zip(&[("classes.dex", b"x")]);
    forge(&mut split, 24, &(200u32 << 20).to_le_bytes());
    assert!(refusal(&zip(&[("a.apk", &split), ("b.apk", &split)])).contains("past the limit of 268435456"));
}

#[test]
fn what_is_no_program_is_named() {
    assert_eq!(refusal(b""), "the file is empty");
    assert_eq!(refusal(b"class Main {}"), "not a dex file, APK, jar or class file");
    assert!(refusal(&zip(&[("classes.dex", b"x")])[..50]).starts_with("damaged or truncated zip"));
    assert!(refusal(&zip(&[("module-info.class", b"x"), ("._A.class", b"x")])).starts_with("holds no code"));
}

#[test]
fn no_damaged_byte_causes_a_panic() {
    let file = zip(&[("a.apk", &zip(&[("classes.dex", b"code")]))]);
    let outcomes = (0..file.len()).flat_map(|at| [0, 0x7f, 0xff].map(|byte| (at, byte))).map(|(at, byte)| {
        let mut damaged = file.clone();
        damaged[at] = byte;
        Container::open(damaged).and_then(|container| container.code().map(drop))
    });
    assert!(outcomes.filter(Result::is_err).count() > 100);
}

#[test]
fn manifest_lines_are_unfolded_and_only_the_main_section_counts() {
    let text = b"Manifest-Version: 1.0\r\nmain-class: a.Caf\xc3\r\n \xa9 \r\n\r\nName: x\r\nSealed: true\r\n";
    assert_eq!(manifest::main_attribute(text, "Main-Class").as_deref(), Some("a.Café"));
    assert_eq!(manifest::main_attribute(text, "Sealed"), None);
}

#[test]
fn a_resource_name_cannot_leave_its_folder() {
    let container = Container::folder(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
    assert!(container.contains("container/tests.rs"));
    assert!(!container.contains("../Cargo.toml"));
}
