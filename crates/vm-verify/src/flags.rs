//! Checks the access flags of classes and methods. The rules are those that ART, Android's runtime,
//! applies when it verifies a class.

use vm_dex::{AccessFlags, ClassDef, Dex, EncodedMethod, Visibility};

use crate::error::{Result, reject};

/// Returns the reason why a class's own flags make it fail verification, or `None` if they are
/// acceptable.
pub fn class_fault(class: &ClassDef<'_>) -> Option<&'static str> {
    if class
        .access
        .contains(AccessFlags::ABSTRACT | AccessFlags::FINAL)
    {
        return Some("class is abstract and final");
    }
    None
}

/// Checks that a method's flags agree with its name and its annotations.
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

/// Checks the restrictions on `@FastNative` and `@CriticalNative` methods. ART calls them by a
/// cheaper convention that cannot take a lock and, for a critical method, cannot pass references.
fn check_native(dex: &Dex<'_>, class: &ClassDef<'_>, method: &EncodedMethod) -> Result<()> {
    let annotations = dex
        .method_annotations(class, method.method)
        .unwrap_or_default();
    let has_annotation = |name: &str| {
        annotations
            .iter()
            .any(|found| found.visibility == Visibility::Build && dex.descriptor(found.ty) == name)
    };

    let is_fast = has_annotation("Ldalvik/annotation/optimization/FastNative;");
    let is_critical = has_annotation("Ldalvik/annotation/optimization/CriticalNative;");
    if (is_fast || is_critical) && method.access.contains(AccessFlags::SYNCHRONIZED) {
        reject!(0, "a fast or critical native method cannot be synchronized");
    }

    // The receiver of an instance method is a reference. In a shorty, which lists the result and
    // the parameters by one letter each, `L` stands for any reference type.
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
