//! Any bytes, as a dex file.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| minidvm_fuzz::exercise::read(file));
