//! Any bytes, as a jar, an APK or a bundle.

#![no_main]

use vm_dex::container::Container;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(container) = Container::open(file) else {
        return;
    };
    let _ = (container.code(), container.manifest_attribute("Main-Class"));
    for name in container
        .names()
        .expect("only a folder can fail to be listed")
    {
        assert!(
            !matches!(container.resource(&name), Ok(None)),
            "{name} is listed, but not found"
        );
    }
});
