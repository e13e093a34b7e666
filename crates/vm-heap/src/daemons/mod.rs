//! The state of the heap's two threads, the GC daemon and the heap worker.
//!
//! Neither thread exists until it is first needed, so a short program never pays for one. Each has
//! its own mutex, which guards its work and its [`DaemonState`] and is never held across a
//! safepoint.

pub(crate) mod gc_daemon;
pub(crate) mod heap_worker;

use parking_lot::Mutex;

use self::gc_daemon::GcDaemon;
use self::heap_worker::HeapWorker;
use crate::host::{Daemon, FromHeap, Host};

/// The heap's two threads.
#[derive(Default)]
pub(crate) struct Daemons {
    pub gc: GcDaemon,
    pub worker: HeapWorker,
}

impl Daemons {
    /// Lets each daemon start when it is first needed.
    pub fn allow(&self) {
        self.gc.allow();
        self.worker.allow();
    }

    /// Tells the daemons to end after their present task, and lets no new ones start.
    pub fn stop(&self) {
        self.gc.stop();
        self.worker.stop();
    }

    /// Tells the daemons to end, and waits until both have left their loops.
    pub fn stop_and_wait(&self, host: &dyn Host) {
        self.stop();
        host.vm_wait(FromHeap::TOKEN, &mut || {
            self.gc.wait_for_exit();
            self.worker.wait_for_exit();
        });
    }
}

/// Whether a daemon's thread exists and, if it does not, whether it is allowed to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum DaemonState {
    /// There is no thread, and none may start. This is the state during boot and after shutdown. It
    /// is also the state in a fork server (a process that forks a child for each program to run)
    /// once the server has stopped its daemons in order to fork.
    #[default]
    Disabled,
    /// The thread starts when it is first needed.
    NotStarted,
    Running,
    /// The thread has been told to end. The state becomes `Disabled` when it has ended.
    Stopping,
}

impl DaemonState {
    fn allow(&mut self) {
        if *self == DaemonState::Disabled {
            *self = DaemonState::NotStarted;
        }
    }

    fn stop(&mut self) {
        *self = match self {
            DaemonState::Running | DaemonState::Stopping => DaemonState::Stopping,
            DaemonState::Disabled | DaemonState::NotStarted => DaemonState::Disabled,
        };
    }
}

/// Starts `daemon` if it is allowed and has not started, and returns whether it runs. `state_of`
/// picks the daemon's state out of the data that `lock` guards.
///
/// The lock is not held while `host` starts the thread. The state is therefore set to `Running`
/// beforehand, which keeps a second caller from starting another thread.
fn ensure_started<T>(
    host: &dyn Host,
    daemon: Daemon,
    lock: &Mutex<T>,
    state_of: fn(&mut T) -> &mut DaemonState,
) -> bool {
    match state_of(&mut lock.lock()) {
        state @ DaemonState::NotStarted => *state = DaemonState::Running,
        state => return *state == DaemonState::Running,
    }
    if host.start_daemon(daemon) {
        return true;
    }

    // A later call may try again, unless the daemon was told to stop in the meantime.
    let mut guard = lock.lock();
    let state = state_of(&mut guard);
    *state = if *state == DaemonState::Running {
        DaemonState::NotStarted
    } else {
        DaemonState::Disabled
    };
    false
}
