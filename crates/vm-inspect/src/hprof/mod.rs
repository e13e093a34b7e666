//! Writes heap dumps in the HPROF format.
//!
//! A dump is a sequence of *records*. The first ones define strings, classes and stack traces
//! (`catalog`). The rest are *segments*, which hold an *entry* for each root and each object
//! (`objects`). All definitions come first, because VisualVM allows no other record between two
//! segments.
//!
//! The dump is streamed (`stream`). Apart from the catalog it needs memory for only one segment, so
//! even a full heap can be dumped.

mod catalog;
mod objects;
mod stream;

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use vm_heap::{ObjRef, Reason, RootKind};
use vm_interp::api::Env;

use self::catalog::{Catalog, EMPTY_TRACE};
use self::objects::Objects;
use self::stream::Stream;
use crate::allocations::{AllocationStacks, StackNumber};
use crate::snapshot::Snapshot;

/// The dialect of HPROF that a dump is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HprofFormat {
    /// The JDK's dialect, which VisualVM and Eclipse MAT read.
    Standard,
    /// Android's dialect, which Android Studio and `hprof-conv` read.
    Android,
}

/// Runs a full collection, and writes the surviving objects to `out` while the other threads are
/// suspended.
pub fn write(
    env: Env,
    format: HprofFormat,
    stacks: Option<&AllocationStacks>,
    out: &mut dyn Write,
) -> io::Result<()> {
    // VisualVM finds no path to a root unless the dump has all four reference classes, and a small
    // program does not load them all.
    for kind in ["Soft", "Weak", "Final", "Phantom"] {
        if env
            .boot_class(&format!("java/lang/ref/{kind}Reference"))
            .is_err()
        {
            env.take_exception();
        }
    }

    Snapshot::take(env, Some(Reason::HprofDumpHeap), |heap| {
        let mut stream = Stream::start(out, format);
        let classes = env.vm().loaded_classes();
        let mut catalog = Catalog::new(&mut stream, format, &classes);
        let threads = env.vm().threads.snapshot();
        let mut thread_traces = FxHashMap::default();
        for thread in threads.iter().filter(|thread| thread.peer().is_some()) {
            let serial = u32::from(thread.id());
            let trace = catalog.define_trace(&mut stream, serial, &heap.stack_of(thread));
            thread_traces.insert(serial, trace);
        }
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
        for class in &classes {
            objects.write_class(*class);
        }
        heap.for_each_object(|object| objects.write_object(object));
        stream.finish()
    })
}

/// Defines a trace for each stack that allocated a surviving object, and returns the serial number
/// of each stack's trace.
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

/// The tags of the entries for roots.
mod root {
    pub const UNKNOWN: u8 = 0xff;
    pub const JNI_GLOBAL: u8 = 0x01;
    pub const JAVA_FRAME: u8 = 0x03;
    pub const NATIVE_STACK: u8 = 0x04;
    pub const STICKY_CLASS: u8 = 0x05;
    pub const MONITOR_USED: u8 = 0x07;
    pub const THREAD_OBJECT: u8 = 0x08;
    // The remaining tags exist only in Android's dialect.
    pub const INTERNED_STRING: u8 = 0x89;
    pub const FINALIZING: u8 = 0x8a;
    pub const REFERENCE_CLEANUP: u8 = 0x8c;
    pub const VM_INTERNAL: u8 = 0x8d;
    pub const JNI_MONITOR: u8 = 0x8e;
}

/// Writes the entry for one root. `thread_traces` maps each thread that has a `java.lang.Thread`
/// object to its stack trace; the dump does not list other threads.
fn write_root(
    stream: &mut Stream,
    format: HprofFormat,
    heap: &Snapshot,
    thread_traces: &FxHashMap<u32, u32>,
    object: ObjRef,
    kind: RootKind,
) {
    let is_android = format == HprofFormat::Android;
    let android_only = |tag| if is_android { tag } else { root::UNKNOWN };
    let is_known = |thread| thread_traces.contains_key(&thread);
    let (tag, details): (u8, &[u32]) = match kind {
        // `write_class` writes the root entry of every class, including classes that have no
        // `java.lang.Class` object yet, so it must not be written here too.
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
        RootKind::InternedString => (android_only(root::INTERNED_STRING), &[]),
        RootKind::Finalizing => (android_only(root::FINALIZING), &[]),
        RootKind::ReferenceCleanup => (android_only(root::REFERENCE_CLEANUP), &[]),
        RootKind::Frame { .. }
        | RootKind::Local { .. }
        | RootKind::Class
        | RootKind::VmInternal => (android_only(root::VM_INTERNAL), &[]),
    };
    stream.entry(tag).words(&[object.bits()]).words(details);
}
