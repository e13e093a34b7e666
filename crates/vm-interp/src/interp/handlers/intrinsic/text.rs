//! The interpreter's intrinsics for `String` and `StringBuilder`.
//!
//! Both classes keep their characters in a `byte[]`, with a *coder* that names the encoding. The
//! coder is 0 for Latin-1 and 1 for UTF-16, so a text of `n` characters takes `n << coder` bytes.
//!
//! An intrinsic does the work of a method in place of a call to it. One that returns `None` has
//! changed nothing, and the real method is then called. The number in `intrinsic!` counts the
//! call's argument registers.

use vm_heap::{DATA_OFFSET, Memory, ObjRef};

use super::{Call, checked_index, intrinsic};
use crate::interp::machine::{Handler, Machine};
use crate::runtime::TextLayout;
use crate::tiering::intrinsic::{BuilderOp, StringOp};

const LATIN1: u8 = 0;

/// Returns the offsets of the fields of the two classes.
#[inline(always)]
fn layout(m: Machine) -> &'static TextLayout {
    // SAFETY: the VM fills `well_known` before it runs any dex code.
    unsafe { &m.thread().vm.well_known.get().unwrap_unchecked().text }
}

/// The array and the coder of a string or a builder.
#[derive(Clone, Copy)]
struct Text {
    memory: Memory,
    array: ObjRef,
    coder: u8,
}

impl Text {
    /// Reads the text of an argument that the verifier has proved to be a string.
    #[inline(always)]
    fn of_string(m: Machine, string: ObjRef) -> Option<Text> {
        Text::at(
            m.memory,
            string,
            layout(m).string_value,
            layout(m).string_coder,
        )
    }

    /// Reads the two fields at the offsets `value` and `coder`. Returns `None` if the array is
    /// null, as it is before the object's constructor has run.
    #[inline(always)]
    fn at(memory: Memory, object: ObjRef, value: usize, coder: usize) -> Option<Text> {
        // SAFETY: both callers pass the offsets of these two fields in the object's own class.
        unsafe {
            Some(Text {
                memory,
                array: memory.load_ref(object, value)?,
                coder: memory.load::<u8>(object, coder) & 1,
            })
        }
    }

    /// Returns the length of the array in bytes.
    #[inline(always)]
    fn size(self) -> usize {
        // SAFETY: `array` was read from a field of type `byte[]` in a live object.
        unsafe { self.memory.array_length(self.array) as usize }
    }

    /// Returns the length of the array in characters.
    #[inline(always)]
    fn length(self) -> i32 {
        (self.size() >> self.coder) as i32
    }

    #[inline(always)]
    fn bytes(self) -> *mut u8 {
        // SAFETY: `array` was read from a field of type `byte[]` in a live object.
        unsafe { self.memory.address(self.array, DATA_OFFSET) }
    }

    #[inline(always)]
    fn char_at(self, index: i32) -> Option<i32> {
        let index = checked_index(index, self.length())? as usize;
        // SAFETY: the index is below the array's length in characters.
        Some(unsafe {
            match self.coder {
                LATIN1 => self
                    .memory
                    .load::<u8>(self.array, DATA_OFFSET + index)
                    .into(),
                _ => self
                    .memory
                    .load::<u16>(self.array, DATA_OFFSET + 2 * index)
                    .into(),
            }
        })
    }

    /// Compares two texts, 8 bytes at a time. Most strings are so short that this is quicker than
    /// calling `memcmp`.
    #[inline(always)]
    fn equals(self, other: Text) -> bool {
        let word = |text: Text, at: usize| {
            // SAFETY: an array's elements start at a multiple of 8 bytes, and its memory is padded
            // to a multiple of 8 bytes, so even the last word lies within it.
            u64::from_le(unsafe { text.memory.load(text.array, DATA_OFFSET + 8 * at) })
        };
        let difference = |at| word(self, at) ^ word(other, at);
        let whole = self.size() / 8;
        let rest = self.size() % 8;

        // The shift discards the padding in the last word.
        (self.coder, self.size()) == (other.coder, other.size())
            && (0..whole).all(|at| difference(at) == 0)
            && (rest == 0 || difference(whole) << (64 - 8 * rest) == 0)
    }
}

/// A `StringBuilder` and its fields. Each field is read only once, because another thread may
/// change it between a bounds check and the access.
#[derive(Clone, Copy)]
struct Builder {
    object: ObjRef,
    text: Text,
    count: i32,
}

