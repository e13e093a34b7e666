//! Method traces. The user's and the program's own may be recorded side by side.

mod clock;
mod recording;

use parking_lot::Mutex;
use vm_interp::{CallStep, Env, Probes};

pub use self::recording::{Callee, Trace};

/// Who has asked for a trace.
#[derive(Clone, Copy)]
pub enum Client {
    User,
    Program,
}

#[derive(Default)]
pub struct Tracer(Mutex<[Option<Trace>; 2]>);

impl Tracer {
    /// The client has no trace running.
    pub fn start(&self, env: Env, client: Client, buffer_size: usize) {
        self.0.lock()[client as usize] = Some(Trace::new(buffer_size));
        self.update_probes(env);
    }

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

    pub fn record(&self, env: Env, callee: Callee, step: CallStep) {
        self.0
            .lock()
            .iter_mut()
            .flatten()
            .for_each(|trace| trace.record(env, callee, step));
    }

    pub fn thread_ending(&self, env: Env) {
        self.0
            .lock()
            .iter_mut()
            .flatten()
            .for_each(|trace| trace.retire(env, env.thread().id()));
    }

    /// Switching is a safepoint, during which another thread may start or stop a trace.
    fn update_probes(&self, env: Env) {
        while env.vm().probes().contains(Probes::CALLS) != self.is_active() {
            env.set_probes(Probes::CALLS, self.is_active());
        }
    }
}
