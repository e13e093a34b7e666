//! Lists the fields that reflection and method handles cannot find.
//!
//! A program can reach every other member of the class library with `setAccessible`. Each of these
//! fields holds either a raw VM value, such as a method's id, or a type that unchecked code relies
//! on. Even a well-typed store into one could corrupt the heap.

use vm_interp::api::Field;

/// The hidden instance fields, by class.
const HIDDEN_FIELDS: &[(&str, &[&str])] = &[
    (
        "java/lang/Class",
        &["classData", "classLoader", "componentType", "name"],
    ),
    ("java/lang/ClassLoader", &["vmLoader"]),
    ("java/lang/StackFrameInfo", &["memberName"]),
    ("java/lang/Throwable", &["backtrace"]),
    (
        "java/lang/reflect/Constructor",
        &["clazz", "parameterTypes", "slot"],
    ),
    ("java/lang/reflect/Field", &["clazz", "slot", "type"]),
    (
        "java/lang/reflect/Method",
        &["clazz", "parameterTypes", "returnType", "slot"],
    ),
    ("minidvm/loader/PathEntry", &["id"]),
];

/// The package in which all instance fields are hidden. Its lambda forms (the generated code behind
/// method handles) call one another without checking types.
const INVOKE_PACKAGE: &[u8] = b"Ljava/lang/invoke/";
/// The classes of that package whose fields stay visible. Third-party libraries reflect on
/// `Lookup`, and serialisation reflects on `SerializedLambda`. Neither class takes part in a call.
const OPEN_IN_INVOKE_PACKAGE: [&str; 2] = [
    "java/lang/invoke/MethodHandles$Lookup",
    "java/lang/invoke/SerializedLambda",
];

/// Returns whether reflection must behave as if the field did not exist.
pub(crate) fn is_hidden(field: &Field) -> bool {
    let class = field.class();
    if !class.is_boot() || field.is_static() {
        return false;
    }
    if class.descriptor().as_bytes().starts_with(INVOKE_PACKAGE) {
        return !OPEN_IN_INVOKE_PACKAGE
            .iter()
            .any(|open| class.is_boot_class(open));
    }

    let listed = HIDDEN_FIELDS
        .iter()
        .find(|(owner, _)| class.is_boot_class(owner));
    listed.is_some_and(|(_, names)| names.iter().any(|name| field.name() == *name))
}
