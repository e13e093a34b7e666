//! `ClassLoader`, and what stands in for the module system.

use vm_dex::{Mutf8, Mutf8Buf};
use vm_interp::{
    Array, Class, ClassNatives, Env, Loader, Obj, ObjArray, Result, Visibility, args, errors,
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
        "getSystemPackageLocation" => |env: Env, name: String| {
            boot_packages(env).any(|package| package == name.as_str()).then(|| "image:/".to_owned())
        },
    }
    // Only the library keeps track of who reads and exports what: the VM checks no module's borders.
    "java/lang/Module" {
        "defineModule0" => nothing,
        "addReads0" => nothing,
        "addExports0" => nothing,
        "addExportsToAll0" => nothing,
        "addExportsToAllUnnamed0" => nothing,
    }
};

/// Flags of `defineClass0`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;

/// A request to define a class from a class file.
struct Request<'e> {
    loader: Option<Obj<'e>>,
    /// The name that the class must have, if the caller gave one.
    name: Option<Obj<'e>>,
    bytes: Vec<u8>,
    domain: Option<Obj<'e>>,
}

impl Request<'_> {
    fn define(self, env: Env, visibility: Visibility) -> Result<&'static Class> {
        // The boot loader's classes are not held to the rules that keep a program from corrupting the heap.
        if self.loader.is_none() && !is_definition_trusted(env) {
            return Err(env.throw(
                "java/lang/SecurityException",
                "a program cannot define a class in the boot loader",
            ));
        }
        let bytes = self.bytes;
        crate::class_path::report_defined_class(env, &bytes);
        let definition = env.blocking(|| convert::convert(&bytes, "defineClass".to_owned()));
        let definition = definition.map_err(|error| convert::throw(env, &error))?;
        if let Some(name) = self.name.filter(|_| visibility == Visibility::Named) {
            let name = name.copyable_string()?.mutf8();
            let path = name
                .as_bytes()
                .iter()
                .map(|&byte| if byte == b'.' { b'/' } else { byte })
                .collect();
            convert::check_name(
                env,
                definition,
                Mutf8::new(&[vec![b'L'], path, vec![b';']].concat()),
            )?;
        }
        let class = Loader::of(env, self.loader).define_new(env, definition, visibility)?;
        class.mirror(env)?.set("domain", self.domain);
        Ok(class)
    }
}

fn slice(array: Array<u8>, offset: i32, length: i32) -> Result<Vec<u8>> {
    array.try_to_vec(array.range(offset, length)?)
}

fn define_from_array<'e>(
    env: Env<'e>,
    loader: Option<Obj<'e>>,
    name: Option<Obj<'e>>,
    array: Array<u8>,
    offset: i32,
    length: i32,
    domain: Option<Obj<'e>>,
) -> Result<&'static Class> {
    Request {
        loader,
        name,
        bytes: slice(array, offset, length)?,
        domain,
    }
    .define(env, Visibility::Named)
}

fn define_from_buffer<'e>(
    env: Env<'e>,
    loader: Option<Obj<'e>>,
    name: Option<Obj<'e>>,
    buffer: Obj,
    offset: i32,
    length: i32,
    domain: Option<Obj<'e>>,
) -> Result<&'static Class> {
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

#[allow(clippy::too_many_arguments, reason = "they are the Java method's")]
fn define_unsafely<'e>(
    env: Env<'e>,
    _unsafe: Obj,
    name: Option<Obj<'e>>,
    array: Array<u8>,
    offset: i32,
    length: i32,
    loader: Option<Obj<'e>>,
    domain: Option<Obj<'e>>,
) -> Result<&'static Class> {
    define_from_array(env, loader, name, array, offset, length, domain)
}

#[allow(clippy::too_many_arguments, reason = "they are the Java method's")]
fn define_for_lookup<'e>(
    env: Env<'e>,
    loader: Option<Obj<'e>>,
    lookup: &'static Class,
    name: Option<Obj<'e>>,
    array: Array<u8>,
    offset: i32,
    length: i32,
    domain: Option<Obj<'e>>,
    initialize: bool,
    flags: i32,
    class_data: Option<Obj>,
) -> Result<&'static Class> {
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
        class.join_nest(if flags & NESTMATE != 0 {
            lookup.nest_host(env)
        } else {
            class
        });
    }
    class.mirror(env)?.set("classData", class_data);
    if initialize {
        class.initialize(env)?;
    }
    Ok(class)
}

/// The descriptor for a class's binary name. `None` if the name is null or malformed.
fn descriptor_of(name: Option<Obj>) -> Result<Option<Mutf8Buf>> {
    let Some(name) = name else { return Ok(None) };
    Ok(descriptor_for(&name.copyable_string()?.mutf8()))
}

fn find_loaded_class(env: Env, this: Obj, name: Option<Obj>) -> Result<Option<&'static Class>> {
    Ok(descriptor_of(name)?.and_then(|descriptor| Loader::of(env, Some(this)).loaded(&descriptor)))
}

fn find_boot_class(env: Env, name: Option<Obj>) -> Result<Option<&'static Class>> {
    let descriptor = descriptor_of(name)?.filter(|name| name.first() == b'L');
    descriptor.map_or(Ok(None), |descriptor| {
        env.vm().boot_loader().find(env, &descriptor)
    })
}

/// The command line names no class and no package.
fn assertion_directives(env: Env<'_>) -> Result<Obj<'_>> {
    let directives = env.allocate(env.boot_class("java/lang/AssertionStatusDirectives")?)?;
    let no_names = env.new_object_array(env.known().string, 0)?;
    directives.set("classes", no_names);
    directives.set("packages", no_names);
    directives.set("deflt", assertions_enabled(env));
    Ok(directives)
}

/// The package, as `java/lang`, of each class of the library that has been loaded.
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

fn boot_package_names(env: Env<'_>) -> Result<ObjArray<'_>> {
    let packages = std::collections::BTreeSet::from_iter(boot_packages(env));
    env.object_array_from(env.known().string, packages, |env, package| {
        env.string_from_mutf8(package)
    })
}
