//! What C code passes and gets back. Only C code makes a [`Text`] or a [`Span`], and JNI's rules vouch for its pointers.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use vm_dex::{Mutf8, Mutf8Buf};
use vm_interp::{Result, errors};

use crate::jni_env::Jni;
use crate::references::Ref;

/// A `jboolean`. Any value but zero is true.
pub type Boolean = u8;

/// Where C code wants a result, if it does.
pub type Out<'c, T> = Option<&'c mut MaybeUninit<T>>;

pub fn report<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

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
    /// That of Java 10 to 18.
    pub const LATEST: Version = Version(0x000a_0000);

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
    pub fn nullable(self) -> Option<&'c Mutf8> {
        // SAFETY: C code vouches for the string.
        (!self.0.is_null()).then(|| Mutf8::new(unsafe { CStr::from_ptr(self.0) }.to_bytes()))
    }

    pub fn get(self, jni: Jni) -> Result<&'c Mutf8> {
        self.nullable()
            .ok_or_else(|| jni.throw(errors::NULL_POINTER, "JNI: null in place of a name"))
    }

    /// For text that a person reads. Libraries often pass standard UTF-8, which differs beyond the basic plane.
    pub fn lenient(self) -> Option<Mutf8Buf> {
        self.nullable().map(|text| match text.is_well_formed() {
            true => text.to_owned(),
            false => Mutf8::encode(&String::from_utf8_lossy(text.as_bytes())).into_owned(),
        })
    }
}

/// The start of an array in C code's memory, whose length is another argument.
#[repr(transparent)]
pub struct Span<T>(*mut T);

impl<T> Span<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    fn start(&self, jni: Jni, length: usize) -> Result<*mut T> {
        match self.0 {
            _ if length == 0 => Ok(std::ptr::dangling_mut()),
            start if start.is_null() => {
                Err(jni.throw(errors::NULL_POINTER, "JNI: null in place of a buffer"))
            }
            start => Ok(start),
        }
    }

    pub fn read(&self, jni: Jni, length: usize) -> Result<&[T]> {
        // SAFETY: C code vouches for the length.
        self.start(jni, length)
            .map(|start| unsafe { std::slice::from_raw_parts(start, length) })
    }

    /// `from` and the array may overlap, and neither need be aligned: C code may point into a `byte[]`.
    ///
    /// # Safety
    /// `from` must address `length` elements.
    pub unsafe fn fill(&self, jni: Jni, from: *const T, length: usize) -> Result<()> {
        // SAFETY: by the contract; C code vouches for the length.
        self.start(jni, length).map(|start| unsafe {
            from.cast::<u8>()
                .copy_to(start.cast(), length * size_of::<T>())
        })
    }

    /// The other way round from [`Span::fill`].
    ///
    /// # Safety
    /// `to` must address `length` elements.
    pub unsafe fn drain(&self, jni: Jni, to: *mut T, length: usize) -> Result<()> {
        // SAFETY: by the contract; C code vouches for the length.
        self.start(jni, length).map(|start| unsafe {
            to.cast::<u8>()
                .copy_from(start.cast(), length * size_of::<T>())
        })
    }

    pub fn write(&self, jni: Jni, values: &[T]) -> Result<()> {
        // SAFETY: the pointer and the length are the slice's.
        unsafe { self.fill(jni, values.as_ptr(), values.len()) }
    }
}

/// A count that C code has passed.
pub fn count(jni: Jni, count: i32) -> Result<usize> {
    usize::try_from(count).map_err(|_| jni.misuse(format_args!("a count of {count}")))
}

/// The C type of a field's value.
pub trait Word: Default {
    const IS_REFERENCE: bool = false;

    fn from_word(word: u64) -> Self;

    fn into_word(self) -> u64;
}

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
