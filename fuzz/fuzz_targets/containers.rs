//! Fuzzes the reader of jars, APKs and Android app bundles with arbitrary bytes.
//!
//! The reader must not panic, and it must find every entry whose name it lists.

#![no_main]

use vm_dex::container::Container;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(container) = Container::open(file) else {
        return;
    };
    // Either call may return an error. Only a panic is a failure.
    let _ = container.code();
    let _ = container.manifest_attribute("Main-Class");

    let names = container
        .names()
        .expect("only a folder can fail to be listed");
    for name in names {
        assert!(
            !matches!(container.resource(&name), Ok(None)),
            "{name} is listed, but not found"
        );
    }
});
