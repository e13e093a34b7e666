//! `Thread`.

use vm_interp::{ClassNatives, Env, Obj, ObjArray, Result, errors, natives};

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
        "interrupt0" => |env: Env, this: Obj| env.thread_of(this).iter().for_each(|thread| thread.interrupt()),
        "holdsLock" => |_: Env, object: Obj| object.holds_lock(),
        "getThreads" => all_threads,
        "dumpThreads" => stack_traces,
        // Native up to 17.0.7.
        "isAlive" => |_: Env, this: Obj| this.get("eetop").long() != 0,
        "stop0" => refuse,
        "suspend0" => refuse,
        "resume0" => refuse,
        // The kernel keeps the name that a thread started with. Priorities are only hints.
        "setNativeName" => nothing,
        "setPriority0" => nothing,
        // For Windows.
        "clearInterruptEvent" => nothing,
    }
};

fn current(env: Env<'_>) -> Option<Obj<'_>> {
    env.current_thread()
}

/// As on Android.
fn refuse(env: Env) -> Result<()> {
    Err(env.throw(
        errors::UNSUPPORTED_OPERATION,
        "a thread cannot be stopped, suspended or resumed",
    ))
}

fn all_threads(env: Env<'_>) -> Result<ObjArray<'_>> {
    let threads = env.vm().threads.snapshot();
    // SAFETY: a thread's peer is a root, which it clears before it leaves the list.
    let peers = threads
        .iter()
        .filter_map(|thread| thread.peer())
        .map(|peer| unsafe { env.local(peer) });
    let alive: Vec<Obj> = peers
        .filter(|&peer| env.thread_of(peer).is_some())
        .collect();
    env.object_array_from(env.boot_class("java/lang/Thread")?, alive, |env, peer| {
        Ok(peer.within(env))
    })
}

/// All taken at one moment. A thread that is not alive has an empty trace.
fn stack_traces<'e>(env: Env<'e>, peers: ObjArray) -> Result<ObjArray<'e>> {
    let threads = &env.vm().threads;
    threads.suspend_all(env.thread());
    let trace = |peer: Option<Obj>| {
        let mut backtrace = Backtrace::default();
        if let Some(thread) = peer.and_then(|peer| env.thread_of(peer)) {
            // SAFETY: every other thread is suspended.
            unsafe { thread.walk_frames(|frame| backtrace.push(frame)) };
        }
        backtrace
    };
    let backtraces: Vec<Backtrace> = peers.iter().map(trace).collect();
    threads.resume_all();
    let class = env.boot_class("[Ljava/lang/StackTraceElement;")?;
    env.object_array_from(class, backtraces, |env, backtrace| {
        backtrace.elements(env).map(ObjArray::object)
    })
}
