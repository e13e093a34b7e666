//! The code that the fuzz targets share with the property tests of `vm-verify`.
//!
//! `exercise` runs the dex reader and the bytecode verifier over a file that may be damaged.

#[path = "../../crates/vm-verify/tests/verify/exercise.rs"]
pub mod exercise;
