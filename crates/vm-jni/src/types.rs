//! The Rust types of the values that C code passes to JNI functions and gets back.
//!
//! Each has the same representation as a type in `jni.h`. Rust code cannot construct a [`Text`] or
//! a [`Span`]: they only arrive as arguments, and JNI's rules require their pointers to be valid.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use vm_dex::{Mutf8, Mutf8Buf};
use vm_interp::api::{Field, Method, Result, errors};

use crate::function_table::{SameAbi, same_abi};
use crate::jni_env::Jni;
use crate::references::Ref;

same_abi! {
    Boolean => jni_sys::jboolean,
    Status => jni_sys::jint,
    Version => jni_sys::jint,
    Ref => jni_sys::jobject,
    Text<'_> => *const c_char,
    Option<&Method> => jni_sys::jmethodID,
    Option<&Field> => jni_sys::jfieldID,
    i32 => jni_sys::jobjectRefType,
    usize => *mut c_void,
}

impl<T: SameAbi<C>, C> SameAbi<*const C> for Span<T> {}
impl<T: SameAbi<C>, C> SameAbi<*mut C> for Span<T> {}
impl<T: SameAbi<C>, C> SameAbi<*mut C> for Out<'_, T> {}

/// A `jboolean`. Any value but zero is true.
pub type Boolean = u8;

/// An out parameter: a pointer to where C code wants a result, or null if it wants none.
pub type Out<'c, T> = Option<&'c mut MaybeUninit<T>>;

/// Stores `value` through an out parameter, unless that is null.
pub fn report<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// The status code that many JNI functions return. Its default is `JNI_ERR`, which is what a
/// function returns when it throws.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(i32);

impl Status {
    pub const OK: Status = Status(0);
    pub const ERROR: Status = Status(-1);
    pub const DETACHED: Status = Status(-2);
    pub const BAD_VERSION: Status = Status(-3);
}

impl Default for Status {
    fn default() -> Status {
        Status::ERROR
    }
}

/// A version of JNI.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Version(pub i32);

impl Version {
    /// `JNI_VERSION_10`, which is the version of Java 10 to 18.
    pub const LATEST: Version = Version(0x000a_0000);

    /// Returns whether this is one of JNI's versions: 1.1, 1.2, 1.4, 1.6, 1.8, 9 or 10.
    pub fn is_supported(self) -> bool {
        matches!(
            self.0,
            0x1_0001 | 0x1_0002 | 0x1_0004 | 0x1_0006 | 0x1_0008 | 0x9_0000 | 0xa_0000
        )
    }
}

/// A string in modified UTF-8, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'c>(*const c_char, PhantomData<&'c CStr>);

impl<'c> Text<'c> {
    /// Returns the string, or `None` for null.
    pub fn nullable(self) -> Option<&'c Mutf8> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: only C code creates a `Text`, and JNI requires it to pass a zero-terminated
        // string that lasts until the function returns.
        Some(Mutf8::new(unsafe { CStr::from_ptr(self.0) }.to_bytes()))
    }

    /// Returns the string, or throws `NullPointerException` for null.
    pub fn get(self, jni: Jni) -> Result<&'c Mutf8> {
        self.nullable()
            .ok_or_else(|| jni.throw(errors::NULL_POINTER, "JNI: null in place of a name"))
    }

    /// Like [`Text::nullable`], but also accepts standard UTF-8, which libraries often pass. The
    /// two encodings differ for characters above U+FFFF. An invalid byte becomes U+FFFD.
    pub fn lenient(self) -> Option<Mutf8Buf> {
        let text = self.nullable()?;
        if text.is_well_formed() {
            Some(text.to_owned())
        } else {
            Some(Mutf8::encode(&String::from_utf8_lossy(text.as_bytes())).into_owned())
        }
    }
}

/// A pointer to an array in C code's memory. The array's length is passed as another argument.
#[repr(transparent)]
pub struct Span<T>(*mut T);

impl<T> Span<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Returns a non-null pointer to the array. Throws if it is null and `length` is not zero.
    fn start(&self, jni: Jni, length: usize) -> Result<*mut T> {
        match self.0 {
            _ if length == 0 => Ok(std::ptr::dangling_mut()),
            start if start.is_null() => {
                Err(jni.throw(errors::NULL_POINTER, "JNI: null in place of a buffer"))
            }
            start => Ok(start),
        }
    }

    /// Returns the array as a slice.
    ///
    /// # Safety
    /// The array must be null, or be aligned and hold `length` elements.
    pub unsafe fn read(&self, jni: Jni, length: usize) -> Result<&[T]> {
        let start = self.start(jni, length)?;
        // SAFETY: `start` is not null, and the caller guarantees the length and the alignment.
        Ok(unsafe { std::slice::from_raw_parts(start, length) })
    }

    /// Copies `length` elements from `from` into the array. The two may overlap and need not be
    /// aligned, because C code may pass a pointer into a Java `byte[]`.
    ///
    /// # Safety
    /// `from` must point to `length` elements, and the array must be null or have room for them.
    pub unsafe fn fill(&self, jni: Jni, from: *const T, length: usize) -> Result<()> {
        // SAFETY: the caller guarantees that both sides have `length` elements.
        self.start(jni, length).map(|start| unsafe {
            from.cast::<u8>()
                .copy_to(start.cast(), length * size_of::<T>())
        })
    }

    /// Copies `length` elements from the array to `to`. It is the reverse of [`Span::fill`].
    ///
    /// # Safety
    /// `to` must have room for `length` elements, and the array must be null or hold that many.
    pub unsafe fn drain(&self, jni: Jni, to: *mut T, length: usize) -> Result<()> {
        // SAFETY: the caller guarantees that both sides have `length` elements.
        self.start(jni, length).map(|start| unsafe {
            to.cast::<u8>()
                .copy_from(start.cast(), length * size_of::<T>())
        })
    }
}

/// Returns a count from C code as a `usize`. Throws if the count is negative.
pub fn count(jni: Jni, count: i32) -> Result<usize> {
    usize::try_from(count).map_err(|_| jni.misuse(format_args!("a count of {count}")))
}

/// A C type that a field's value can have. It converts to and from the 64-bit word in which the VM
/// passes values.
pub trait Word: Default {
    const IS_REFERENCE: bool = false;

    fn from_word(word: u64) -> Self;

    fn into_word(self) -> u64;
}

/// Implements [`Word`] for each row's type, given its conversions from and to a word.
macro_rules! words {
    ($($type:ty, |$word:ident| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl Word for $type {
            fn from_word($word: u64) -> $type {
                $from
            }

            fn into_word(self) -> u64 {
                let $value = self;
                $into
            }
        }
    )*};
}

words! {
    Boolean, |word| word as u8, |value| value.into();
    i8, |word| word as i8, |value| value as u64;
    u16, |word| word as u16, |value| value.into();
    i16, |word| word as i16, |value| value as u64;
    i32, |word| word as i32, |value| value as u64;
    i64, |word| word as i64, |value| value as u64;
    f32, |word| f32::from_bits(word as u32), |value| value.to_bits().into();
    f64, |word| f64::from_bits(word), |value| value.to_bits();
}

impl Word for Ref {
    const IS_REFERENCE: bool = true;

    fn from_word(word: u64) -> Ref {
        Ref(word)
    }

    fn into_word(self) -> u64 {
        self.0
    }
}
