//! Verifies every method of the embedded class library. The VM does not verify the class library at
//! run time, so this test is the only check that it is safe to run.

use vm_dex::{ClassDef, Dex, EncodedMethod};
use vm_verify::{Check, ClassPath, RootMaps, verify_method};

/// Checks that a method passes verification, and that its root maps can be computed. Those tell the
/// garbage collector which registers hold references. Returns the reason for a failure.
fn check_method(
    path: &ClassPath<'_>,
    dex: &Dex<'_>,
    class: &ClassDef<'_>,
    method: &EncodedMethod,
) -> Result<(), String> {
    let mut hierarchy = path;
    let verified =
        verify_method(dex, class, method, &mut hierarchy).map_err(|error| error.to_string())?;

    // The verifier may pass a method on condition that the interpreter makes some *deferred* checks
    // at run time. The VM never makes them in the class library, so a method that needs one fails
    // this test. Only one kind is tolerated: a type check that involves a missing class, such as a
    // class from a module that minidvm does not embed.
    for deferred in &verified.deferred {
        if !matches!(deferred.check, Check::Instance { .. }) {
            return Err(format!("needs {deferred:?}"));
        }
    }

    if let Some(code) = dex.code(method).unwrap() {
        RootMaps::compute(dex, method.method, method.access.is_static(), &code)
            .map_err(|error| error.to_string())?;
    }
    Ok(())
}

#[test]
fn every_method_of_the_library_verifies() {
    let path = ClassPath::new(vm_image::dex_files().map(|bytes| Dex::open(bytes).unwrap()));
    let mut methods = 0;
    let mut faults = Vec::new();
    for dex in path.files() {
        // Only the file's id tables (of strings, types, methods and so on) are validated. The
        // embedded dex files use access flags of minidvm's own, which a full validation would
        // reject.
        dex.validate_ids().unwrap();
        for (_, class) in dex.class_defs() {
            for method in dex.class_data(&class).unwrap().methods() {
                methods += 1;
                if let Err(fault) = check_method(&path, dex, &class, method) {
                    faults.push(format!("{}: {fault}", dex.pretty_method(method.method)));
                }
            }
        }
    }
    assert!(methods > 80_000, "the library has only {methods} methods");
    assert!(
        faults.is_empty(),
        "{} methods are rejected:\n{}",
        faults.len(),
        faults[..faults.len().min(20)].join("\n")
    );
}
