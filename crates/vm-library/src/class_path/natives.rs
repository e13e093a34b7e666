//! The natives of `minidvm.loader`, the package on which the `dalvik.system` class loaders are
//! built.

use std::path::Path;

use parking_lot::RwLock;
use vm_dex::container::Container;
use vm_interp::api::{
    Array, ClassNatives, ClassRef, ClassSource, Env, Loader, Obj, ObjArray, Result, args, errors,
    natives,
};

use super::entry::{Provenance, descriptor_for, packages};
use super::open::Input;
use super::{OpenError, PathEntry, payloads};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "minidvm/loader/PathEntry" {
        "openFile" => open_file,
        "openBytes" => open_bytes,
        "defineClass" => define_class,
        "classNames" => class_names,
        "searchDirectly" => search_directly,
        "originOf" => origin_of,
        "isFolder" => is_folder,
        "resolveResource" => resolve_resource,
        "readResource" => read_resource,
    }
    "minidvm/loader/JarPackages" {
        "attributesOf" => package_attributes,
        "loadedClassFiles" => loaded_class_files,
    }
    "minidvm/loader/BootResources" {
        "exists" => |_: Env, name: String| vm_image::resource(&name).is_some(),
        "read" => read_boot_resource,
    }
};

/// A zip that the program opens is copied into memory if it is no larger than this, because a
/// packer (a tool that hides an app's code) often overwrites or truncates the file once it is open.
/// A larger zip is taken to be a whole app, and is read on demand.
const PAYLOAD_COPY_LIMIT: u64 = 32 << 20;

/// The table of all entries that Java code knows. The `id` field of a `minidvm.loader.PathEntry` is
/// an index into it.
#[derive(Default)]
struct Entries(RwLock<Vec<&'static PathEntry>>);

/// Adds an entry to the table, and returns its id.
fn enrol(env: Env, entry: &'static PathEntry) -> i32 {
    let mut entries = env.vm().extension::<Entries>().0.write();
    entries.push(entry);
    entries.len() as i32 - 1
}

/// Returns the entry behind a `minidvm.loader.PathEntry`. Throws if its id is not in the table,
/// which can happen if a program constructs the object itself.
fn entry_of(object: Obj) -> Result<&'static PathEntry> {
    let env = object.env();
    let id = object.get("id").int();
    let Entries(entries) = env.vm().extension();

    // The lock is released before throwing, which may run a collection.
    let entry = entries.read().get(id as usize).copied();
    entry.ok_or_else(|| {
        let message = format_args!("no class path entry has the id {id}");
        env.throw(errors::ILLEGAL_ARGUMENT, message)
    })
}

/// Makes the system class loader, a `PathClassLoader` over the entries that the command line has
/// opened.
///
/// In a child of a fork server the loader already exists. Its constructor is then run again, so
/// that it keeps the classes that it has loaded.
pub(crate) fn system_loader<'e>(
    env: Env<'e>,
    entries: &'static [&'static PathEntry],
) -> Result<Obj<'e>> {
    packages::enforce_sealing_on(env, entries);

    let class = env.boot_class("minidvm/loader/PathEntry")?;
    let entries = env.object_array_from(class, entries, |env, &entry| {
        let path = entry
            .path()
            .map(|path| env.string(&path.to_string_lossy()))
            .transpose()?;
        env.construct(
            class,
            "(ILjava/lang/String;)V",
            args![enrol(env, entry), path],
        )
    })?;

    let loader = match env.get_static("java/lang/ClassLoader", "scl")?.object() {
        Some(loader) => loader,
        None => env.allocate(env.boot_class("dalvik/system/PathClassLoader")?)?,
    };
    loader.call("<init>", "([Lminidvm/loader/PathEntry;)V", args![entries])?;
    env.set_static("java/lang/ClassLoader", "scl", loader)?;
    Ok(loader)
}

/// Implements `PathEntry.openFile`. Opens a file or folder for the program, and returns the id of
/// the new entry.
fn open_file(env: Env, path: String) -> Result<i32> {
    let path = Path::new(&path);
    let copy_limit = if payloads::are_wanted(env) {
        u64::MAX
    } else {
        PAYLOAD_COPY_LIMIT
    };
    let input = env.blocking(|| Input::open(path, copy_limit));

    match &input {
        Ok(Input::Bytes(bytes)) => payloads::report_file(env, bytes),
        Ok(Input::Folder) => payloads::report_folder(env, &Container::folder(path)),
        Ok(Input::File(_)) | Err(_) => {}
    }
    open(env, Some(path), || input?.into_container(path))
}

/// Implements `PathEntry.openBytes`. Opens a copy of `content`, and returns the id of the new
/// entry.
fn open_bytes(env: Env, content: Array<u8>) -> Result<i32> {
    let content = content.try_to_vec(0..content.len())?;
    payloads::report_file(env, &content);
    open(env, None, || Ok(Container::open(content)?))
}

