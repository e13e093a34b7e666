//! The Java Native Interface (JNI), through which Java code and C libraries call each other. The
//! crate is internal to minidvm; `docs/users/jni.md` describes what a library can rely on.
//!
//! C code always runs in thread state `Native`, so a collection never waits for it. It holds
//! objects only through references, which are roots. Each JNI function makes the thread runnable
//! while it works on the heap. The crate's tables are locked only by runnable threads, and never
//! across a safepoint.
//!
//! | Part | Modules |
//! | --- | --- |
//! | Loading a library | `library`, `elf` |
//! | Calls from Java to C | `binding` (finds the function), `outgoing` (calls it) |
//! | Calls from C to Java | `functions` (for `JNIEnv`), `java_vm` (for `JavaVM`) |
//! | The interface's C types | `types`, `function_table` |
//! | What C code holds | `jni_env` (for each thread), `globals`, `references` |

mod binding;
mod elf;
mod function_table;
mod functions;
mod globals;
mod java_vm;
mod jni_env;
mod library;
mod outgoing;
mod references;
mod types;

use vm_interp::api::Vm;

use crate::globals::Globals;
use crate::jni_env::JniEnvs;

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_endian = "little"
)))]
compile_error!("abi.c knows the calling conventions of x86-64 and AArch64 only");

/// Lets the programs of `vm` load native libraries, and binds their native methods to C functions.
/// The VM asks *binders* (callbacks that supply a method's implementation) in the order in which
/// they were added, so one that was added before this call can override a C function.
pub fn install(vm: &'static Vm) {
    vm.natives.register(library::NATIVES);
    vm.natives.add_binder(&outgoing::bind);
    vm.add_root_table(Globals::of(vm));
    JniEnvs::install(vm, functions::table());
}
