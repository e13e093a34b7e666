//! A fake VM that implements [`Host`]. It has a few classes, and threads that hold a few roots
//! each. It records what the heap tells it, and turns a fatal error into a panic.

use std::alloc::Layout;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::*;

/// The offsets of the reference fields of the test classes. A `Shape` records the references in an
/// object's first 256 bytes in a bit mask, and the others in a list. The last offset is large
/// enough to test that list.
pub const FIELDS: [usize; 3] = [8, 12, 264];
/// The offset of a reference object's referent.
pub const REFERENT: usize = 16;
/// The size of the instance fields of a mirror (a `java.lang.Class` object), with its header.
pub const MIRROR_SIZE: usize = 16;
/// How many roots each thread has.
pub const ROOTS: usize = 16;

/// The class word of each test class.
pub struct Classes {
    /// A class with the first two of `FIELDS`.
    pub pair: u32,
    /// A class with all three of `FIELDS`.
    pub wide: u32,
    /// A class like `pair` that has a finalizer.
    pub finalizable: u32,
    /// An array of bytes.
    pub bytes: u32,
    /// An array of references.
    pub array: u32,
    pub mirror: u32,
    /// The reference classes, indexed by `ReferenceKind`. Each also has the fields of a `pair`.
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
    /// How many times the watchdog has reported the heap worker.
    pub slow_worker: usize,
}

/// The fake VM's threads, and the state of their suspension.
#[derive(Default)]
struct ThreadList {
    threads: Vec<Arc<ThreadState>>,
    /// How many threads are not at a safepoint.
    running: usize,
    /// Whether a thread has asked all the others to stop.
    stopped: bool,
    /// Whether a thread has panicked, in which case the others must not wait for it.
    failed: bool,
}

/// The part of a thread that the collector visits.
#[derive(Default)]
struct ThreadState {
    mutator: Mutator,
    roots: [RootSlot; ROOTS],
}

type Hook = Arc<dyn Fn(&Thread) + Send + Sync>;

/// Code that a test runs when the heap calls the host.
#[derive(Clone, Default)]
pub struct Hooks {
    /// Runs just before threads are stopped.
    pub suspending: Option<Hook>,
    /// Runs just after threads are restarted.
    pub resuming: Option<Hook>,
    /// Runs in the first pause of each collection.
    pub collecting: Option<Hook>,
    /// Runs as the body of every finalizer.
    pub finalizing: Option<Hook>,
}

/// The state that all threads of the fake VM share.
pub struct Vm {
    pub heap: Heap,
    pub classes: Classes,
    pub weak_table: Mutex<Vec<RootSlot>>,
    pub hooks: Mutex<Hooks>,
    pub record: Mutex<Record>,
    recorded: Condvar,
    world: Mutex<ThreadList>,
    threads_changed: Condvar,
}

/// Returns the options of a small heap with every check of the verifier on.
pub fn checked() -> HeapOptions {
    HeapOptions {
        max_size: 16 << 20,
        verify_before: true,
        verify_after: true,
        verify_cards: true,
        ..unchecked()
    }
}

/// Returns the options of a 64 MB heap with the verifier off.
pub fn unchecked() -> HeapOptions {
    HeapOptions {
        max_size: 64 << 20,
        ..HeapOptions::default()
    }
}

/// Makes a VM that is still booting, and returns its first thread.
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
        finalizable: define(Shape::instance(16, &fields[..2], true)),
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
        threads_changed: Condvar::new(),
    })))
}

/// Makes a VM that has finished booting with an empty zygote space, and returns its first thread.
pub fn booted(options: HeapOptions) -> Thread {
    let thread = boot(options);
    thread.vm.heap.freeze(&thread);
    thread
}

/// A thread of the fake VM.
pub struct Thread {
    pub vm: &'static Vm,
    state: Arc<ThreadState>,
}

impl Thread {
    /// Adds the calling thread to `vm`.
    pub fn attach(vm: &'static Vm) -> Thread {
        let thread = Thread {
            vm,
            state: Arc::default(),
        };
        thread.run_again();
        vm.world.lock().threads.push(thread.state.clone());
        thread
    }

    fn stop_running(&self) {
        self.vm.world.lock().running -= 1;
        self.vm.threads_changed.notify_all();
    }

    /// Waits until no pause is in progress, and then counts this thread as running.
    fn run_again(&self) {
        let mut world = self.vm.world.lock();
        self.vm
            .threads_changed
            .wait_while(&mut world, |world| world.stopped && !world.failed);
        assert!(!world.failed, "another thread failed");
        world.running += 1;
    }

    /// Passes a safepoint: stops here if another thread has asked for a pause.
    pub fn poll(&self) {
        if self.vm.world.lock().stopped {
            self.vm_wait(FromHeap::TOKEN, &mut || {});
        }
    }

