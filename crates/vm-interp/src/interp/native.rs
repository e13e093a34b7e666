//! Calls the Rust function that is *bound* to a method, which means that it runs whenever the
//! method is called.
//!
//! Such a method has a frame on the interpreter's stack, as any other does. The frame holds only
//! the arguments, which lie where the caller put them.

use vm_dex::{AccessFlags, Shorty};
use vm_heap::ObjRef;

use super::code::Insn;
use super::handlers::call::return_value;
use super::machine::{LoopControl, Machine, RegisterValue, handler};
use crate::meta::Method;
use crate::runtime::{Arguments, CurrentThread, Env, Result, Returned, Thrown};
use crate::thread::{Fp, Ip};

/// The entry of a native method whose result, if it has one, takes one register.
static NATIVE: Insn = Insn::new(handler!(|m| native(m, |bits| bits as i32)), [0; 4]);
/// The entry of a native method that returns a long or a double.
static WIDE_NATIVE: Insn = Insn::new(handler!(|m| native(m, |bits| bits as i64)), [0; 4]);

/// Returns the entry for a method that has a bound function. The *entry* is the pre-decoded
/// instruction at which calls start. This one is a *stub*, which many methods share.
pub(super) fn native_stub(method: &Method) -> &'static Insn {
    if matches!(method.return_shorty(), Shorty::Long | Shorty::Double) {
        &WIDE_NATIVE
    } else {
        &NATIVE
    }
}

#[inline(always)]
pub(super) fn is_native_stub(entry: Ip) -> bool {
    entry == Ip::to(&NATIVE) || entry == Ip::to(&WIDE_NATIVE)
}

/// The handler of the native stubs. `result` converts the bits that the function returns.
#[inline(always)]
fn native<T: RegisterValue>(m: Machine, result: impl Fn(u64) -> T) -> LoopControl {
    m.publish();
    // SAFETY: the frame was pushed for this method, and has just been recorded as the top of the
    // thread's stack.
    let bits = unsafe { call_native(m.thread(), m.method(), m.fp) };
    if m.thread().exception.get().is_some() {
        return m.slow(|_, _| Err(Thrown::pending()));
    }
    return_value(m, result(bits))
}

/// Runs the function that is bound to `method`, and returns the bits of its result. If it throws,
/// the exception is left pending.
///
/// # Safety
/// `frame` must be the top of the thread's stack, and its registers must be the method's arguments.
#[inline(never)]
pub(super) unsafe fn call_native(
    thread: &CurrentThread,
    method: &'static Method,
    frame: Fp,
) -> u64 {
    let call = |env: Env| {
        // The interpreter polls for a safepoint only once in many calls. If each of those calls ran
        // a slow native, a thread that waits for this one to stop would wait too long.
        thread.poll();
        if method.flags().contains(AccessFlags::SYNCHRONIZED) && method.is_native() {
            // SAFETY: the caller promises that the frame holds the method's arguments.
            return unsafe { call_synchronized(env, method, frame) };
        }
        // SAFETY: the caller promises that the frame holds the method's arguments.
        unsafe { run_bound(env, method, frame) }
    };
    // SAFETY: `thread` is the calling thread, and the top of its stack is up to date.
    unsafe { Env::enter(thread, call) }.unwrap_or(0)
}

/// Runs the function while holding the monitor of the receiver or, for a static method, of the
/// `java.lang.Class` object.
///
/// # Safety
/// `frame` must be live, and its registers must be the method's arguments.
#[cold]
unsafe fn call_synchronized(env: Env, method: &'static Method, frame: Fp) -> Result<u64> {
    let receiver = if method.is_static() {
        None
    } else {
        // SAFETY: the first argument of an instance method is its receiver.
        unsafe { frame.get::<Option<ObjRef>>(0) }
    };
    // SAFETY: the native's frame keeps its receiver alive.
    let lock = match receiver.map(|receiver| unsafe { env.local(receiver) }) {
        Some(receiver) => receiver,
        None => method.class().mirror(env)?,
    };
    lock.lock();
    // SAFETY: the caller promises that the frame holds the method's arguments.
    let result = unsafe { run_bound(env, method, frame) };
    lock.unlock().and(result)
}

/// Runs the function on the arguments in `frame`.
///
/// # Safety
/// `frame` must be live, and its registers must be the method's arguments.
#[inline(always)]
unsafe fn run_bound(env: Env, method: &'static Method, frame: Fp) -> Result<u64> {
    let native = method
        .native()
        .expect("a native stub is the entry only once a function is bound");
    // SAFETY: the frame's registers are the arguments, and the collector treats them as roots.
    let arguments = unsafe { Arguments::new(method, frame.register(0)) };
    native(env, arguments).map(Returned::bits)
}
