//! Predicts deadlocks with a lock-order graph, as Linux's lockdep and Dalvik do.
//!
//! The graph has a node for each monitor. An edge from A to B means that some thread took B while A
//! was the newest monitor that it held. Threads can deadlock on monitors only if each holds one and
//! waits for the next in a circle, and such a circle is a cycle in this graph. An edge that would
//! close a cycle is therefore reported and left out, so the graph itself stays acyclic. Edges from
//! a thread's older monitors are not needed, because a path already leads from them to its newest.
//!
//! For example, one thread takes A and then B, which adds the edge A → B. Later another thread
//! holds B and asks for A. The edge B → A would close a cycle, so it is reported, even if the two
//! threads never ran at the same time.
//!
//! The graph leaves out `java.util.concurrent` locks. A report can be a false alarm: a cycle is
//! reported even if every thread first takes a common outer lock, which prevents the deadlock.

use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::disassemble::printable;
use vm_heap::ObjRef;
use vm_interp::api::Obj;

use super::{Held, class_of_lock};
use crate::site::{Site, Stack};

/// When a monitor B is garbage-collected, each path A → B → C becomes an edge A → C, which
/// remembers B for reports. One edge remembers at most this many dead monitors. Without a limit,
/// hand-over-hand locking along a list would leave a record of every node that the list ever had.
const MOST_DEAD_ON_AN_EDGE: usize = 8;

/// The lock-order graph, with the node of each live monitor that has been taken.
#[derive(Default)]
pub(super) struct LockOrder(FxHashMap<ObjRef, Node>);

/// The description of a monitor that a report prints. It can outlive the object.
struct Monitor {
    address: ObjRef,
    class: String,
    first_taken: Stack,
}

/// The monitors along a path of the graph.
type Chain = Vec<Arc<Monitor>>;

/// A monitor and its outgoing edges.
struct Node {
    monitor: Arc<Monitor>,
    /// The monitors that were taken while this was the newest one held. Each comes with the dead
    /// monitors that once lay on the path to it.
    later: FxHashMap<ObjRef, Chain>,
    /// The monitors for which a conflict has already been reported: an edge from this monitor to
    /// any of them would close a cycle.
    reported: FxHashSet<ObjRef>,
    /// Whether this monitor was ever taken while another was held. If not, no edge leads to it and
    /// no cycle can pass through it, which saves most searches.
    is_ever_later: bool,
}

impl LockOrder {
    /// Records that a thread that holds `held` is about to take `wanted`, whose object is
    /// `monitor`. Returns a report if that contradicts the order in a way not reported before.
    pub fn enter(&mut self, monitor: Obj, wanted: &Held, held: &[Held]) -> Option<String> {
        let address = wanted.monitor;
        let node = self.0.entry(address).or_insert_with(|| Node {
            monitor: Arc::new(Monitor {
                address,
                class: class_of_lock(monitor),
                first_taken: wanted.stack.clone(),
            }),
            later: FxHashMap::default(),
            reported: FxHashSet::default(),
            is_ever_later: false,
        });

        let newest = held.last()?.monitor;
        node.is_ever_later = true;
        let Node {
            later,
            reported,
            is_ever_later,
            ..
        } = self.0.get(&newest)?;
        if later.contains_key(&address) || reported.contains(&address) {
            return None;
        }

        let conflict = if *is_ever_later {
            self.chain_back(newest, address)
        } else {
            None
        };
        let Some(chain) = conflict else {
            self.0.get_mut(&newest)?.later.insert(address, Chain::new());
            return None;
        };
        self.0.get_mut(&newest)?.reported.insert(address);
        let env = monitor.env();
        Some(self.report(&env.name_of(env.thread()), wanted, held, &chain))
    }

    /// Removes the monitors for which `stays` is false. A path through removed monitors becomes a
    /// direct edge, so whether a conflict is reported does not depend on when a collection ran.
    pub fn retain(&mut self, mut stays: impl FnMut(ObjRef) -> bool) {
        let dead = FxHashMap::from_iter(self.0.extract_if(|&monitor, _| !stays(monitor)));
        for node in self.0.values_mut() {
            node.reported.retain(|monitor| !dead.contains_key(monitor));
            let mut pending = Vec::from_iter(
                node.later
                    .extract_if(|monitor, _| dead.contains_key(monitor)),
            );
            // Follows each edge into a dead monitor until it reaches a live one, and adds a direct
            // edge to that. `bridged` holds the dead monitors that have been followed already.
            let mut bridged = FxHashSet::default();
            while let Some((next, between)) = pending.pop() {
                match dead.get(&next) {
                    None => _ = node.later.entry(next).or_insert(between),
                    Some(gone) if bridged.insert(next) => {
                        pending.extend(gone.later.iter().map(|(&after, beyond)| {
                            let chain = between.iter().chain([&gone.monitor]).chain(beyond);
                            (after, chain.take(MOST_DEAD_ON_AN_EDGE).cloned().collect())
                        }))
                    }
                    Some(_) => {}
                }
            }
        }
    }

    /// Searches for a path from `first` to `last`, and returns its monitors in reverse order.
    fn chain_back(&self, last: ObjRef, first: ObjRef) -> Option<Chain> {
        // A depth-first search, which notes the monitor from which it reached each other one.
        let mut earlier = FxHashMap::default();
        let mut pending = vec![first];
        while !earlier.contains_key(&last) {
            let monitor = pending.pop()?;
            for &next in self.0[&monitor].later.keys() {
                if let Entry::Vacant(unvisited) = earlier.entry(next) {
                    unvisited.insert(monitor);
                    pending.push(next);
                }
            }
        }

        let mut chain = vec![self.0[&last].monitor.clone()];
        let mut at = last;
        while let Some(&before) = earlier.get(&at) {
            let Node { monitor, later, .. } = &self.0[&before];
            chain.extend(later[&at].iter().rev().chain([monitor]).cloned());
            at = before;
        }
        Some(chain)
    }

    /// Formats the report of a conflict between taking `wanted` and the established `chain`.
    fn report(&self, thread: &str, wanted: &Held, held: &[Held], chain: &Chain) -> String {
        let describe_held = |held: &Held| describe(&self.0[&held.monitor].monitor, &held.stack);
        format!(
            "Potential deadlock in thread \"{}\"\n\
             Illegal lock attempt:\n{}Monitors held:\n{}Established order:\n{}\
             End of potential deadlock\n",
            printable(thread),
            describe_held(wanted),
            String::from_iter(held.iter().rev().map(describe_held)),
            String::from_iter(
                chain
                    .iter()
                    .map(|monitor| describe(monitor, &monitor.first_taken))
            ),
        )
    }
}

/// Formats one monitor of a report, with a stack.
fn describe(monitor: &Monitor, stack: &[Site]) -> String {
    let mut text = format!("--- object {} ({})\n", monitor.address, monitor.class);
    for site in stack {
        let _ = writeln!(text, "\tat {site}");
    }
    text
}
