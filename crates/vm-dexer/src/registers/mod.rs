//! Register allocation: gives each SSA value one dex register for its whole life.
//!
//! This is greedy, priority-based allocation over live ranges (the points in the code at which each
//! value is still needed). A dex frame can have 65,535 registers, so nothing is spilled and no
//! range is split. The aims are a small frame, few moves, and low registers for the values that
//! need them: many instructions have four-bit operands, which reach only the first 16. The steps
//! are:
//!
//! - `live_ranges` finds when each value is live.
//! - `coalesce` merges values that are copies of each other into groups that share a register.
//! - Each group, in order of priority, takes the register of a related group if that is free, and
//!   otherwise the first register that is free throughout its live range.
//!
//! Two groups share a register only if their live ranges do not overlap, so no value is overwritten
//! while it is needed. For example, in `b = a + 1; c = b * 2; return c` all three can share one.
//!
//! Arguments arrive in the last registers of a frame. The allocator first tries to fit the method
//! into 16 registers, with the arguments left where they arrive. If that fails, it starts again,
//! and gives the first choice to the groups with the highest *density*: the number of uses as a
//! four-bit operand, divided by the length of the live range. When an instruction cannot name a
//! group's register, the emitter copies the value through a *scratch register*, which it adds at
//! the start of the frame.
//!
//! The size of the frame is not known until the end, so the allocator assigns *places*, in which
//! the arguments come first. [`Allocation::register`] maps a place to a register:
//!
//! ```text
//! places:     arguments, locals
//! registers:  scratch, locals, arguments
//! ```
//!
//! A *range call* is a call with so many arguments that they must lie in consecutive registers.

mod coalesce;
mod live_ranges;
mod occupancy;

use coalesce::Groups;
use occupancy::Occupancy;

use crate::budget::Budget;
use crate::error::Result;
use crate::ssa::{Graph, Value};

/// The number of registers that a four-bit operand can name.
pub const LOW_REGISTERS: usize = 16;

/// An estimate of how many of the first 16 registers will be scratch registers in a large frame.
/// The true number is known only when the code is emitted.
const EXPECTED_SCRATCH: usize = 3;

/// The number of bits after the binary point in a density, which is a fixed-point number.
const DENSITY_FRACTION_BITS: u32 = 24;

/// The place of a group that has not been given one.
const UNPLACED: u32 = u32::MAX;

/// The result of register allocation.
pub struct Allocation {
    /// The place of each value. A wide value also takes the following place.
    places: Vec<u32>,
    /// The number of registers in which the arguments arrive.
    pub argument_words: usize,
    /// The number of other registers, not counting scratch registers.
    pub local_words: usize,
}

impl Allocation {
    /// Returns the register of `value`, in a frame that starts with `scratch` scratch registers.
    pub fn register(&self, value: Value, scratch: usize) -> usize {
        let place = self.places[value as usize] as usize;
        if place < self.argument_words {
            scratch + self.local_words + place
        } else {
            scratch + place - self.argument_words
        }
    }
}

/// The size of frame that an attempt at allocation aims for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FrameSize {
    /// Every register is within reach of a four-bit operand. The attempt fails if more are needed.
    Small,
    /// The frame may have any size, and groups compete for the low registers.
    Large,
}

/// Assigns a register to every value of `graph`.
pub fn allocate(graph: &Graph, budget: &mut Budget) -> Result<Allocation> {
    let (live_ranges, end) = live_ranges::measure(graph, budget)?;
    let groups = Groups::new(graph, live_ranges, budget)?;
    let argument_words = graph.blocks[0]
        .parameters
        .iter()
        .map(|&parameter| graph.width(parameter))
        .sum();
    let mut attempt = |frame: FrameSize| {
        let places = vec![UNPLACED; graph.kinds.len()];
        let occupancy = Occupancy::new(end);
        Allocator {
            graph,
            groups: &groups,
            frame,
            argument_words,
            places,
            occupancy,
            budget,
        }
        .run()
    };
    match attempt(FrameSize::Small)? {
        Some(allocation) => Ok(allocation),
        None => Ok(attempt(FrameSize::Large)?.expect("a large frame has room for everything")),
    }
}

/// The state of one attempt at allocation.
struct Allocator<'a> {
    graph: &'a Graph,
    groups: &'a Groups,
    budget: &'a mut Budget,
    frame: FrameSize,
    argument_words: usize,
    /// The place of each group, indexed by the group's leader (the value that represents it).
    places: Vec<u32>,
    occupancy: Occupancy,
}