impl Builder {
    #[inline(always)]
    fn of(m: Machine, object: ObjRef) -> Option<Builder> {
        let text = Text::at(
            m.memory,
            object,
            layout(m).builder_value,
            layout(m).builder_coder,
        )?;
        Some(Builder {
            object,
            text,
            // SAFETY: the verifier has proved the object to be a builder, which has this field.
            count: unsafe { m.memory.load(object, layout(m).builder_count) },
        })
    }

    /// Adds `length` to the builder's count, and returns the address at which to write the new
    /// characters. Returns `None` if the builder is not Latin-1, or its array is too small.
    #[inline(always)]
    fn extend(self, m: Machine, length: usize) -> Option<*mut u8> {
        let start = self.count as u32 as usize;
        let end = start + length;
        if self.text.coder != LATIN1 || end > self.text.size() {
            return None;
        }

        let count_offset = layout(m).builder_count;
        // SAFETY: the verifier has proved the object to be a builder, which has this field.
        unsafe { m.memory.store(self.object, count_offset, end as i32) };
        Some(self.text.bytes().wrapping_add(start))
    }
}

impl<const COUNT: usize> Call<COUNT> {
    /// Returns the text of the string argument at this position, or `None` if it is null.
    #[inline(always)]
    fn string(self, position: usize) -> Option<Text> {
        Text::of_string(self.0, self.object(position)?)
    }

    /// Returns the receiver of a method of `StringBuilder`, or `None` if it is null.
    #[inline(always)]
    fn builder(self) -> Option<Builder> {
        Builder::of(self.0, self.object(0)?)
    }
}

/// Returns the handler for a method of `String`.
pub fn string(op: StringOp) -> Handler {
    match op {
        StringOp::Length => intrinsic!(1, |call| Some(call.string(0)?.length())),
        StringOp::IsEmpty => intrinsic!(1, |call| Some(call.string(0)?.size() == 0)),
        StringOp::Coder => intrinsic!(1, |call| Some(i32::from(call.string(0)?.coder))),
        StringOp::IsLatin1 => intrinsic!(1, |call| Some(call.string(0)?.coder == LATIN1)),
        StringOp::CharAt => intrinsic!(2, |call| call.string(0)?.char_at(call.int(1))),
        StringOp::CheckIndex => {
            intrinsic!(2, |call| checked_index(call.int(0), call.int(1)).map(drop))
        }
        StringOp::HashCode => intrinsic!(1, |call| {
            let m = call.0;
            // SAFETY: the verifier has proved the receiver to be a string, which has this field.
            let hash: i32 = unsafe { m.memory.load(call.object(0)?, layout(m).string_hash) };
            // The field is 0 until the method's own code has computed the hash.
            (hash != 0).then_some(hash)
        }),
        StringOp::Equals => intrinsic!(2, |call| {
            let m = call.0;
            let this = call.object(0)?;
            match call.object(1) {
                // SAFETY: both objects have just been read from their registers.
                Some(other) if unsafe { m.class_id(other) == m.class_id(this) } => Some(
                    this == other || Text::of_string(m, this)?.equals(Text::of_string(m, other)?),
                ),
                _ => Some(false),
            }
        }),
    }
}

/// Returns the handler for a method of `StringBuilder`. The appends handle only Latin-1.
pub fn builder(op: BuilderOp) -> Handler {
    match op {
        BuilderOp::Length => intrinsic!(1, |call| Some(call.builder()?.count)),
        BuilderOp::CharAt => intrinsic!(2, |call| {
            let builder = call.builder()?;
            let index = checked_index(call.int(1), builder.count)?;
            builder.text.char_at(index)
        }),
        BuilderOp::AppendChar => intrinsic!(2, |call| {
            let builder = call.builder()?;
            let byte = u8::try_from(call.int(1)).ok()?;
            let target = builder.extend(call.0, 1)?;
            // SAFETY: `extend` has checked that the array has a byte at `target`.
            unsafe { target.write(byte) };
            Some(builder.object)
        }),
        BuilderOp::AppendString => intrinsic!(2, |call| {
            let builder = call.builder()?;
            let text = call.string(1)?;
            if text.coder != LATIN1 {
                return None;
            }
            let target = builder.extend(call.0, text.size())?;
            // SAFETY: `extend` has checked that the array has this many bytes at `target`.
            unsafe { target.copy_from(text.bytes(), text.size()) };
            Some(builder.object)
        }),
    }
}
