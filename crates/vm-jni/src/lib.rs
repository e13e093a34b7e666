//! The Java Native Interface. Internal to minidvm; `docs/jni.md` describes what a library can count on.
//!
//! C code always runs in state NATIVE, so a collection never waits for it. It holds objects only through references,
//! which are roots, and each function that it calls makes the thread runnable for just that long.
//!
//! | Part | Modules |
//! | --- | --- |
//! | Loading a library | `library`, `elf` |
//! | From Java to C | `binding` (which function), `outgoing` (the call) |
//! | From C to Java | `functions` (`JNIEnv`'s table), `java_vm` (`JavaVM`'s), `types` (what C passes) |
//! | What C code holds | `jni_env` (a thread's state), `references` |

mod binding;
mod elf;
mod functions;
mod java_vm;
mod jni_env;
mod library;
mod outgoing;
mod references;
mod types;

use std::sync::OnceLock;

use parking_lot::Mutex;
use vm_heap::{RootKind, RootSlot};
use vm_interp::{RootTable, Vm};

use crate::binding::Bindings;
use crate::java_vm::JavaVm;
use crate::jni_env::JniEnvs;
use crate::references::Table;

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_endian = "little"
)))]
compile_error!("abi.c knows the calling conventions of x86-64 and AArch64 only");

/// Lets programs load native libraries, and binds their native methods. A binder that is added earlier goes first.
pub fn install(vm: &'static Vm) {
    vm.natives.register(library::NATIVES);
    vm.natives.add_binder(&outgoing::bind);
    vm.add_root_table(Shared::of(vm));
}

/// What all threads share. Its locks are taken only by runnable threads, and never held across a safepoint.
#[derive(Default)]
struct Shared {
    java_vm: OnceLock<JavaVm>,
    envs: JniEnvs,
    globals: Mutex<Table>,
    weak_globals: Mutex<Table>,
    bindings: Bindings,
}

impl Shared {
    fn of(vm: &Vm) -> &'static Shared {
        vm.extension()
    }
}

impl RootTable for Shared {
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        self.globals
            .lock()
            .roots()
            .for_each(|root| visit(root, RootKind::JniGlobal));
        self.envs.visit(visit);
    }

    fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) {
        self.weak_globals
            .lock()
            .roots()
            .filter(|root| !survives(root))
            .for_each(|root| root.set(None));
    }
}
