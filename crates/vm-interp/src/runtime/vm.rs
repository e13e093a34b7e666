//! The [`Vm`] record, which holds the state that all threads share, and the options that configure
//! it.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use vm_heap::{Heap, HeapOptions, Memory, RootSlot};

use crate::meta::{ArenaOwner, ClassRef, ClassSpace, Classes, Field, Loader, Metadata};
use crate::runtime::{
    ClassSource, Embedder, Engine, Extensions, HandleLayout, InternTable, MonitorTable, Natives,
    Roots, ThreadList, Watch, WellKnown,
};
use crate::thread::EventCount;

/// The number of *ticks*, which are calls and backward branches, between two of the interpreter's
/// polls. At a *poll* the interpreter checks whether its thread has been asked to stop, and counts
/// one *sample* for the running method, from which the JIT learns which methods are hot.
///
/// A poll costs about as much as ten ticks, so this period makes it cheap. A thousand ticks take a
/// few microseconds, so a thread still stops promptly for a collection. The number is prime so that
/// the samples do not always fall on the same place in a short loop.
pub const TICK_PERIOD: u32 = 1009;

/// The settings of a VM.
#[derive(Clone, Debug)]
pub struct VmOptions {
    pub heap: HeapOptions,
    /// The size in bytes of each thread's Java stack, unless the thread asks for another size.
    pub stack_size: usize,
    /// Whether to log each collection.
    pub log_gc: bool,
    /// Whether to log each class as it is loaded.
    pub log_classes: bool,
    /// If true, a method that fails verification makes its whole class unusable. If false, only a
    /// call of that method fails.
    pub verify_whole_classes: bool,
}

impl Default for VmOptions {
    fn default() -> VmOptions {
        VmOptions {
            heap: HeapOptions::default(),
            stack_size: 1 << 20,
            log_gc: false,
            log_classes: false,
            verify_whole_classes: true,
        }
    }
}

/// One virtual machine. It lives until its process ends, and so do its classes and their code.
pub struct Vm {
    pub heap: Heap,
    /// The options that the VM was made with. [`Vm::options`] returns those that are in force.
    options: VmOptions,
    pub(crate) embedder: &'static dyn Embedder,
    /// The status of the first request to exit.
    pub(crate) exit_status: OnceLock<i32>,
    pub threads: ThreadList,
    pub natives: Natives,
    /// The `ThreadGroup` of the threads that the VM itself starts. It is set while the class
    /// library starts up.
    pub(crate) system_thread_group: RootSlot,

    pub(crate) classes: Classes,
    pub(crate) monitors: MonitorTable,
    pub(crate) interned: InternTable,
    pub(crate) roots: Roots,
    /// The diagnostic tool that receives the VM's events, and the kinds of event that are turned
    /// on.
    pub(crate) watch: Watch,
    /// Notified whenever a Java thread ends or may have become a daemon.
    pub(crate) thread_ended: EventCount,
    /// The field `Reference.queue`, looked up when a collection first clears a reference.
    pub(crate) reference_queue: OnceLock<&'static Field>,
    pub(crate) extensions: Extensions,
    pub(crate) well_known: OnceLock<WellKnown>,
    pub(crate) handle_layout: OnceLock<HandleLayout>,
    pub(crate) engine: &'static dyn Engine,
    /// Notified whenever the initialiser of any class ends.
    pub(crate) initializer_ended: EventCount,
    /// The JIT compiler, or null if there is none. Only the `tiering` module knows its type.
    pub(crate) compiler: AtomicPtr<()>,
    /// The number of ticks between two polls. It is [`TICK_PERIOD`] unless the compiler has
    /// shortened it.
    pub(crate) tick_period: AtomicU32,
}

impl Vm {
    /// Makes a VM whose methods `engine` runs.
    pub(crate) fn with_engine(
        options: VmOptions,
        library: &'static dyn ClassSource,
        embedder: &'static dyn Embedder,
        engine: &'static dyn Engine,
    ) -> io::Result<&'static Vm> {
        let classes = Classes::new(engine.first_entry());
        classes.boot_loader.search_library(library);

        Ok(Box::leak(Box::new(Vm {
            heap: Heap::new(options.heap)?,
            options,
            embedder,
            exit_status: OnceLock::new(),
            threads: ThreadList::new(),
            natives: Natives::default(),
            system_thread_group: RootSlot::default(),

            classes,
            monitors: MonitorTable::default(),
            interned: InternTable::default(),
            roots: Roots::default(),
            watch: Watch::default(),
            thread_ended: EventCount::default(),
            reference_queue: OnceLock::new(),
            extensions: Extensions::default(),
            well_known: OnceLock::new(),
            handle_layout: OnceLock::new(),
            engine,
            initializer_ended: EventCount::default(),
            compiler: AtomicPtr::default(),
            tick_period: AtomicU32::new(TICK_PERIOD),
        })))
    }

    #[inline(always)]
    pub fn memory(&self) -> Memory {
        self.heap.memory()
    }

    /// Returns the core classes and fields. It panics before `Env::load_core` has run.
    #[inline]
    pub fn well_known(&self) -> &WellKnown {
        self.well_known
            .get()
            .expect("the core classes are loaded first")
    }

    /// Returns the options in force: those that the VM was made with or, in a child process of the
    /// fork server, the child's own.
    pub fn options(&self) -> &VmOptions {
        self.embedder.forked_options().unwrap_or(&self.options)
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.classes.boot_loader
    }

    /// Returns the allocator for records that live as long as the VM.
    pub(crate) fn metadata(&'static self) -> Metadata {
        Metadata::new(&self.heap, self)
    }

    /// Returns what is needed to make a class: the allocator and the table of classes.
    pub(crate) fn class_space(&'static self) -> ClassSpace {
        ClassSpace {
            metadata: self.metadata(),
            classes: &self.classes,
        }
    }

    /// Returns every class loaded so far, in the order of loading, including array classes and
    /// primitive types.
    pub fn loaded_classes(&self) -> Vec<ClassRef> {
        self.classes.snapshot()
    }

    /// Returns the value from which a thread counts its ticks down. The thread polls when its count
    /// falls below zero, so this is one less than the period.
    pub(crate) fn tick_period(&self) -> i32 {
        self.tick_period.load(Ordering::Relaxed) as i32 - 1
    }
}

impl ArenaOwner for Vm {
    fn arena_exhausted(&self) -> ! {
        self.fatal("out of memory for classes and monitors")
    }
}
