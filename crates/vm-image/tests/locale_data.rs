//! Converts every class of the locale data to dex, and verifies it. These are the JDK's resource
//! bundles, which are embedded as class files and converted when a program loads them. The VM does
//! not verify these classes at run time, so this test is the only check that they are safe to run.

use vm_dex::Dex;
use vm_dex::write::write_dex;
use vm_dexer::{Options, convert_class};
use vm_verify::{ClassPath, verify_method};

#[test]
fn every_class_of_the_locale_data_converts_and_verifies() {
    let convert = |path| {
        let options = Options {
            vm_hints: true,
            ..Options::default()
        };
        write_dex(&convert_class(vm_image::locale_file(path).unwrap(), &options).unwrap()).unwrap()
    };
    let files = Vec::from_iter(
        vm_image::locale_paths()
            .filter(|path| path.ends_with(".class"))
            .map(convert),
    );
    assert!(
        files.len() > 1500,
        "the locale data has only {} classes",
        files.len()
    );

    let bundles = Vec::from_iter(files.iter().map(|bytes| Dex::open(bytes).unwrap()));
    let library = vm_image::dex_files().map(|bytes| Dex::open(bytes).unwrap());
    let path = ClassPath::new(library.chain(bundles.iter().copied()));
    for dex in &bundles {
        for (_, class) in dex.class_defs() {
            for method in dex.class_data(&class).unwrap().methods() {
                if let Err(error) = verify_method(dex, &class, method, &mut &path) {
                    panic!("{}: {error}", dex.pretty_method(method.method));
                }
            }
        }
    }
}
