//! The intrinsics of `String` and `StringBuilder`. Each keeps a `byte[]`, and a coder that is 0 for Latin-1 and 1 for
//! UTF-16.

use vm_heap::{DATA_OFFSET, Memory, ObjRef};

use super::{Member, checked_index, intrinsic};
use crate::interp::machine::{Handler, Machine};
use crate::meta::{Method, Selector};
use crate::runtime::TextLayout;

const LATIN1: u8 = 0;

#[inline(always)]
fn layout(m: Machine) -> &'static TextLayout {
    // SAFETY: no code runs before the core classes are loaded.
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
    /// The verifier has proved the argument to be a string.
    #[inline(always)]
    fn of_string(m: Machine, string: ObjRef) -> Option<Text> {
        Text::at(
            m.memory,
            string,
            layout(m).string_value,
            layout(m).string_coder,
        )
    }

    #[inline(always)]
    fn at(memory: Memory, object: ObjRef, value: usize, coder: usize) -> Option<Text> {
        // SAFETY: the callers pass the offsets of these fields.
        unsafe {
            Some(Text {
                memory,
                array: memory.load_ref(object, value)?,
                coder: memory.load::<u8>(object, coder) & 1,
            })
        }
    }

    #[inline(always)]
    fn size(self) -> usize {
        // SAFETY: it is an array.
        unsafe { self.memory.array_length(self.array) as usize }
    }

    #[inline(always)]
    fn length(self) -> i32 {
        (self.size() >> self.coder) as i32
    }

    #[inline(always)]
    fn bytes(self) -> *mut u8 {
        // SAFETY: it is an array.
        unsafe { self.memory.address(self.array, DATA_OFFSET) }
    }

    #[inline(always)]
    fn char_at(self, index: i32) -> Option<i32> {
        let index = checked_index(index, self.length())? as usize;
        // SAFETY: the index is in bounds.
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

    /// Most strings are so short that this loop ends before a call of `memcmp` would have begun.
    #[inline(always)]
    fn equals(self, other: Text) -> bool {
        let word = |text: Text, at: usize| {
            // SAFETY: an array's elements start on a multiple of 8 bytes, and its cell ends on one.
            u64::from_le(unsafe { text.memory.load(text.array, DATA_OFFSET + 8 * at) })
        };
        let difference = |at| word(self, at) ^ word(other, at);
        let (whole, rest) = (self.size() / 8, self.size() % 8);
        (self.coder, self.size()) == (other.coder, other.size())
            && (0..whole).all(|at| difference(at) == 0)
            && (rest == 0 || difference(whole) << (64 - 8 * rest) == 0)
    }
}

/// A builder, with its count as it was read once: another thread may be changing it.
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
            // SAFETY: a builder has this field.
            count: unsafe { m.memory.load(object, layout(m).builder_count) },
        })
    }

    /// Takes room for so many more Latin-1 characters, if it has that.
    #[inline(always)]
    fn extend(self, m: Machine, length: usize) -> Option<*mut u8> {
        let start = self.count as u32 as usize;
        (self.text.coder == LATIN1 && start + length <= self.text.size()).then(|| {
            // SAFETY: a builder has this field.
            unsafe {
                m.memory.store(
                    self.object,
                    layout(m).builder_count,
                    (start + length) as i32,
                )
            };
            self.text.bytes().wrapping_add(start)
        })
    }
}

pub fn string(member: Member) -> Option<Handler> {
    Some(match member {
        (b"length", _) => intrinsic!(1, |call| Some(
            Text::of_string(call.0, call.object(0)?)?.length()
        )),
        (b"isEmpty", _) => intrinsic!(1, |call| Some(
            Text::of_string(call.0, call.object(0)?)?.size() == 0
        )),
        (b"coder", _) => intrinsic!(1, |call| Some(i32::from(
            Text::of_string(call.0, call.object(0)?)?.coder
        ))),
        (b"isLatin1", _) => intrinsic!(1, |call| Some(
            Text::of_string(call.0, call.object(0)?)?.coder == LATIN1
        )),
        (b"charAt", _) => intrinsic!(2, |call| Text::of_string(call.0, call.object(0)?)?
            .char_at(call.int(1))),
        (b"checkIndex", b"VII") => {
            intrinsic!(2, |call| checked_index(call.int(0), call.int(1)).map(drop))
        }
        (b"hashCode", _) => intrinsic!(1, |call| {
            // SAFETY: a string has this field, which is 0 until the hash has been worked out.
            Some(unsafe {
                call.0
                    .memory
                    .load::<i32>(call.object(0)?, layout(call.0).string_hash)
            })
            .filter(|&hash| hash != 0)
        }),
        (b"equals", _) => intrinsic!(2, |call| {
            let (m, this) = (call.0, call.object(0)?);
            match call
                .object(1)
                .filter(|&other| m.class_id(other) == m.class_id(this))
            {
                Some(other) => Some(
                    this == other || Text::of_string(m, this)?.equals(Text::of_string(m, other)?),
                ),
                None => Some(false),
            }
        }),
        _ => return None,
    })
}

pub fn builder(method: &Method) -> Option<Handler> {
    Some(match (method.name().as_bytes(), method.shorty()) {
        (b"length", _) => intrinsic!(1, |call| Some(Builder::of(call.0, call.object(0)?)?.count)),
        (b"charAt", _) => intrinsic!(2, |call| {
            let builder = Builder::of(call.0, call.object(0)?)?;
            builder
                .text
                .char_at(checked_index(call.int(1), builder.count)?)
        }),
        (b"append", b"LC") => intrinsic!(2, |call| {
            let (builder, byte) = (
                Builder::of(call.0, call.object(0)?)?,
                u8::try_from(call.int(1)).ok()?,
            );
            // SAFETY: there is room.
            unsafe { builder.extend(call.0, 1)?.write(byte) };
            Some(builder.object)
        }),
        (b"append", b"LL") if method.matches(Selector::text("append", APPEND_STRING)) => {
            intrinsic!(2, |call| {
                let builder = Builder::of(call.0, call.object(0)?)?;
                let text =
                    Text::of_string(call.0, call.object(1)?).filter(|text| text.coder == LATIN1)?;
                // SAFETY: there is room.
                unsafe {
                    builder
                        .extend(call.0, text.size())?
                        .copy_from(text.bytes(), text.size())
                };
                Some(builder.object)
            })
        }
        _ => return None,
    })
}

const APPEND_STRING: &str = "(Ljava/lang/String;)Ljava/lang/StringBuilder;";
