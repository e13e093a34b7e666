//! The natives through which a program inspects and controls the heap and the garbage collector.

mod debug;
mod runtime;

use vm_interp::api::Natives;

pub(crate) fn register(natives: &Natives) {
    natives.register(debug::NATIVES);
    natives.register(runtime::NATIVES);
}
