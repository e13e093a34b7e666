//! Loads native libraries. This module implements the native methods of
//! `jdk.internal.loader.NativeLibraries`, the part of the class library that finds a library's file
//! and remembers its handle.
//!
//! A library is never unloaded, because the VM never unloads a class loader.

use std::ffi::{CStr, CString, c_void};

use vm_interp::api::{ClassNatives, Env, Obj, Result, errors, natives};

use crate::elf;
use crate::java_vm::JavaVm;
use crate::jni_env::Jni;
use crate::types::Version;

pub const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/loader/NativeLibraries" {
        // No library is linked into the executable.
        "findBuiltinLib" => |_: Env| None::<String>,
        "load" => load,
        "findEntry0" => find_entry,
    }
};

/// The type of a library's `JNI_OnLoad` function.
type OnLoad = unsafe extern "C" fn(&JavaVm, reserved: *mut c_void) -> Version;

/// A handle that `dlopen` has returned.
#[derive(Clone, Copy)]
struct Handle(usize);

impl Handle {
    /// Checks and loads the library at `path`. The error is a description of the cause.
    ///
    /// # Safety
    /// Loading runs the library's initialisers, so its code must be sound.
    unsafe fn open(path: &str) -> std::result::Result<Handle, String> {
        elf::check(&std::fs::read(path).map_err(|error| error.to_string())?)
            .map_err(|unfit| unfit.to_string())?;
        let path = CString::new(path).map_err(|error| error.to_string())?;
        // SAFETY: `path` is a C string, and the caller guarantees that the library's code is sound.
        // After a failure, `dlerror` returns a string that belongs to this thread.
        unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_LAZY).expose_provenance() {
                0 => Err(CStr::from_ptr(libc::dlerror())
                    .to_string_lossy()
                    .into_owned()),
                handle => Ok(Handle(handle)),
            }
        }
    }

    /// Rebuilds a handle from the `long` in which Java code keeps it.
    ///
    /// # Safety
    /// `bits` must be a handle that `dlopen` has returned.
    unsafe fn from_bits(bits: i64) -> Handle {
        Handle(bits as usize)
    }

    /// Returns the address of `symbol`, or zero if the library lacks it. The lookup blocks while
    /// another thread is loading a library.
    fn find(self, env: Env, symbol: &str) -> usize {
        let Ok(symbol) = CString::new(symbol) else {
            return 0;
        };
        env.blocking(|| {
            // SAFETY: the handle came from `dlopen`, and no library is ever closed.
            unsafe {
                libc::dlsym(
                    std::ptr::with_exposed_provenance_mut(self.0),
                    symbol.as_ptr(),
                )
            }
            .expose_provenance()
        })
    }
}

/// Implements `NativeLibraries.findEntry0`. Returns the address of a symbol, or zero.
fn find_entry(env: Env, library: Obj, name: String) -> i64 {
    let bits = library.get("handle").long();
    // SAFETY: the class library looks up symbols only in a library that has been loaded, and `load`
    // has then stored the result of `dlopen` in this field.
    let handle = unsafe { Handle::from_bits(bits) };
    handle.find(env, &name) as i64
}

/// Implements `NativeLibraries.load`. Loads the file at `path`, runs its `JNI_OnLoad`, and stores
/// the handle in `library`, which is a `NativeLibraryImpl`.
fn load(env: Env, library: Obj, path: String) -> Result<bool> {
    let refuse = |cause: &str| {
        env.throw(
            errors::UNSATISFIED_LINK,
            format_args!("cannot load {path}: {cause}"),
        )
    };
    let caller = library.get("fromClass").object().and_then(Obj::as_class);
    let loader = caller.map_or(env.vm().boot_loader(), |class| class.loader());
    Jni::with_frame(env, loader, |jni| {
        // SAFETY: a program that loads a native library trusts its code, as on any JVM.
        let opened = jni.run_c(|| unsafe { Handle::open(&path) })?;
        let handle = opened.map_err(|cause| refuse(&cause))?;

        // SAFETY: JNI specifies this type for `JNI_OnLoad`, and address zero becomes `None`.
        let on_load =
            unsafe { std::mem::transmute::<usize, Option<OnLoad>>(handle.find(env, "JNI_OnLoad")) };
        if let Some(on_load) = on_load {
            let java_vm = JavaVm::of(env.vm());
            // SAFETY: these are the arguments that JNI specifies, and the library is trusted.
            let version = jni.run_c(|| unsafe { on_load(java_vm, std::ptr::null_mut()) })?;
            if !version.is_supported() {
                return Err(refuse(&format!(
                    "its JNI_OnLoad returned {:#x}, which is no version of JNI",
                    version.0
                )));
            }
        }
        library.set("handle", handle.0 as i64);
        Ok(true)
    })
}
