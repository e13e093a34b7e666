//! The VM as the collector sees it.

mod log;
mod roots;

use vm_heap::{
    Daemon, Event, FatalError, Host, MonitorCounts, Mutator, ObjRef, RootKind, RootSlot,
};

use crate::meta::{ClassId, ClassRef};
use crate::runtime::{CurrentThread, Env, Obj};
use crate::thread::State;

pub(crate) use self::roots::Roots;
pub use self::roots::{Root, RootTable};

impl CurrentThread {
    fn with_env<R>(&self, body: impl FnOnce(Env) -> R) -> R {
        // SAFETY: the heap calls its host on the host's own thread, which is runnable and at a safepoint.
        unsafe { Env::enter(self, body) }
    }

    fn with_object<R>(&self, object: ObjRef, body: impl FnOnce(Obj) -> R) -> R {
        // SAFETY: the heap names only live objects, with no safepoint since it read them.
        self.with_env(|env| body(unsafe { env.local(object) }))
    }

    /// Calls a method without parameters, and drops what it throws.
    fn call_quietly(&self, object: ObjRef, method: &str) {
        self.with_object(object, |object| {
            if object.call(method, "()V", &[]).is_err() {
                object.env().take_exception();
            }
        });
    }
}

// SAFETY: `suspend_all` stops every thread on the list, and every reference outside the heap is in a thread's frames or
// handles, in the VM's tables, or in a registered `RootTable`.
unsafe impl Host for CurrentThread {
    fn mutator(&self) -> &Mutator {
        &self.mutator
    }

    fn vm_wait(&self, wait: &mut dyn FnMut()) {
        self.while_blocked(State::VmWait, wait);
    }

    fn suspend_all(&self) {
        CurrentThread::suspend_all(self);
    }

    fn resume_all(&self) {
        CurrentThread::resume_all(self);
    }

    fn visit_mutators(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.vm
            .threads
            .snapshot()
            .iter()
            .for_each(|thread| visit(&thread.mutator));
    }

    fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        // SAFETY: the heap visits roots only while threads are suspended.
        unsafe { self.vm.visit_roots(visit) }
    }

    fn sweep_weak_tables(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) -> MonitorCounts {
        self.vm.sweep_weak_tables(survives)
    }

    fn start_daemon(&self, daemon: Daemon) -> bool {
        let name = match daemon {
            Daemon::Collector => "GC",
            Daemon::HeapWorker => "HeapWorker",
        };
        let run = move |env: Env| {
            // Without memory for a peer the worker still runs finalizers, which is how memory comes back.
            if daemon == Daemon::HeapWorker && env.create_peer(name, None, true).is_err() {
                env.take_exception();
            }
            env.vm().heap.run_daemon(env.thread(), daemon);
        };
        self.vm.spawn(name, run).is_ok()
    }

    /// Most references have no queue, and a program that has only such never needs the heap worker.
    fn wants_enqueue(&self, reference: ObjRef) -> bool {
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
            queue.is_none_or(|queue| {
                !queue
                    .class()
                    .is_boot_class("java/lang/ref/ReferenceQueue$Null")
            })
        })
    }

    fn enqueue(&self, reference: ObjRef) {
        self.call_quietly(reference, "enqueueCleared");
    }

    fn finalize(&self, object: ObjRef) {
        self.call_quietly(object, "finalize");
    }

    fn class_name(&self, class_id: u32) -> String {
        // SAFETY: the heap took the id from an object's header.
        unsafe { ClassRef::from_id(self.vm.memory(), ClassId::from_bits(class_id)) }.to_string()
    }

    fn field_name(&self, object: ObjRef, offset: usize) -> String {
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

    fn report(&self, event: &Event<'_>) {
        self.with_env(|env| {
            log::print(env, event);
            self.vm.notify(|sink| sink.heap_event(env, event));
        });
    }
}
