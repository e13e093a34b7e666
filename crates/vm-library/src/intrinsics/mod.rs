//! Loops of the library over whole strings and arrays, done in Rust. Each gives what the Java code would.
//!
//! Only loops belong here: a native cannot be inlined. The interpreter and the compiler have the small methods.

mod arrays;
mod big_integer;
mod strings;

use std::cell::Cell;

use vm_interp::{Array, Element, Natives, Result};

pub(crate) fn register(natives: &Natives) {
    for table in [arrays::NATIVES, big_integer::NATIVES, strings::NATIVES] {
        natives.register(table);
    }
}

/// The elements, in place. They are cells since two arguments may be one array.
fn elements<'e, T: Element>(array: Array<'e, T>) -> &'e [Cell<T>] {
    // SAFETY: the handle keeps them where they are. A racing thread can change their values, and any value is valid.
    unsafe { std::slice::from_raw_parts(array.as_ptr().cast(), array.len()) }
}

/// Some of the elements, or else an `ArrayIndexOutOfBoundsException`.
fn region<'e, T: Element>(array: Array<'e, T>, offset: i32, count: i32) -> Result<&'e [Cell<T>]> {
    Ok(&elements(array)[array.range(offset, count)?])
}

/// As [`region`], for a native that writes to no array.
fn bytes<'e>(array: Array<'e, u8>, offset: i32, count: i32) -> Result<&'e [u8]> {
    let cells = region(array, offset, count)?;
    // SAFETY: a cell is laid out like its value, and this thread does not write them.
    Ok(unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) })
}
