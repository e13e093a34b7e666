//! How threads join and leave the VM.
//!
//! A thread is first *registered*: it gets an id, a Java stack and a place in the thread list. Its
//! OS thread then *attaches*, which makes it runnable, and stays attached until its [`Attached`]
//! guard is dropped. Most threads also have a *peer*, the `java.lang.Thread` object that stands for
//! them in Java code. `Thread.start` begins with a peer and makes a thread for it, whereas a thread
//! that Rust or C code started gets its peer afterwards.

use std::cell::{Cell, RefCell};
use std::io;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;

use vm_dex::disassemble::printable;
use vm_heap::{Mutator, RootSlot};

use super::list::MAX_THREADS;
use crate::runtime::{
    CurrentThread, Env, JavaStatus, Obj, Result, Thread, Vm, VmOptions, args, errors,
};
use crate::thread::{Stack, State, Status, ThreadId};

/// Returns the size of the native stack for a thread with a Java stack of this size. Compiled
/// frames go on the native stack and are larger than interpreted ones, so the native stack is twice
/// the size of the Java stack, plus 1 MiB for the VM's own code.
pub fn native_stack_size(java_stack_size: usize) -> usize {
    java_stack_size.saturating_mul(2).saturating_add(1 << 20)
}

/// The value of `Thread.NORM_PRIORITY`.
const NORMAL_PRIORITY: i32 = 5;

/// The address space that must remain free after a new thread's stacks are mapped. The thread needs
/// some to finish starting, and the VM needs some to throw an error if a later thread cannot start.
const SPARE_ADDRESS_SPACE: usize = 16 << 20;
/// If less address space than this is free, as under the sandbox's limit, a thread that asks for no
/// particular stack size gets [`StackSizes::SMALL`]. Most threads use little of their stacks, and
/// small stacks let several times as many threads start.
const AMPLE_ADDRESS_SPACE: usize = 200 << 20;

/// The sizes of a thread's two stacks.
#[derive(Clone, Copy)]
struct StackSizes {
    java: usize,
    native: usize,
}

impl StackSizes {
    /// Stacks with room for about two thousand nested calls.
    const SMALL: StackSizes = StackSizes {
        java: 128 << 10,
        native: 768 << 10,
    };

    fn of(java: usize) -> StackSizes {
        StackSizes {
            java,
            native: native_stack_size(java),
        }
    }
}

