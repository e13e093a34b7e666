//! Rust versions of the class library's hottest loops over strings and arrays. Each gives the same
//! result as the Java code that it replaces.
//!
//! Only loops belong here, because a call to a native cannot be inlined. Small methods are
//! intrinsics of the interpreter and the compiler instead.

mod arrays;
mod big_integer;
mod strings;

use vm_interp::api::Natives;

pub(crate) fn register(natives: &Natives) {
    for table in [arrays::NATIVES, big_integer::NATIVES, strings::NATIVES] {
        natives.register(table);
    }
}
