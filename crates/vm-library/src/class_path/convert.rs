//! A class file, met at run time, as a dex file of its own.

use vm_dex::{Dex, Mutf8, write};
use vm_dexer::{ErrorKind, Options};
use vm_interp::{Definition, DexFile, Env, Thrown, errors};

/// The definition of the file's own class; its lambdas' classes are in the same dex file. This can take a while, and
/// touches no object.
pub(crate) fn convert(bytes: &[u8], origin: String) -> Result<Definition, vm_dexer::Error> {
    let unsupported = |error: &dyn std::error::Error| vm_dexer::Error {
        kind: ErrorKind::Unsupported,
        place: None,
        message: error.to_string(),
    };
    // The VM ignores the hints that only the library may give.
    let classes = vm_dexer::convert_class(
        bytes,
        &Options {
            vm_hints: true,
            ..Options::default()
        },
    )?;
    let bytes = write::write_dex(&classes).map_err(|error| unsupported(&error))?;
    let dex = Dex::open(bytes.leak()).map_err(|error| unsupported(&error))?;
    dex.validate_ids().map_err(|error| unsupported(&error))?;
    let class_def = dex
        .find_class(Mutf8::new(classes[0].descriptor.as_bytes()))
        .expect("the writer keeps every class");
    Ok(Definition {
        file: Box::leak(Box::new(DexFile {
            dex,
            origin,
            self_contained: true,
        })),
        class_def,
    })
}

pub(crate) fn descriptor_of(definition: Definition) -> &'static Mutf8 {
    let dex = &definition.file.dex;
    dex.descriptor(dex.class_def(definition.class_def).class)
}

pub(crate) fn throw(env: Env, error: &vm_dexer::Error) -> Thrown {
    let class = match error.kind {
        ErrorKind::Format => errors::CLASS_FORMAT,
        ErrorKind::Version => "java/lang/UnsupportedClassVersionError",
        ErrorKind::Verify => errors::VERIFY,
        ErrorKind::Unsupported => errors::LINKAGE,
    };
    env.throw(class, error)
}

/// A class file must define the class that it was asked for as.
pub(crate) fn check_name(
    env: Env,
    definition: Definition,
    expected: &Mutf8,
) -> vm_interp::Result<()> {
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
