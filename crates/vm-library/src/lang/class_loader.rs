//! The natives of `java.lang.ClassLoader`, and the few that stand in for the module system.

use vm_dex::{Mutf8, Mutf8Buf};
use vm_interp::api::{
    Array, ClassNatives, ClassRef, Env, Loader, Obj, ObjArray, Result, Visibility, args, errors,
    natives,
};

use super::callers::is_definition_trusted;
use super::class::assertions_enabled;
use crate::class_path::{convert, descriptor_for};
use crate::nothing;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/ClassLoader" {
        "registerNatives" => nothing,
        "defineClass0" => define_for_lookup,
        "defineClass1" => define_from_array,
        "defineClass2" => define_from_buffer,
        "findBootstrapClass" => find_boot_class,
        "findLoadedClass0" => find_loaded_class,
        "retrieveDirectives" => assertion_directives,
    }
    "jdk/internal/misc/Unsafe" {
        "defineClass0" => define_unsafely,
    }
    "jdk/internal/loader/BootLoader" {
        "getSystemPackageNames" => boot_package_names,
        "getSystemPackageLocation" => boot_package_location,
    }
    // The class library keeps its own record of what each module reads and exports. The VM does not
    // enforce module boundaries, so it needs no copy.
    "java/lang/Module" {
        "defineModule0" => nothing,
        "addReads0" => nothing,
        "addExports0" => nothing,
        "addExportsToAll0" => nothing,
        "addExportsToAllUnnamed0" => nothing,
    }
};

/// The flag of `defineClass0` that adds a hidden class to the nest of the lookup class.
const NESTMATE: i32 = 1;
/// The flag of `defineClass0` that makes the class hidden, so that it cannot be found by name.
const HIDDEN: i32 = 2;

/// A request to define a class from a class file.
struct Request<'e> {
    /// The defining loader, or `None` for the boot loader.
    loader: Option<Obj<'e>>,
    /// The name that the class must have, if the caller gave one.
    name: Option<Obj<'e>>,
    bytes: Vec<u8>,
    /// The class's `ProtectionDomain`.
    domain: Option<Obj<'e>>,
}

impl Request<'_> {
    /// Converts the class file to dex and defines its class.
    fn define(self, env: Env, visibility: Visibility) -> Result<ClassRef> {
        // The boot loader's classes are neither verified nor access-checked, so a program could use
        // one to corrupt the heap.
        if self.loader.is_none() && !is_definition_trusted(env) {
            return Err(env.throw(
                "java/lang/SecurityException",
                "a program cannot define a class in the boot loader",
            ));
        }

        env.check_native_memory(crate::class_path::ROOM_TO_LOAD_CODE)?;
        let bytes = self.bytes;
        crate::class_path::report_defined_class(env, &bytes);
        let definition = env.blocking(|| convert::convert(&bytes, "defineClass".to_owned()));
        let definition = definition.map_err(|error| convert::throw(env, &error))?;
        if visibility == Visibility::Named
            && let Some(name) = self.name
        {
            let mut expected = vec![b'L'];
            for &byte in name.copyable_string()?.mutf8().as_bytes() {
                expected.push(if byte == b'.' { b'/' } else { byte });
            }
            expected.push(b';');
            convert::check_name(env, definition, Mutf8::new(&expected))?;
        }

        let class = Loader::of(env, self.loader).define_new(env, definition, visibility)?;
        class.mirror(env)?.set("domain", self.domain);
        Ok(class)
    }
}

/// Copies a range of `array`, so that the program cannot change the bytes after they are checked.
fn slice(array: Array<u8>, offset: i32, length: i32) -> Result<Vec<u8>> {
    array.try_to_vec(array.range(offset, length)?)
}

/// Implements `ClassLoader.defineClass1`, which defines a class from a class file in a `byte[]`.
fn define_from_array<'e>(
    env: Env<'e>,
    loader: Option<Obj<'e>>,
    name: Option<Obj<'e>>,
    array: Array<u8>,
    offset: i32,
    length: i32,
    domain: Option<Obj<'e>>,
) -> Result<ClassRef> {
    Request {
        loader,
        name,
        bytes: slice(array, offset, length)?,
        domain,
    }
    .define(env, Visibility::Named)
}

/// Implements `ClassLoader.defineClass2`, which defines a class from a class file in a
/// `ByteBuffer`.
fn define_from_buffer<'e>(
    env: Env<'e>,
    loader: Option<Obj<'e>>,
    name: Option<Obj<'e>>,
    buffer: Obj,
    offset: i32,
    length: i32,
    domain: Option<Obj<'e>>,
) -> Result<ClassRef> {
    let length =
        usize::try_from(length).map_err(|_| env.throw(errors::INDEX_OUT_OF_BOUNDS, length))?;
    let array = env.new_array::<u8>(length)?;
    buffer.call("get", "(I[B)Ljava/nio/ByteBuffer;", args![offset, array])?;
    Request {
        loader,
        name,
        bytes: array.try_to_vec(0..length)?,
        domain,
    }
    .define(env, Visibility::Named)
}