/// A guard that keeps the calling OS thread attached to the VM, as a runnable thread. Dropping it
/// detaches the thread.
pub struct Attached {
    thread: Arc<Thread>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Vm {
    /// Makes the calling OS thread, which has `native_stack` bytes of stack left, a thread of the
    /// VM. It has no `java.lang.Thread` until [`Env::adopt_peer`].
    pub fn attach(&'static self, native_stack: usize) -> io::Result<Attached> {
        Ok(Attached::enter(
            self.register_thread(self.options().stack_size)?,
            native_stack,
        ))
    }

    /// Runs `body` on a new OS thread that is attached to the VM, without a `java.lang.Thread`.
    pub fn spawn(
        &'static self,
        name: &str,
        body: impl FnOnce(Env) + Send + 'static,
    ) -> io::Result<()> {
        let stacks = self.usual_stacks();
        let thread = self.register_thread(stacks.java)?;
        launch(&thread, stacks.native, name, body).inspect_err(|_| self.threads.remove(&thread))
    }

    /// Returns the stack sizes for a new thread that asks for no particular size.
    fn usual_stacks(&self) -> StackSizes {
        let size = self.options().stack_size;
        let was_raised = size > VmOptions::default().stack_size;
        if was_raised || probe_address_space(AMPLE_ADDRESS_SPACE).is_ok() {
            StackSizes::of(size)
        } else {
            StackSizes::SMALL
        }
    }

    /// Makes the record and the Java stack of a new thread, and adds it to the thread list.
    fn register_thread(&'static self, stack_size: usize) -> io::Result<Arc<Thread>> {
        let stack = Stack::new(stack_size)?;
        let make = |id| Thread {
            ticks: Cell::new(self.tick_period()),
            status: Status::new(State::Starting),
            exception: RootSlot::default(),
            id,
            stack,
            saved: Cell::default(),
            vm: self,
            scope: Cell::default(),
            mutator: Mutator::new(),
            peer: RootSlot::default(),
            awaited: RootSlot::default(),
            counted_locks: Default::default(),
            parker: Default::default(),
            defining: RefCell::default(),
            out_of_memory: Cell::new(false),
            named_fields: Default::default(),
            system_id: AtomicI32::new(0),
            host: Default::default(),
            arguments: [const { Cell::new(0) }; _],
        };
        self.threads
            .add(make)
            .ok_or_else(|| io::Error::other(format!("more than {MAX_THREADS} threads")))
    }
}

/// Checks that `bytes` of address space are free, by mapping that much and unmapping it again.
fn probe_address_space(bytes: usize) -> io::Result<()> {
    memmap2::MmapMut::map_anon(bytes).map(drop)
}

/// Starts an OS thread that attaches itself as `thread` and runs `body`.
fn launch(
    thread: &Arc<Thread>,
    native_stack: usize,
    name: &str,
    body: impl FnOnce(Env) + Send + 'static,
) -> io::Result<()> {
    let thread = thread.clone();
    // Check for room first. Rust's standard library aborts the process if a new thread finds no
    // room for its signal stack.
    probe_address_space(native_stack.saturating_add(SPARE_ADDRESS_SPACE))?;
    let builder = std::thread::Builder::new()
        .name(name.replace('\0', ""))
        .stack_size(native_stack);
    builder
        .spawn(move || Attached::enter(thread, native_stack).with_env(body))
        .map(drop)
}

impl Attached {
    /// Attaches the calling OS thread as the registered thread `thread`, and makes it runnable.
    fn enter(thread: Arc<Thread>, native_stack: usize) -> Attached {
        let attached = Attached {
            thread,
            stays_on_its_thread: PhantomData,
        };
        let thread = attached.thread();
        thread.stack.limit_native(native_stack);
        thread.note_system_id();
        // SAFETY: `pthread_self` has no preconditions.
        let handle = unsafe { libc::pthread_self() };
        thread.host.get_or_init(|| (std::thread::current(), handle));
        // SAFETY: `register_thread` left the thread in the state `Starting`, and it has not run
        // since.
        unsafe { thread.become_runnable(State::Starting) };
        attached
    }

    pub fn thread(&self) -> &CurrentThread {
        // SAFETY: an `Attached` is made on the OS thread that it stands for, and is not `Send`.
        unsafe { CurrentThread::assume(&self.thread) }
    }

    /// Runs `body` in a new handle scope.
    pub fn with_env<R>(&self, body: impl FnOnce(Env) -> R) -> R {
        // SAFETY: an `Attached` never leaves the OS thread that it stands for.
        unsafe { Env::enter(self.thread(), body) }
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.with_env(|env| {
            env.retire_peer();
            env.vm().notify(|sink| sink.thread_ending(env));
        });

        let thread = self.thread();
        let vm = thread.vm;
        vm.heap.detach(thread);
        thread.peer.set(None);
        vm.threads.remove(thread);
        // SAFETY: the thread has left the VM, and no `Env` of it remains.
        unsafe { thread.leave_runnable(State::Zombie) };
    }
}

impl Thread {
    /// Whether the thread has been asked to stop, and has not yet reached a safepoint.
    pub fn is_late_for_safepoint(&self) -> bool {
        self.state() == State::Runnable && self.status.stop_requested()
    }

    /// Makes a thread that never reaches a safepoint count as stopped for good, so that the other
    /// threads can go on. Its frames are discarded, because they cannot be read between safepoints.
    ///
    /// # Safety
    /// The caller must be a signal handler that has interrupted this thread while it was runnable,
    /// and that never returns. The process must be about to end, because the thread keeps every
    /// lock that it holds.
    pub unsafe fn abandon(&self) {
        self.stack.forget_frames();
        self.vm
            .threads
            .handshake
            .leave(&self.status, State::Suspended);
    }

