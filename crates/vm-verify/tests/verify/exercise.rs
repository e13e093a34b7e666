//! Feeds arbitrary bytes to the dex reader and the verifier. Errors are expected and ignored: the
//! only requirement is that nothing panics. The fuzz targets also include this file.

use vm_dex::disassemble::Listing;
use vm_dex::{CallSiteIdx, ClassDef, Dex, EncodedMethod, MethodHandleIdx};
use vm_verify::{ClassPath, LinkChecker, RootMaps, verify_method};

/// Reads and disassembles every part of `file` that can be reached, whether or not the file is
/// valid.
pub fn read(file: &[u8]) {
    for dex in Dex::open_all(file).unwrap_or_default() {
        let _ = dex.validate_ids();
        for index in 0..dex.call_site_count() {
            let _ = dex.call_site(CallSiteIdx(index));
        }
        for index in 0..dex.method_handle_count() {
            let _ = dex.method_handle(MethodHandleIdx(index));
        }
        for (_, class) in dex.class_defs() {
            read_class(&dex, &class);
        }
    }
}

/// Reads and disassembles a class, with its annotations, fields and methods.
fn read_class(dex: &Dex<'_>, class: &ClassDef<'_>) {
    let _ = dex.find_class(dex.descriptor(class.class));
    let _ = dex.static_values(class);
    let _ = dex.class_annotations(class);
    let _ = Listing::new(*dex, std::io::sink()).class(class);

    let data = dex.class_data(class).unwrap_or_default();
    for field in data.fields() {
        let _ = dex.pretty_field(field.field);
        let _ = dex.field_annotations(class, field.field);
    }
    for method in data.methods() {
        read_method(dex, class, method);
    }
}

/// Reads a method's annotations, debug information, exception handlers and instructions.
fn read_method(dex: &Dex<'_>, class: &ClassDef<'_>, method: &EncodedMethod) {
    let _ = dex.pretty_method(method.method);
    let _ = dex.method_annotations(class, method.method);
    let _ = dex.parameter_annotations(class, method.method);

    let Ok(Some(code)) = dex.code(method) else {
        return;
    };
    let _ = dex.line_at(&code, u32::MAX);
    let _ = dex.parameter_names(&code);
    for range in code.tries() {
        let _ = code.handlers(&range);
    }
    for (pc, instruction) in code.instructions().map_while(Result::ok) {
        let _ = code.try_at(pc);
        // Treat every instruction as if it pointed to array data or to a switch table, so that the
        // readers of those tables see bad offsets too.
        let _ = code.bytecode.array_data(instruction.target(pc));
        if let Ok(switch) = code.bytecode.switch(instruction.target(pc)) {
            let _ = switch.cases().last();
        }
    }
}

/// Runs the [`LinkChecker`] on every method of `file`, and computes the method's root maps, which
/// tell the garbage collector which registers hold references. If the file's id tables (of strings,
/// types, methods and so on) are valid, it also runs the verifier, and asserts that root maps can
/// be computed for every method that passes.
pub fn verify(file: &[u8]) {
    let Ok(dex) = Dex::open(file) else { return };
    let is_valid = dex.validate_ids().is_ok();
    let path = ClassPath::new([dex]);
    let links = LinkChecker::new(&path, 0..1);
    for (_, class) in dex.class_defs() {
        let _ = links.check_class(0, &class);
        let members = dex.class_data(&class).unwrap_or_default();
        for method in members.methods() {
            let Ok(Some(code)) = dex.code(method) else {
                continue;
            };
            links.check(0, &class, &code);
            let is_static = method.access.is_static();
            let _ = RootMaps::compute(&dex, method.method, is_static, &code);
            if is_valid && let Ok(verified) = verify_method(&dex, &class, method, &mut &path) {
                let roots = RootMaps::compute_with(
                    &dex,
                    method.method,
                    is_static,
                    &code,
                    &verified.deferred,
                );
                assert!(roots.is_ok(), "verified code has no root maps: {roots:?}");
            }
        }
    }
}
