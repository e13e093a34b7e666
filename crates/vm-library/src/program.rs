//! What the embedder has told the library: the program, and its own hooks.

use std::sync::OnceLock;

use parking_lot::RwLock;
use vm_interp::{Env, Vm};

use crate::PathEntry;

/// What the command line says of the program.
#[derive(Clone, Default)]
pub struct Program {
    pub class_path: Vec<&'static PathEntry>,
    /// The `-D` options. A later one overrides an earlier one.
    pub properties: Vec<(String, String)>,
    /// Whether the program's `assert` statements are checked. The library's never are.
    pub assertions: bool,
}

/// Runs just before the process ends, and may change its exit status.
type ExitHook = Box<dyn Fn(Env, i32) -> i32 + Send + Sync>;
/// Is shown the code that the program brings in as it runs: dex files, class files, and whatever the VM then refuses.
type DexHook = Box<dyn Fn(Env, &[u8]) + Send + Sync>;

/// Where the embedder has a say. Each is set at most once.
#[derive(Default)]
pub struct Hooks {
    pub exit: OnceLock<ExitHook>,
    pub dex_opened: OnceLock<DexHook>,
}

pub fn hooks(vm: &Vm) -> &'static Hooks {
    vm.extension()
}

#[derive(Default)]
struct CurrentProgram(RwLock<Option<&'static Program>>);

/// `None` during boot.
pub(crate) fn program(vm: &Vm) -> Option<&'static Program> {
    *vm.extension::<CurrentProgram>().0.read()
}

impl Program {
    pub(crate) fn make_current(self, vm: &Vm) -> &'static Program {
        let program = &*Box::leak(Box::new(self));
        *vm.extension::<CurrentProgram>().0.write() = Some(program);
        program
    }
}
