//! Which loads see the same memory.
//!
//! Each place has a *version* at each point, which changes with whatever may write the place. Two loads of one place
//! in one object, at one version, are equal.

use smallvec::SmallVec;

use crate::ir::{Block, Graph, Op, Place, Slot};

pub type Version = u32;

/// What some blocks may write.
#[derive(Default)]
pub struct Writes {
    everything: bool,
    places: SmallVec<[Place; 8]>,
}

impl Writes {
    pub fn of(graph: &Graph, blocks: &[Block]) -> Writes {
        let mut writes = Writes::default();
        for &value in blocks.iter().flat_map(|&block| &graph.blocks[block].insts) {
            match graph[value].op {
                op if op.changes_everything() => writes.everything = true,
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
    matches!(place, Place::Field(Slot { stable: true, .. }))
}

#[derive(Clone, Default)]
pub struct Versions {
    /// The version of each place that is not listed. A stable place that is not listed has version 0.
    rest: Version,
    places: SmallVec<[(Place, Version); 4]>,
}

impl Versions {
    pub fn of(&self, place: Place) -> Version {
        let listed = self.places.iter().find(|entry| entry.0 == place);
        listed.map_or(if is_stable(place) { 0 } else { self.rest }, |entry| {
            entry.1
        })
    }

    pub fn change(&mut self, place: Place, fresh: Version) {
        self.places.retain(|entry| entry.0 != place);
        self.places.push((place, fresh));
    }

    pub fn change_everything(&mut self, fresh: Version) {
        self.rest = fresh;
        self.places.retain(|entry| is_stable(entry.0));
    }

    pub fn apply(&mut self, writes: &Writes, fresh: Version) {
        if writes.everything {
            self.change_everything(fresh);
        }
        writes
            .places
            .iter()
            .for_each(|&place| self.change(place, fresh));
    }

    /// Gives the version `fresh` to each place on which the two disagree.
    pub fn merge(&mut self, other: &Versions, fresh: Version) {
        let listed = self.places.iter().chain(&other.places).map(|entry| entry.0);
        let disputed: SmallVec<[Place; 8]> = listed
            .filter(|&place| self.of(place) != other.of(place))
            .collect();
        if self.rest != other.rest {
            self.change_everything(fresh);
        }
        disputed
            .into_iter()
            .for_each(|place| self.change(place, fresh));
    }
}
