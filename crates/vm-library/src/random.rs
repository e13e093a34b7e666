//! Supplies `SecureRandom` with the kernel's random numbers. The `getrandom` system call needs no
//! file, so it also works in the sandbox.

use vm_interp::api::{Array, ClassNatives, Env, Natives, Result, natives};

use crate::os::{self, Buffer};

const NATIVES: &[ClassNatives] = natives! {
    "sun/security/provider/KernelRandom" {
        "fill" => fill,
    }
};

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
}

/// Implements `KernelRandom.fill`, which overwrites the whole array with random bytes.
fn fill(env: Env, array: Array<u8>) -> Result<()> {
    let mut rest = Buffer::in_array(array, 0, array.len() as i32)?;
    while rest.len() > 0 {
        // SAFETY: a `Buffer` keeps its `len` bytes allocated and in place while the native runs.
        let draw =
            || nix::errno::Errno::result(unsafe { libc::getrandom(rest.as_ptr(), rest.len(), 0) });
        let count = os::call(env, draw).map_err(|errno| {
            env.throw(
                "java/security/ProviderException",
                format!("getrandom: {errno}"),
            )
        })?;
        rest = rest.skip(count as usize);
    }
    Ok(())
}
