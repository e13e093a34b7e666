//! A VM with a few classes, threads that hold a few roots each, and nothing else.

use std::alloc::Layout;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::*;

/// The reference fields of a node. The last is beyond the reach of a shape's bit mask.
pub const FIELDS: [usize; 3] = [8, 12, 264];
pub const REFERENT: usize = 16;
pub const MIRROR_SIZE: usize = 16;
pub const ROOTS: usize = 16;

/// Class words.
pub struct Classes {
    /// Has the first two of `FIELDS`, as have the finalizable class and the references.
    pub pair: u32,
    pub wide: u32,
    pub mortal: u32,
    pub bytes: u32,
    pub array: u32,
    pub mirror: u32,
    /// By `ReferenceKind`.
    pub references: [u32; 3],
}

/// What the heap has told the VM, or asked of it.
#[derive(Default)]
pub struct Record {
    pub log: Vec<String>,
    pub collections: Vec<Collection>,
    pub enqueued: Vec<ObjRef>,
    pub finalized: Vec<ObjRef>,
    pub deleted_bytes: usize,
    pub trimmed_bytes: usize,
    pub slow_worker: usize,
}

#[derive(Default)]
struct World {
    threads: Vec<Arc<Private>>,
    running: usize,
    stopped: bool,
    /// A thread has panicked, so the others must not wait for it.
    failed: bool,
}

#[derive(Default)]
struct Private {
    mutator: Mutator,
    roots: [RootSlot; ROOTS],
}

type Hook = Arc<dyn Fn(&Thread) + Send + Sync>;

/// What a test wants done at some of the heap's calls.
#[derive(Clone, Default)]
pub struct Hooks {
    pub suspending: Option<Hook>,
    pub resuming: Option<Hook>,
    pub collecting: Option<Hook>,
    pub finalizing: Option<Hook>,
}

pub struct Vm {
    pub heap: Heap,
    pub classes: Classes,
    pub weak_table: Mutex<Vec<RootSlot>>,
    pub hooks: Mutex<Hooks>,
    pub record: Mutex<Record>,
    recorded: Condvar,
    world: Mutex<World>,
    world_changed: Condvar,
}

/// A small heap with every check on.
pub fn checked() -> HeapOptions {
    HeapOptions {
        max_size: 16 << 20,
        verify_before: true,
        verify_after: true,
        verify_cards: true,
        ..unchecked()
    }
}

pub fn unchecked() -> HeapOptions {
    HeapOptions {
        max_size: 64 << 20,
        ..HeapOptions::default()
    }
}

/// The first thread of a new VM that is still booting.
pub fn boot(options: HeapOptions) -> Thread {
    let heap = Heap::new(options).unwrap();
    let define = |shape: Shape| {
        let record = heap.allocate_metadata(Layout::new::<Shape>()).unwrap();
        unsafe { record.cast().write(shape) };
        heap.memory().metadata_word(record.as_ptr())
    };
    let fields = FIELDS.map(|offset| offset as u32);
    let classes = Classes {
        pair: define(Shape::instance(16, &fields[..2], false)),
        wide: define(Shape::instance(272, &fields, false)),
        mortal: define(Shape::instance(16, &fields[..2], true)),
        bytes: define(Shape::primitive_array(0)),
        array: define(Shape::reference_array()),
        mirror: define(Shape::mirror(MIRROR_SIZE as u32, &fields[..2])),
        references: [
            ReferenceKind::Soft,
            ReferenceKind::Weak,
            ReferenceKind::Phantom,
        ]
        .map(|kind| {
            define(Shape::reference(
                kind,
                24,
                &fields[..2],
                REFERENT as u32,
                false,
            ))
        }),
    };
    Thread::attach(Box::leak(Box::new(Vm {
        heap,
        classes,
        weak_table: Mutex::default(),
        hooks: Mutex::default(),
        record: Mutex::default(),
        recorded: Condvar::new(),
        world: Mutex::default(),
        world_changed: Condvar::new(),
    })))
}

