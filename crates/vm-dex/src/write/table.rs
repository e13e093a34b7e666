//! A numbered set, from which the writer builds each of a dex file's tables of strings, types and
//! members.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A set whose items are numbered from 0, in the order of insertion until [`Table::sort_by`] is
/// called.
pub(super) struct Table<K> {
    pub items: Vec<K>,
    /// The position of each item in `items`.
    indices: FxHashMap<K, u32>,
}

impl<K> Default for Table<K> {
    fn default() -> Self {
        Table {
            items: Vec::new(),
            indices: FxHashMap::default(),
        }
    }
}

impl<K: Clone + Eq + Hash> Table<K> {
    /// Adds an item unless the table already has it, and returns whether it was added.
    pub fn insert(&mut self, item: K) -> bool {
        let next = self.items.len() as u32;
        let is_new = *self.indices.entry(item.clone()).or_insert(next) == next;
        if is_new {
            self.items.push(item);
        }
        is_new
    }

    /// Returns the number of an item. Panics if it was never inserted.
    pub fn index<Q: Eq + Hash + ?Sized>(&self, item: &Q) -> u32
    where
        K: Borrow<Q>,
    {
        self.indices[item]
    }

    /// Removes all but the first `length` items.
    pub fn truncate(&mut self, length: usize) {
        for item in self.items.drain(length..) {
            self.indices.remove(&item);
        }
    }

    /// Sorts and renumbers the items. `key` is called once for each, and `compare` orders the keys.
    pub fn sort_by<S>(&mut self, key: impl Fn(&K) -> S, compare: impl Fn(&S, &S) -> Ordering) {
        let mut keyed: Vec<(S, usize)> = self.items.iter().map(key).zip(0..).collect();
        keyed.sort_unstable_by(|(left, _), (right, _)| compare(left, right));

        let mut new_indices = vec![0; keyed.len()];
        for (new_index, &(_, old_index)) in keyed.iter().enumerate() {
            new_indices[old_index] = new_index as u32;
        }
        for index in self.indices.values_mut() {
            *index = new_indices[*index as usize];
        }
        self.items = keyed
            .iter()
            .map(|&(_, old_index)| self.items[old_index].clone())
            .collect();
    }
}
