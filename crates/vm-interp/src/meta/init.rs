//! The record of how far a class has come in verification and initialisation.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use vm_heap::RootSlot;

/// Between these, the state is the id of the thread that runs the initialiser.
pub(crate) const PENDING: u32 = 0;

pub(crate) const FAILED: u32 = u32::MAX - 1;

pub(crate) const DONE: u32 = u32::MAX;

pub(crate) struct Initialization {
    pub(crate) state: AtomicU32,
    pub verification: Verification,
    /// What the initialiser threw.
    pub(crate) failure: OnceLock<&'static RootSlot>,
}

impl Initialization {
    pub fn pending() -> Initialization {
        Initialization {
            state: AtomicU32::new(PENDING),
            verification: Verification::default(),
            failure: OnceLock::new(),
        }
    }

    pub fn done() -> Initialization {
        Initialization {
            state: AtomicU32::new(DONE),
            verification: Verification::default(),
            failure: OnceLock::new(),
        }
    }
}

/// The outcome of verifying a whole class, which stands for good.
#[derive(Default)]
pub(crate) struct Verification(pub OnceLock<Verdict>);

#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    /// Every method passed with no check deferred, so none need be verified again at its first call.
    Settled,
    Passed,
    /// The `VerifyError`, which every later use of the class throws again.
    Rejected(&'static RootSlot),
}
