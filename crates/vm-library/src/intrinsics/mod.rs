//! Rust versions of the class library's hottest loops over strings and arrays. Each gives the same
//! result as the Java code that it replaces.
//!
//! Only loops belong here. A call to a native cannot be inlined, so it pays off only if it does
//! much work. The interpreter and the compiler speed up small methods themselves.

mod arrays;
mod big_integer;
mod strings;

use vm_interp::api::Natives;

pub(crate) fn register(natives: &Natives) {
    for table in [arrays::NATIVES, big_integer::NATIVES, strings::NATIVES] {
        natives.register(table);
    }
}
