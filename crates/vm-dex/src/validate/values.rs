//! The rules for encoded values: the constants of static fields, annotations and call sites. A
//! value's first byte holds a *tag*, which gives its kind, and an *argument*, which usually gives
//! its size. `crate::value` describes the encoding.
//!
//! - A value is of a known kind, and is no longer than its kind allows.
//! - Every index is in range.
//! - The elements of an annotation are sorted by name, without repeats.
//!
//! Values may nest to any depth, so they are walked with an explicit stack and not by recursion.

use super::layout::{Items, Layout};
use super::{Ascending, fault};
use crate::cursor::{Cursor, check_index};
use crate::section::Section;
use crate::value::tag;
use crate::{Dex, Result};

/// Checks the section of encoded arrays, and returns their offsets.
pub(super) fn check_arrays(dex: &Dex<'_>, layout: &Layout<'_>) -> Result<Items> {
    let mut values = Values::new(dex);
    layout.walk(Section::EncodedArrays, |cursor| values.check_array(cursor))
}

/// Skips one value, and returns its tag. The value must already have been validated. The cursor
/// ends up after the value only if it is neither an array nor an annotation.
pub(super) fn skip_simple(cursor: &mut Cursor<'_>) -> Result<u8> {
    let (tag, argument) = tag::split(cursor.u8()?);
    if !matches!(tag, tag::NULL | tag::BOOLEAN) {
        cursor.bytes(usize::from(argument) + 1)?;
    }
    Ok(tag)
}

/// An array or an annotation whose end has not been reached.
struct Enclosing {
    values_left: u32,
    /// Checks that the names of an annotation's elements are sorted. It is `None` for an array.
    names: Option<Ascending<u32>>,
}

/// A checker of encoded values. It reuses one stack for all of them.
pub(super) struct Values<'a> {
    dex: &'a Dex<'a>,
    /// The arrays and annotations that enclose the current value, outermost first.
    stack: Vec<Enclosing>,
}

impl<'a> Values<'a> {
    pub fn new(dex: &'a Dex<'a>) -> Values<'a> {
        Values {
            dex,
            stack: Vec::new(),
        }
    }

    fn check_array(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.open_array(cursor)?;
        self.check_contents(cursor)
    }

    pub fn check_annotation(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.open_annotation(cursor)?;
        self.check_contents(cursor)
    }

    /// Reads an array's length, and pushes the array on the stack so that its values are checked
    /// next.
    fn open_array(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.stack.push(Enclosing {
            values_left: cursor.uleb()?,
            names: None,
        });
        Ok(())
    }

    /// Reads an annotation's type and its number of elements, and pushes it on the stack.
    fn open_annotation(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        check_index("type", cursor.uleb()?, self.dex.type_count())?;
        self.stack.push(Enclosing {
            values_left: cursor.uleb()?,
            names: Some(Ascending::new()),
        });
        Ok(())
    }

    /// Checks values until every array and annotation on the stack has ended.
    fn check_contents(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        while let Some(open) = self.stack.last_mut() {
            if open.values_left == 0 {
                self.stack.pop();
                continue;
            }
            open.values_left -= 1;
            if let Some(order) = &mut open.names {
                let name = check_index("string", cursor.uleb()?, self.dex.string_count())?;
                order.check(name, "the name of an element")?;
            }
            self.check_value(cursor)?;
        }
        Ok(())
    }

    /// Checks one value. An array or an annotation is only pushed on the stack, and the caller
    /// checks its contents.
    fn check_value(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let dex = self.dex;
        let (tag, argument) = tag::split(cursor.u8()?);
        let max_argument = max_argument(tag)
            .ok_or_else(|| fault(format_args!("unknown value type {tag:#04x}")))?;
        require!(
            argument <= max_argument,
            "a value of type {tag:#04x} cannot have the size argument {argument}"
        );

        let size = usize::from(argument) + 1;
        let (table, count) = match tag {
            tag::NULL | tag::BOOLEAN => return Ok(()),
            tag::ARRAY => return self.open_array(cursor),
            tag::ANNOTATION => return self.open_annotation(cursor),
            tag::METHOD_TYPE => ("prototype", dex.proto_count()),
            tag::METHOD_HANDLE => ("method handle", dex.method_handle_count()),
            tag::STRING => ("string", dex.string_count()),
            tag::TYPE => ("type", dex.type_count()),
            tag::FIELD | tag::ENUM => ("field", dex.field_count()),
            tag::METHOD => ("method", dex.method_count()),
            _number => return cursor.bytes(size).map(drop),
        };
        let index = cursor
            .bytes(size)?
            .iter()
            .rev()
            .fold(0, |index, &byte| index << 8 | u32::from(byte));
        check_index(table, index, count).map(drop)
    }
}

/// Returns the largest argument that may go with a tag, or `None` if the tag is unknown. For most
/// tags, the argument is the value's size in bytes, less one.
fn max_argument(tag: u8) -> Option<u8> {
    match tag {
        tag::BYTE | tag::ARRAY | tag::ANNOTATION | tag::NULL => Some(0),
        tag::SHORT | tag::CHAR | tag::BOOLEAN => Some(1),
        tag::INT | tag::FLOAT | tag::METHOD_TYPE..=tag::ENUM => Some(3),
        tag::LONG | tag::DOUBLE => Some(7),
        _ => None,
    }
}
