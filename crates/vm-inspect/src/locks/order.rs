//! Deadlock prediction: a graph of the order in which monitors have been taken. It never has a cycle.

use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::disassemble::printable;
use vm_heap::ObjRef;
use vm_interp::Obj;

use super::{Held, class_of_lock};
use crate::site::{Site, Stack};

/// Locking hand over hand along a list would otherwise leave a record of every node that the list ever had.
const MOST_DEAD_ON_AN_EDGE: usize = 8;

#[derive(Default)]
pub(super) struct LockOrder(FxHashMap<ObjRef, Node>);

/// What a report says of a monitor.
struct Monitor {
    address: ObjRef,
    class: String,
    first_taken: Stack,
}

type Chain = Vec<Arc<Monitor>>;

struct Node {
    monitor: Arc<Monitor>,
    /// The monitors that were taken while this was the newest one held, each with the dead ones that came between.
    later: FxHashMap<ObjRef, Chain>,
    /// Those that were too, against the order.
    reported: FxHashSet<ObjRef>,
    /// No cycle can close at a monitor that has only ever been taken first, which spares most searches.
    is_ever_later: bool,
}

impl LockOrder {
    /// Returns a report if taking `wanted` goes against the order for the first time.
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
        let Some(chain) = is_ever_later
            .then(|| self.chain_back(newest, address))
            .flatten()
        else {
            self.0.get_mut(&newest)?.later.insert(address, Chain::new());
            return None;
        };
        self.0.get_mut(&newest)?.reported.insert(address);
        let env = monitor.env();
        Some(self.report(&env.name_of(env.thread()), wanted, held, &chain))
    }

    /// Drops the dead monitors but keeps the order that they set among the others, so that whether a conflict is
    /// reported does not depend on when a collection ran.
    pub fn retain(&mut self, mut stays: impl FnMut(ObjRef) -> bool) {
        let dead = FxHashMap::from_iter(self.0.extract_if(|&monitor, _| !stays(monitor)));
        for node in self.0.values_mut() {
            node.reported.retain(|monitor| !dead.contains_key(monitor));
            let mut pending = Vec::from_iter(
                node.later
                    .extract_if(|monitor, _| dead.contains_key(monitor)),
            );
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

    /// A chain of the established order that leads from `first` to `last`, backwards.
    fn chain_back(&self, last: ObjRef, first: ObjRef) -> Option<Chain> {
        let (mut earlier, mut pending) = (FxHashMap::default(), vec![first]);
        while !earlier.contains_key(&last) {
            let monitor = pending.pop()?;
            for &next in self.0[&monitor].later.keys() {
                if let Entry::Vacant(unseen) = earlier.entry(next) {
                    unseen.insert(monitor);
                    pending.push(next);
                }
            }
        }
        let (mut chain, mut at) = (vec![self.0[&last].monitor.clone()], last);
        while let Some(&before) = earlier.get(&at) {
            let Node { monitor, later, .. } = &self.0[&before];
            chain.extend(later[&at].iter().rev().chain([monitor]).cloned());
            at = before;
        }
        Some(chain)
    }

    fn report(&self, thread: &str, wanted: &Held, held: &[Held], chain: &Chain) -> String {
        let describe_held = |held: &Held| describe(&self.0[&held.monitor].monitor, &held.stack);
        format!(
            "Potential deadlock in thread \"{}\"\nIllegal lock attempt:\n{}Monitors held:\n{}Established order:\n{}\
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

fn describe(monitor: &Monitor, stack: &[Site]) -> String {
    stack.iter().fold(
        format!("--- object {} ({})\n", monitor.address, monitor.class),
        |mut text, site| {
            let _ = writeln!(text, "\tat {site}");
            text
        },
    )
}
