//! The natives of `java.io`, except those of serialisation, which are in `lang::class`.

mod console;
mod descriptor;
mod file_system;
mod streams;

use vm_interp::api::Natives;

pub(crate) use self::descriptor::close_number;

pub(crate) fn register(natives: &Natives) {
    for table in [
        console::NATIVES,
        descriptor::NATIVES,
        file_system::NATIVES,
        streams::NATIVES,
    ] {
        natives.register(table);
    }
}
