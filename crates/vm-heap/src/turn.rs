//! The right to collect, or to walk the heap, which one thread holds at a time.

use std::time::Instant;

use crate::event::{Event, Scope};
use crate::heap::Heap;
use crate::host::Host;

/// Threads are named by their mutators' keys.
#[derive(Default)]
pub(crate) struct Turns {
    holder: Option<usize>,
    /// After shutdown, the one thread that may still have a turn.
    last_thread: Option<usize>,
    /// How many turns have ended.
    ended: u64,
    /// Whether the holder is collecting concurrently.
    pub concurrent: bool,
    /// The scope of the holder's collection, or of the last holder's; `None` if it ran none.
    pub scope: Option<Scope>,
}

impl Turns {
    pub fn is_free_for(&self, thread: usize) -> bool {
        self.holder.is_none() && self.last_thread.is_none_or(|last| last == thread)
    }
}

/// Proof that this thread has the turn, which ends when it is dropped.
pub(crate) struct Turn<'a>(&'a Heap);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.turns.holder = None;
        state.turns.concurrent = false;
        state.turns.ended += 1;
        self.0.turn_ended.notify_all();
        if state.schedule.is_requested() {
            self.0.schedule_changed.notify_all();
        }
    }
}

pub(crate) enum Attempt<'a> {
    Taken(Turn<'a>),
    /// Another thread's turn has ended, with a collection of this scope if any.
    Waited(Option<Scope>),
    /// This thread has the turn already.
    Recursive,
}

impl Heap {
    pub(crate) fn try_take_turn(&self, host: &dyn Host) -> Option<Turn<'_>> {
        let (thread, turns) = (host.mutator().key(), &mut self.state.lock().turns);
        turns.is_free_for(thread).then(|| {
            (turns.holder, turns.scope) = (Some(thread), None);
            Turn(self)
        })
    }

    /// Takes the turn if it is free, or else waits until the holder's has ended.
    pub(crate) fn take_turn_or_wait(&self, host: &dyn Host) -> Attempt<'_> {
        let thread = host.mutator().key();
        let (holder, ended) = {
            let turns = &self.state.lock().turns;
            (turns.holder, turns.ended)
        };
        if holder == Some(thread) {
            host.report(&Event::RecursiveCollection);
            return Attempt::Recursive;
        }
        if let Some(turn) = self.try_take_turn(host) {
            return Attempt::Taken(turn);
        }
        let start = Instant::now();
        let mut scope = None;
        host.vm_wait(&mut || {
            let mut state = self.state.lock();
            scope = state.turns.scope;
            while !state.turns.is_free_for(thread)
                && (state.turns.ended == ended || state.turns.holder.is_none())
            {
                self.turn_ended.wait(&mut state);
                scope = scope.or(state.turns.scope);
            }
        });
        // Nothing follows the last line of a process that is shutting down.
        if scope.is_some() && self.state.lock().turns.last_thread.is_none() {
            host.report(&Event::Waited(start.elapsed()));
        }
        Attempt::Waited(scope)
    }

    /// Waits for the turn. `None` if this thread has it already.
    pub(crate) fn take_turn(&self, host: &dyn Host) -> Option<Turn<'_>> {
        loop {
            match self.take_turn_or_wait(host) {
                Attempt::Taken(turn) => return Some(turn),
                Attempt::Waited(_) => {}
                Attempt::Recursive => return None,
            }
        }
    }

    /// The same, and no other thread gets a turn again.
    pub(crate) fn take_last_turn(&self, host: &dyn Host) -> Option<Turn<'_>> {
        self.state
            .lock()
            .turns
            .last_thread
            .get_or_insert(host.mutator().key());
        self.take_turn(host)
    }
}
