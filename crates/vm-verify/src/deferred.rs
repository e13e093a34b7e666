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
    /// verified. Either the class or member that the instruction names cannot be resolved, or the
    /// instruction starts an exception handler that catches only classes that cannot be found.
    EndsPath,
    /// The instruction must throw instead of running. It accesses a field that cannot be found, so
    /// the verifier could not check the type of the object that should hold the field. Unlike with
    /// `EndsPath`, the code after the instruction has been verified.
    NeverRuns,
    /// The register must hold null or an instance of `expected`. The usual reason is that the
    /// verifier needed a class to decide this, and could not find that class.
    Instance { register: Reg, expected: Mutf8Buf },
    /// The verifier could not prove that the method releases every lock that it takes, in reverse
    /// order. The method's frame must keep a list of the locks that it holds. Every
    /// `monitor-enter`, `monitor-exit` and return of such a method has this check.
    CountLocks,
    /// An exception from this `monitor-exit` must bypass the method's exception handlers, because
    /// the verifier checked those handlers on the assumption that this instruction never throws.
    BypassHandlers,
}

impl Deferred {
    /// Returns whether the sorted list `checks` includes `check` at `pc`.
    pub fn includes(checks: &[Deferred], pc: DexPc, check: Check) -> bool {
        checks.binary_search(&Deferred { pc, check }).is_ok()
    }
}
