//! Shows the embedder the code that a program brings in as it runs, for `--save-loaded-dex`.
//!
//! A payload is shown as the program gave it, and before it is checked, so that one that the VM refuses is not lost.

use std::ops::ControlFlow::{Break, Continue};

use vm_dex::container::Container;
use vm_interp::Env;

/// The library's classes that generate classes of their own, which are no payloads.
const GENERATORS: [&str; 4] = [
    "java/lang/reflect/Proxy$ProxyBuilder",
    "java/lang/invoke/InnerClassLambdaMetafactory",
    "java/lang/invoke/InvokerBytecodeGenerator",
    "java/lang/invoke/ClassSpecializer$Factory",
];

pub(super) fn are_wanted(env: Env) -> bool {
    crate::hooks(env.vm()).dex_opened.get().is_some()
}

pub(super) fn report(env: Env, bytes: &[u8]) {
    if let Some(hook) = crate::hooks(env.vm()).dex_opened.get()
        && !bytes.is_empty()
    {
        hook(env, bytes);
    }
}

/// Reports what was given to a dex loader: each dex file of a zip, nothing of a zip without code, or else all of it.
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
        Ok(files) => files.iter().for_each(|file| report(env, &file.bytes)),
        Err(_) => report(env, bytes),
    }
}

/// Reports the dex files of a folder that was given to a dex loader. Its class files are reported as they are read.
pub(super) fn report_folder(env: Env, folder: &Container<'_>) {
    if are_wanted(env) {
        for file in env.blocking(|| folder.dex_files()).unwrap_or_default() {
            report(env, &file.bytes);
        }
    }
}

/// Reports a class file that is given to `defineClass`, unless the library has generated it.
pub(crate) fn report_defined_class(env: Env, bytes: &[u8]) {
    if are_wanted(env) && !is_generator_calling(env) {
        report(env, bytes);
    }
}

/// Whether a generator is among the library's frames at the top of the stack.
fn is_generator_calling(env: Env) -> bool {
    let found = env.walk_frames(|frame| match frame.method.class() {
        class if !class.is_boot() => Break(false),
        class if GENERATORS.iter().any(|name| class.is_boot_class(name)) => Break(true),
        _ => Continue(()),
    });
    found.unwrap_or(false)
}
