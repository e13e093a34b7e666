//! Method tracing, which records every entry to a method and every exit from it.
//!
//! Two traces can run at once: one that the user asked for with `--trace`, and one that the program
//! started through `VMDebug`.

mod clock;
mod recording;

use parking_lot::Mutex;
use vm_interp::api::{CallStep, Env, Probes};

pub use self::recording::{Callee, Trace};

/// The party that asked for a trace.
#[derive(Clone, Copy)]
pub enum Client {
    User,
    Program,
}

/// The running traces, indexed by [`Client`].
#[derive(Default)]
pub struct Tracer(Mutex<[Option<Trace>; 2]>);

impl Tracer {
    /// Starts a trace for `client`, which must not have one running.
    pub fn start(&self, env: Env, client: Client, buffer_size: usize) {
        self.0.lock()[client as usize] = Some(Trace::new(buffer_size));
        self.update_probes(env);
    }

    /// Stops and returns the trace of `client`, if it has one.
    pub fn stop(&self, env: Env, client: Client) -> Option<Trace> {
        let trace = self.0.lock()[client as usize]
            .take()
            .map(|trace| trace.finish(env))?;
        self.update_probes(env);
        Some(trace)
    }

    pub fn is_active(&self) -> bool {
        self.0.lock().iter().any(Option::is_some)
    }

    /// Adds an entry or an exit on the calling thread to each running trace.
    pub fn record(&self, env: Env, callee: Callee, step: CallStep) {
        for trace in self.0.lock().iter_mut().flatten() {
            trace.record(env, callee, step);
        }
    }

    pub fn thread_ending(&self, env: Env) {
        for trace in self.0.lock().iter_mut().flatten() {
            trace.retire(env, env.thread().id());
        }
    }

    /// Makes the VM report calls exactly when a trace is running. This loops because `set_probes`
    /// is a safepoint, during which another thread may start or stop a trace.
    fn update_probes(&self, env: Env) {
        while env.vm().probes().contains(Probes::CALLS) != self.is_active() {
            env.set_probes(Probes::CALLS, self.is_active());
        }
    }
}
