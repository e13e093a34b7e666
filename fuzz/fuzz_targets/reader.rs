//! Fuzzes the dex reader and validator with arbitrary bytes.
//!
//! Neither may panic, and a file that passes the full validation must also pass `validate_ids`,
//! which checks only the tables of strings, types, fields, methods and the like.

#![no_main]

use vm_dex::Dex;
use vm_dex::write::repair_checksum;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // Repair the checksum, or validation would reject nearly every input at the header.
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
