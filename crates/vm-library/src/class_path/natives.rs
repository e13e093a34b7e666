//! `minidvm.loader`, which the `dalvik.system` loaders are built on.

use std::path::Path;

use parking_lot::RwLock;
use vm_dex::container::Container;
use vm_interp::{
    Array, Class, ClassNatives, ClassSource, Env, Loader, Obj, ObjArray, Result, args, errors,
    natives,
};

use super::entry::{Provenance, descriptor_for};
use super::open::Input;
use super::{OpenError, PathEntry, packages, payloads};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "minidvm/loader/PathEntry" {
        "openFile" => open_file,
        "openBytes" => open_bytes,
        "defineClass" => define_class,
        "classNames" => class_names,
        "searchDirectly" => search_directly,
        "originOf" => origin_of,
        "isFolder" => |_: Env, this: Obj| entry_of(this).container().is_folder(),
        "resolveResource" => |_: Env, this: Obj, name: String| {
            entry_of(this).container().resolve(&name).map(String::from)
        },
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

/// A zip that the program opens is copied up to this size, because a packer often overwrites or truncates its payload
/// once it is open. A larger one is a whole app, and is read on demand like those of the command line.
const PAYLOAD_COPY_LIMIT: u64 = 32 << 20;

/// Every entry that Java code knows. A `minidvm.loader.PathEntry` holds its position here.
#[derive(Default)]
struct Entries(RwLock<Vec<&'static PathEntry>>);

fn enrol(env: Env, entry: &'static PathEntry) -> i32 {
    let mut entries = env.vm().extension::<Entries>().0.write();
    entries.push(entry);
    entries.len() as i32 - 1
}

fn entry_of(object: Obj) -> &'static PathEntry {
    object.env().vm().extension::<Entries>().0.read()[object.get("id").int() as usize]
}

/// Makes the system loader a `PathClassLoader` over entries that the command line has opened. If there is one already,
/// it is constructed again, and so keeps its classes.
pub(crate) fn system_loader<'e>(env: Env<'e>, entries: &[&'static PathEntry]) -> Result<Obj<'e>> {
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

fn open_bytes(env: Env, content: Array<u8>) -> Result<i32> {
    let content = content.try_to_vec(0..content.len())?;
    payloads::report_file(env, &content);
    open(env, None, || Ok(Container::open(content)?))
}

fn open(
    env: Env,
    path: Option<&Path>,
    container: impl FnOnce() -> std::result::Result<Container<'static>, OpenError> + Send,
) -> Result<i32> {
    let entry = env.blocking(|| {
        PathEntry::with_provenance(path, Box::leak(Box::new(container()?)), Provenance::Program)
    });
    let entry = entry.map_err(|error| match path {
        Some(path) => env.throw(errors::IO, format_args!("{}: {error}", path.display())),
        None => env.throw(errors::IO, error),
    })?;
    Ok(enrol(env, entry))
}

fn define_class(
    env: Env,
    this: Obj,
    name: Obj,
    loader: Option<Obj>,
) -> Result<Option<&'static Class>> {
    let Some(descriptor) = descriptor_for(&name.copyable_string()?.mutf8()) else {
        return Ok(None);
    };
    let Some(definition) = entry_of(this).find(env, &descriptor)? else {
        return Ok(None);
    };
    // The boot loader's classes are trusted, and so only the library's.
    let loader = loader.ok_or_else(|| env.throw(errors::NULL_POINTER, "loader == null"))?;
    Loader::of(env, Some(loader))
        .define(env, definition)
        .map(Some)
}

fn class_names<'e>(env: Env<'e>, this: Obj) -> Result<ObjArray<'e>> {
    env.strings(&entry_of(this).class_names())
}

fn search_directly(env: Env, loader: Obj, entries: ObjArray) {
    let sources = entries
        .iter()
        .flatten()
        .map(|entry| entry_of(entry) as &dyn ClassSource);
    Loader::of(env, Some(loader)).search_directly(
        Loader::of(env, loader.get("parent").object()),
        sources.collect(),
    );
}

/// Returns the entry that a class came from.
fn entry_holding(env: Env, class: &'static Class) -> Option<&'static PathEntry> {
    let file = class.unit()?.file();
    env.vm()
        .extension::<Entries>()
        .0
        .read()
        .iter()
        .copied()
        .find(|entry| entry.holds(file))
}

fn origin_of(env: Env, class: &'static Class) -> Option<String> {
    Some(
        entry_holding(env, class)?
            .path()?
            .to_string_lossy()
            .into_owned(),
    )
}

fn package_attributes<'e>(env: Env<'e>, class: &'static Class) -> Result<ObjArray<'e>> {
    // A jar in memory has no URL to seal its packages with.
    let jar = entry_holding(env, class).filter(|jar| jar.path().is_some());
    env.strings(
        &jar.map(|jar| packages::attributes(jar, class.descriptor()))
            .unwrap_or_default(),
    )
}

fn loaded_class_files<'e>(env: Env<'e>, loader: Obj) -> Result<ObjArray<'e>> {
    let loader = Loader::of(env, Some(loader));
    let mut classes = env.vm().loaded_classes();
    classes.retain(|class| {
        std::ptr::eq(class.loader(), loader)
            && class.unit().is_some_and(|unit| unit.file().self_contained)
    });
    env.mirrors(&classes)
}

fn read_resource<'e>(env: Env<'e>, this: Obj, name: String) -> Result<Option<Array<'e, u8>>> {
    let container = entry_of(this).container();
    let content = env
        .blocking(|| container.resource(&name))
        .map_err(|error| env.throw(errors::IO, error))?;
    content.map(|content| env.array_from(&content)).transpose()
}

fn read_boot_resource(env: Env<'_>, name: String) -> Result<Option<Array<'_, u8>>> {
    vm_image::resource(&name)
        .map(|content| env.array_from(content))
        .transpose()
}
