//! The HTML report: one page, with no script, that fetches nothing. The template escapes every value.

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
use vm_interp::Env;

use self::census::Census;
use self::chart::Chart;
pub use self::history::History;
use self::history::{Collected, Contention, MAX_LISTED, ThreadRow, Waits};
use self::units::{Count, Size, Time, percent};
use crate::snapshot::Snapshot;
use crate::system;

const LISTED_LOCKS: usize = 20;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    process: &'a str,
    command_line: &'a str,
    written: String,
    elapsed: Duration,
    usage: Usage,
    history: &'a History,
    census: Census,
    threads: Vec<ThreadRow>,
}

/// The collections with one reason and scope.
#[derive(Default)]
struct Kind {
    count: usize,
    freed: usize,
    pauses: Waits,
}

pub fn write(
    env: Env,
    process: &str,
    command_line: &str,
    history: &Mutex<History>,
    out: &mut dyn Write,
) -> io::Result<()> {
    Snapshot::take(env, None, |heap| {
        let (mut history, usage) = (history.lock(), env.vm().heap.usage());
        history.read_heap(usage);
        let (elapsed, written) = (history.start.elapsed(), system::local_time());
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

    fn pauses(&self) -> Waits {
        let mut all = Waits::default();
        self.history
            .collections
            .iter()
            .flat_map(|it| &it.gc.pauses)
            .for_each(|&pause| all.add(pause));
        all
    }

    fn percent_paused(&self) -> f64 {
        percent(
            self.pauses().total.as_secs_f64(),
            self.elapsed.as_secs_f64(),
        )
    }

    fn kinds(&self) -> BTreeMap<(&'static str, &'static str), Kind> {
        let mut kinds = BTreeMap::<_, Kind>::new();
        for Collected { gc, .. } in &self.history.collections {
            let kind = kinds
                .entry((gc.reason.name(), gc.scope.name()))
                .or_default();
            kind.count += 1;
            kind.freed += gc.freed_bytes;
            gc.pauses.iter().for_each(|&pause| kind.pauses.add(pause));
        }
        kinds
    }

    fn last_collections(&self) -> &[Collected] {
        &self.history.collections[self.history.collections.len().saturating_sub(MAX_LISTED)..]
    }

    fn most_contended(&self) -> Vec<(&Contention, &Waits)> {
        let mut contentions = Vec::from_iter(&self.history.contentions);
        contentions.sort_by_key(|(_, waits)| Reverse(waits.total));
        contentions.truncate(LISTED_LOCKS);
        contentions
    }

    // A template passes fields by reference, and these spare it the dereferences.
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
