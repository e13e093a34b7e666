//! Writes the VM's events as JSON Lines, for `--events`. `docs/users/diagnostics.md` lists their
//! keys.

use std::io::{self, Write};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use vm_heap::{Collection, Event, Host, Scope, Space};
use vm_interp::api::Env;

use crate::locks::Sample;
use crate::{ddm, system};

/// The destination of the events, and the moment from which their times count.
pub struct EventLog {
    start: Instant,
    /// The output, or `None` once a write has failed. The stream reports its own failure to the
    /// user.
    stream: Mutex<Option<Box<dyn Write + Send>>>,
}

/// Appends an event, with its keys in the order given.
macro_rules! append {
    ($log:ident, $name:literal, { $($key:literal: $value:expr),* $(,)? }) => {
        $log.append($name, &[$(($key, json!($value))),*])
    };
}

impl EventLog {
    pub fn new(stream: Box<dyn Write + Send>, start: Instant) -> EventLog {
        EventLog {
            start,
            stream: Mutex::new(Some(stream)),
        }
    }

    /// Logs an event of the heap, if it is of a kind that the log includes.
    ///
    /// # Safety
    /// `event` must be an event that the heap is reporting at this moment.
    pub unsafe fn heap_event(&self, env: Env, event: &Event<'_>) {
        // SAFETY: each id comes from the event, and the heap read it from an object's header.
        let class_name = |class_id| unsafe { env.thread().class_name(class_id) };
        match *event {
            // These two events come in large batches and are not flushed one by one. Each batch is
            // followed by the event for its collection, which flushes the stream.
            Event::ObjectDeleted {
                collection,
                object,
                class_word,
                size,
                space,
            } => {
                return append!(self, "object_delete", {
                    "gc": collection,
                    "address": object.to_string(),
                    "class": class_name(class_word),
                    "size": size,
                    "space": space.name(),
                });
            }
            Event::ObjectMoved {
                from,
                to,
                class_word,
                size,
            } => {
                return append!(self, "object_rename", {
                    "from": from.to_string(),
                    "to": to.to_string(),
                    "class": class_name(class_word),
                    "size": size,
                });
            }
            // SAFETY: the caller promises that the heap is reporting this event.
            Event::Collected(collection) => unsafe { self.collection(env, collection) },
            Event::Waited(time) => {
                append!(self, "wait_for_gc", {
                    "thread": env.name_of(env.thread()),
                    "blocked_us": time.as_micros(),
                });
            }
            Event::Trimmed { released_bytes } => {
                append!(self, "trim", { "released_bytes": released_bytes })
            }
            _ => return,
        }
        self.with_stream(|stream| stream.flush());
    }

    pub fn lock_sample(&self, sample: &Sample) {
        append!(self, "lock_sample", {
            "process": sample.process,
            "main_thread": sample.is_main_thread,
            "thread": sample.thread,
            "wait_ms": sample.wait_ms,
            "file": sample.file,
            "line": sample.line,
            "owner_file": sample.owner_file,
            "owner_line": sample.owner_line,
            "percent": sample.percent,
        });
        self.with_stream(|stream| stream.flush());
    }

    /// Logs a finished collection and the heap's state after it. A full collection also logs the
    /// layout of each space and the use of native memory.
    ///
    /// # Safety
    /// The heap must be reporting `gc` at this moment.
    unsafe fn collection(&self, env: Env, gc: &Collection) {
        let usage = gc.usage;
        append!(self, "gc", {
            "id": gc.id,
            "reason": gc.reason.name(),
            "scope": gc.scope.name(),
            "concurrent": gc.concurrent,
            "thread": env.name_of(env.thread()),
            "freed_objects": gc.freed_objects,
            "freed_bytes": gc.freed_bytes,
            "allocated_bytes": usage.allocated_bytes,
            "footprint_bytes": usage.footprint_bytes,
            "external_bytes": usage.external_bytes,
            "pauses_us": Vec::from_iter(gc.pauses.iter().map(|pause| pause.as_micros())),
            "total_us": gc.total.as_micros(),
            "since_last_ms": gc.since_last.as_millis(),
            "monitors": gc.monitors.live,
            "monitors_freed": gc.monitors.freed,
        });
        append!(self, "heap_info", {
            "gc": gc.id,
            "heap_id": 1,
            "timestamp_ms": system::since_1970().as_millis(),
            "max_bytes": usage.max_bytes,
            "footprint_bytes": usage.footprint_bytes,
            "allocated_bytes": usage.allocated_bytes,
            "allocated_objects": usage.allocated_objects,
            "failed_allocations": usage.failed_allocations,
            "failed_bytes": usage.failed_bytes,
        });
        if gc.scope != Scope::Full {
            return;
        }

        let heap = &env.vm().heap;
        for space in [Space::Zygote, Space::App] {
            // SAFETY: the caller promises that the heap is reporting this collection.
            let chunk = unsafe { ddm::heap_segment(heap, space) };
            append!(self, "heap_segments", {
                "gc": gc.id,
                "space": space.name(),
                "data": BASE64_STANDARD.encode(chunk),
            });
        }
        let (allocated, free) = system::malloc_totals();
        append!(self, "native_heap", {
            "gc": gc.id,
            "allocated_bytes": allocated,
            "free_bytes": free,
            "regions": Value::from_iter(heap.regions()),
        });
    }

    /// Writes one event as a line, in a single write.
    fn append(&self, name: &str, members: &[(&str, Value)]) {
        self.with_stream(|stream| {
            let mut line = Vec::with_capacity(256);
            write!(
                line,
                r#"{{"event":"{name}","time_ms":{}"#,
                self.start.elapsed().as_millis()
            )?;
            for (key, value) in members {
                write!(line, r#","{key}":{value}"#)?;
            }
            line.extend(b"}\n");
            stream.write_all(&line)
        });
    }

    /// Runs `write` on the stream, and drops the stream for good if that fails.
    fn with_stream(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.stream.lock().take_if(|stream| write(stream).is_err());
    }
}
