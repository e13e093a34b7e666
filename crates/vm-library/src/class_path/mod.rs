//! Finds the definitions of classes: in the embedded class library, in the entries of a class path,
//! and in the bytes given to `defineClass`.
//!
//! | Module | Job |
//! | --- | --- |
//! | `image` | The boot loader's classes |
//! | `entry`, `open` | One file or folder of a class path |
//! | `dependencies`, `entry::packages` | What the manifest of a jar adds |
//! | `convert` | Converting a class file to dex |
//! | `natives` | The natives on which the `dalvik.system` loaders are built |
//! | `payloads` | Reporting the code that a program loads as it runs |

pub(crate) mod convert;
mod dependencies;
mod entry;
mod image;
mod natives;
mod open;
mod payloads;

pub use self::dependencies::{Setting, with_dependencies};
pub use self::entry::PathEntry;
pub(crate) use self::entry::descriptor_for;
pub(crate) use self::image::Image;
pub(crate) use self::natives::system_loader;
pub use self::open::{OpenError, open_container};
pub(crate) use self::payloads::report_defined_class;

pub(crate) fn register(natives: &vm_interp::api::Natives) {
    natives.register(natives::NATIVES);
}

/// The bytes of native memory that must be free before a program may define a class or open more
/// code. Classes are never unloaded, so a program that keeps loading them uses up a capped
/// process's memory. It must get an `OutOfMemoryError` while the VM still has room to go on.
pub(crate) const ROOM_TO_LOAD_CODE: usize = 4 << 20;
