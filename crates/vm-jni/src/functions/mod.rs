//! The functions of `JNIEnv`, and the table through which C code calls them.
//!
//! Each submodule implements one group of functions. This module puts them in the table under
//! their names in `jni.h`, and `function_table` checks their signatures.

mod arrays;
mod buffers;
mod calls;
mod classes;
mod exceptions;
mod fields;
mod objects;
mod reflection;
mod strings;

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use crate::function_table::slot;
use crate::jni_env::EnvFunctions;
use crate::references::Ref;
use crate::types::Boolean;

/// Puts each Rust function in the slot that its row names. It uses the table's layout for JNI 9,
/// which also serves JNI 10 because that version added no function.
macro_rules! entries {
    ($table:ident, { $($name:ident => $function:expr,)* }) => {
        $(slot!($table, v9.$name).set($function);)*
    };
}

/// Fills each named slot with the function that `abi.c` defines under the same name.
macro_rules! entries_from_c {
    ($table:ident, { $($name:ident)* }) => {$({
        unsafe extern "C" {
            #[link_name = concat!("minidvm_jni_", stringify!($name))]
            fn function();
        }
        slot!($table, v9.$name).set_unchecked(function as *const ());
    })*};
}

/// Returns the table that every `JNIEnv` points to.
pub fn table() -> &'static EnvFunctions {
    static TABLE: LazyLock<EnvFunctions> = LazyLock::new(build);
    &TABLE
}

fn build() -> EnvFunctions {
    let mut table = EnvFunctions::empty();
    add_classes(&mut table);
    add_exceptions(&mut table);
    add_objects(&mut table);
    add_calls(&mut table);
    add_fields(&mut table);
    add_strings(&mut table);
    add_arrays(&mut table);
    table
}

/// Adds the functions for classes and reflection.
fn add_classes(table: &mut EnvFunctions) {
    entries!(table, {
        DefineClass => classes::define,
        FindClass => classes::find,
        GetSuperclass => classes::superclass,
        IsAssignableFrom => classes::is_assignable,
        GetModule => classes::module,
        RegisterNatives => classes::register_natives,
        UnregisterNatives => classes::unregister_natives,
        FromReflectedMethod => reflection::method_id,
        FromReflectedField => reflection::field_id,
        ToReflectedMethod => reflection::reflect_method,
        ToReflectedField => reflection::reflect_field,
    });
}

/// Adds the functions for exceptions.
fn add_exceptions(table: &mut EnvFunctions) {
    entries!(table, {
        Throw => exceptions::throw,
        ThrowNew => exceptions::throw_new,
        ExceptionOccurred => exceptions::occurred,
        ExceptionDescribe => exceptions::describe,
        ExceptionClear => exceptions::clear,
        ExceptionCheck => exceptions::check,
    });
    slot!(table, v9.FatalError).set_diverging(exceptions::fatal_error);
}

/// Adds the functions for references, objects, monitors and the VM itself.
fn add_objects(table: &mut EnvFunctions) {
    entries!(table, {
        GetVersion => objects::version,
        GetJavaVM => objects::java_vm,
        PushLocalFrame => objects::push_frame,
        PopLocalFrame => objects::pop_frame,
        EnsureLocalCapacity => objects::ensure_capacity,
        NewLocalRef => objects::new_local,
        NewGlobalRef => objects::new_global,
        NewWeakGlobalRef => objects::new_weak_global,
        DeleteLocalRef => objects::delete,
        DeleteGlobalRef => objects::delete,
        DeleteWeakGlobalRef => objects::delete,
        GetObjectRefType => objects::reference_kind,
        IsSameObject => objects::is_same,
        AllocObject => objects::allocate,
        GetObjectClass => objects::class_of,
        IsInstanceOf => objects::is_instance,
        MonitorEnter => objects::monitor_enter,
        MonitorExit => objects::monitor_exit,
    });
}

