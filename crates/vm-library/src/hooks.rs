//! The callbacks through which the embedder (the code that hosts the VM) observes a program.

use std::sync::OnceLock;

use vm_interp::api::{Env, Vm};

/// A callback that runs just before the process ends. It returns the exit status to use.
type ExitHook = Box<dyn Fn(Env, i32) -> i32 + Send + Sync>;

/// A callback that receives each dex file and class file that the program loads as it runs,
/// including those that the VM then refuses.
type DexHook = Box<dyn Fn(Env, &[u8]) + Send + Sync>;

/// The embedder's callbacks. Each can be set at most once.
#[derive(Default)]
pub struct Hooks {
    pub exit: OnceLock<ExitHook>,
    pub dex_opened: OnceLock<DexHook>,
}

/// Returns the callbacks of `vm`.
pub fn hooks(vm: &Vm) -> &'static Hooks {
    vm.extension()
}