    /// Runs `wait` while this thread counts as suspended.
    pub fn blocked<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.stop_running();
        let result = wait();
        self.run_again();
        result
    }

    /// Waits until `done` returns true for the VM's [`Record`], which the daemons update.
    pub fn await_record(&self, done: impl Fn(&Record) -> bool) {
        let wait = || {
            self.vm.recorded.wait_while_for(
                &mut self.vm.record.lock(),
                |record| !done(record),
                TIMEOUT,
            )
        };
        assert!(!self.blocked(wait).timed_out());
    }

    /// Changes the record, and wakes the threads that wait for it.
    fn note(&self, change: impl FnOnce(&mut Record)) {
        change(&mut self.vm.record.lock());
        self.vm.recorded.notify_all();
    }

    /// Runs the hook that `select` picks, if the test has set it.
    fn hook(&self, select: fn(Hooks) -> Option<Hook>) {
        let hooks = self.vm.hooks.lock().clone();
        if let Some(hook) = select(hooks) {
            hook(self);
        }
    }

    pub fn root(&self, index: usize) -> &RootSlot {
        &self.state.roots[index]
    }

    /// Puts `object` in the root with this index, and returns it.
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

    /// Allocates a reference to `referent`. The heap must have room without collecting, because no
    /// root holds `referent` meanwhile.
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

    /// Runs a collection of exactly this scope, which the heap's public methods cannot ask for.
    pub fn collect(&self, reason: Reason, scope: Scope) -> Collection {
        let session = self.vm.heap.lock_gc(self).unwrap();
        session.collect(session.plan(reason, scope))
    }

    fn threads(&self) -> Vec<Arc<ThreadState>> {
        self.vm.world.lock().threads.clone()
    }
}

/// How long a test waits for a daemon. Only a broken heap takes this long.
const TIMEOUT: Duration = Duration::from_secs(60);

impl Drop for Thread {
    fn drop(&mut self) {
        self.vm.heap.detach(self);
        let mut world = self.vm.world.lock();
        world
            .threads
            .retain(|other| !Arc::ptr_eq(other, &self.state));
        world.failed |= std::thread::panicking();
        world.running = world.running.saturating_sub(1);
        self.vm.threads_changed.notify_all();
    }
}

unsafe impl Host for Thread {
    fn mutator(&self) -> &Mutator {
        &self.state.mutator
    }

    fn vm_wait(&self, _: FromHeap, wait: &mut dyn FnMut()) {
        self.blocked(wait);
    }

    fn suspend_all(&self) {
        self.hook(|hooks| hooks.suspending);
        self.stop_running();
        let mut world = self.vm.world.lock();
        self.vm
            .threads_changed
            .wait_while(&mut world, |world| world.stopped && !world.failed);
        assert!(!world.failed, "another thread failed");
        world.stopped = true;
        self.vm
            .threads_changed
            .wait_while(&mut world, |world| world.running > 0 && !world.failed);
        assert!(!world.failed, "another thread failed");
        world.running = 1;
    }

    fn resume_all(&self) {
        self.vm.world.lock().stopped = false;
        self.vm.threads_changed.notify_all();
        self.hook(|hooks| hooks.resuming);
    }

    fn visit_mutators(&self, _: FromHeap, visit: &mut dyn FnMut(&Mutator)) {
        for thread in self.threads() {
            visit(&thread.mutator);
        }
    }

    fn visit_roots(&self, _: FromHeap, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for (thread, state) in (1..).zip(self.threads()) {
            for slot in &state.roots {
                visit(slot, RootKind::Local { thread });
            }
        }
    }

    fn sweep_weak_tables(
        &self,
        _: FromHeap,
        survives: &mut dyn FnMut(&RootSlot) -> bool,
    ) -> MonitorCounts {
        self.vm.weak_table.lock().retain(survives);
        MonitorCounts::default()
    }

    fn start_daemon(&self, daemon: Daemon) -> bool {
        let vm = self.vm;
        std::thread::spawn(move || vm.heap.run_daemon(&Thread::attach(vm), daemon));
        true
    }

    fn enqueue(&self, _: FromHeap, reference: ObjRef) {
        self.note(|record| record.enqueued.push(reference));
    }

    fn finalize(&self, _: FromHeap, object: ObjRef) {
        self.note(|record| record.finalized.push(object));
        self.hook(|hooks| hooks.finalizing);
    }

    unsafe fn class_name(&self, class_word: u32) -> String {
        if class_word == self.vm.classes.array {
            "Array"
        } else {
            "Node"
        }
        .into()
    }

    unsafe fn field_name(&self, _object: ObjRef, offset: usize) -> String {
        format!("field{offset}")
    }

    fn thread_name(&self, thread: u32) -> String {
        format!("t{thread}")
    }

    fn report(&self, _: FromHeap, event: &Event<'_>) {
        self.note(|record| {
            record.log.extend(step_name(event).map(String::from));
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

    fn fatal_error(&self, error: &FatalError) -> ! {
        std::panic::panic_any(error.clone())
    }
}

/// Returns the word under which the tests record an event, if they record it.
fn step_name(event: &Event<'_>) -> Option<&'static str> {
    match event {
        Event::Collected(collection) => Some(collection.reason.name()),
        Event::Waited(_) => Some("Waited"),
        Event::RecursiveCollection => Some("Recursive"),
        Event::HugeAllocation { .. } => Some("Huge"),
        Event::Grew { .. } => Some("Grow"),
        Event::ClearingSoftReferences { .. } => Some("Forcing"),
        Event::OutOfMemory { .. } => Some("Out"),
        _ => None,
    }
}

/// Calls `run`, which must end in a fatal error of the heap, and returns that error.
pub fn fatal_error_of(run: impl FnOnce()) -> FatalError {
    *std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
        .unwrap_err()
        .downcast()
        .unwrap()
}

/// Runs `test` once for each seed, on a thread that is named after the seed.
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
