//! Heap dumps in the HPROF format.
//!
//! A dump is streamed: beside the tables of classes and stacks it needs one segment's worth of memory. Everything that
//! the segments name is defined before the first of them, since VisualVM allows no other record between two.

mod catalog;
mod objects;
mod stream;

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use vm_heap::{ObjRef, Reason, RootKind};
use vm_interp::Env;

use self::catalog::{Catalog, EMPTY_TRACE};
use self::objects::Objects;
use self::stream::Stream;
use crate::allocations::{AllocationStacks, StackNumber};
use crate::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HprofFormat {
    /// What the JDK writes, and VisualVM and Eclipse MAT read.
    Standard,
    /// What Android writes, and Android Studio and `hprof-conv` read.
    Android,
}

/// Collects, and writes the survivors.
pub fn write(
    env: Env,
    format: HprofFormat,
    stacks: Option<&AllocationStacks>,
    out: &mut dyn Write,
) -> io::Result<()> {
    // VisualVM finds no path to a root unless it sees all of these, which a small program never loads.
    for kind in ["Soft", "Weak", "Final", "Phantom"] {
        let _ = env
            .boot_class(&format!("java/lang/ref/{kind}Reference"))
            .map_err(|_| env.take_exception());
    }
    Snapshot::take(env, Some(Reason::HprofDumpHeap), |heap| {
        let mut stream = Stream::start(out, format);
        let classes = env.vm().loaded_classes();
        let mut catalog = Catalog::new(&mut stream, format, &classes);
        let threads = env.vm().threads.snapshot();
        let thread_traces =
            FxHashMap::from_iter(threads.iter().filter(|thread| thread.peer().is_some()).map(
                |thread| {
                    let serial = u32::from(thread.id());
                    (
                        serial,
                        catalog.define_trace(&mut stream, serial, &heap.stack_of(thread)),
                    )
                },
            ));
        let traces =
            stacks.map(|stacks| define_allocation_traces(heap, stacks, &mut catalog, &mut stream));
        let trace_of = |object| match stacks.zip(traces.as_ref()) {
            Some((stacks, traces)) => traces[&stacks.number_of(object)],
            None => EMPTY_TRACE,
        };

        heap.for_each_root(|object, kind| {
            write_root(&mut stream, format, heap, &thread_traces, object, kind)
        });
        let mut objects = Objects::new(heap, &catalog, &mut stream, &trace_of);
        classes.iter().for_each(|class| objects.write_class(class));
        heap.for_each_object(|object| objects.write_object(object));
        stream.finish()
    })
}

/// Defines only the stacks that made a survivor. Returns their serial numbers.
fn define_allocation_traces(
    heap: &Snapshot,
    stacks: &AllocationStacks,
    catalog: &mut Catalog,
    stream: &mut Stream,
) -> FxHashMap<StackNumber, u32> {
    let mut serials = FxHashMap::default();
    heap.for_each_object(|object| _ = serials.insert(stacks.number_of(object), EMPTY_TRACE));
    stacks.for_each_stack(|number, stack| {
        serials
            .entry(number)
            .and_modify(|serial| *serial = catalog.define_trace(stream, 0, stack));
    });
    serials
}

mod root {
    pub const UNKNOWN: u8 = 0xff;
    pub const JNI_GLOBAL: u8 = 0x01;
    pub const JAVA_FRAME: u8 = 0x03;
    pub const NATIVE_STACK: u8 = 0x04;
    pub const STICKY_CLASS: u8 = 0x05;
    pub const MONITOR_USED: u8 = 0x07;
    pub const THREAD_OBJECT: u8 = 0x08;
    // Android's.
    pub const INTERNED_STRING: u8 = 0x89;
    pub const FINALIZING: u8 = 0x8a;
    pub const REFERENCE_CLEANUP: u8 = 0x8c;
    pub const VM_INTERNAL: u8 = 0x8d;
    pub const JNI_MONITOR: u8 = 0x8e;
}

/// `thread_traces` has the threads that the dump knows: those with a `java.lang.Thread`.
fn write_root(
    stream: &mut Stream,
    format: HprofFormat,
    heap: &Snapshot,
    thread_traces: &FxHashMap<u32, u32>,
    object: ObjRef,
    kind: RootKind,
) {
    let is_android = format == HprofFormat::Android;
    let own = |tag| if is_android { tag } else { root::UNKNOWN };
    let is_known = |thread| thread_traces.contains_key(&thread);
    let (tag, details): (u8, &[u32]) = match kind {
        // Written with the class, for not every class has a mirror.
        RootKind::Class if heap.mirrored(object).is_some() => return,
        RootKind::ThreadObject { thread } => {
            (root::THREAD_OBJECT, &[thread, thread_traces[&thread]])
        }
        RootKind::Frame { thread, depth } if is_known(thread) => {
            (root::JAVA_FRAME, &[thread, depth])
        }
        RootKind::Local { thread } if is_known(thread) => (root::NATIVE_STACK, &[thread]),
        RootKind::Monitor { thread } if is_android => (root::JNI_MONITOR, &[thread, 0]),
        RootKind::Monitor { .. } => (root::MONITOR_USED, &[]),
        RootKind::JniGlobal => (root::JNI_GLOBAL, &[0]),
        RootKind::InternedString => (own(root::INTERNED_STRING), &[]),
        RootKind::Finalizing => (own(root::FINALIZING), &[]),
        RootKind::ReferenceCleanup => (own(root::REFERENCE_CLEANUP), &[]),
        RootKind::Frame { .. }
        | RootKind::Local { .. }
        | RootKind::Class
        | RootKind::VmInternal => (own(root::VM_INTERNAL), &[]),
    };
    stream.entry(tag).words(&[object.bits()]).words(details);
}
