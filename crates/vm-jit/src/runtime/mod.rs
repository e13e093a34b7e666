//! What runs on behalf of compiled code: calls of the interpreter, requests, exits, and the walk of compiled frames.

mod frame;
pub mod leaves;
mod requests;
mod resume;
pub mod stubs;

use vm_interp::compiler::Outcome;
use vm_interp::{Method, Thread};

use self::frame::Link;
pub use self::frame::walk;

/// Where a call of a method without compiled code ends up. The arguments are in the thread's argument area.
///
/// # Safety
/// Only the stub may call it, with its own frame.
unsafe extern "C" fn call_interpreter(
    thread: &Thread,
    stub: Link,
    method: &'static Method,
) -> Outcome {
    // SAFETY: compiled code runs on its own thread, and passes a method with that method's arguments.
    unsafe {
        thread.set_anchor(stub.anchor());
        thread.call_from_compiled(method)
    }
}
