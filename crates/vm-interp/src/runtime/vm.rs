//! The VM's state, all of it.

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

/// Calls and backward branches from one poll and sample to the next. A poll costs about as much as ten of them, and a
/// thousand take a few microseconds, which is what a thread adds to a pause. A prime keeps in step with no short loop.
pub const TICK_PERIOD: u32 = 1009;

#[derive(Clone, Debug)]
pub struct VmOptions {
    pub heap: HeapOptions,
    /// Of each thread's Java stack, unless the thread asks for its own.
    pub stack_size: usize,
    pub log_gc: bool,
    /// Names each class in the log as it is loaded.
    pub log_classes: bool,
    /// Whether a method that fails to verify takes its class with it, or fails only when it is called.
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

/// A VM lives until its process ends, and so do its classes and their code.
pub struct Vm {
    pub heap: Heap,
    /// The options that the VM was made with. [`Vm::options`] has those in force.
    options: VmOptions,
    pub(crate) embedder: &'static dyn Embedder,
    pub(crate) exit_status: OnceLock<i32>,
    pub threads: ThreadList,
    pub natives: Natives,
    /// Where the threads that the VM itself starts belong. Boot sets it.
    pub(crate) system_thread_group: RootSlot,

    pub(crate) classes: Classes,
    pub(crate) monitors: MonitorTable,
    pub(crate) interned: InternTable,
    pub(crate) roots: Roots,
    pub(crate) watch: Watch,
    pub(crate) thread_ended: EventCount,
    /// `Reference.queue`, once a collection has cleared a reference.
    pub(crate) reference_queue: OnceLock<&'static Field>,
    pub(crate) extensions: Extensions,
    pub(crate) well_known: OnceLock<WellKnown>,
    pub(crate) handle_layout: OnceLock<HandleLayout>,
    pub(crate) engine: &'static dyn Engine,
    /// Notified whenever the initialiser of any class ends.
    pub(crate) initializer_ended: EventCount,
    /// The compiler, or null. Only the tiering layer knows its type.
    pub(crate) compiler: AtomicPtr<()>,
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

    #[inline]
    pub fn well_known(&self) -> &WellKnown {
        self.well_known
            .get()
            .expect("the core classes are loaded first")
    }

    /// Returns the options in force: those that the VM was made with, or those of a forked child.
    pub fn options(&self) -> &VmOptions {
        self.embedder.forked_options().unwrap_or(&self.options)
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.classes.boot_loader
    }

    pub(crate) fn metadata(&'static self) -> Metadata {
        Metadata::new(&self.heap, self)
    }

    pub(crate) fn class_space(&'static self) -> ClassSpace {
        ClassSpace {
            metadata: self.metadata(),
            classes: &self.classes,
        }
    }

    /// Every class so far, in the order of loading, with arrays and primitive types.
    pub fn loaded_classes(&self) -> Vec<ClassRef> {
        self.classes.snapshot()
    }

    /// What a thread's ticks count down from.
    pub(crate) fn tick_period(&self) -> i32 {
        self.tick_period.load(Ordering::Relaxed) as i32 - 1
    }
}

impl ArenaOwner for Vm {
    fn arena_exhausted(&self) -> ! {
        self.fatal("out of memory for classes and monitors")
    }
}
