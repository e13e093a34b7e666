//! What the verifier leaves for the interpreter to check as the code runs.

use vm_dex::{DexPc, Mutf8Buf, Reg};

/// A check that the interpreter must make before the instruction at `pc`. The method is safe only with it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deferred {
    pub pc: DexPc,
    pub check: Check,
}

/// The checks of one instruction are made in the order of these variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// The instruction must throw instead of running, and what follows it has not been verified. It cannot link, or it
    /// starts a handler that catches only missing classes.
    EndsPath,
    /// The instruction must throw instead of running. It cannot link, so the type of its receiver was not checked.
    NeverRuns,
    /// The register must hold null or an instance of `expected`. Usually a missing class left that open.
    Instance { register: Reg, expected: Mutf8Buf },
    /// The method's locking could not be proved balanced, so its frame must keep a list of the locks that it takes.
    /// Every `monitor-enter`, `monitor-exit` and return of such a method has this check.
    CountLocks,
    /// An exception from this `monitor-exit` must bypass the method's handlers, which were not verified for it.
    BypassHandlers,
}

impl Deferred {
    /// Whether `checks`, which are sorted, include `check` at `pc`.
    pub fn includes(checks: &[Deferred], pc: DexPc, check: Check) -> bool {
        checks.binary_search(&Deferred { pc, check }).is_ok()
    }
}
