//! Loading a native library, for `jdk.internal.loader.NativeLibraries`, which finds the file and remembers the handle.
//!
//! The VM never unloads a class loader, and so never a library.

use std::ffi::{CStr, CString, c_void};

use vm_interp::{ClassNatives, Env, Obj, Result, errors, natives};

use crate::elf;
use crate::java_vm::JavaVm;
use crate::jni_env::Jni;
use crate::types::Version;

pub const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/loader/NativeLibraries" {
        // No library is linked into the executable.
        "findBuiltinLib" => |_: Env| None::<String>,
        "load" => load,
        "findEntry0" => |env: Env, library: Obj, name: String| {
            Handle(library.get("handle").long() as usize).find(env, &name) as i64
        },
    }
};

type OnLoad = extern "C" fn(&JavaVm, reserved: *mut c_void) -> Version;

/// What `dlopen` has returned.
#[derive(Clone, Copy)]
struct Handle(usize);

impl Handle {
    /// The error is the cause, in words.
    fn open(path: &str) -> std::result::Result<Handle, String> {
        elf::check(&std::fs::read(path).map_err(|error| error.to_string())?)
            .map_err(|unfit| unfit.to_string())?;
        let path = CString::new(path).map_err(|error| error.to_string())?;
        // SAFETY: whoever loads a library vouches for its code. After a failure, `dlerror` has a string for this thread.
        unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_LAZY).expose_provenance() {
                0 => Err(CStr::from_ptr(libc::dlerror())
                    .to_string_lossy()
                    .into_owned()),
                handle => Ok(Handle(handle)),
            }
        }
    }

    /// The symbol's address, or zero. It waits while another thread loads a library.
    fn find(self, env: Env, symbol: &str) -> usize {
        let Ok(symbol) = CString::new(symbol) else {
            return 0;
        };
        env.blocking(|| {
            // SAFETY: the library is never closed.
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

/// `library` is a `NativeLibraryImpl`, whose file exists.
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
        let handle = jni
            .run_c(|| Handle::open(&path))?
            .map_err(|cause| refuse(&cause))?;
        // SAFETY: JNI gives the function of that name this type.
        let on_load =
            unsafe { std::mem::transmute::<usize, Option<OnLoad>>(handle.find(env, "JNI_OnLoad")) };
        if let Some(on_load) = on_load {
            let java_vm = JavaVm::of(env.vm());
            let version = jni.run_c(|| on_load(java_vm, std::ptr::null_mut()))?;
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
