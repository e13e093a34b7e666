//! One thread's entry in a thread dump: its heading, its stack, and the lock that it waits for.
//!
//! A thread's *peer* is its `java.lang.Thread` object. The VM's internal threads have none.

use std::fmt::{self, Display};
use std::ops::ControlFlow;

use vm_dex::disassemble::printable;
use vm_heap::ObjRef;
use vm_interp::api::{Env, Obj, State, Thread, ThreadId};

use crate::locks::class_of_lock;
use crate::site::{Site, is_shown};
use crate::system::{self, Scheduling};

/// The most frames that an entry shows.
const MAX_FRAMES: usize = 300;
/// The value of `Thread.NORM_PRIORITY`, which is shown for threads without a peer.
const NORMAL_PRIORITY: i32 = 5;
/// The bit of `Thread.threadStatus` that is set while a thread is blocked on a monitor.
const BLOCKED_STATUS: i32 = 0x400;

/// The id and the name by which a dump refers to a thread.
pub struct ThreadLabel {
    pub id: ThreadId,
    /// The thread's name, with control characters escaped.
    pub name: String,
}

impl ThreadLabel {
    fn of(env: Env, thread: &Thread) -> ThreadLabel {
        ThreadLabel {
            id: thread.id(),
            name: printable(&env.name_of(thread)).to_string(),
        }
    }
}

/// A copy of everything that a dump prints about one thread.
pub struct Entry {
    pub label: ThreadLabel,
    heading: String,
    frames: Vec<Site>,
    ending: Option<Ending>,
    wait: Option<Wait>,
}

/// The reason why a stack is not shown to its end.
enum Ending {
    /// The stack has more than [`MAX_FRAMES`] frames.
    Cap,
    /// The chain of frames is corrupt, and leads back to itself.
    Loop,
}

/// The object that a thread is waiting for, and the thread that holds it.
struct Wait {
    kind: WaitKind,
    object: ObjRef,
    class: String,
    holder: Option<ThreadLabel>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WaitKind {
    /// The thread is blocked on entering a monitor.
    ToLock,
    /// The thread is in `Object.wait`.
    ForNotify,
    /// The thread is in `LockSupport.park`.
    Parked,
}

impl Entry {
    /// Records the state of `thread`.
    ///
    /// # Safety
    /// `thread` must be the calling thread, or be suspended.
    pub unsafe fn of(env: Env, thread: &Thread) -> Entry {
        // SAFETY: the peer and the awaited object are roots of `thread`, so they are live. The
        // thread is suspended or is the caller, so it cannot change them meanwhile.
        let [peer, awaited] = [thread.peer(), thread.awaited()]
            .map(|root| root.map(|root| unsafe { env.local(root) }));
        let state = match thread.state() {
            // A notified thread sleeps until the notifier leaves the monitor. Its state still says
            // that it waits for a notification, but what it needs now is the monitor.
            State::Wait | State::TimedWait if peer.is_some_and(wants_monitor) => State::Monitor,
            state => state,
        };
        let mut frames = Vec::new();
        // SAFETY: the caller guarantees that `thread` is the calling thread or is suspended, so its
        // frames do not change.
        let ending = unsafe {
            thread.walk_frames(|frame| {
                if is_shown(frame) {
                    if frames.len() == MAX_FRAMES {
                        return ControlFlow::Break(Ending::Cap);
                    }
                    frames.push(Site::of(frame));
                }
                if frame.is_in_loop() {
                    ControlFlow::Break(Ending::Loop)
                } else {
                    ControlFlow::Continue(())
                }
            })
        };
        let wait = match state {
            State::Monitor => awaited.map(Wait::to_lock),
            State::Wait | State::TimedWait => awaited.map(Wait::for_notify),
            State::Parked | State::TimedParked => peer
                .and_then(|peer| peer.get("parkBlocker").object())
                .map(Wait::parked),
            _ => None,
        };
        let label = ThreadLabel::of(env, thread);
        Entry {
            heading: heading(env, thread, &label, peer, state),
            label,
            frames,
            ending,
            wait,
        }
    }

