//! Any bytes, as a dex file.

#![no_main]

use vm_dex::Dex;
use vm_dex::write::repair_checksum;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // With a wrong checksum, the checks of the file would end at its header.
    let mut file = file.to_vec();
    repair_checksum(&mut file);
    for dex in Dex::open_all(&file).unwrap_or_default() {
        assert!(
            dex.validate().is_err() || dex.validate_ids().is_ok(),
            "the full checks miss a fault in the ids"
        );
    }
    minidvm_fuzz::exercise::read(&file);
});