/// Adds the functions that find and call methods.
fn add_calls(table: &mut EnvFunctions) {
    entries!(table, {
        GetMethodID => calls::method_id::<false>,
        GetStaticMethodID => calls::method_id::<true>,
    });
    entries_from_c!(table, {
        NewObject NewObjectV NewObjectA
        CallObjectMethod CallObjectMethodV CallObjectMethodA
        CallBooleanMethod CallBooleanMethodV CallBooleanMethodA
        CallByteMethod CallByteMethodV CallByteMethodA
        CallCharMethod CallCharMethodV CallCharMethodA
        CallShortMethod CallShortMethodV CallShortMethodA
        CallIntMethod CallIntMethodV CallIntMethodA
        CallLongMethod CallLongMethodV CallLongMethodA
        CallFloatMethod CallFloatMethodV CallFloatMethodA
        CallDoubleMethod CallDoubleMethodV CallDoubleMethodA
        CallVoidMethod CallVoidMethodV CallVoidMethodA
        CallNonvirtualObjectMethod CallNonvirtualObjectMethodV CallNonvirtualObjectMethodA
        CallNonvirtualBooleanMethod CallNonvirtualBooleanMethodV CallNonvirtualBooleanMethodA
        CallNonvirtualByteMethod CallNonvirtualByteMethodV CallNonvirtualByteMethodA
        CallNonvirtualCharMethod CallNonvirtualCharMethodV CallNonvirtualCharMethodA
        CallNonvirtualShortMethod CallNonvirtualShortMethodV CallNonvirtualShortMethodA
        CallNonvirtualIntMethod CallNonvirtualIntMethodV CallNonvirtualIntMethodA
        CallNonvirtualLongMethod CallNonvirtualLongMethodV CallNonvirtualLongMethodA
        CallNonvirtualFloatMethod CallNonvirtualFloatMethodV CallNonvirtualFloatMethodA
        CallNonvirtualDoubleMethod CallNonvirtualDoubleMethodV CallNonvirtualDoubleMethodA
        CallNonvirtualVoidMethod CallNonvirtualVoidMethodV CallNonvirtualVoidMethodA
        CallStaticObjectMethod CallStaticObjectMethodV CallStaticObjectMethodA
        CallStaticBooleanMethod CallStaticBooleanMethodV CallStaticBooleanMethodA
        CallStaticByteMethod CallStaticByteMethodV CallStaticByteMethodA
        CallStaticCharMethod CallStaticCharMethodV CallStaticCharMethodA
        CallStaticShortMethod CallStaticShortMethodV CallStaticShortMethodA
        CallStaticIntMethod CallStaticIntMethodV CallStaticIntMethodA
        CallStaticLongMethod CallStaticLongMethodV CallStaticLongMethodA
        CallStaticFloatMethod CallStaticFloatMethodV CallStaticFloatMethodA
        CallStaticDoubleMethod CallStaticDoubleMethodV CallStaticDoubleMethodA
        CallStaticVoidMethod CallStaticVoidMethodV CallStaticVoidMethodA
    });
}

/// Adds the functions that find, read and write fields.
fn add_fields(table: &mut EnvFunctions) {
    entries!(table, {
        GetFieldID => fields::id::<false>,
        GetStaticFieldID => fields::id::<true>,
        GetObjectField => fields::get::<Ref>,
        GetBooleanField => fields::get::<Boolean>,
        GetByteField => fields::get::<i8>,
        GetCharField => fields::get::<u16>,
        GetShortField => fields::get::<i16>,
        GetIntField => fields::get::<i32>,
        GetLongField => fields::get::<i64>,
        GetFloatField => fields::get::<f32>,
        GetDoubleField => fields::get::<f64>,
        SetObjectField => fields::set::<Ref>,
        SetBooleanField => fields::set::<Boolean>,
        SetByteField => fields::set::<i8>,
        SetCharField => fields::set::<u16>,
        SetShortField => fields::set::<i16>,
        SetIntField => fields::set::<i32>,
        SetLongField => fields::set::<i64>,
        SetFloatField => fields::set::<f32>,
        SetDoubleField => fields::set::<f64>,
        GetStaticObjectField => fields::get::<Ref>,
        GetStaticBooleanField => fields::get::<Boolean>,
        GetStaticByteField => fields::get::<i8>,
        GetStaticCharField => fields::get::<u16>,
        GetStaticShortField => fields::get::<i16>,
        GetStaticIntField => fields::get::<i32>,
        GetStaticLongField => fields::get::<i64>,
        GetStaticFloatField => fields::get::<f32>,
        GetStaticDoubleField => fields::get::<f64>,
        SetStaticObjectField => fields::set::<Ref>,
        SetStaticBooleanField => fields::set::<Boolean>,
        SetStaticByteField => fields::set::<i8>,
        SetStaticCharField => fields::set::<u16>,
        SetStaticShortField => fields::set::<i16>,
        SetStaticIntField => fields::set::<i32>,
        SetStaticLongField => fields::set::<i64>,
        SetStaticFloatField => fields::set::<f32>,
        SetStaticDoubleField => fields::set::<f64>,
    });
}

