//! The trap history: a record of the speculations that have failed, so that the next compilation
//! does not repeat them. A *speculation* is an assumption that compiled code tests as it runs, and
//! a *trap* is a failure of that test.
//!
//! One kind of trap needs no record: reaching an instruction that had never run. The interpreter
//! *links* an instruction when it first runs it, which means that it stores the resolved field,
//! method or class in the instruction. The compiler takes an unlinked instruction as a sign that
//! the code has never run, and emits a trap in its place. After such a trap the interpreter runs
//! the instruction, so the next compilation includes it.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vm_dex::{CodeItem, DexPc};
use vm_interp::api::Method;

use crate::ir::Id;

/// A speculation that has failed in some method.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TrapRecord {
    /// An exception has reached the try that starts at this pc, so its handlers should be compiled.
    /// `None` stands for code outside any try.
    Exception(Option<DexPc>),
    /// The call at this pc has met a receiver that the compiled code did not expect.
    UnexpectedReceiver(DexPc),
    /// A guard that was hoisted out of the loop at this pc has failed.
    HoistedGuard(DexPc),
}

impl TrapRecord {
    /// Returns the record for an exception that was thrown at `pc`.
    pub fn exception_at(code: &CodeItem, pc: DexPc) -> TrapRecord {
        TrapRecord::Exception(code.try_at(pc).map(|item| item.start))
    }
}

/// The failed speculations of all methods. Java threads add to it when they deoptimise, and the
/// compiler's thread reads it.
#[derive(Default)]
pub struct TrapHistory(Mutex<FxHashSet<(Id<&'static Method>, TrapRecord)>>);

impl TrapHistory {
    pub fn record(&self, method: &'static Method, trap: TrapRecord) {
        self.0.lock().insert((Id(method), trap));
    }

    pub fn has(&self, method: &'static Method, trap: TrapRecord) -> bool {
        self.0.lock().contains(&(Id(method), trap))
    }
}