/// Implements `Unsafe.defineClass0`, which is [`define_from_array`] with the arguments in another
/// order.
#[allow(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
fn define_unsafely<'e>(
    env: Env<'e>,
    _unsafe: Obj,
    name: Option<Obj<'e>>,
    array: Array<u8>,
    offset: i32,
    length: i32,
    loader: Option<Obj<'e>>,
    domain: Option<Obj<'e>>,
) -> Result<ClassRef> {
    define_from_array(env, loader, name, array, offset, length, domain)
}

/// Implements `ClassLoader.defineClass0`, which defines an ordinary or a hidden class for a
/// `MethodHandles.Lookup`. It stores `class_data` in the class's mirror (its `java.lang.Class`
/// object).
#[allow(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
fn define_for_lookup<'e>(
    env: Env<'e>,
    loader: Option<Obj<'e>>,
    lookup: ClassRef,
    name: Option<Obj<'e>>,
    array: Array<u8>,
    offset: i32,
    length: i32,
    domain: Option<Obj<'e>>,
    initialize: bool,
    flags: i32,
    class_data: Option<Obj>,
) -> Result<ClassRef> {
    let visibility = if flags & HIDDEN != 0 {
        Visibility::Hidden
    } else {
        Visibility::Named
    };
    let class = Request {
        loader,
        name,
        bytes: slice(array, offset, length)?,
        domain,
    }
    .define(env, visibility)?;

    if class.is_hidden() {
        let host = if flags & NESTMATE != 0 {
            lookup.nest_host(env)
        } else {
            class
        };
        class.join_nest(host);
    }
    class.mirror(env)?.set("classData", class_data);
    if initialize {
        class.initialize(env)?;
    }
    Ok(class)
}

/// Converts the binary name of a class to a descriptor. Returns `None` if the name is null or
/// malformed.
fn descriptor_of(name: Option<Obj>) -> Result<Option<Mutf8Buf>> {
    let Some(name) = name else { return Ok(None) };
    Ok(descriptor_for(&name.copyable_string()?.mutf8()))
}

/// Implements `ClassLoader.findLoadedClass0`. Returns the class that this loader has already loaded
/// under the name, or null.
fn find_loaded_class(env: Env, this: Obj, name: Option<Obj>) -> Result<Option<ClassRef>> {
    Ok(descriptor_of(name)?.and_then(|descriptor| Loader::of(env, Some(this)).loaded(&descriptor)))
}

/// Implements `ClassLoader.findBootstrapClass`. Loads a class of the class library, or returns
/// null. It does not find array types.
fn find_boot_class(env: Env, name: Option<Obj>) -> Result<Option<ClassRef>> {
    match descriptor_of(name)? {
        Some(descriptor) if descriptor.first() == b'L' => {
            env.vm().boot_loader().find(env, &descriptor)
        }
        _ => Ok(None),
    }
}

/// Implements `ClassLoader.retrieveDirectives`. Returns the command line's settings for assertions.
/// There is only a default, because no option names a class or a package.
fn assertion_directives(env: Env<'_>) -> Result<Obj<'_>> {
    let directives = env.allocate(env.boot_class("java/lang/AssertionStatusDirectives")?)?;
    let no_names = env.new_object_array(env.well_known().string, 0)?;
    directives.set("classes", no_names);
    directives.set("packages", no_names);
    directives.set("deflt", assertions_enabled(env));
    Ok(directives)
}

/// Returns the package of each loaded class of the class library, in the form `java/lang`. A
/// package appears once for each of its classes.
fn boot_packages(env: Env) -> impl Iterator<Item = &'static Mutf8> + use<> {
    let classes = env
        .vm()
        .loaded_classes()
        .into_iter()
        .filter(|class| class.is_boot() && class.unit().is_some());
    classes.filter_map(|class| {
        let descriptor = class.descriptor().as_bytes();
        descriptor
            .iter()
            .rposition(|&byte| byte == b'/')
            .map(|end| Mutf8::new(&descriptor[1..end]))
    })
}

/// Implements `BootLoader.getSystemPackageLocation`. Returns a location that stands for the
/// embedded class library, or null if no class of the package has been loaded from it.
fn boot_package_location(env: Env, name: String) -> Option<String> {
    if boot_packages(env).any(|package| package == name.as_str()) {
        Some("image:/".to_owned())
    } else {
        None
    }
}

/// Implements `BootLoader.getSystemPackageNames`. Returns the packages of the class library from
/// which a class has been loaded.
fn boot_package_names(env: Env<'_>) -> Result<ObjArray<'_>> {
    let packages = std::collections::BTreeSet::from_iter(boot_packages(env));
    env.object_array_from(env.well_known().string, packages, |env, package| {
        env.string_from_mutf8(package)
    })
}
