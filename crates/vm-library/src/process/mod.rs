//! The natives of `ProcessBuilder`, `ProcessHandle` and `System.getenv`.

mod handle;
mod spawn;

use vm_interp::api::Natives;

pub(crate) fn register(natives: &Natives) {
    natives.register(handle::NATIVES);
    natives.register(spawn::NATIVES);
}
