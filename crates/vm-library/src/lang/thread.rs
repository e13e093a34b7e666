//! The natives of `java.lang.Thread`. The `Thread` object of a VM thread is called its *peer*.

use vm_interp::api::{ClassNatives, Env, Obj, ObjArray, Result, errors, natives};

use super::object::timeout;
use super::stack_trace::Backtrace;
use crate::nothing;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Thread" {
        "registerNatives" => nothing,
        "currentThread" => current,
        "start0" => |env: Env, this: Obj| env.start_thread(this),
        "yield" => |env: Env| env.blocking(std::thread::yield_now),
        "sleep" "(J)V" => |env: Env, millis: i64| env.sleep(timeout(env, millis)?),
        "interrupt0" => interrupt,
        "holdsLock" => |_: Env, object: Obj| object.holds_lock(),
        "getThreads" => all_threads,
        "dumpThreads" => stack_traces,
        // This method is native up to JDK 17.0.7. `eetop` is not zero while the thread is alive.
        "isAlive" => |_: Env, this: Obj| this.get("eetop").long() != 0,
        "stop0" => refuse,
        "suspend0" => refuse,
        "resume0" => refuse,
        // The kernel keeps the name that a thread started with. Priorities are only hints.
        "setNativeName" => nothing,
        "setPriority0" => nothing,
        // Only Windows has an interrupt event.
        "clearInterruptEvent" => nothing,
    }
};

/// Implements `Thread.currentThread`. Returns the peer of the calling thread.
fn current(env: Env<'_>) -> Option<Obj<'_>> {
    env.current_thread()
}

/// Implements `Thread.interrupt0`, which wakes the thread if it is sleeping, waiting or parked. It
/// does nothing if the thread is not alive.
fn interrupt(env: Env, this: Obj) {
    if let Some(thread) = env.thread_of(this) {
        thread.interrupt();
    }
}

/// Implements `Thread.stop0`, `suspend0` and `resume0`. As on Android, they always throw.
fn refuse(env: Env) -> Result<()> {
    Err(env.throw(
        errors::UNSUPPORTED_OPERATION,
        "a thread cannot be stopped, suspended or resumed",
    ))
}

/// Implements `Thread.getThreads`. Returns the peers of all threads that are alive.
fn all_threads(env: Env<'_>) -> Result<ObjArray<'_>> {
    let threads = env.vm().threads.snapshot();
    let mut alive = Vec::new();
    for peer in threads.iter().filter_map(|thread| thread.peer()) {
        // SAFETY: a thread's peer is a GC root, and the thread clears it before it leaves the list
        // of threads. A peer that is still set is therefore live.
        let peer = unsafe { env.local(peer) };
        if env.thread_of(peer).is_some() {
            alive.push(peer);
        }
    }

    env.object_array_from(env.boot_class("java/lang/Thread")?, alive, |env, peer| {
        Ok(peer.within(env))
    })
}

/// Implements `Thread.dumpThreads`. Returns the stack trace of each thread in `peers`, all taken at
/// one moment. A thread that is not alive has an empty trace.
fn stack_traces<'e>(env: Env<'e>, peers: ObjArray) -> Result<ObjArray<'e>> {
    env.thread().suspend_all();
    let trace = |peer: Option<Obj>| {
        let mut backtrace = Backtrace::default();
        if let Some(thread) = peer.and_then(|peer| env.thread_of(peer)) {
            // SAFETY: `suspend_all` has stopped every other thread, so no stack changes during the
            // walk.
            unsafe { thread.walk_frames(|frame| backtrace.push(frame)) };
        }
        backtrace
    };
    let backtraces: Vec<Backtrace> = peers.iter().map(trace).collect();
    env.thread().resume_all();

    let class = env.boot_class("[Ljava/lang/StackTraceElement;")?;
    env.object_array_from(class, backtraces, |env, backtrace| {
        backtrace.elements(env).map(ObjArray::object)
    })
}