/// Makes an entry of the container that `container` opens, and returns its id. A failure is thrown
/// as an `IOException`.
fn open(
    env: Env,
    path: Option<&Path>,
    container: impl FnOnce() -> std::result::Result<Container<'static>, OpenError> + Send,
) -> Result<i32> {
    env.check_native_memory(super::ROOM_TO_LOAD_CODE)?;
    let entry = env.blocking(|| {
        PathEntry::with_provenance(path, Box::leak(Box::new(container()?)), Provenance::Program)
    });
    let entry = entry.map_err(|error| match path {
        Some(path) => env.throw(errors::IO, format_args!("{}: {error}", path.display())),
        None => env.throw(errors::IO, error),
    })?;
    Ok(enrol(env, entry))
}

/// Implements `PathEntry.defineClass`. Defines the named class in `loader`, or returns null if the
/// entry does not hold it.
fn define_class(env: Env, this: Obj, name: Obj, loader: Option<Obj>) -> Result<Option<ClassRef>> {
    let Some(descriptor) = descriptor_for(&name.copyable_string()?.mutf8()) else {
        return Ok(None);
    };
    let Some(definition) = entry_of(this)?.find(env, &descriptor)? else {
        return Ok(None);
    };

    // Null would mean the boot loader. Its classes are trusted, so only the class library may
    // supply them.
    let loader = loader.ok_or_else(|| env.throw(errors::NULL_POINTER, "loader == null"))?;
    Loader::of(env, Some(loader))
        .define(env, definition)
        .map(Some)
}

/// Implements `PathEntry.classNames`. Returns the binary names of the entry's classes.
fn class_names<'e>(env: Env<'e>, this: Obj) -> Result<ObjArray<'e>> {
    env.strings(&entry_of(this)?.class_names())
}

/// Implements `PathEntry.searchDirectly`. Lets the VM search the loader's parent and then `entries`
/// by itself, without calling `loadClass`.
fn search_directly(env: Env, loader: Obj, entries: ObjArray) -> Result<()> {
    let mut sources: Vec<&'static dyn ClassSource> = Vec::new();
    for entry in entries.iter().flatten() {
        sources.push(entry_of(entry)?);
    }

    let parent = loader.get("parent").object();
    Loader::of(env, Some(loader)).search_directly(Loader::of(env, parent), sources);
    Ok(())
}

/// Implements `PathEntry.isFolder`. Returns whether the entry is a folder and not a file.
fn is_folder(_: Env, this: Obj) -> Result<bool> {
    Ok(entry_of(this)?.container().is_folder())
}

/// Implements `PathEntry.resolveResource`. Returns the name under which the entry stores a
/// resource, or null if it has none. The two names differ in a multi-release jar.
fn resolve_resource(_: Env, this: Obj, name: String) -> Result<Option<String>> {
    Ok(entry_of(this)?.container().resolve(&name).map(String::from))
}

/// Returns the entry that a class came from.
fn entry_holding(env: Env, class: ClassRef) -> Option<&'static PathEntry> {
    let file = class.unit()?.file();
    let Entries(entries) = env.vm().extension();
    entries
        .read()
        .iter()
        .copied()
        .find(|entry| entry.holds(file))
}

/// Implements `PathEntry.originOf`. Returns the path of the entry that a class came from, or null
/// if there is none.
fn origin_of(env: Env, class: ClassRef) -> Option<String> {
    let path = entry_holding(env, class)?.path()?;
    Some(path.to_string_lossy().into_owned())
}

/// Implements `JarPackages.attributesOf`. Returns the manifest's attributes for the package of
/// `class`, as alternating names and values.
fn package_attributes<'e>(env: Env<'e>, class: ClassRef) -> Result<ObjArray<'e>> {
    let attributes = match entry_holding(env, class) {
        // A jar in memory is left out, because sealing a package needs the jar's URL.
        Some(jar) if jar.path().is_some() => packages::attributes(jar, class.descriptor()),
        _ => Vec::new(),
    };
    env.strings(&attributes)
}

/// Implements `JarPackages.loadedClassFiles`. Returns the classes that `loader` has defined from
/// class files and not from dex.
fn loaded_class_files<'e>(env: Env<'e>, loader: Obj) -> Result<ObjArray<'e>> {
    let loader = Loader::of(env, Some(loader));
    let mut classes = env.vm().loaded_classes();
    classes.retain(|class| {
        std::ptr::eq(class.loader(), loader)
            && class.unit().is_some_and(|unit| unit.file().self_contained)
    });
    env.mirrors(&classes)
}

/// Implements `PathEntry.readResource`. Returns the content of a resource, or null if the entry has
/// none of that name.
fn read_resource<'e>(env: Env<'e>, this: Obj, name: String) -> Result<Option<Array<'e, u8>>> {
    let container = entry_of(this)?.container();
    let content = env
        .blocking(|| container.resource(&name))
        .map_err(|error| env.throw(errors::IO, error))?;
    content.map(|content| env.array_from(&content)).transpose()
}

/// Implements `BootResources.read`. Returns the content of a resource of the class library, or null
/// if there is none of that name.
fn read_boot_resource(env: Env<'_>, name: String) -> Result<Option<Array<'_, u8>>> {
    vm_image::resource(&name)
        .map(|content| env.array_from(content))
        .transpose()
}
