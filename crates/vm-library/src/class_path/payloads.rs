//! Passes the code that a program loads at run time to the hook `dex_opened`, which the embedder
//! (the code that hosts the VM) may set. This is how `--save-loaded-dex` works.
//!
//! Such code is called a *payload*. It is reported exactly as the program supplied it, and before
//! it is checked, so that a payload that the VM refuses is still saved.

use std::ops::ControlFlow::{Break, Continue};

use vm_dex::container::Container;
use vm_interp::api::Env;

use crate::hooks::hooks;

/// The classes of the class library that generate classes at run time. What they generate is not a
/// payload.
const GENERATORS: [&str; 4] = [
    "java/lang/reflect/Proxy$ProxyBuilder",
    "java/lang/invoke/InnerClassLambdaMetafactory",
    "java/lang/invoke/InvokerBytecodeGenerator",
    "java/lang/invoke/ClassSpecializer$Factory",
];

/// Returns whether the embedder has asked to see payloads.
pub(super) fn are_wanted(env: Env) -> bool {
    hooks(env.vm()).dex_opened.get().is_some()
}

/// Passes one payload to the embedder's hook, unless it is empty.
pub(super) fn report(env: Env, bytes: &[u8]) {
    if let Some(hook) = hooks(env.vm()).dex_opened.get()
        && !bytes.is_empty()
    {
        hook(env, bytes);
    }
}

/// Reports a file that was given to a dex class loader.
///
/// If the file holds dex files, each is reported separately. A zip without code is not reported.
/// Anything else, including a malformed file, is reported whole.
pub(super) fn report_file(env: Env, bytes: &[u8]) {
    if !are_wanted(env) {
        return;
    }
    let Ok(container) = env.blocking(|| Container::open(bytes)) else {
        return report(env, bytes);
    };

    let has_class_files = || {
        container.as_class_file().is_some()
            || container
                .class_file_names()
                .is_ok_and(|names| !names.is_empty())
    };
    match env.blocking(|| container.dex_files()) {
        Ok(files) if files.is_empty() && has_class_files() => report(env, bytes),
        Ok(files) => {
            for file in &files {
                report(env, &file.bytes);
            }
        }
        Err(_) => report(env, bytes),
    }
}

/// Reports the dex files of a folder that was given to a dex loader. Its class files are reported
/// as they are read.
pub(super) fn report_folder(env: Env, folder: &Container<'_>) {
    if are_wanted(env) {
        for file in env.blocking(|| folder.dex_files()).unwrap_or_default() {
            report(env, &file.bytes);
        }
    }
}

/// Reports a class file that was given to `defineClass`, unless the class library generated it.
pub(crate) fn report_defined_class(env: Env, bytes: &[u8]) {
    if are_wanted(env) && !is_generator_calling(env) {
        report(env, bytes);
    }
}

/// Returns whether one of the [`GENERATORS`] is among the callers. The search goes outwards from
/// the innermost frame, and stops at the first frame that is not in the class library.
fn is_generator_calling(env: Env) -> bool {
    let found = env.walk_frames(|frame| match frame.method.class() {
        class if !class.is_boot() => Break(false),
        class if GENERATORS.iter().any(|name| class.is_boot_class(name)) => Break(true),
        _ => Continue(()),
    });
    found.unwrap_or(false)
}
