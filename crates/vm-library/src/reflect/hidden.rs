//! The fields that reflection and method handles cannot find.
//!
//! Every other member of the library is open to `setAccessible`. These hold a raw word of the VM's, or a type on whose
//! word unchecked code acts, so a well-typed store into one could corrupt the heap.

use vm_interp::Field;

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

/// Lambda forms call one another without checking types, so the state of this package's objects is hidden as a whole.
const INVOKE_PACKAGE: &[u8] = b"Ljava/lang/invoke/";
/// Libraries reflect on the first, and serialization on the second. Neither takes part in a call.
const OPEN_IN_INVOKE_PACKAGE: [&str; 2] = [
    "java/lang/invoke/MethodHandles$Lookup",
    "java/lang/invoke/SerializedLambda",
];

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
