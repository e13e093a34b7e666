//! Calling a native method's C function.

use smallvec::{SmallVec, smallvec};
use vm_interp::{Arguments, Env, Method, RawNative, Result, Value};

use crate::Shared;
use crate::binding::Code;
use crate::jni_env::Jni;

const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
const FLOAT_REGISTERS: usize = 8;
/// The two numbers of words that `abi.c` can pass. The second is enough for any method.
const FEW_WORDS: usize = 16;
const ALL_WORDS: usize = 272;

unsafe extern "C" {
    fn minidvm_jni_call_out(
        function: Code,
        floats: *const u64,
        words: *const u64,
        count: usize,
        is_float: bool,
    ) -> u64;
}

/// Every native method of a program gets the same entry, which finds the function on each call: it can change.
pub fn bind(_: Env, method: &'static Method) -> Result<Option<RawNative>> {
    Ok((method.is_native() && !method.class().is_boot()).then_some(call))
}

pub fn call(env: Env, method: &'static Method, arguments: Arguments) -> Result<u64> {
    let code = Shared::of(env.vm()).bindings.find(env, method)?;
    let class = method
        .is_static()
        .then(|| method.class().mirror(env).map(Value::from))
        .transpose()?;
    Jni::with_frame(env, method.class().loader(), |jni| {
        let mut placed = Placement::new();
        placed.push(
            b'L',
            std::ptr::from_ref(jni.jni_env).expose_provenance() as u64,
        );
        for value in class.into_iter().chain(arguments.values(env, method)) {
            placed.push(value.letter(), jni.to_word(value)?);
        }
        // SAFETY: whoever loaded the library vouches that the function has the method's signature.
        let result = jni.run_c(|| unsafe { placed.call(code, method.return_letter()) })?;
        jni.value_of(method.return_letter(), result)
            .map(Value::bits)
    })
}

/// Arguments where the calling convention wants them.
struct Placement {
    floats: [u64; FLOAT_REGISTERS],
    /// The integer registers, then the stack.
    words: SmallVec<[u64; FEW_WORDS]>,
    floats_used: usize,
    integers_used: usize,
}

fn is_float(letter: u8) -> bool {
    matches!(letter, b'F' | b'D')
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

    fn push(&mut self, letter: u8, word: u64) {
        let (registers, used) = match is_float(letter) {
            true => (&mut self.floats[..], &mut self.floats_used),
            false => (
                &mut self.words[..INTEGER_REGISTERS],
                &mut self.integers_used,
            ),
        };
        match registers.get_mut(*used) {
            Some(register) => (*register, *used) = (word, *used + 1),
            None => self.words.push(word),
        }
    }

    /// # Safety
    /// `code` must take these arguments, and return a type with this letter.
    unsafe fn call(mut self, code: Code, result: u8) -> u64 {
        let count = if self.words.len() <= FEW_WORDS {
            FEW_WORDS
        } else {
            ALL_WORDS
        };
        self.words.resize(count, 0);
        // SAFETY: by the contract; the arrays have the lengths that `abi.c` reads.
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
