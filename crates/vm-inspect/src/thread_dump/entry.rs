//! One thread's part of a dump.

use std::fmt::{self, Display};
use std::ops::ControlFlow;

use vm_dex::disassemble::printable;
use vm_heap::ObjRef;
use vm_interp::{Env, Obj, State, Thread, ThreadId};

use crate::locks::class_of_lock;
use crate::site::{Site, is_shown};
use crate::system::{self, Scheduling};

const MAX_FRAMES: usize = 300;
/// `Thread.NORM_PRIORITY`, shown for the VM's own threads.
const NORMAL_PRIORITY: i32 = 5;
/// The bit of `Thread.threadStatus` for a thread that wants a monitor.
const BLOCKED_STATUS: i32 = 0x400;

pub struct Who {
    pub id: ThreadId,
    /// Fit to print.
    pub name: String,
}

impl Who {
    fn is(env: Env, thread: &Thread) -> Who {
        Who {
            id: thread.id(),
            name: printable(&env.name_of(thread)).to_string(),
        }
    }
}

pub struct Entry {
    pub who: Who,
    heading: String,
    frames: Vec<Site>,
    ending: Option<Ending>,
    wait: Option<Wait>,
}

/// Why a walk stopped early.
enum Ending {
    Cap,
    Loop,
}

struct Wait {
    kind: WaitKind,
    object: ObjRef,
    class: String,
    holder: Option<Who>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WaitKind {
    ToLock,
    ForNotify,
    Parked,
}

impl Entry {
    /// # Safety
    /// `thread` must be the calling one, or else suspended.
    pub unsafe fn of(env: Env, thread: &Thread) -> Entry {
        // SAFETY: both are roots of a thread that is not running.
        let [peer, awaited] = [thread.peer(), thread.awaited()]
            .map(|root| root.map(|root| unsafe { env.local(root) }));
        let state = match thread.state() {
            // A thread that has been notified sleeps on until the notifier leaves, but it is the monitor that it needs.
            State::Wait | State::TimedWait if peer.is_some_and(wants_monitor) => State::Monitor,
            state => state,
        };
        let mut frames = Vec::new();
        // SAFETY: by the contract.
        let ending = unsafe {
            thread.walk_frames(|frame| {
                if is_shown(frame) && frames.len() == MAX_FRAMES {
                    return ControlFlow::Break(Ending::Cap);
                }
                frames.extend(is_shown(frame).then(|| Site::of(frame)));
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
        let who = Who::is(env, thread);
        Entry {
            heading: heading(env, thread, &who, peer, state),
            who,
            frames,
            ending,
            wait,
        }
    }

    /// The thread that must let go of a lock before this one can go on.
    pub fn blocker(&self) -> Option<ThreadId> {
        let wait = self.wait.as_ref()?;
        let holder = wait.holder.as_ref()?.id;
        match wait.kind {
            // A monitor may have come to its waiter since the threads were suspended.
            WaitKind::ToLock => (holder != self.who.id).then_some(holder),
            WaitKind::ForNotify => None,
            WaitKind::Parked => Some(holder),
        }
    }
}

fn wants_monitor(peer: Obj) -> bool {
    peer.get("threadStatus").int() & BLOCKED_STATUS != 0
}

fn heading(env: Env, thread: &Thread, who: &Who, peer: Option<Obj>, state: State) -> String {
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
        who.name,
        who.id,
        state_name(state),
        printable(group.as_deref().unwrap_or("system")),
        ObjRef::to_bits(thread.peer()),
        std::ptr::from_ref(thread).addr(),
        thread.system_id(),
        thread.handle(),
    )
}

/// Dalvik's name for the state that a thread had before it was suspended to be looked at.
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
            .map(|thread| Who::is(env, &thread));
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

    /// `Thread.join` waits on the thread itself.
    fn for_notify(object: Obj) -> Wait {
        Wait::new(
            WaitKind::ForNotify,
            object,
            id_of(object).or_else(|| object.lock_owner()),
        )
    }

    fn parked(blocker: Obj) -> Wait {
        let is_ownable = extends(
            blocker,
            "java/util/concurrent/locks/AbstractOwnableSynchronizer",
        );
        let owner = is_ownable
            .then(|| blocker.get("exclusiveOwnerThread").object())
            .flatten();
        Wait::new(WaitKind::Parked, blocker, owner.and_then(id_of))
    }
}

/// `None` unless `object` is a `java.lang.Thread` that is alive.
fn id_of(object: Obj) -> Option<ThreadId> {
    extends(object, "java/lang/Thread")
        .then(|| object.env().thread_of(object))
        .flatten()
        .map(|thread| thread.id())
}

/// Loads no class, as `instanceof` might.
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
            Some(Who { id, name }) => writeln!(f, " held by tid={id} ({name})"),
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
        self.wait.iter().try_for_each(|wait| wait.fmt(f))?;
        self.frames
            .iter()
            .skip(1)
            .try_for_each(|site| writeln!(f, "  at {site}"))?;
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
