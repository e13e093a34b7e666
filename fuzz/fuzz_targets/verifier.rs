//! Fuzzes the bytecode verifier: it treats the input as a dex file and verifies its methods.
//!
//! The verifier may reject any method, but must not panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| minidvm_fuzz::exercise::verify(file));
