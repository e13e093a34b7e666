//! Calls the C function of a native method.
//!
//! The function's signature is known only at run time. This module sorts the arguments into integer
//! registers, floating-point registers and stack words, as the calling convention requires, and
//! `abi.c` makes the call.

use smallvec::{SmallVec, smallvec};
use vm_dex::Shorty;
use vm_interp::api::{Arguments, Env, Method, RawNative, Result, Returned, Value};

use crate::binding::{Bindings, Code};
use crate::jni_env::Jni;

/// The number of integer arguments that the calling convention passes in registers.
const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
const FLOAT_REGISTERS: usize = 8;
/// The number of words that `abi.c` passes in integer registers and on the stack, for a call whose
/// arguments fit in that many. For any other call it passes [`ALL_WORDS`].
const FEW_WORDS: usize = 16;
/// Enough words for a method with the most parameters that Java allows.
const ALL_WORDS: usize = 272;

unsafe extern "C" {
    /// Calls `function` with eight `floats` and `count` `words`. It is defined in `abi.c`.
    fn minidvm_jni_call_out(
        function: Code,
        floats: *const u64,
        words: *const u64,
        count: usize,
        is_float: bool,
    ) -> u64;
}

/// Tells the VM to implement `method` with [`call`], if it is a native method outside the class
/// library. The C function is looked up on each call, because `RegisterNatives` can change it.
pub fn bind(_: Env, method: &'static Method) -> Result<Option<RawNative>> {
    Ok((method.is_native() && !method.class().is_boot()).then_some(call))
}

/// Calls the C function of the native method that is being invoked, and returns its result. The
/// function gets the `JNIEnv`, then the receiver or the `java.lang.Class` object, then the
/// arguments.
pub fn call<'f>(env: Env<'f>, arguments: Arguments<'f>) -> Result<Returned<'f>> {
    let method = arguments.method();
    let code = Bindings::of(env.vm()).find(env, method)?;
    let class = if method.is_static() {
        Some(Value::from(method.class().mirror(env)?))
    } else {
        None
    };

    Jni::with_frame(env, method.class().loader(), |jni| {
        let mut placed = Placement::new();
        placed.push(
            Shorty::Object,
            std::ptr::from_ref(jni.jni_env).expose_provenance() as u64,
        );
        for value in class.into_iter().chain(arguments.values(env)) {
            placed.push(value.shorty(), jni.to_word(value)?);
        }
        // SAFETY: the arguments follow the method's signature, and JNI requires a function that is
        // bound to the method to have that signature.
        let result = jni.run_c(|| unsafe { placed.call(code, method.return_shorty()) })?;
        arguments.returning(env, jni.value_of(method.return_shorty(), result)?)
    })
}

/// The arguments of one call, placed where the calling convention expects them.
struct Placement {
    floats: [u64; FLOAT_REGISTERS],
    /// The contents of the integer registers, followed by the words on the stack.
    words: SmallVec<[u64; FEW_WORDS]>,
    floats_used: usize,
    integers_used: usize,
}

fn is_float(shorty: Shorty) -> bool {
    matches!(shorty, Shorty::Float | Shorty::Double)
}

impl Placement {
    fn new() -> Placement {
        Placement {
            floats: [0; _],
            words: smallvec![0; INTEGER_REGISTERS],
            floats_used: 0,
            integers_used: 0,
        }
    }

    /// Puts an argument in the next free register of its kind, or else on the stack.
    fn push(&mut self, shorty: Shorty, word: u64) {
        let (registers, used) = if is_float(shorty) {
            (&mut self.floats[..], &mut self.floats_used)
        } else {
            (
                &mut self.words[..INTEGER_REGISTERS],
                &mut self.integers_used,
            )
        };
        match registers.get_mut(*used) {
            Some(register) => {
                *register = word;
                *used += 1;
            }
            None => self.words.push(word),
        }
    }

    /// Calls `code` with the arguments, and returns the bits of its result.
    ///
    /// # Safety
    /// `code` must be a C function that takes these arguments and returns the type whose shorty is
    /// `result`.
    unsafe fn call(mut self, code: Code, result: Shorty) -> u64 {
        let count = if self.words.len() <= FEW_WORDS {
            FEW_WORDS
        } else {
            ALL_WORDS
        };
        self.words.resize(count, 0);
        // SAFETY: the caller guarantees the function's signature. `floats` has 8 elements and
        // `words` has `count`, which is what `abi.c` reads.
        unsafe {
            minidvm_jni_call_out(
                code,
                self.floats.as_ptr(),
                self.words.as_ptr(),
                count,
                is_float(result),
            )
        }
    }
}
