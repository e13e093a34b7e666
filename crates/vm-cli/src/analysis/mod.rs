//! The code that `minidvm call` and `--stub` share. It parses the method names and values that
//! users type, moves values into and out of the VM, and replaces missing Android classes.

pub mod argument;
pub mod catalog;
pub mod marshal;
pub mod stand_ins;
pub mod stubs;
pub mod value;
