//! The VM's state, all of it.

use std::io;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use vm_heap::{Heap, HeapOptions, Memory, RootSlot};

use crate::class::Classes;
use crate::compiler::{Compiler, TICK_PERIOD};
use crate::event_count::EventCount;
use crate::events::Watch;
use crate::extensions::Extensions;
use crate::gc::Roots;
use crate::intern::InternTable;
use crate::known::{HandleLayout, Known};
use crate::metadata::Metadata;
use crate::monitor::MonitorTable;
use crate::{Class, ClassSource, Field, Loader, Natives, ThreadList};

#[derive(Clone, Debug)]
pub struct VmOptions {
    pub heap: HeapOptions,
    /// Of each thread's Java stack, unless the thread asks for its own.
    pub stack_size: usize,
    pub log_gc: bool,
    /// Names each class on stderr as it is loaded.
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

/// The options in force: those that the VM was made with, until a forked child brings its own.
pub struct CurrentOptions {
    first: VmOptions,
    forked: OnceLock<VmOptions>,
}

impl CurrentOptions {
    pub(crate) fn replace(&self, options: VmOptions) {
        assert!(
            self.forked.set(options).is_ok(),
            "a forked child forks no more"
        );
    }
}

impl Deref for CurrentOptions {
    type Target = VmOptions;

    fn deref(&self) -> &VmOptions {
        self.forked.get().unwrap_or(&self.first)
    }
}

type Advice = fn(&'static Class, &str) -> Option<String>;

/// A VM lives until its process ends, and so do its classes and their code.
pub struct Vm {
    pub heap: Heap,
    pub options: CurrentOptions,
    pub threads: ThreadList,
    pub natives: Natives,
    /// Where the threads that the VM itself starts belong. Boot sets it.
    pub system_thread_group: RootSlot,
    /// Lets the embedder explain why a class lacks a member, which is given as `name(I)V` or `name:I`.
    pub missing_member_advice: OnceLock<Advice>,
    pub(crate) classes: Classes,
    pub(crate) monitors: MonitorTable,
    pub(crate) interned: InternTable,
    pub(crate) roots: Roots,
    pub(crate) watch: Watch,
    pub(crate) thread_ended: EventCount,
    /// `Reference.queue`, once a collection has cleared a reference.
    pub(crate) reference_queue: OnceLock<&'static Field>,
    pub(crate) extensions: Extensions,
    pub(crate) known: OnceLock<Known>,
    pub(crate) handle_layout: OnceLock<HandleLayout>,
    pub(crate) compiler: OnceLock<&'static dyn Compiler>,
    pub(crate) tick_period: AtomicU32,
}

impl Vm {
    /// A VM with no thread and no class. Next come [`Vm::attach`] and [`Env::load_core`](crate::Env::load_core).
    pub fn new(options: VmOptions, library: &'static dyn ClassSource) -> io::Result<&'static Vm> {
        Ok(Box::leak(Box::new(Vm {
            heap: Heap::new(options.heap)?,
            options: CurrentOptions {
                first: options,
                forked: OnceLock::new(),
            },
            threads: ThreadList::new(),
            natives: Natives::default(),
            system_thread_group: RootSlot::default(),
            missing_member_advice: OnceLock::new(),
            classes: Classes::new(library),
            monitors: MonitorTable::default(),
            interned: InternTable::default(),
            roots: Roots::default(),
            watch: Watch::default(),
            thread_ended: EventCount::default(),
            reference_queue: OnceLock::new(),
            extensions: Extensions::default(),
            known: OnceLock::new(),
            handle_layout: OnceLock::new(),
            compiler: OnceLock::new(),
            tick_period: AtomicU32::new(TICK_PERIOD),
        })))
    }

    #[inline(always)]
    pub fn memory(&self) -> Memory {
        self.heap.memory()
    }

    #[inline]
    pub fn known(&self) -> &Known {
        self.known.get().expect("the core classes are loaded first")
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.classes.boot_loader
    }

    pub(crate) fn metadata(&'static self) -> Metadata {
        Metadata::new(&self.heap)
    }

    /// What a thread's ticks count down from.
    pub(crate) fn tick_period(&self) -> i32 {
        self.tick_period.load(Ordering::Relaxed) as i32 - 1
    }
}
