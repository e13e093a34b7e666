//! Writes the HTML report for `--report`. It is a single page that has no script and fetches
//! nothing.
//!
//! `history` records events while the program runs, and `census` analyses the heap at the end. The
//! template `templates/report.html` presents the results of both, and escapes every value.

mod census;
mod chart;
mod dominators;
mod heap_map;
mod history;
mod path;
mod units;

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use askama::Template;
use parking_lot::Mutex;
use vm_heap::Usage;
use vm_interp::api::Env;

use self::census::Census;
use self::chart::Chart;
pub use self::history::History;
use self::history::{Collected, Contention, MAX_LISTED, ThreadRow, Waits};
use self::units::{Count, Size, Time, percent};
use crate::snapshot::Snapshot;
use crate::system;

/// The most rows that the report's table of lock contention has.
const LISTED_LOCKS: usize = 20;

/// The data that the template reads. The template also calls this type's methods.
#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    process: &'a str,
    command_line: &'a str,
    /// The local date and time at which the report was written.
    written: String,
    elapsed: Duration,
    usage: Usage,
    history: &'a History,
    census: Census,
    threads: Vec<ThreadRow>,
}

/// The totals of the collections that have the same reason and scope.
#[derive(Default)]
struct CollectionTotals {
    count: usize,
    freed: usize,
    pauses: Waits,
}

/// Writes the report to `out`. The other threads are suspended meanwhile.
pub fn write(
    env: Env,
    process: &str,
    command_line: &str,
    history: &Mutex<History>,
    out: &mut dyn Write,
) -> io::Result<()> {
    Snapshot::take(env, None, |heap| {
        let mut history = history.lock();
        let usage = env.vm().heap.usage();
        history.read_heap(usage);
        let elapsed = history.start.elapsed();
        let written = system::local_time();

        let running = env.vm().threads.snapshot().into_iter();
        let running = running.filter_map(|thread| {
            ThreadRow::new(env, &thread, thread.peer().map(|peer| heap.object(peer)))
        });
        let threads = running
            .chain(history.ended_threads.iter().cloned())
            .collect();
        let census = Census::take(heap);
        Page {
            process,
            command_line,
            written,
            elapsed,
            usage,
            history: &history,
            census,
            threads,
        }
        .write_into(out)
    })
}

impl Page<'_> {
    fn heap_chart(&self) -> Chart {
        chart::heap_size(self.history, self.elapsed)
    }

    fn pause_chart(&self) -> Option<Chart> {
        chart::pauses(self.history, self.elapsed)
    }

    /// Returns the statistics of all pauses of all collections.
    fn pauses(&self) -> Waits {
        let mut all = Waits::default();
        for Collected { gc, .. } in &self.history.collections {
            for &pause in &gc.pauses {
                all.add(pause);
            }
        }
        all
    }

    fn percent_paused(&self) -> f64 {
        percent(
            self.pauses().total.as_secs_f64(),
            self.elapsed.as_secs_f64(),
        )
    }

    /// Returns the totals for each combination of reason and scope.
    fn kinds(&self) -> BTreeMap<(&'static str, &'static str), CollectionTotals> {
        let mut kinds = BTreeMap::<_, CollectionTotals>::new();
        for Collected { gc, .. } in &self.history.collections {
            let kind = kinds
                .entry((gc.reason.name(), gc.scope.name()))
                .or_default();
            kind.count += 1;
            kind.freed += gc.freed_bytes;
            for &pause in &gc.pauses {
                kind.pauses.add(pause);
            }
        }
        kinds
    }

    fn last_collections(&self) -> &[Collected] {
        &self.history.collections[self.history.collections.len().saturating_sub(MAX_LISTED)..]
    }

    /// Returns the rows of the table of lock contention. A row sums up the waits to enter a monitor
    /// that have the same monitor class, the same waiting location in the code, and the same
    /// location at which the owner took the monitor. Only the `LISTED_LOCKS` rows with the most
    /// total waiting time are returned, worst first.
    fn most_contended(&self) -> Vec<(&Contention, &Waits)> {
        let mut contentions = Vec::from_iter(&self.history.contentions);
        contentions.sort_by_key(|(_, waits)| Reverse(waits.total));
        contentions.truncate(LISTED_LOCKS);
        contentions
    }

    // The three formatting helpers below accept a value or a reference, because the template passes
    // fields by reference.
    fn count(&self, count: impl Borrow<usize>) -> Count {
        Count(*count.borrow())
    }

    fn size(&self, bytes: impl Borrow<usize>) -> Size {
        Size(*bytes.borrow())
    }

    fn time(&self, time: impl Borrow<Duration>) -> Time {
        Time(*time.borrow())
    }
}
