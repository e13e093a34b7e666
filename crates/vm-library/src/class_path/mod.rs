//! Where classes come from: the embedded library, the elements of a class path, and `defineClass`.

pub(crate) mod convert;
mod dependencies;
mod entry;
mod image;
mod natives;
mod open;
mod packages;
mod payloads;

pub use self::dependencies::{Setting, with_dependencies};
pub(crate) use self::entry::descriptor_for;
pub use self::entry::{OpenError, PathEntry};
pub(crate) use self::image::Image;
pub(crate) use self::natives::system_loader;
pub use self::open::open_container;
pub(crate) use self::payloads::report_defined_class;

pub(crate) fn register(natives: &vm_interp::Natives) {
    natives.register(natives::NATIVES);
}