impl Allocator<'_> {
    /// Places every group. Returns `None` if a small frame turns out not to be enough.
    fn run(mut self) -> Result<Option<Allocation>> {
        let graph = self.graph;
        let groups = self.groups;
        let calls = graph
            .instrs()
            .filter(|instr| graph.takes_range(instr))
            .map(|call| &call.inputs[..]);

        // The arguments of a range call are either values that only this call reads, which still
        // need places (`ranges`), or the method's own parameters, which arrive side by side
        // (`forwarded`).
        let (ranges, forwarded): (Vec<_>, Vec<_>) =
            calls.partition(|inputs| groups.of(inputs[0]).is_range_argument);
        self.place_parameters(&forwarded)?;

        // An item of the queue is a run of values that go side by side: the arguments of one range
        // call, or a single group.
        let singles: Vec<Value> = groups
            .all()
            .filter(|&leader| !groups.of(leader).is_range_argument)
            .collect();
        let mut queue: Vec<&[Value]> = ranges.into_iter().chain(singles.chunks(1)).collect();
        self.sort_by_priority(&mut queue);

        for values in queue {
            if self.places[values[0] as usize] == UNPLACED {
                let place = self.choose(values)?;
                self.occupy(values, place)?;
            }
            if self.frame == FrameSize::Small && self.occupancy.place_count() > LOW_REGISTERS {
                return Ok(None);
            }
        }

        let places = (0..self.places.len() as Value)
            .map(|value| self.places[groups.leader(value) as usize])
            .collect();
        let local_words = self
            .occupancy
            .place_count()
            .saturating_sub(self.argument_words);
        Ok(Some(Allocation {
            places,
            argument_words: self.argument_words,
            local_words,
        }))
    }

    /// Sorts the runs of values into the order in which they choose their places.
    ///
    /// In a large frame, the groups with the highest density go first. Among equal densities, and
    /// in a small frame, range calls go before single groups, and then the run whose live range
    /// starts earlier goes first.
    fn sort_by_priority(&self, queue: &mut [&[Value]]) {
        queue.sort_by_cached_key(|values| {
            let group = self.groups.of(values[0]);
            let is_single = values.len() == 1;
            let density = if self.frame == FrameSize::Large && is_single {
                let uses = u64::from(group.narrow_uses) << DENSITY_FRACTION_BITS;
                uses / u64::from(group.live_range.length())
            } else {
                0
            };
            (
                std::cmp::Reverse(density),
                is_single,
                group.live_range.start(),
            )
        });
    }

    /// Leaves each of the method's parameters where it arrives, with one exception. In a large
    /// frame, a parameter that is often a four-bit operand is placed later, so that it can be
    /// copied into a low register. `forwarded` holds the inputs of the range calls that need
    /// parameters to stay in place.
    fn place_parameters(&mut self, forwarded: &[&[Value]]) -> Result<()> {
        let mut place = 0;
        for &parameter in &self.graph.blocks[0].parameters {
            if self.frame == FrameSize::Small
                || self.groups.of(parameter).narrow_uses <= 1
                || forwarded.iter().any(|inputs| inputs.contains(&parameter))
            {
                self.occupy(&[parameter], place)?;
            }
            place += self.graph.width(parameter);
        }
        Ok(())
    }

    /// Finds free consecutive places for `values`, and returns the first. It first tries the places
    /// of the group's hints, which are the groups with which sharing a register would shorten the
    /// code.
    fn choose(&mut self, values: &[Value]) -> Result<usize> {
        let group = self.groups.of(values[0]);
        let reach = match self.frame {
            // A group that is used as a four-bit operand takes a hint's place only if that place is
            // one of the first 16 registers.
            FrameSize::Large if group.narrow_uses > 0 => {
                self.argument_words..self.argument_words + LOW_REGISTERS - EXPECTED_SCRATCH
            }
            _ => 0..UNPLACED as usize,
        };
        let hints = group
            .hints
            .iter()
            .map(|&hint| self.places[hint as usize] as usize);
        // In a small frame, any value may reuse the place of an argument that is no longer live. In
        // a large frame, four-bit operands cannot reach the arguments' registers, which are the
        // highest, so the search skips them.
        let first = if self.frame == FrameSize::Small {
            0
        } else {
            self.argument_words
        };

        let mut tried = 0;
        let found = hints
            .filter(|place| reach.contains(place))
            .chain(first..)
            .find(|&place| {
                tried += 1;
                self.fits(values, place)
            });
        self.budget.spend(tried / 4)?;
        Ok(found.expect("a place that was never reserved is free"))
    }

    /// Returns whether `values` can go side by side from the place `first` onwards.
    fn fits(&self, values: &[Value], first: usize) -> bool {
        let mut end = first;
        let is_free = values.iter().all(|&value| {
            let places = end..end + self.graph.width(value);
            end = places.end;
            self.occupancy
                .is_free(places, &self.groups.of(value).live_range)
        });
        // A run must not cross from the arguments to the locals, because those places are not
        // adjacent registers.
        is_free && (end <= self.argument_words || first >= self.argument_words)
    }

    /// Gives `values` consecutive places, starting at `place`.
    fn occupy(&mut self, values: &[Value], mut place: usize) -> Result<()> {
        for &value in values {
            let width = self.graph.width(value);
            self.places[self.groups.leader(value) as usize] = place as u32;
            self.occupancy.reserve(
                place..place + width,
                &self.groups.of(value).live_range,
                self.budget,
            )?;
            place += width;
        }
        Ok(())
    }
}
