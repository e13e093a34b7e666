//! What the runtime does with classes: the steps that can load a class, run Java code or throw.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Finding and defining | `loader`, `unit`, `define`, `array`, `constraints` |
//! | Using a member | `resolve` (for an instruction), `select` (for a receiver), `access` |
//! | First use | `verify`, `init`, `mirror`, `constant` |

mod access;
mod array;
mod constant;
mod constraints;
mod define;
mod init;
mod loader;
mod mirror;
mod resolve;
mod select;
mod unit;
mod verify;

pub use self::constant::ReferenceKind;
pub(crate) use self::define::Defining;
pub use self::loader::{ClassSource, Definition};

pub(crate) use self::constant::HANDLE_NATIVES;