    /// Makes this thread and the `java.lang.Thread` `peer` refer to each other.
    fn bind(&self, peer: Obj) {
        self.peer.set(Some(peer.raw()));
        peer.set_field(self.vm.well_known().thread_id, i64::from(self.id));
        self.set_java_status(JavaStatus::Runnable);
    }
}

impl<'e> Env<'e> {
    /// Returns the calling thread's `java.lang.Thread`, if it has one.
    pub fn current_thread(self) -> Option<Obj<'e>> {
        self.read_own_slot(&self.thread().peer)
    }

    /// Returns the `ThreadGroup` of the threads that the VM itself starts, once boot has set it.
    pub fn system_thread_group(self) -> Option<Obj<'e>> {
        self.read_own_slot(&self.vm().system_thread_group)
    }

    pub fn set_system_thread_group(self, group: Obj) {
        assert!(group.belongs_to(self.vm()), "an object of another VM");
        self.vm().system_thread_group.set(Some(group.raw()));
    }

    /// Returns the thread that the `java.lang.Thread` `peer` stands for. Returns `None` if that
    /// thread has not started or has ended.
    pub fn thread_of(self, peer: Obj) -> Option<Arc<Thread>> {
        let id = peer.get_field(self.well_known().thread_id).long();
        self.vm()
            .threads
            .get(id as ThreadId)
            .filter(|thread| thread.peer() == Some(peer.raw()))
    }

    /// Returns the name of the thread's `java.lang.Thread`, or else the name of its OS thread, or
    /// else its id.
    pub fn name_of(self, thread: &Thread) -> String {
        let name = self.scope(|env| {
            env.read_own_slot(&thread.peer)?
                .get("name")
                .object()
                .map(Obj::text)
        });
        name.or_else(|| thread.host.get()?.0.name().map(str::to_owned))
            .unwrap_or_else(|| format!("tid={}", thread.id))
    }

    /// Makes `peer` the calling thread's `java.lang.Thread`. Its constructor may run afterwards.
    pub fn adopt_peer(self, peer: Obj) {
        self.thread().bind(peer);
    }

    /// Creates a `java.lang.Thread` for the calling thread, which Java code did not start. It joins
    /// `group`, or the system thread group if `group` is `None`.
    pub fn create_peer(self, name: &str, group: Option<Obj<'e>>, daemon: bool) -> Result<Obj<'e>> {
        let group = match group {
            Some(group) => Some(group),
            None => self.system_thread_group(),
        };
        let peer = self.allocate(self.boot_class("java/lang/Thread")?)?;
        // The constructor copies the priority from the current thread, which here is the very
        // object that is being constructed.
        peer.set("priority", NORMAL_PRIORITY);
        let name = self.string(name)?;
        self.adopt_peer(peer);
        let constructed = peer.call(
            "<init>",
            "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V",
            args![group, name],
        );
        // The constructor leaves `daemon` false, so `await_non_daemon_threads` may have begun to
        // wait for this thread. Set the field, and make that function look again.
        peer.set("daemon", daemon);
        self.vm().thread_ended.notify();
        constructed?;
        if let Some(group) = group {
            group.call("add", "(Ljava/lang/Thread;)V", args![peer])?;
        }
        Ok(peer)
    }

    /// Implements `Thread.start`: starts a new thread that calls `peer.run()`. Throws
    /// `OutOfMemoryError` if the thread cannot be created.
    pub fn start_thread(self, peer: Obj) -> Result<()> {
        let vm = self.vm();
        let name = peer.get("name").object().map(Obj::text).unwrap_or_default();
        let stack_size = usize::try_from(peer.get("stackSize").long())
            .ok()
            .filter(|&size| size > 0);
        let refuse = |error| {
            self.throw(
                errors::OUT_OF_MEMORY,
                format_args!("unable to create native thread: {error}"),
            )
        };

        let stacks = stack_size.map_or_else(|| vm.usual_stacks(), StackSizes::of);
        let thread = vm.register_thread(stacks.java).map_err(refuse)?;
        thread.bind(peer);
        launch(&thread, stacks.native, &name, run_peer).map_err(|error| {
            peer.set_field(self.well_known().thread_id, 0i64);
            peer.set_field(self.well_known().thread_status, 0);
            vm.threads.remove(&thread);
            refuse(error)
        })
    }

    /// Ends the calling thread as Java code sees it. It passes any pending exception to the
    /// uncaught-exception handler, marks the peer as terminated, and wakes the threads that are in
    /// `Thread.join`. The OS thread may go on running, as the main thread does to wait for the
    /// others.
    pub fn retire_peer(self) {
        let Some(peer) = self.current_thread() else {
            return;
        };
        let is_retired = self.thread_of(peer).is_none();
        if is_retired {
            return;
        }

        if let Some(uncaught) = self.take_exception() {
            let _ = peer.call(
                "dispatchUncaughtException",
                "(Ljava/lang/Throwable;)V",
                args![uncaught],
            );
            if let Some(failure) = self.take_exception() {
                self.report_failed_handler(uncaught, failure);
            }
            self.vm().embedder.uncaught_exception(uncaught);
        }
        // As on a JVM, an exception from `Thread.exit` is discarded.
        let _ = peer.call("exit", "()V", &[]);
        self.take_exception();

        peer.lock();
        self.thread().set_java_status(JavaStatus::Terminated);
        peer.set_field(self.well_known().thread_id, 0i64);
        peer.notify_all()
            .and_then(|()| peer.unlock())
            .expect("this thread has just locked its peer");
        self.vm().thread_ended.notify();
    }

    /// Logs that the handler for the exception `uncaught` has itself thrown `failure`. It runs no
    /// Java code, because the usual cause is a heap too full for Java code to print anything.
    fn report_failed_handler(self, uncaught: Obj, failure: Obj) {
        let message = uncaught
            .get("detailMessage")
            .object()
            .map(|message| format!(": {}", message.text()));
        let line = format!(
            "Exception: {} thrown from the UncaughtExceptionHandler in thread \"{}\", which was given {}{}",
            failure.class(),
            self.name_of(self.thread()),
            uncaught.class(),
            message.unwrap_or_default()
        );
        self.vm().log(&printable(&line).to_string());
    }

    /// Waits until every other thread that is not a daemon has ended.
    pub fn await_non_daemon_threads(self) {
        let vm = self.vm();
        loop {
            let endings = vm.thread_ended.count();
            let threads = vm.threads.snapshot();
            let must_wait = threads.iter().any(|thread| self.must_wait_for(thread));
            // A thread may have started another and then ended after the snapshot was taken. The
            // snapshot then misses the new thread, but the count of ended threads has changed, so
            // the loop looks again.
            if !must_wait && vm.thread_ended.count() == endings {
                return;
            }
            self.thread()
                .while_blocked(State::VmWait, || vm.thread_ended.wait_past(endings));
        }
    }

    /// Returns whether `thread` is a live thread other than the calling one, and not a daemon.
    fn must_wait_for(self, thread: &Thread) -> bool {
        self.scope(|env| {
            let Some(peer) = env.read_own_slot(&thread.peer) else {
                return false;
            };
            let is_alive = env.thread_of(peer).is_some();
            is_alive && thread.id != env.thread().id && !peer.get("daemon").boolean()
        })
    }
}

/// Runs the body of a thread that `Thread.start` has started.
fn run_peer(env: Env) {
    let peer = env.current_thread().expect("a started thread has a peer");
    // An exception stays pending, and `retire_peer` passes it to the thread's handler.
    let _ = peer.call("run", "()V", &[]);
}
