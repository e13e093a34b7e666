//! What `call` and `--stub` share: methods and values as people write them, and stand-ins for Android's classes.

pub mod argument;
pub mod catalog;
pub mod marshal;
pub mod stand_ins;
pub mod stubs;
pub mod value;
