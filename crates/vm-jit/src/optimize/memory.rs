//! Alias analysis by memory versions: decides whether two loads must read the same value.
//!
//! A [`Place`] is a field, or the elements of all arrays of one kind. At each point in the code a
//! place has a *version*, a number that changes at every instruction that may write the place. Two
//! loads from the same object, place and index at the same version yield the same value:
//!
//! ```text
//! a = p.x;    // x has version 0
//! q.y = 1;    // y gets version 1
//! b = p.x;    // x still has version 0, so b = a
//! q.x = 2;    // x gets version 2, because q may be p
//! c = p.x;    // must be loaded again
//! ```
//!
//! This is sound because Java's types keep different places apart, and because the memory model
//! lets a thread miss other threads' writes until it synchronises. Calls, locks, barriers and
//! stores through `Unsafe` change the version of every place, except for *stable* fields, which no
//! call is expected to change ([`FieldSlot::stable`]). The analysis never tries to tell two objects
//! apart.

use smallvec::SmallVec;

use crate::ir::{Block, FieldSlot, Graph, Op, Place};

/// Identifies the contents of a place between two writes.
pub type Version = u32;

/// The places that a set of blocks may write.
#[derive(Default)]
pub struct Writes {
    /// Whether the blocks may write every place that is not stable.
    everything: bool,
    places: SmallVec<[Place; 8]>,
}

impl Writes {
    pub fn of(graph: &Graph, blocks: &[Block]) -> Writes {
        let mut writes = Writes::default();
        for &value in blocks.iter().flat_map(|&block| &graph.blocks[block].insts) {
            match graph[value].op {
                op if op.clobbers_memory() => writes.everything = true,
                Op::Store(place) if !writes.places.contains(&place) => writes.places.push(place),
                _ => {}
            }
        }
        writes
    }

    pub fn includes(&self, place: Place) -> bool {
        self.everything && !is_stable(place) || self.places.contains(&place)
    }
}

fn is_stable(place: Place) -> bool {
    matches!(place, Place::Field(FieldSlot { stable: true, .. }))
}

/// The version of every place at one point in the code.
#[derive(Clone, Default)]
pub struct Versions {
    /// The version of each place that is not in `places`, unless that place is stable. A stable
    /// place has version 0 until it is written.
    rest: Version,
    /// The places that have a version of their own.
    places: SmallVec<[(Place, Version); 4]>,
}

impl Versions {
    pub fn of(&self, place: Place) -> Version {
        match self.places.iter().find(|entry| entry.0 == place) {
            Some(&(_, version)) => version,
            None if is_stable(place) => 0,
            None => self.rest,
        }
    }

    /// Records a write to one place. `fresh` must be a version that no earlier point has used.
    pub fn change(&mut self, place: Place, fresh: Version) {
        self.places.retain(|entry| entry.0 != place);
        self.places.push((place, fresh));
    }

    /// Records a write to every place that is not stable.
    pub fn change_everything(&mut self, fresh: Version) {
        self.rest = fresh;
        self.places.retain(|entry| is_stable(entry.0));
    }

    /// Records all of these writes.
    pub fn apply(&mut self, writes: &Writes, fresh: Version) {
        if writes.everything {
            self.change_everything(fresh);
        }
        for &place in &writes.places {
            self.change(place, fresh);
        }
    }

    /// Merges the versions of two paths at a join. Each place on which they disagree gets the
    /// version `fresh`.
    pub fn merge(&mut self, other: &Versions, fresh: Version) {
        let listed = self.places.iter().chain(&other.places).map(|entry| entry.0);
        let disputed: SmallVec<[Place; 8]> = listed
            .filter(|&place| self.of(place) != other.of(place))
            .collect();
        if self.rest != other.rest {
            self.change_everything(fresh);
        }
        for place in disputed {
            self.change(place, fresh);
        }
    }
}
