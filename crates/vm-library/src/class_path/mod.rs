//! Where classes come from: the embedded library, the elements of a class path, and `defineClass`.

pub(crate) mod convert;
mod entry;
mod image;
mod natives;

pub(crate) use self::entry::descriptor_for;
pub use self::entry::{OpenError, PathEntry, open_container};
pub(crate) use self::image::Image;
pub(crate) use self::natives::system_loader;

pub(crate) fn register(natives: &vm_interp::Natives) {
    natives.register(natives::NATIVES);
}