/// The same, with an empty zygote space.
pub fn booted(options: HeapOptions) -> Thread {
    let thread = boot(options);
    thread.vm.heap.freeze(&thread);
    thread
}

pub struct Thread {
    pub vm: &'static Vm,
    private: Arc<Private>,
}

impl Thread {
    pub fn attach(vm: &'static Vm) -> Thread {
        let thread = Thread {
            vm,
            private: Arc::default(),
        };
        thread.run_again();
        vm.world.lock().threads.push(thread.private.clone());
        thread
    }

    fn stop_running(&self) {
        self.vm.world.lock().running -= 1;
        self.vm.world_changed.notify_all();
    }

    fn run_again(&self) {
        let mut world = self.vm.world.lock();
        self.vm
            .world_changed
            .wait_while(&mut world, |world| world.stopped && !world.failed);
        assert!(!world.failed, "another thread failed");
        world.running += 1;
    }

    pub fn poll(&self) {
        if self.vm.world.lock().stopped {
            self.vm_wait(&mut || {});
        }
    }

    pub fn blocked<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.stop_running();
        let result = wait();
        self.run_again();
        result
    }

    /// Waits for something that a daemon does.
    pub fn await_record(&self, done: impl Fn(&Record) -> bool) {
        let wait = || {
            self.vm.recorded.wait_while_for(
                &mut self.vm.record.lock(),
                |record| !done(record),
                PATIENCE,
            )
        };
        assert!(!self.blocked(wait).timed_out());
    }

    fn note(&self, change: impl FnOnce(&mut Record)) {
        change(&mut self.vm.record.lock());
        self.vm.recorded.notify_all();
    }

    fn hook(&self, select: fn(Hooks) -> Option<Hook>) {
        let hooks = self.vm.hooks.lock().clone();
        select(hooks).inspect(|hook| hook(self));
    }

    pub fn root(&self, index: usize) -> &RootSlot {
        &self.private.roots[index]
    }

    /// Puts `object` in a root.
    pub fn keep(&self, index: usize, object: ObjRef) -> ObjRef {
        self.root(index).set(Some(object));
        object
    }

    pub fn instance(&self, class: u32) -> ObjRef {
        unsafe { self.vm.heap.allocate_instance(self, class) }.unwrap()
    }

    pub fn pair(&self) -> ObjRef {
        self.instance(self.vm.classes.pair)
    }

    pub fn array(&self, length: usize) -> ObjRef {
        unsafe {
            self.vm
                .heap
                .allocate_array(self, self.vm.classes.array, length as u32)
        }
        .unwrap()
    }

    pub fn bytes(&self, length: usize) -> Result<ObjRef, AllocError> {
        unsafe {
            self.vm
                .heap
                .allocate_array(self, self.vm.classes.bytes, length as u32)
        }
    }

    /// The heap must have room, for nothing keeps `referent` meanwhile.
    pub fn reference(&self, kind: ReferenceKind, referent: ObjRef) -> ObjRef {
        let reference = self.instance(self.vm.classes.references[kind as usize]);
        self.store(reference, REFERENT, Some(referent));
        reference
    }

    pub fn load(&self, object: ObjRef, offset: usize) -> Option<ObjRef> {
        unsafe { self.vm.heap.memory().load_ref(object, offset) }
    }

    pub fn store(&self, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        unsafe { self.vm.heap.memory().store_ref_at(object, offset, value) }
    }

    pub fn is_live(&self, object: ObjRef) -> bool {
        self.vm.heap.is_valid(object.bits())
    }

    pub fn collect(&self, reason: Reason, scope: Scope) -> Collection {
        let heap = &self.vm.heap;
        heap.run_collection(
            self,
            &heap.take_turn(self).unwrap(),
            heap.plan(reason, scope),
            || {},
        )
    }

    fn threads(&self) -> Vec<Arc<Private>> {
        self.vm.world.lock().threads.clone()
    }
}

