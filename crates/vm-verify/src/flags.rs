//! The rules on the flags of classes and methods that ART applies when it verifies a class.

use vm_dex::{AccessFlags, ClassDef, Dex, EncodedMethod, Visibility};

use crate::error::{Result, reject};

/// Returns why a class fails to verify whatever its methods are, if it does.
pub fn class_fault(class: &ClassDef<'_>) -> Option<&'static str> {
    class
        .access
        .contains(AccessFlags::ABSTRACT | AccessFlags::FINAL)
        .then_some("class is abstract and final")
}

pub(crate) fn check_method(
    dex: &Dex<'_>,
    class: &ClassDef<'_>,
    method: &EncodedMethod,
) -> Result<()> {
    let name = dex.string(dex.method_id(method.method).name);
    if method.access.contains(AccessFlags::CONSTRUCTOR) && name != "<init>" && name != "<clinit>" {
        reject!(
            0,
            "the method is flagged as a constructor, but not named like one"
        );
    }
    if method.access.contains(AccessFlags::NATIVE) {
        check_native(dex, class, method)
    } else {
        Ok(())
    }
}

/// ART calls a `@FastNative` or `@CriticalNative` method by a shortcut, which not every method can take.
fn check_native(dex: &Dex<'_>, class: &ClassDef<'_>, method: &EncodedMethod) -> Result<()> {
    let annotations = dex
        .method_annotations(class, method.method)
        .unwrap_or_default();
    let has = |name: &str| {
        annotations
            .iter()
            .any(|found| found.visibility == Visibility::Build && dex.descriptor(found.ty) == name)
    };
    let is_fast = has("Ldalvik/annotation/optimization/FastNative;");
    let is_critical = has("Ldalvik/annotation/optimization/CriticalNative;");
    if (is_fast || is_critical) && method.access.contains(AccessFlags::SYNCHRONIZED) {
        reject!(0, "a fast or critical native method cannot be synchronized");
    }
    let has_references = !method.access.is_static()
        || dex
            .shorty(dex.method_id(method.method).proto)
            .contains(&b'L');
    if is_critical && has_references {
        reject!(
            0,
            "a critical native method must be static, and take and return only primitives"
        );
    }
    Ok(())
}
