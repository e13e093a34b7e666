//! The functions of `JNIEnv`, and their table.

mod arrays;
mod buffers;
mod calls;
mod classes;
mod exceptions;
mod fields;
mod objects;
mod reflection;
mod strings;

use std::sync::LazyLock;

use crate::references::Ref;
use crate::types::Boolean;

/// The address of a function, of whatever type.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(usize);

macro_rules! functions {
    ($($function:expr),* $(,)?) => { &[$(Function($function as *const () as usize)),*] };
}

/// One function for each of the eight primitive types, in JNI's order.
macro_rules! for_primitives {
    ($module:ident::$function:ident) => {
        for_primitives!($module::$function: Boolean, i8, u16, i16, i32, i64, f32, f64)
    };
    ($module:ident::$function:ident: $($type:ty),*) => { functions![$($module::$function::<$type>),*] };
}

pub fn table() -> *const Function {
    static TABLE: LazyLock<Vec<Function>> = LazyLock::new(build);
    TABLE.as_ptr()
}

/// Each run comes with the index that the JNI specification gives its first function.
#[rustfmt::skip]
fn build() -> Vec<Function> {
    let runs: &[(usize, &[Function])] = &[
        (0, &[Function(0); 4]),
        (4, functions![objects::version, classes::define, classes::find]),
        (7, functions![reflection::method_id, reflection::field_id, reflection::reflect_method]),
        (10, functions![classes::superclass, classes::is_assignable, reflection::reflect_field]),
        (13, functions![exceptions::throw, exceptions::throw_new, exceptions::occurred]),
        (16, functions![exceptions::describe, exceptions::clear, exceptions::fatal_error]),
        (19, functions![objects::push_frame, objects::pop_frame, objects::new_global]),
        (22, functions![objects::delete, objects::delete, objects::is_same]),
        (25, functions![objects::new_local, objects::ensure_capacity, objects::allocate]),
        (28, &calls::NEW_OBJECT),
        (31, functions![objects::class_of, objects::is_instance, calls::method_id::<false>]),
        (34, &calls::VIRTUAL),
        (64, &calls::NONVIRTUAL),
        (94, functions![fields::id::<false>, fields::get::<Ref>]),
        (96, for_primitives!(fields::get)),
        (104, functions![fields::set::<Ref>]),
        (105, for_primitives!(fields::set)),
        (113, functions![calls::method_id::<true>]),
        (114, &calls::STATIC),
        (144, functions![fields::id::<true>, fields::get::<Ref>]),
        (146, for_primitives!(fields::get)),
        (154, functions![fields::set::<Ref>]),
        (155, for_primitives!(fields::set)),
        (163, functions![strings::new, strings::length, strings::chars, strings::release]),
        (167, functions![strings::new_utf, strings::utf_length, strings::utf_chars, strings::release]),
        (171, functions![arrays::length, arrays::new_of_objects, arrays::get_object, arrays::set_object]),
        (175, functions![arrays::new::<b'Z'>, arrays::new::<b'B'>, arrays::new::<b'C'>, arrays::new::<b'S'>]),
        (179, functions![arrays::new::<b'I'>, arrays::new::<b'J'>, arrays::new::<b'F'>, arrays::new::<b'D'>]),
        (183, for_primitives!(arrays::elements)),
        (191, &[Function(arrays::release as *const () as usize); 8]),
        (199, for_primitives!(arrays::get_region)),
        (207, for_primitives!(arrays::set_region)),
        (215, functions![classes::register_natives, classes::unregister_natives]),
        (217, functions![objects::monitor_enter, objects::monitor_exit, objects::java_vm]),
        (220, functions![strings::region, strings::utf_region]),
        (222, functions![arrays::critical, arrays::release, strings::chars, strings::release]),
        (226, functions![objects::new_weak_global, objects::delete, exceptions::check]),
        (229, functions![buffers::new, buffers::address, buffers::capacity]),
        (232, functions![objects::reference_kind, classes::module]),
    ];
    runs.iter().fold(Vec::new(), |mut table, &(index, run)| {
        assert_eq!(table.len(), index);
        table.extend(run);
        table
    })
}