/// Only a broken heap makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(60);

impl Drop for Thread {
    fn drop(&mut self) {
        self.vm.heap.detach(self);
        let mut world = self.vm.world.lock();
        world
            .threads
            .retain(|other| !Arc::ptr_eq(other, &self.private));
        world.failed |= std::thread::panicking();
        world.running = world.running.saturating_sub(1);
        self.vm.world_changed.notify_all();
    }
}

unsafe impl Host for Thread {
    fn mutator(&self) -> &Mutator {
        &self.private.mutator
    }

    fn vm_wait(&self, wait: &mut dyn FnMut()) {
        self.blocked(wait);
    }

    fn suspend_all(&self) {
        self.hook(|hooks| hooks.suspending);
        self.stop_running();
        let mut world = self.vm.world.lock();
        self.vm
            .world_changed
            .wait_while(&mut world, |world| world.stopped && !world.failed);
        assert!(!world.failed, "another thread failed");
        world.stopped = true;
        self.vm
            .world_changed
            .wait_while(&mut world, |world| world.running > 0 && !world.failed);
        assert!(!world.failed, "another thread failed");
        world.running = 1;
    }

    fn resume_all(&self) {
        self.vm.world.lock().stopped = false;
        self.vm.world_changed.notify_all();
        self.hook(|hooks| hooks.resuming);
    }

    fn visit_mutators(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.threads()
            .iter()
            .for_each(|thread| visit(&thread.mutator));
    }

    fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for (thread, private) in (1..).zip(self.threads()) {
            private
                .roots
                .iter()
                .for_each(|slot| visit(slot, RootKind::Local { thread }));
        }
    }

    fn sweep_weak_tables(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) -> MonitorCounts {
        self.vm.weak_table.lock().retain(survives);
        MonitorCounts::default()
    }

    fn start_daemon(&self, daemon: Daemon) -> bool {
        let vm = self.vm;
        std::thread::spawn(move || vm.heap.run_daemon(&Thread::attach(vm), daemon));
        true
    }

    fn enqueue(&self, reference: ObjRef) {
        self.note(|record| record.enqueued.push(reference));
    }

    fn finalize(&self, object: ObjRef) {
        self.note(|record| record.finalized.push(object));
        self.hook(|hooks| hooks.finalizing);
    }

    fn class_name(&self, class_word: u32) -> String {
        if class_word == self.vm.classes.array {
            "Array"
        } else {
            "Node"
        }
        .into()
    }

    fn field_name(&self, _object: ObjRef, offset: usize) -> String {
        format!("field{offset}")
    }

    fn thread_name(&self, thread: u32) -> String {
        format!("t{thread}")
    }

    fn report(&self, event: &Event<'_>) {
        self.note(|record| {
            record.log.extend(event.log_line());
            match *event {
                Event::Collected(collection) => record.collections.push(collection.clone()),
                Event::ObjectDeleted { size, .. } => record.deleted_bytes += size,
                Event::Trimmed { released_bytes } => record.trimmed_bytes += released_bytes,
                Event::SlowWorker { .. } => record.slow_worker += 1,
                _ => {}
            }
        });
        if matches!(event, Event::CollectionEntered) {
            self.hook(|hooks| hooks.collecting);
        }
    }

    fn abort(&self, report: &str) -> ! {
        panic!("{report}")
    }
}

/// The report with which `run` aborts.
pub fn abort_report(run: impl FnOnce()) -> String {
    *std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
        .unwrap_err()
        .downcast()
        .unwrap()
}

pub fn for_each_seed(seeds: std::ops::Range<u64>, test: fn(u64)) {
    for seed in seeds {
        std::thread::Builder::new()
            .name(format!("seed {seed}"))
            .spawn(move || test(seed))
            .unwrap()
            .join()
            .unwrap();
    }
}
