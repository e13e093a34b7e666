//! The natives of `java.lang`.

mod array_copy;
mod callers;
mod class;
mod class_loader;
mod math;
mod object;
pub(crate) mod stack_trace;
mod system;
mod thread;

use vm_interp::api::Natives;

pub(crate) fn register(natives: &Natives) {
    natives.register(callers::NATIVES);
    natives.register(class::NATIVES);
    natives.register(class_loader::NATIVES);
    natives.register(math::NATIVES);
    natives.register(object::NATIVES);
    natives.register(stack_trace::NATIVES);
    natives.register(system::NATIVES);
    natives.register(thread::NATIVES);
}
