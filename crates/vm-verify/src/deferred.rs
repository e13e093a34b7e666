//! Deferred checks: the checks that the verifier cannot make, and leaves for the interpreter to
//! make each time that an instruction runs.

use vm_dex::{DexPc, Mutf8Buf, Reg};

/// A check that the interpreter must make before it runs the instruction at `pc`. The method is not
/// safe to run without it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deferred {
    pub pc: DexPc,
    pub check: Check,
}

/// The kinds of deferred check. If an instruction has several, the interpreter makes them in the
/// order of these variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// The instruction must throw instead of running, because the code after it has not been
    /// verified. Either the instruction cannot be linked, or it starts a handler that catches only
    /// missing classes.
    EndsPath,
    /// The instruction must throw instead of running. It names a missing field, so the type of its
    /// receiver could not be checked.
    NeverRuns,
    /// The register must hold null or an instance of `expected`. The usual reason is that a missing
    /// class kept the verifier from deciding this.
    Instance { register: Reg, expected: Mutf8Buf },
    /// The method's locking could not be proved balanced, so its frame must keep a list of the
    /// locks that it holds. Every `monitor-enter`, `monitor-exit` and return of such a method has
    /// this check.
    CountLocks,
    /// An exception from this `monitor-exit` must bypass the method's handlers, because they were
    /// verified on the assumption that it never throws.
    BypassHandlers,
}

impl Deferred {
    /// Returns whether the sorted list `checks` includes `check` at `pc`.
    pub fn includes(checks: &[Deferred], pc: DexPc, check: Check) -> bool {
        checks.binary_search(&Deferred { pc, check }).is_ok()
    }
}