/// Adds the functions for strings.
fn add_strings(table: &mut EnvFunctions) {
    entries!(table, {
        NewString => strings::new,
        GetStringLength => strings::length,
        GetStringChars => strings::chars,
        ReleaseStringChars => strings::release::<u16>,
        GetStringCritical => strings::chars,
        ReleaseStringCritical => strings::release::<u16>,
        GetStringRegion => strings::region,
        NewStringUTF => strings::new_utf,
        GetStringUTFLength => strings::utf_length,
        GetStringUTFChars => strings::utf_chars,
        ReleaseStringUTFChars => strings::release::<c_char>,
        GetStringUTFRegion => strings::utf_region,
    });
}

/// Adds the functions for arrays and direct buffers.
fn add_arrays(table: &mut EnvFunctions) {
    entries!(table, {
        GetArrayLength => arrays::length,
        NewObjectArray => arrays::new_of_objects,
        GetObjectArrayElement => arrays::get_object,
        SetObjectArrayElement => arrays::set_object,
        NewBooleanArray => arrays::new::<b'Z'>,
        NewByteArray => arrays::new::<b'B'>,
        NewCharArray => arrays::new::<b'C'>,
        NewShortArray => arrays::new::<b'S'>,
        NewIntArray => arrays::new::<b'I'>,
        NewLongArray => arrays::new::<b'J'>,
        NewFloatArray => arrays::new::<b'F'>,
        NewDoubleArray => arrays::new::<b'D'>,
        GetBooleanArrayElements => arrays::elements::<Boolean>,
        GetByteArrayElements => arrays::elements::<i8>,
        GetCharArrayElements => arrays::elements::<u16>,
        GetShortArrayElements => arrays::elements::<i16>,
        GetIntArrayElements => arrays::elements::<i32>,
        GetLongArrayElements => arrays::elements::<i64>,
        GetFloatArrayElements => arrays::elements::<f32>,
        GetDoubleArrayElements => arrays::elements::<f64>,
        ReleaseBooleanArrayElements => arrays::release::<Boolean>,
        ReleaseByteArrayElements => arrays::release::<i8>,
        ReleaseCharArrayElements => arrays::release::<u16>,
        ReleaseShortArrayElements => arrays::release::<i16>,
        ReleaseIntArrayElements => arrays::release::<i32>,
        ReleaseLongArrayElements => arrays::release::<i64>,
        ReleaseFloatArrayElements => arrays::release::<f32>,
        ReleaseDoubleArrayElements => arrays::release::<f64>,
        GetBooleanArrayRegion => arrays::get_region::<Boolean>,
        GetByteArrayRegion => arrays::get_region::<i8>,
        GetCharArrayRegion => arrays::get_region::<u16>,
        GetShortArrayRegion => arrays::get_region::<i16>,
        GetIntArrayRegion => arrays::get_region::<i32>,
        GetLongArrayRegion => arrays::get_region::<i64>,
        GetFloatArrayRegion => arrays::get_region::<f32>,
        GetDoubleArrayRegion => arrays::get_region::<f64>,
        SetBooleanArrayRegion => arrays::set_region::<Boolean>,
        SetByteArrayRegion => arrays::set_region::<i8>,
        SetCharArrayRegion => arrays::set_region::<u16>,
        SetShortArrayRegion => arrays::set_region::<i16>,
        SetIntArrayRegion => arrays::set_region::<i32>,
        SetLongArrayRegion => arrays::set_region::<i64>,
        SetFloatArrayRegion => arrays::set_region::<f32>,
        SetDoubleArrayRegion => arrays::set_region::<f64>,
        GetPrimitiveArrayCritical => arrays::critical,
        ReleasePrimitiveArrayCritical => arrays::release::<c_void>,
        NewDirectByteBuffer => buffers::new,
        GetDirectBufferAddress => buffers::address,
        GetDirectBufferCapacity => buffers::capacity,
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_slot_of_jni_10_has_a_function() {
        const RESERVED_SLOTS: usize = 4;
        const SLOTS: usize = 234;

        let mut table = super::build();
        let words = table.words();
        let filled: Vec<usize> = (0..words.len()).filter(|&slot| words[slot] != 0).collect();
        assert_eq!(filled, Vec::from_iter(RESERVED_SLOTS..SLOTS));
    }
}
