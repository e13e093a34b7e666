//! Fuzzes the converter from class files to dex with arbitrary bytes.
//!
//! The converter may reject its input. If it accepts it, the result must be a dex file that the VM
//! can open, unless the class refers to more types, fields or methods than one dex file can hold.
//! The verifier must not panic on that file.

#![no_main]

use vm_dex::Dex;
use vm_dex::write::{WriteError, write_dex};
use vm_dexer::{Options, convert_class};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(classes) = convert_class(file, &Options::default()) else {
        return;
    };
    let bytes = match write_dex(&classes) {
        Err(WriteError::TooMany(_)) => return,
        written => written.unwrap(),
    };
    Dex::open(&bytes)
        .and_then(|dex| dex.validate_ids())
        .unwrap();
    minidvm_fuzz::exercise::verify(&bytes);
});
