//! The two functions through which compiled code enters the VM. Each is called by a *stub*, a small
//! piece of machine code that `stubs` generates.
//!
//! Both first record the stub's frame as the thread's *last Java frame*. From there a stack walk,
//! such as the collector's, finds the compiled frames.

use vm_interp::abi::Outcome;
use vm_interp::api::{CurrentThread, Env, Method};

use super::calls::PendingCall;
use super::deopt;
use super::frame::FramePointer;
use crate::Jit;

/// Interprets a method that compiled code has called, and that has no compiled code itself.
///
/// # Safety
/// `thread` must be the current thread, and `stub` the frame of the stub that makes this call. The
/// method's arguments must be in the thread's argument area.
pub unsafe extern "C" fn call_interpreter(
    thread: &CurrentThread,
    stub: FramePointer,
    method: &'static Method,
) -> Outcome {
    // SAFETY: the caller guarantees that this is the current thread, that the stub's frame is live,
    // and that the method's arguments are in place.
    unsafe {
        thread.set_last_java_frame(stub.anchor());
        thread.call_from_compiled(method)
    }
}

/// Performs the runtime call whose arguments are in the calling frame's spill area (the part of a
/// compiled frame that the runtime can read), and writes its outcome there.
///
/// # Safety
/// `thread` must be the current thread, and `stub` the frame of the stub that makes this call. The
/// stub's caller must be compiled code that has written the arguments of a runtime call.
pub unsafe extern "C" fn call_runtime(thread: &CurrentThread, stub: FramePointer) {
    let jit = Jit::of(thread.vm());
    let frame = stub
        .caller(jit.cache())
        .expect("only compiled methods make runtime calls");
    let site = frame.runtime_call_site();

    // SAFETY: this is the current thread, and recording its last Java frame lets the collector find
    // the references in its compiled frames.
    let Outcome { result, exception } = unsafe {
        thread.set_last_java_frame(stub.anchor());
        Env::enter(thread, |env| {
            serve(PendingCall {
                env,
                jit,
                frame,
                site,
            })
        })
    };

    let args = frame.spill_area();
    // SAFETY: the frame is still waiting for this call, and its spill area starts with these
    // fields.
    unsafe {
        (*args).result = result;
        (*args).exception = exception as u32;
    }
}

/// Performs the call, or deoptimises the frame if the site asks for that.
fn serve(call: PendingCall) -> Outcome {
    if call.deoptimizes() {
        deopt::deoptimize(call)
    } else {
        call.env.outcome(call.perform())
    }
}
