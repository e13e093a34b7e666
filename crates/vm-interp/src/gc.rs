//! The VM as the collector sees it: the one walk of the roots, and the heap's threads.

use std::ops::ControlFlow;

use parking_lot::Mutex;
use vm_heap::{Daemon, Event, Host, MonitorCounts, Mutator, ObjRef, RootKind, RootSlot};

use crate::{Class, Env, Obj, State, Thread, Vm};

/// References that another crate keeps outside the heap. Both methods run with threads suspended.
pub trait RootTable: Sync {
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind));

    /// Shows `survives` each weak entry, and drops those that it rejects.
    fn sweep(&self, _survives: &mut dyn FnMut(&RootSlot) -> bool) {}
}

#[derive(Default)]
pub(crate) struct Roots {
    pub out_of_memory: RootSlot,
    pub out_of_memory_message: RootSlot,
    pub stack_overflow: RootSlot,
    permanent: Mutex<Vec<&'static RootSlot>>,
    tables: Mutex<Vec<&'static dyn RootTable>>,
}

impl Vm {
    /// A slot that is a root from now on.
    pub fn permanent_root(&'static self, object: Option<Obj>) -> &'static RootSlot {
        let slot = self.metadata().store(RootSlot::new(object.map(Obj::raw)));
        self.roots.permanent.lock().push(slot);
        slot
    }

    pub fn add_root_table(&self, table: &'static dyn RootTable) {
        self.roots.tables.lock().push(table);
    }

    fn visit_global_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        let Roots { out_of_memory, out_of_memory_message, stack_overflow, permanent, tables } = &self.roots;
        let fixed = [out_of_memory, out_of_memory_message, stack_overflow, &self.system_thread_group];
        fixed.into_iter().chain(permanent.lock().iter().copied()).for_each(|slot| visit(slot, RootKind::VmInternal));
        self.classes.visit_mirrors(|slot| visit(slot, RootKind::Class));
        self.interned.visit_literals(|slot| visit(slot, RootKind::InternedString));
        tables.lock().iter().for_each(|table| table.visit(visit));
    }
}

impl Thread {
    /// # Safety
    /// This must be the calling thread, or else suspended.
    unsafe fn visit_own_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        let thread = u32::from(self.id);
        visit(&self.peer, RootKind::ThreadObject { thread });
        visit(&self.exception, RootKind::Local { thread });
        visit(&self.awaited, RootKind::Monitor { thread });
        let mut depth = 0;
        // SAFETY: by the contract.
        unsafe {
            self.scope.get().visit_handles(|slot| visit(slot, RootKind::Local { thread }));
            self.walk_frames(|frame| {
                frame.visit_roots(&mut |slot| visit(slot, RootKind::Frame { thread, depth }));
                depth += 1;
                ControlFlow::<()>::Continue(())
            });
        }
    }

    /// Runs `body` with a handle for an object that the heap keeps alive meanwhile, and drops what it throws.
    fn with_object(&self, object: ObjRef, body: impl FnOnce(Obj)) {
        // SAFETY: the heap calls its host on the host's own thread, about an object that is a root.
        unsafe {
            Env::enter(self, |env| {
                body(env.local(object));
                env.take_exception();
            })
        }
    }
}

// SAFETY: `suspend_all` stops every thread on the list, and every reference outside the heap is in a thread's frames or
// handles, in the VM's tables, or in a registered `RootTable`.
unsafe impl Host for Thread {
    fn mutator(&self) -> &Mutator {
        &self.mutator
    }

    fn vm_wait(&self, wait: &mut dyn FnMut()) {
        self.blocked(State::VmWait, wait);
    }

    fn suspend_all(&self) {
        self.vm.threads.suspend_all(self);
    }

    fn resume_all(&self) {
        self.vm.threads.resume_all();
    }

    fn visit_mutators(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.vm.threads.snapshot().iter().for_each(|thread| visit(&thread.mutator));
    }

    fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for thread in self.vm.threads.snapshot() {
            // SAFETY: the heap visits roots only while threads are suspended.
            unsafe { thread.visit_own_roots(visit) };
        }
        self.vm.visit_global_roots(visit);
    }

    fn sweep_weak_tables(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) -> MonitorCounts {
        self.vm.interned.sweep(survives);
        self.vm.roots.tables.lock().iter().for_each(|table| table.sweep(survives));
        self.vm.monitors.sweep(survives)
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

    fn enqueue(&self, reference: ObjRef) {
        self.with_object(reference, |reference| drop(reference.call("enqueueCleared", "()V", &[])));
    }

    fn finalize(&self, object: ObjRef) {
        self.with_object(object, |object| drop(object.call("finalize", "()V", &[])));
    }

    fn class_name(&self, class_word: u32) -> String {
        // SAFETY: the heap took the word from an object's header.
        unsafe { Class::from_word(self.vm.memory(), class_word) }.to_string()
    }

    fn field_name(&self, object: ObjRef, offset: usize) -> String {
        let mut name = format!("<{offset}>");
        self.with_object(object, |object| {
            let statics = object.as_class().map_or(&[][..], Class::static_fields);
            let mut fields = object.class().ancestry().flat_map(Class::instance_fields).chain(statics);
            if let Some(field) = fields.find(|field| field.offset() == offset) {
                name = field.name().to_string();
            }
        });
        name
    }

    fn thread_name(&self, thread: u32) -> String {
        let mut name = format!("tid={thread}");
        if let Some(peer) = self.vm.threads.get(thread as _).and_then(|thread| thread.peer()) {
            self.with_object(peer, |peer| name = peer.get("name").object().map(Obj::text).unwrap_or_default());
        }
        name
    }

    fn report(&self, event: &Event<'_>) {
        if let Some(line) = event.log_line().filter(|_| self.vm.options.log_gc) {
            eprintln!("{line}");
        }
    }
}
