//! Tests of the converter. They write their class files byte by byte, so they need no JDK.
//!
//! | Module | Job |
//! |---|---|
//! | `classes`, `methods` | Check what particular classes and bytecode convert to |
//! | `differential` | Checks that random programs behave the same after conversion |
//! | `mutation` | Checks that damaged class files cause no panic |
//! | `class_file` | Writes class files |
//! | `program`, `machine` | Generate random programs, and run their dex |

mod class_file;
mod classes;
mod differential;
mod machine;
mod methods;
mod mutation;
mod program;

use vm_dex::Dex;
use vm_dex::write::{Class, write_dex};
use vm_verify::{ClassPath, RootMaps, verify_method};

/// Writes the classes as a dex file, and returns its bytes. Panics unless the file is valid and
/// every method passes the verifier and yields root maps, which tell the garbage collector which
/// registers hold references.
fn verified_dex(classes: &[Class]) -> Vec<u8> {
    let bytes = write_dex(classes).unwrap();
    let dex = Dex::open(&bytes).unwrap();
    dex.validate().unwrap();
    let path = ClassPath::new([dex]);
    for (_, class) in dex.class_defs() {
        for method in dex.class_data(&class).unwrap().methods() {
            if let Err(error) = verify_method(&dex, &class, method, &mut &path) {
                panic!("{}: {error}", dex.pretty_method(method.method));
            }
            if let Some(code) = dex.code(method).unwrap() {
                RootMaps::compute(&dex, method.method, method.access.is_static(), &code).unwrap();
            }
        }
    }
    bytes
}
