//! What the fuzz targets share with the property tests.

#[path = "../../crates/vm-verify/tests/verify/exercise.rs"]
pub mod exercise;
