//! Puts any bytes through the reader and the verifier, which must not panic. The fuzz targets share this file.

use vm_dex::disassemble::Listing;
use vm_dex::{CallSiteIdx, ClassDef, Dex, EncodedMethod, MethodHandleIdx};
use vm_verify::{ClassPath, LinkChecker, RootMaps, verify_method};

/// Reads and disassembles all that there is, whether the file is valid or not.
pub fn read(file: &[u8]) {
    for dex in Dex::open_all(file).unwrap_or_default() {
        let _ = dex.validate_ids();
        (0..dex.call_site_count()).for_each(|index| drop(dex.call_site(CallSiteIdx(index))));
        (0..dex.method_handle_count())
            .for_each(|index| drop(dex.method_handle(MethodHandleIdx(index))));
        for (_, class) in dex.class_defs() {
            let _ = (
                dex.find_class(dex.descriptor(class.class)),
                dex.static_values(&class),
            );
            let _ = (
                dex.class_annotations(&class),
                Listing::new(dex, std::io::sink()).class(&class),
            );
            let data = dex.class_data(&class).unwrap_or_default();
            for field in data.fields() {
                let _ = (
                    dex.pretty_field(field.field),
                    dex.field_annotations(&class, field.field),
                );
            }
            data.methods()
                .for_each(|method| read_method(&dex, &class, method));
        }
    }
}

fn read_method(dex: &Dex<'_>, class: &ClassDef<'_>, method: &EncodedMethod) {
    let _ = (
        dex.pretty_method(method.method),
        dex.method_annotations(class, method.method),
    );
    let _ = dex.parameter_annotations(class, method.method);
    let Ok(Some(code)) = dex.code(method) else {
        return;
    };
    let _ = (dex.line_at(&code, u32::MAX), dex.parameter_names(&code));
    code.tries().for_each(|range| drop(code.handlers(&range)));
    for (pc, instruction) in code.instructions().map_while(Result::ok) {
        let _ = (
            code.try_at(pc),
            code.bytecode.array_data(instruction.target(pc)),
        );
        let _ = code
            .bytecode
            .switch(instruction.target(pc))
            .map(|switch| switch.cases().last());
    }
}

/// Only a valid file is promised a meaningful verdict, and its verified code root maps.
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
