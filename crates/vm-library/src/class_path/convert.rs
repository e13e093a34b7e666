//! Converts a class file that is loaded at run time into a dex file of its own.

use vm_dex::{Dex, Mutf8, write};
use vm_dexer::{ErrorKind, Options};
use vm_interp::api::{Definition, DexFile, Env, Thrown, errors};

/// Converts a class file, and returns the definition of its class. The classes of its lambdas go
/// into the same dex file. `origin` names the file in error messages.
///
/// Conversion can take a while and touches no Java object, so callers run it in `Env::blocking`.
pub(crate) fn convert(bytes: &[u8], origin: String) -> Result<Definition, vm_dexer::Error> {
    let unsupported = |error: &dyn std::error::Error| vm_dexer::Error {
        kind: ErrorKind::Unsupported,
        place: None,
        message: error.to_string(),
    };

    // Hints are method flags that come from annotations such as `@CallerSensitive`. They are safe
    // to keep for any class, because the VM honours a hint that grants a privilege only in the
    // class library.
    let options = Options {
        vm_hints: true,
        ..Options::default()
    };
    let classes = vm_dexer::convert_class(bytes, &options)?;
    let bytes = write::write_dex(&classes).map_err(|error| unsupported(&error))?;
    let dex = Dex::open(bytes.leak()).map_err(|error| unsupported(&error))?;
    dex.validate_ids().map_err(|error| unsupported(&error))?;

    let class_def = dex
        .find_class(Mutf8::new(classes[0].descriptor.as_bytes()))
        .expect("the writer keeps every class");
    let file = Box::leak(Box::new(DexFile {
        dex,
        origin,
        self_contained: true,
    }));
    Ok(Definition { file, class_def })
}

/// Returns the descriptor of the class that `definition` defines.
pub(crate) fn descriptor_of(definition: Definition) -> &'static Mutf8 {
    let dex = &definition.file.dex;
    dex.descriptor(dex.class_def(definition.class_def).class)
}

/// Throws the `LinkageError` that a JVM throws for this kind of bad class file.
pub(crate) fn throw(env: Env, error: &vm_dexer::Error) -> Thrown {
    let class = match error.kind {
        ErrorKind::Format => errors::CLASS_FORMAT,
        ErrorKind::Version => "java/lang/UnsupportedClassVersionError",
        ErrorKind::Verify => errors::VERIFY,
        ErrorKind::Unsupported => errors::LINKAGE,
    };
    env.throw(class, error)
}

/// Throws `NoClassDefFoundError` unless the class file defines the class that was asked for.
pub(crate) fn check_name(
    env: Env,
    definition: Definition,
    expected: &Mutf8,
) -> vm_interp::api::Result<()> {
    let found = descriptor_of(definition);
    if found == expected {
        return Ok(());
    }

    let bare = |descriptor: &Mutf8| {
        Mutf8::new(&descriptor.as_bytes()[1..descriptor.len() - 1]).to_string()
    };
    Err(env.throw(
        errors::NO_CLASS_DEF_FOUND,
        format_args!("{} (wrong name: {})", bare(expected), bare(found)),
    ))
}
