//! Deadlock prediction: a graph of the order in which monitors have been taken. It never has a cycle.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::disassemble::printable;
use vm_heap::ObjRef;
use vm_interp::Obj;

use super::{Held, class_of_lock};
use crate::site::{Site, Stack};

#[derive(Default)]
pub(super) struct LockOrder(FxHashMap<ObjRef, Node>);

struct Node {
    class: String,
    first_taken: Stack,
    /// The monitors that were taken while this was the newest one held.
    later: FxHashSet<ObjRef>,
    /// Those that were too, against the order.
    reported: FxHashSet<ObjRef>,
    /// No cycle can close at a monitor that has only ever been taken first, which spares most searches.
    is_ever_later: bool,
}

impl LockOrder {
    /// Returns a report if taking `wanted` goes against the order for the first time.
    pub fn enter(&mut self, monitor: Obj, wanted: &Held, held: &[Held]) -> Option<String> {
        let node = self.0.entry(wanted.monitor).or_insert_with(|| Node {
            class: class_of_lock(monitor),
            first_taken: wanted.stack.clone(),
            later: FxHashSet::default(),
            reported: FxHashSet::default(),
            is_ever_later: false,
        });
        let newest = held.last()?.monitor;
        node.is_ever_later = true;
        let Node { later, reported, is_ever_later, .. } = self.0.get(&newest)?;
        if later.contains(&wanted.monitor) || reported.contains(&wanted.monitor) {
            return None;
        }
        let chain = is_ever_later.then(|| self.chain_back(newest, wanted.monitor)).flatten();
        let Node { later, reported, .. } = self.0.get_mut(&newest)?;
        if chain.is_some() { reported } else { later }.insert(wanted.monitor);
        let env = monitor.env();
        chain.map(|chain| self.report(&env.name_of(env.thread()), wanted, held, &chain))
    }

    pub fn retain(&mut self, mut stays: impl FnMut(ObjRef) -> bool) {
        self.0.retain(|&monitor, node| {
            node.later.retain(|&monitor| stays(monitor));
            node.reported.retain(|&monitor| stays(monitor));
            stays(monitor)
        });
    }

    /// A chain of the established order that leads from `first` to `last`, backwards.
    fn chain_back(&self, last: ObjRef, first: ObjRef) -> Option<Vec<ObjRef>> {
        let (mut earlier, mut pending) = (FxHashMap::default(), vec![first]);
        while !earlier.contains_key(&last) {
            let monitor = pending.pop()?;
            for &next in &self.0[&monitor].later {
                earlier.entry(next).or_insert_with(|| {
                    pending.push(next);
                    monitor
                });
            }
        }
        Some(std::iter::successors(Some(last), |monitor| earlier.get(monitor).copied()).collect())
    }

    fn report(&self, thread: &str, wanted: &Held, held: &[Held], chain: &[ObjRef]) -> String {
        let describe = |monitor: ObjRef, stack: &[Site]| {
            stack.iter().fold(format!("--- object {monitor} ({})\n", self.0[&monitor].class), |mut text, site| {
                let _ = writeln!(text, "\tat {site}");
                text
            })
        };
        format!(
            "Potential deadlock in thread \"{}\"\nIllegal lock attempt:\n{}Monitors held:\n{}Established order:\n{}\
             End of potential deadlock\n",
            printable(thread),
            describe(wanted.monitor, &wanted.stack),
            String::from_iter(held.iter().rev().map(|held| describe(held.monitor, &held.stack))),
            String::from_iter(chain.iter().map(|&monitor| describe(monitor, &self.0[&monitor].first_taken))),
        )
    }
}
