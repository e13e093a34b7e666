//! How threads join and leave the VM.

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

/// The native stack that goes with a Java stack: room for compiled frames, which are larger, and for the VM's own.
pub fn native_stack_size(java_stack_size: usize) -> usize {
    java_stack_size.saturating_mul(2).saturating_add(1 << 20)
}

/// What must be left after a thread's stacks, for the rest of its start and for the error that the next one may get.
const SPARE_ADDRESS_SPACE: usize = 16 << 20;
/// With less address space left than this, as in the sandbox, a thread that asks for no size gets [`StackSizes::SMALL`].
/// Most threads use little of their stacks, so this lets several times as many start.
const AMPLE_ADDRESS_SPACE: usize = 200 << 20;

/// The sizes of a thread's two stacks.
#[derive(Clone, Copy)]
struct StackSizes {
    java: usize,
    native: usize,
}

impl StackSizes {
    /// Room for some two thousand calls.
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

/// The calling OS thread as a runnable thread of the VM. Dropping it takes the thread out of the VM.
pub struct Attached {
    thread: Arc<Thread>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Vm {
    /// Makes the calling OS thread, which has `native_stack` bytes of stack left, a thread of the VM.
    /// It has no `java.lang.Thread` until [`Env::adopt_peer`].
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

    /// The stacks for a new thread that asks for no size.
    fn usual_stacks(&self) -> StackSizes {
        let size = self.options().stack_size;
        let was_raised = size > VmOptions::default().stack_size;
        if was_raised || probe_address_space(AMPLE_ADDRESS_SPACE).is_ok() {
            StackSizes::of(size)
        } else {
            StackSizes::SMALL
        }
    }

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

/// Fails unless the process may map `bytes` more.
fn probe_address_space(bytes: usize) -> io::Result<()> {
    memmap2::MmapMut::map_anon(bytes).map(drop)
}

fn launch(
    thread: &Arc<Thread>,
    native_stack: usize,
    name: &str,
    body: impl FnOnce(Env) + Send + 'static,
) -> io::Result<()> {
    let thread = thread.clone();
    // The standard library aborts if a thread that has started then finds no room for its signal stack.
    probe_address_space(native_stack.saturating_add(SPARE_ADDRESS_SPACE))?;
    let builder = std::thread::Builder::new()
        .name(name.replace('\0', ""))
        .stack_size(native_stack);
    builder
        .spawn(move || Attached::enter(thread, native_stack).with_env(body))
        .map(drop)
}

impl Attached {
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
        // SAFETY: a new thread is in this state until it first runs.
        unsafe { thread.become_runnable(State::Starting) };
        attached
    }

    pub fn thread(&self) -> &CurrentThread {
        // SAFETY: an `Attached` is made on the OS thread that it stands for, and is not `Send`.
        unsafe { CurrentThread::assume(&self.thread) }
    }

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
        let (thread, vm) = (self.thread(), self.thread.vm);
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

    /// Makes a thread that reaches no safepoint count as stopped for good, so that the others can go on. Its frames
    /// cannot be read between safepoints, so they are forgotten.
    ///
    /// # Safety
    /// The caller must be a signal handler that has interrupted this thread while it was runnable, and that never
    /// returns. The process must be about to end, for the thread keeps every lock that it holds.
    pub unsafe fn abandon(&self) {
        self.stack.forget_frames();
        self.vm
            .threads
            .handshake
            .leave(&self.status, State::Suspended);
    }

    fn bind(&self, peer: Obj) {
        self.peer.set(Some(peer.raw()));
        peer.set_field(self.vm.well_known().thread_id, i64::from(self.id));
        self.set_java_status(JavaStatus::Runnable);
    }
}

impl<'e> Env<'e> {
    /// `Thread.currentThread()`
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

    /// The thread behind a `java.lang.Thread`, while it is alive.
    pub fn thread_of(self, peer: Obj) -> Option<Arc<Thread>> {
        let id = peer.get_field(self.well_known().thread_id).long();
        self.vm()
            .threads
            .get(id as ThreadId)
            .filter(|thread| thread.peer() == Some(peer.raw()))
    }

    /// The name of the thread's `java.lang.Thread`, or else of its OS thread.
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

    /// Gives the calling thread, which Java did not start, a `java.lang.Thread` in `group`, or else the system group.
    pub fn create_peer(self, name: &str, group: Option<Obj<'e>>, daemon: bool) -> Result<Obj<'e>> {
        let group = match group {
            Some(group) => Some(group),
            None => self.system_thread_group(),
        };
        let peer = self.allocate(self.boot_class("java/lang/Thread")?)?;
        // The constructor copies this from the current thread, which is the one being constructed.
        peer.set("priority", 5);
        let name = self.string(name)?;
        self.adopt_peer(peer);
        let constructed = peer.call(
            "<init>",
            "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V",
            args![group, name],
        );
        // The constructor clears the flag, so the VM may have begun to wait for this thread meanwhile.
        peer.set("daemon", daemon);
        self.vm().thread_ended.notify();
        constructed?;
        if let Some(group) = group {
            group.call("add", "(Ljava/lang/Thread;)V", args![peer])?;
        }
        Ok(peer)
    }

    /// `Thread.start`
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

    /// Hands a pending exception to the thread's handler, ends the `java.lang.Thread`, and wakes those who join it.
    /// The OS thread may go on, as the main thread does to wait for the others.
    pub fn retire_peer(self) {
        let Some(peer) = self
            .current_thread()
            .filter(|&peer| self.thread_of(peer).is_some())
        else {
            return;
        };
        if let Some(uncaught) = self.take_exception() {
            let _ = peer.call(
                "dispatchUncaughtException",
                "(Ljava/lang/Throwable;)V",
                args![uncaught],
            );
            self.take_exception()
                .inspect(|&failure| self.report_failed_handler(uncaught, failure));
            self.vm().embedder.uncaught_exception(uncaught);
        }
        // As in Java, what the clean-up throws is dropped.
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

    /// Runs no Java code, for the usual cause is a heap too full to print anything.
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

    /// Waits until every thread but the caller is a daemon.
    pub fn await_non_daemon_threads(self) {
        let vm = self.vm();
        loop {
            let endings = vm.thread_ended.count();
            let keeps_vm_alive = |thread: &Arc<Thread>| {
                self.scope(|env| {
                    let peer = env
                        .read_own_slot(&thread.peer)
                        .filter(|&peer| env.thread_of(peer).is_some());
                    thread.id != env.thread().id
                        && peer.is_some_and(|peer| !peer.get("daemon").boolean())
                })
            };
            if !vm.threads.snapshot().iter().any(keeps_vm_alive)
                && vm.thread_ended.count() == endings
            {
                return;
            }
            self.thread()
                .while_blocked(State::VmWait, || vm.thread_ended.wait_past(endings));
        }
    }
}

fn run_peer(env: Env) {
    let peer = env.current_thread().expect("a started thread has a peer");
    // An exception stays pending, for `retire_peer`.
    let _ = peer.call("run", "()V", &[]);
}
