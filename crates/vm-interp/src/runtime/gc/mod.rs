//! The VM's implementation of [`Host`], the trait through which the heap calls back into the VM.
//!
//! The heap knows nothing of threads, frames or classes. Each heap operation that may start a
//! collection is given the calling thread as its `Host`. The heap asks that host to suspend the
//! other threads, to list the roots, and to run finalizers.

mod log;
mod roots;

use vm_heap::{
    Daemon, Event, FatalError, FromHeap, Host, MonitorCounts, Mutator, ObjRef, RootKind, RootSlot,
};

use crate::meta::{ClassId, ClassRef};
use crate::runtime::{CurrentThread, Env, Obj};
use crate::thread::State;

pub(crate) use self::roots::Roots;
pub use self::roots::{Root, RootTable};

impl CurrentThread {
    /// Runs `body` in a new handle scope, on behalf of the heap.
    fn with_env<R>(&self, body: impl FnOnce(Env) -> R) -> R {
        // SAFETY: a `CurrentThread` is the calling thread, and the heap calls its host only while
        // that thread is runnable and at a safepoint.
        unsafe { Env::enter(self, body) }
    }

    /// Runs `body` with a handle for an object that the heap has passed to its host.
    fn with_object<R>(&self, object: ObjRef, body: impl FnOnce(Obj) -> R) -> R {
        // SAFETY: the object comes from the heap, which passes only live objects, or from a caller
        // of `field_name`, which has promised that the object is live.
        self.with_env(|env| body(unsafe { env.local(object) }))
    }

    /// Calls a `void` method that has no parameters, and discards any exception.
    fn call_quietly(&self, object: ObjRef, method: &str) {
        self.with_object(object, |object| {
            if object.call(method, "()V", &[]).is_err() {
                object.env().take_exception();
            }
        });
    }
}

// SAFETY: `suspend_all` stops every other thread in the VM's thread list, and every reference
// outside the heap is in a thread's frames or handles, in the VM's tables, or in a registered
// `RootTable`.
unsafe impl Host for CurrentThread {
    fn mutator(&self) -> &Mutator {
        &self.mutator
    }

    fn vm_wait(&self, _: FromHeap, wait: &mut dyn FnMut()) {
        self.while_blocked(State::VmWait, wait);
    }

    fn suspend_all(&self) {
        CurrentThread::suspend_all(self);
    }

    fn resume_all(&self) {
        CurrentThread::resume_all(self);
    }

    fn visit_mutators(&self, _: FromHeap, visit: &mut dyn FnMut(&Mutator)) {
        for thread in self.vm.threads.snapshot() {
            visit(&thread.mutator);
        }
    }

    fn visit_roots(&self, _: FromHeap, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        // SAFETY: the caller is the heap, which visits roots only while threads are suspended.
        unsafe { self.vm.visit_roots(visit) }
    }

    fn sweep_weak_tables(
        &self,
        _: FromHeap,
        survives: &mut dyn FnMut(&RootSlot) -> bool,
    ) -> MonitorCounts {
        self.vm.sweep_weak_tables(survives)
    }

    fn start_daemon(&self, daemon: Daemon) -> bool {
        let name = match daemon {
            Daemon::Collector => "GC",
            Daemon::HeapWorker => "HeapWorker",
        };
        let run = move |env: Env| {
            // The heap worker is the thread that runs finalizers. If there is no memory for its
            // `java.lang.Thread`, it runs without one, because running finalizers may be the only
            // way to free memory.
            if daemon == Daemon::HeapWorker && env.create_peer(name, None, true).is_err() {
                env.take_exception();
            }
            env.vm().heap.run_daemon(env.thread(), daemon);
        };
        self.vm.spawn(name, run).is_ok()
    }

    /// Returns whether this `java.lang.ref.Reference` was registered with a `ReferenceQueue`. Most
    /// references are not, and a program that registers none never needs the heap worker's thread.
    fn wants_enqueue(&self, _: FromHeap, reference: ObjRef) -> bool {
        self.with_object(reference, |reference| {
            let field = self.vm.reference_queue.get_or_init(|| {
                let base = reference
                    .class()
                    .ancestry()
                    .find(|class| class.is_boot_class("java/lang/ref/Reference"));
                base.expect("only its subclasses have referents")
                    .field("queue")
            });
            let queue = reference.get_field(field).object();
            // The class library marks a reference that has no queue with a `ReferenceQueue.Null`.
            queue.is_none_or(|queue| {
                !queue
                    .class()
                    .is_boot_class("java/lang/ref/ReferenceQueue$Null")
            })
        })
    }

    fn enqueue(&self, _: FromHeap, reference: ObjRef) {
        self.call_quietly(reference, "enqueueCleared");
    }

    fn finalize(&self, _: FromHeap, object: ObjRef) {
        self.call_quietly(object, "finalize");
    }

    unsafe fn class_name(&self, class_id: u32) -> String {
        // SAFETY: the caller has promised that the id came from an object's header.
        unsafe { ClassRef::from_id(self.vm.memory(), ClassId::from_bits(class_id)) }.to_string()
    }

    unsafe fn field_name(&self, object: ObjRef, offset: usize) -> String {
        self.with_object(object, |object| {
            let statics = object.as_class().map_or(&[][..], ClassRef::static_fields);
            let mut fields = object
                .class()
                .ancestry()
                .flat_map(ClassRef::instance_fields)
                .chain(statics);
            let field = fields.find(|field| field.offset() == offset);
            field.map_or_else(|| format!("<{offset}>"), |field| field.name().to_string())
        })
    }

    fn thread_name(&self, thread: u32) -> String {
        let name = self
            .vm
            .threads
            .get(thread as _)
            .map(|thread| self.with_env(|env| env.name_of(&thread)));
        name.unwrap_or_else(|| format!("tid={thread}"))
    }

    fn fatal_error(&self, error: &FatalError) -> ! {
        self.vm.embedder.fatal(error.report().trim_end())
    }

    fn report(&self, _: FromHeap, event: &Event<'_>) {
        self.with_env(|env| {
            log::print(env, event);
            // SAFETY: the `FromHeap` shows that the heap is reporting this event now.
            self.vm
                .notify(|sink| unsafe { sink.heap_event(env, event) });
        });
    }
}
