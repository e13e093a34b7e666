//! The operations on classes that can load a class, run Java code or throw. They build on the
//! records and algorithms of `meta`, which does none of those things.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Finding and defining a class | `loader`, `unit`, `define`, `array`, `constraints` |
//! | Using a member | `resolve` (for an instruction), `select` (for a receiver), `access` |
//! | Preparing a class for use | `verify`, `init`, `mirror`, `constant` |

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
