//! `minidvm.loader`, which the `dalvik.system` loaders are built on.

use std::fs;
use std::path::Path;

use parking_lot::RwLock;
use vm_dex::container::Container;
use vm_interp::{Array, Class, ClassNatives, ClassSource, Env, Loader, Obj, ObjArray, Result, args, errors, natives};

use super::entry::descriptor_for;
use super::{OpenError, PathEntry};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "minidvm/loader/PathEntry" {
        "openFile" => open_file,
        "openBytes" => open_bytes,
        "defineClass" => define_class,
        "classNames" => class_names,
        "searchDirectly" => search_directly,
        "originOf" => origin_of,
        "isFolder" => |_: Env, this: Obj| entry_of(this).container().is_folder(),
        "hasResource" => |_: Env, this: Obj, name: String| entry_of(this).container().contains(&name),
        "readResource" => read_resource,
    }
    "minidvm/loader/BootResources" {
        "exists" => |_: Env, name: String| vm_image::resource(&name).is_some(),
        "read" => read_boot_resource,
    }
};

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
        let path = entry.path().map(|path| env.string(&path.to_string_lossy())).transpose()?;
        env.construct(class, "(ILjava/lang/String;)V", args![enrol(env, entry), path])
    })?;
    let loader = match env.get_static("java/lang/ClassLoader", "scl")?.object() {
        Some(loader) => loader,
        None => env.allocate(env.boot_class("dalvik/system/PathClassLoader")?)?,
    };
    loader.call("<init>", "([Lminidvm/loader/PathEntry;)V", args![entries])?;
    env.set_static("java/lang/ClassLoader", "scl", loader)?;
    Ok(loader)
}

/// The file is copied, not mapped: an app that unpacks a dex file often overwrites or truncates it once it is open.
fn open_file(env: Env, path: String) -> Result<i32> {
    let path = Path::new(&path);
    let container = || Ok(if path.is_dir() { Container::folder(path) } else { Container::open(fs::read(path)?)? });
    open(env, Some(path), container)
}

fn open_bytes(env: Env, content: Array<u8>) -> Result<i32> {
    let content = content.to_vec();
    open(env, None, || Ok(Container::open(content)?))
}

fn open(
    env: Env,
    path: Option<&Path>,
    container: impl FnOnce() -> std::result::Result<Container<'static>, OpenError> + Send,
) -> Result<i32> {
    let entry = env.blocking(|| PathEntry::new(path, Box::leak(Box::new(container()?))));
    let entry = entry.map_err(|error| match path {
        Some(path) => env.throw(errors::IO, format_args!("{}: {error}", path.display())),
        None => env.throw(errors::IO, error),
    })?;
    if let Some(hook) = crate::hooks(env.vm()).dex_opened.get() {
        entry.dex_files().iter().for_each(|file| hook(env, file.dex.bytes()));
    }
    Ok(enrol(env, entry))
}

fn define_class(env: Env, this: Obj, name: Obj, loader: Option<Obj>) -> Result<Option<&'static Class>> {
    let Some(descriptor) = descriptor_for(&name.mutf8()) else { return Ok(None) };
    let Some(definition) = entry_of(this).find(env, &descriptor)? else { return Ok(None) };
    // The boot loader's classes are trusted, and so only the library's.
    let loader = loader.ok_or_else(|| env.throw(errors::NULL_POINTER, "loader == null"))?;
    Loader::of(env, Some(loader)).define(env, definition).map(Some)
}

fn class_names<'e>(env: Env<'e>, this: Obj) -> Result<ObjArray<'e>> {
    env.strings(&entry_of(this).class_names())
}

fn search_directly(env: Env, loader: Obj, entries: ObjArray) {
    let sources = entries.iter().flatten().map(|entry| entry_of(entry) as &dyn ClassSource);
    Loader::of(env, Some(loader)).search_directly(Loader::of(env, loader.get("parent").object()), sources.collect());
}

fn origin_of(env: Env, class: &'static Class) -> Option<String> {
    let file = class.unit()?.file();
    let entries = env.vm().extension::<Entries>().0.read();
    Some(entries.iter().find(|entry| entry.holds(file))?.path()?.to_string_lossy().into_owned())
}

fn read_resource<'e>(env: Env<'e>, this: Obj, name: String) -> Result<Option<Array<'e, u8>>> {
    let container = entry_of(this).container();
    let content = env.blocking(|| container.resource(&name)).map_err(|error| env.throw(errors::IO, error))?;
    content.map(|content| env.array_from(&content)).transpose()
}

fn read_boot_resource(env: Env<'_>, name: String) -> Result<Option<Array<'_, u8>>> {
    vm_image::resource(&name).map(|content| env.array_from(content)).transpose()
}
