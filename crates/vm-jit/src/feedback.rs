//! What compiled code has learnt by failing, so that the next compilation does not make the same bet.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vm_dex::{CodeItem, DexPc};
use vm_interp::Method;

use crate::ir::Id;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lesson {
    /// An exception has come to the handlers of the try that starts here.
    Catches(Option<DexPc>),
    /// The call here has met a receiver that compiled code did not expect.
    Receiver(DexPc),
    /// A guard that was hoisted out of the loop here has failed.
    Hoisting(DexPc),
}

impl Lesson {
    pub fn catches_at(code: &CodeItem, pc: DexPc) -> Lesson {
        Lesson::Catches(code.try_at(pc).map(|item| item.start))
    }
}

#[derive(Default)]
pub struct Feedback(Mutex<FxHashSet<(Id<Method>, Lesson)>>);

impl Feedback {
    pub fn learn(&self, method: &'static Method, lesson: Lesson) {
        self.0.lock().insert((Id(method), lesson));
    }

    pub fn has(&self, method: &'static Method, lesson: Lesson) -> bool {
        self.0.lock().contains(&(Id(method), lesson))
    }
}
