//! The VM trusts the embedded library, so this is where it is verified.

use vm_dex::Dex;
use vm_verify::{Check, ClassPath, RootMaps, verify_method};

#[test]
fn every_method_of_the_library_verifies() {
    let path = ClassPath::new(vm_image::dex_files().map(|bytes| Dex::open(bytes).unwrap()));
    let (mut methods, mut faults) = (0, Vec::new());
    for dex in path.files() {
        // The image has flags that only minidvm knows, and that a full validation refuses.
        dex.validate_ids().unwrap();
        for (_, class) in dex.class_defs() {
            for method in dex.class_data(&class).unwrap().methods() {
                methods += 1;
                let verdict = verify_method(dex, &class, method, &mut &path).and_then(|verified| {
                    // The VM makes no deferred check in the library, so only a missing class may cause one.
                    if let Some(it) = verified
                        .deferred
                        .iter()
                        .find(|it| !matches!(it.check, Check::Instance { .. }))
                    {
                        faults.push(format!(
                            "{}: needs {it:?}",
                            dex.pretty_method(method.method)
                        ));
                    }
                    let Some(code) = dex.code(method).unwrap() else {
                        return Ok(());
                    };
                    RootMaps::compute(dex, method.method, method.access.is_static(), &code)
                        .map(drop)
                });
                faults.extend(
                    verdict
                        .err()
                        .map(|error| format!("{}: {error}", dex.pretty_method(method.method))),
                );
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
