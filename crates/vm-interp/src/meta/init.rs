//! The record of how far a class has come in verification and initialisation. The steps themselves
//! are in `runtime::class::verify` and `runtime::class::init`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use vm_heap::RootSlot;

/// The state of a class whose initialisation has not started.
pub(crate) const PENDING: u32 = 0;

/// The state of a class whose initialisation has thrown an exception.
pub(crate) const FAILED: u32 = u32::MAX - 1;

/// The state of a class that is initialised.
pub(crate) const DONE: u32 = u32::MAX;

/// The progress of one class towards being ready for use.
pub(crate) struct Initialization {
    /// [`PENDING`], [`FAILED`], [`DONE`], or else the id of the thread that is initialising the
    /// class.
    pub(crate) state: AtomicU32,
    pub verification: Verification,
    /// The exception that initialisation threw, if it failed.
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

    /// Returns the record for a type that needs no initialisation, such as an array type.
    pub fn done() -> Initialization {
        Initialization {
            state: AtomicU32::new(DONE),
            verification: Verification::default(),
            failure: OnceLock::new(),
        }
    }
}

/// The outcome of verifying a whole class. Once it is set, it never changes.
#[derive(Default)]
pub(crate) struct Verification(pub OnceLock<Verdict>);

/// What the verifier decided about a class.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    /// Every method passed, and the verifier left no check to be made at run time. No method needs
    /// to be verified again at its first call.
    Settled,
    /// The class passed, but each method is verified again at its first call, to find the checks
    /// that must be made at run time.
    Passed,
    /// The class failed with this `VerifyError`, which every later use of the class throws again.
    Rejected(&'static RootSlot),
}
