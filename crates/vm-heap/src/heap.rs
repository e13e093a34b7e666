//! The heap. It does not collect yet.
#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

use std::alloc::Layout;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::{MmapOptions, MmapRaw};

use crate::*;

/// Why an allocation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocError {
    OutOfMemory,
    ThreadLimit,
    GlobalLimit,
}

pub struct Heap {
    mapping: MmapRaw,
    options: HeapOptions,
    metadata: AtomicUsize,
    next: AtomicUsize,
}

impl Heap {
    pub fn new(options: HeapOptions) -> io::Result<Heap> {
        let mapping =
            MmapOptions::new().len(-METADATA as usize + options.max_size).no_reserve_swap().map_anon()?.into();
        Ok(Heap { mapping, options, metadata: 8.into(), next: 4096.into() })
    }
    pub fn options(&self) -> &HeapOptions {
        &self.options
    }
    pub fn memory(&self) -> Memory {
        Memory::new(self.mapping.as_mut_ptr().wrapping_add(-METADATA as usize))
    }
    pub fn allocate_metadata(&self, layout: Layout) -> Option<NonNull<u8>> {
        let start = self.metadata.fetch_add(layout.size() + layout.align(), Relaxed).next_multiple_of(layout.align());
        NonNull::new(self.mapping.as_mut_ptr().wrapping_add(start))
            .filter(|_| start + layout.size() <= memory::METADATA_SIZE)
    }
    fn bump(&self, class_word: u32, bytes: usize) -> Result<ObjRef, AllocError> {
        let start = self.next.fetch_add(bytes.next_multiple_of(8), Relaxed);
        let object = ObjRef::from_bits(start as u32)
            .filter(|_| start + bytes <= self.options.max_size)
            .ok_or(AllocError::OutOfMemory)?;
        unsafe { self.memory().store(object, 0, class_word) };
        Ok(object)
    }
    pub unsafe fn allocate_instance(&self, _host: &dyn Host, class_word: u32) -> Result<ObjRef, AllocError> {
        self.bump(class_word, unsafe { &*self.memory().metadata(class_word).cast::<Shape>() }.size() as usize)
    }
    pub unsafe fn allocate_array(&self, _host: &dyn Host, class_word: u32, length: u32) -> Result<ObjRef, AllocError> {
        let array =
            self.bump(class_word, unsafe { &*self.memory().metadata(class_word).cast::<Shape>() }.array_size(length))?;
        unsafe { self.memory().store(array, LENGTH_OFFSET, length) };
        Ok(array)
    }
    pub unsafe fn allocate_mirror(
        &self,
        _host: &dyn Host,
        class_word: u32,
        static_refs: u32,
        total_size: u32,
        vm_word: u32,
    ) -> Result<ObjRef, AllocError> {
        let mirror = self.bump(class_word, total_size as usize)?;
        let tail = unsafe { self.memory().shape(mirror) }.size() as usize;
        for (index, word) in [total_size, static_refs, vm_word].into_iter().enumerate() {
            unsafe { self.memory().store(mirror, tail + 4 * index, word) };
        }
        Ok(mirror)
    }
    pub unsafe fn identity_hash(&self, object: ObjRef) -> i32 {
        (object.bits().wrapping_mul(0x9E37_79B9) >> 1) as i32
    }
    /// Whether reference stores must go through `store_ref_dropping`.
    pub fn drops_barriers(&self) -> bool {
        self.options.drop_write_barrier.is_some()
    }
    /// Called at the entry to `main`.
    pub fn start_dropping_barriers(&self) {}
    /// Stores to a field or an element, by byte offset.
    #[cold]
    pub unsafe fn store_ref_dropping(&self, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        unsafe { self.memory().store_ref_at(object, offset, value) }
    }
    /// Called by a thread before it leaves the thread list.
    pub fn detach(&self, _host: &dyn Host) {}
    /// Called when boot ends.
    pub fn freeze(&self, _host: &dyn Host) {}
    pub fn collect(&self, _host: &dyn Host, _reason: Reason) {
        unimplemented!("collection")
    }
    /// The body of a thread that `Host::start_daemon` started; returns at shutdown.
    pub fn run_daemon(&self, _host: &dyn Host, _daemon: Daemon) {
        unimplemented!("the heap's daemons")
    }
    /// Waits until the heap worker has emptied its queues.
    pub fn run_finalization(&self, _host: &dyn Host) {}
    /// Stops the daemons; returns the verifier's summary line, if it is on.
    pub fn shut_down(&self, _host: &dyn Host) -> Option<String> {
        None
    }
    pub fn usage(&self) -> Usage {
        let max_bytes = self.options.max_size;
        Usage { max_bytes, footprint_bytes: max_bytes, allocated_bytes: self.next.load(Relaxed), ..Usage::default() }
    }
}
