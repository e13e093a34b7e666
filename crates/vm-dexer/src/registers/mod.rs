//! Gives each value a register for its whole life.
//!
//! Arguments arrive in a frame's last registers, and many operands reach only the first 16. A method that fits in 16
//! leaves its arguments where they are. In a larger one, the values that need a low register most choose first, and the
//! emitter moves the others through scratch registers.

mod groups;
mod lifetimes;
mod timetable;

use groups::Groups;
use timetable::Timetable;

use crate::budget::Budget;
use crate::error::Result;
use crate::ssa::{Graph, Value};

/// How many registers an operand of four bits can name.
pub const LOW_REGISTERS: usize = 16;

const UNPLACED: u32 = u32::MAX;

/// Places are numbered with the arguments' first, since the size of the frame is not known until the end.
pub struct Allocation {
    places: Vec<u32>,
    pub argument_words: usize,
    pub local_words: usize,
}

impl Allocation {
    /// The register in a frame that starts with `scratch` spare ones.
    pub fn register(&self, value: Value, scratch: usize) -> usize {
        let place = self.places[value as usize] as usize;
        scratch
            + place
                .checked_sub(self.argument_words)
                .unwrap_or(self.local_words + place)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Frame {
    Small,
    Large,
}

pub fn allocate(graph: &Graph, budget: &mut Budget) -> Result<Allocation> {
    let (lifetimes, end) = lifetimes::measure(graph, budget)?;
    let groups = Groups::new(graph, lifetimes, budget)?;
    let argument_words = graph.blocks[0]
        .parameters
        .iter()
        .map(|&parameter| graph.width(parameter))
        .sum();
    let mut attempt = |frame: Frame| {
        let (places, timetable) = (vec![UNPLACED; graph.kinds.len()], Timetable::new(end));
        Allocator {
            graph,
            groups: &groups,
            frame,
            argument_words,
            places,
            timetable,
            budget,
        }
        .run()
    };
    match attempt(Frame::Small)? {
        Some(allocation) => Ok(allocation),
        None => Ok(attempt(Frame::Large)?.expect("a large frame has room for everything")),
    }
}

struct Allocator<'a> {
    graph: &'a Graph,
    groups: &'a Groups,
    budget: &'a mut Budget,
    frame: Frame,
    argument_words: usize,
    /// By the leaders of groups.
    places: Vec<u32>,
    timetable: Timetable,
}

impl Allocator<'_> {
    /// `None` if a small frame overflows.
    fn run(mut self) -> Result<Option<Allocation>> {
        let (graph, groups) = (self.graph, self.groups);
        let calls = graph
            .instrs()
            .filter(|instr| graph.takes_range(instr))
            .map(|call| &call.inputs[..]);
        let (ranges, forwarded): (Vec<_>, Vec<_>) =
            calls.partition(|inputs| groups.of(inputs[0]).in_range);
        self.place_parameters(&forwarded)?;

        let singles: Vec<Value> = groups
            .all()
            .filter(|&leader| !groups.of(leader).in_range)
            .collect();
        let mut queue: Vec<&[Value]> = ranges.into_iter().chain(singles.chunks(1)).collect();
        match self.frame {
            Frame::Small => queue
                .sort_by_key(|values| (values.len() == 1, groups.of(values[0]).lifetime.start())),
            Frame::Large => queue.sort_by_cached_key(|values| {
                let group = groups.of(values[0]);
                let uses = if values.len() == 1 {
                    group.narrow_uses
                } else {
                    0
                };
                let density = (u64::from(uses) << 24) / u64::from(group.lifetime.length());
                (
                    std::cmp::Reverse(density),
                    values.len() == 1,
                    group.lifetime.start(),
                )
            }),
        }
        for values in queue {
            if self.places[values[0] as usize] == UNPLACED {
                let place = self.choose(values)?;
                self.occupy(values, place)?;
            }
            if self.frame == Frame::Small && self.timetable.len() > LOW_REGISTERS {
                return Ok(None);
            }
        }
        let places = (0..self.places.len() as Value)
            .map(|value| self.places[groups.leader(value) as usize])
            .collect();
        let local_words = self.timetable.len().saturating_sub(self.argument_words);
        Ok(Some(Allocation {
            places,
            argument_words: self.argument_words,
            local_words,
        }))
    }

    /// Leaves a parameter where it arrives, unless a copy into a low register pays.
    fn place_parameters(&mut self, forwarded: &[&[Value]]) -> Result<()> {
        let mut place = 0;
        for &parameter in &self.graph.blocks[0].parameters {
            if self.frame == Frame::Small
                || self.groups.of(parameter).narrow_uses <= 1
                || forwarded.iter().any(|inputs| inputs.contains(&parameter))
            {
                self.occupy(&[parameter], place)?;
            }
            place += self.graph.width(parameter);
        }
        Ok(())
    }

    /// The place of the first of `values`, which go side by side.
    fn choose(&mut self, values: &[Value]) -> Result<usize> {
        let group = self.groups.of(values[0]);
        let reach = match self.frame {
            // Three of the low registers may go to scratch.
            Frame::Large if group.narrow_uses > 0 => {
                self.argument_words..self.argument_words + LOW_REGISTERS - 3
            }
            _ => 0..UNPLACED as usize,
        };
        let friends = group
            .friends
            .iter()
            .map(|&friend| self.places[friend as usize] as usize);
        let first = if self.frame == Frame::Small {
            0
        } else {
            self.argument_words
        };
        let mut tried = 0;
        let found = friends
            .filter(|place| reach.contains(place))
            .chain(first..)
            .find(|&place| {
                tried += 1;
                self.fits(values, place)
            });
        self.budget.spend(tried / 4)?;
        Ok(found.expect("places beyond the timetable are free"))
    }

    fn fits(&self, values: &[Value], first: usize) -> bool {
        let mut end = first;
        let is_free = values.iter().all(|&value| {
            let places = end..end + self.graph.width(value);
            end = places.end;
            self.timetable
                .is_free(places, &self.groups.of(value).lifetime)
        });
        // The last argument and the first local are not neighbours in the frame.
        is_free && (end <= self.argument_words || first >= self.argument_words)
    }

    fn occupy(&mut self, values: &[Value], mut place: usize) -> Result<()> {
        for &value in values {
            let width = self.graph.width(value);
            self.places[self.groups.leader(value) as usize] = place as u32;
            self.timetable.book(
                place..place + width,
                &self.groups.of(value).lifetime,
                self.budget,
            )?;
            place += width;
        }
        Ok(())
    }
}
