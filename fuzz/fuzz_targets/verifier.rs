//! The methods of any dex file.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| minidvm_fuzz::exercise::verify(file));