    /// Returns the thread that must release a lock before this thread can continue.
    pub fn blocker(&self) -> Option<ThreadId> {
        let wait = self.wait.as_ref()?;
        let holder = wait.holder.as_ref()?.id;
        match wait.kind {
            // The waiter may have acquired the monitor since the threads were suspended.
            WaitKind::ToLock => (holder != self.label.id).then_some(holder),
            WaitKind::ForNotify => None,
            WaitKind::Parked => Some(holder),
        }
    }
}

fn wants_monitor(peer: Obj) -> bool {
    peer.get("threadStatus").int() & BLOCKED_STATUS != 0
}

/// Formats the three lines that start a thread's entry.
fn heading(
    env: Env,
    thread: &Thread,
    label: &ThreadLabel,
    peer: Option<Obj>,
    state: State,
) -> String {
    let daemon = if peer.is_none_or(|peer| peer.get("daemon").boolean()) {
        " daemon"
    } else {
        ""
    };
    let java_priority = peer.map_or(NORMAL_PRIORITY, |peer| peer.get("priority").int());
    let group = peer
        .and_then(|peer| peer.get("group").object()?.get("name").object())
        .map(Obj::text);
    let suspensions = u8::from(thread.id() != env.thread().id());
    let Scheduling {
        nice,
        policy,
        priority,
    } = system::scheduling(thread);
    format!(
        "\"{}\"{daemon} prio={java_priority} tid={} {}\n  \
         | group=\"{}\" sCount={suspensions} dsCount=0 obj={:#010x} self={:#010x}\n  \
         | sysTid={} nice={nice} sched={policy}/{priority} cgrp=default handle={}\n",
        label.name,
        label.id,
        state_name(state),
        printable(group.as_deref().unwrap_or("system")),
        ObjRef::to_bits(thread.peer()),
        std::ptr::from_ref(thread).addr(),
        thread.system_id(),
        thread.handle(),
    )
}

/// Returns Dalvik's name for a state. A thread that was suspended for the dump was running before,
/// and is shown as `RUNNABLE`.
pub fn state_name(state: State) -> &'static str {
    match state {
        State::Runnable | State::Suspended => "RUNNABLE",
        State::Starting => "STARTING",
        State::Monitor => "MONITOR",
        State::Wait | State::Parked => "WAIT",
        State::TimedWait | State::TimedParked | State::Sleeping => "TIMED_WAIT",
        State::Native => "NATIVE",
        State::VmWait => "VMWAIT",
        State::Zombie => "ZOMBIE",
    }
}

impl Wait {
    fn new(kind: WaitKind, object: Obj, holder: Option<ThreadId>) -> Wait {
        let env = object.env();
        let holder = holder
            .and_then(|id| env.vm().threads.get(id))
            .map(|thread| ThreadLabel::of(env, &thread));
        Wait {
            kind,
            object: object.raw(),
            class: class_of_lock(object),
            holder,
        }
    }

    fn to_lock(object: Obj) -> Wait {
        Wait::new(WaitKind::ToLock, object, object.lock_owner())
    }

    /// Describes a call of `Object.wait`. If `object` is a `java.lang.Thread`, the thread that it
    /// stands for is shown as the holder, because `t.join()` waits on the object `t`.
    fn for_notify(object: Obj) -> Wait {
        Wait::new(
            WaitKind::ForNotify,
            object,
            id_of(object).or_else(|| object.lock_owner()),
        )
    }

    /// Describes a parked thread. The holder is known only for a lock with an exclusive owner.
    fn parked(blocker: Obj) -> Wait {
        let is_ownable = extends(
            blocker,
            "java/util/concurrent/locks/AbstractOwnableSynchronizer",
        );
        let owner = if is_ownable {
            blocker.get("exclusiveOwnerThread").object()
        } else {
            None
        };
        Wait::new(WaitKind::Parked, blocker, owner.and_then(id_of))
    }
}

/// Returns the thread id of `object`, if it is a `java.lang.Thread` that is alive.
fn id_of(object: Obj) -> Option<ThreadId> {
    if !extends(object, "java/lang/Thread") {
        return None;
    }
    object.env().thread_of(object).map(|thread| thread.id())
}

/// Returns whether `object` is an instance of the named class of the class library. It compares
/// names, so that it never has to load that class.
fn extends(object: Obj, library_class: &str) -> bool {
    object
        .class()
        .ancestry()
        .any(|class| class.is_boot_class(library_class))
}

impl Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            WaitKind::ToLock => "waiting to lock",
            WaitKind::ForNotify => "waiting on",
            WaitKind::Parked => "parking to wait for",
        };
        write!(f, "  - {verb} <{}> (a {})", self.object, self.class)?;
        match &self.holder {
            Some(ThreadLabel { id, name }) => writeln!(f, " held by tid={id} ({name})"),
            None if self.kind == WaitKind::ToLock => writeln!(f, " held by ???"),
            None => writeln!(f),
        }
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.heading)?;
        if let Some(innermost) = self.frames.first() {
            writeln!(f, "  at {}", innermost.marked("~"))?;
        }
        if let Some(wait) = &self.wait {
            wait.fmt(f)?;
        }
        for site in self.frames.iter().skip(1) {
            writeln!(f, "  at {site}")?;
        }
        match self.ending {
            Some(Ending::Cap) => writeln!(
                f,
                "  ***** printed {MAX_FRAMES} frames, not showing any more"
            )?,
            Some(Ending::Loop) => writeln!(
                f,
                "Warning: loop in stack trace at frame {}",
                self.frames.len()
            )?,
            None => {}
        }
        writeln!(f)
    }
}
