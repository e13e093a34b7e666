//! The program that the VM runs, as the command line describes it.

use parking_lot::RwLock;
use vm_interp::api::Vm;

use crate::class_path::PathEntry;

/// The class path and the options of a program.
#[derive(Clone, Default)]
pub struct Program {
    pub class_path: Vec<&'static PathEntry>,
    /// The `-D` options. A later one overrides an earlier one.
    pub properties: Vec<(String, String)>,
    /// Whether the program's `assert` statements are checked. Those of the class library never are.
    pub assertions: bool,
}

/// The VM's current program. A child of a fork server replaces the server's program with its own.
#[derive(Default)]
struct CurrentProgram(RwLock<Option<&'static Program>>);

/// Returns the current program, or `None` during boot.
pub(crate) fn program(vm: &Vm) -> Option<&'static Program> {
    *vm.extension::<CurrentProgram>().0.read()
}

impl Program {
    /// Makes this the current program of `vm`. It is leaked, because natives keep references to it.
    pub(crate) fn make_current(self, vm: &Vm) -> &'static Program {
        let program = &*Box::leak(Box::new(self));
        *vm.extension::<CurrentProgram>().0.write() = Some(program);
        program
    }
}
