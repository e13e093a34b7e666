//! What a program can ask of the heap and the collector.

mod debug;
mod runtime;

use vm_interp::Natives;

pub(crate) fn register(natives: &Natives) {
    natives.register(debug::NATIVES);
    natives.register(runtime::NATIVES);
}
