//! The natives of `java.io.UnixFileSystem`, which does the work of `java.io.File`. Most of them
//! report a failure by returning `false` or zero instead of throwing.

use std::fs;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::statvfs::statvfs;
use nix::sys::time::{TimeSpec, TimeValLike};
use nix::unistd::{AccessFlags, PathconfVar, pathconf};
use vm_interp::api::{ClassNatives, Env, Obj, ObjArray, Result, natives};

use crate::os::{self, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/io/UnixFileSystem" {
        "initIDs" => crate::nothing,
        "canonicalize0" => canonicalize,
        "getBooleanAttributes0" => attributes,
        "checkAccess" => check_access,
        "getLastModifiedTime" => last_modified,
        "getLength" => length,
        "setPermission" => set_permission,
        "setReadOnly" => set_read_only,
        "setLastModifiedTime" => set_last_modified,
        "createFileExclusively" => create_file,
        "createDirectory" => create_folder,
        "delete0" => delete,
        "rename0" => rename,
        "list" => list,
        "getSpace" => space,
        "getNameMax0" => longest_name,
    }
};

/// Returns the path of a `File`. A very long path is cut to `PATH_MAX` characters to bound the
/// copy. The cut path cannot name the wrong file, because the kernel still rejects it as too long.
fn path_of(file: Obj) -> PathBuf {
    let units = file
        .get("path")
        .object()
        .into_iter()
        .flat_map(Obj::code_units)
        .take(libc::PATH_MAX as usize);
    String::from_utf16_lossy(&Vec::from_iter(units)).into()
}

/// Makes system calls on the path of a `File`. Returns `None` if they fail.
fn call<T>(file: Obj, system_call: impl Fn(&Path) -> nix::Result<T> + Sync) -> Option<T> {
    let path = path_of(file);
    os::call(file.env(), || system_call(&path)).ok()
}

/// Implements `UnixFileSystem.canonicalize0`. Resolves the links in the longest part of the path
/// that exists, and removes `.` and `..` from the rest.
fn canonicalize(env: Env, _: Obj, path: String) -> Result<String> {
    let path = Path::new(&path);
    let resolved = os::call(env, || {
        for known in path.ancestors() {
            match os::path::resolve(known) {
                Ok(resolved) => {
                    let rest = path.components().skip(known.components().count());
                    return Ok(extend(resolved, rest));
                }
                Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES | Errno::EPERM) => {}
                Err(errno) => return Err(errno),
            }
        }
        Ok(extend(PathBuf::new(), path.components()))
    });
    let resolved = resolved.or_io_exception(env)?;
    Ok(resolved.to_string_lossy().into_owned())
}

/// Appends components to `path`. Each `..` removes the component before it.
fn extend<'a>(mut path: PathBuf, rest: impl Iterator<Item = Component<'a>>) -> PathBuf {
    for component in rest {
        match component {
            Component::ParentDir => _ = path.pop(),
            name => path.push(name),
        }
    }
    path
}

/// Implements `UnixFileSystem.getBooleanAttributes0`. Returns a mask that says whether the file
/// exists and what kind it is.
fn attributes(_: Env, _: Obj, file: Obj) -> i32 {
    const EXISTS: i32 = 1;
    const REGULAR: i32 = 2;
    const DIRECTORY: i32 = 4;
    match call(file, os::path::status).map(|status| status.st_mode & libc::S_IFMT) {
        None => 0,
        Some(libc::S_IFREG) => EXISTS | REGULAR,
        Some(libc::S_IFDIR) => EXISTS | DIRECTORY,
        Some(_) => EXISTS,
    }
}

/// Implements `UnixFileSystem.checkAccess`. Returns whether the process has a permission on the
/// file. `access` is 4 for reading, 2 for writing or 1 for executing.
fn check_access(_: Env, _: Obj, file: Obj, access: i32) -> bool {
    call(file, |path| {
        os::path::access(path, AccessFlags::from_bits_truncate(access))
    })
    .is_some()
}

/// Implements `UnixFileSystem.setPermission`, which grants or removes a permission for the owner or
/// for everybody. `access` has the same values as in [`check_access`].
fn set_permission(_: Env, _: Obj, file: Obj, access: i32, enable: bool, owner_only: bool) -> bool {
    // Multiplying by one of these copies `access` into the octal digits of a file mode.
    const OWNER: u32 = 0o100;
    const EVERYBODY: u32 = 0o111;

    let digits = if owner_only { OWNER } else { EVERYBODY };
    let bits = Mode::from_bits_truncate(access as u32 * digits);
    let change = |path: &Path| {
        let mut mode = Mode::from_bits_truncate(os::path::status(path)?.st_mode);
        mode.set(bits, enable);
        fchmodat(AT_FDCWD, path, mode, FchmodatFlags::FollowSymlink)
    };
    call(file, change).is_some()
}

/// Implements `UnixFileSystem.setReadOnly`, which removes the write permission for everybody.
fn set_read_only(env: Env, this: Obj, file: Obj) -> bool {
    set_permission(env, this, file, libc::W_OK, false, false)
}

/// Implements `UnixFileSystem.getLastModifiedTime`. Returns the time of the last change, in
/// milliseconds since the epoch.
fn last_modified(_: Env, _: Obj, file: Obj) -> i64 {
    let status = call(file, os::path::status);
    status.map_or(0, |status| {
        status
            .st_mtime
            .wrapping_mul(1000)
            .wrapping_add(status.st_mtime_nsec / 1_000_000)
    })
}

/// Implements `UnixFileSystem.setLastModifiedTime`. Sets the time of the last change, and leaves
/// the time of the last access as it is.
fn set_last_modified(_: Env, _: Obj, file: Obj, millis: i64) -> bool {
    let time = TimeSpec::new(
        millis / 1000,
        TimeSpec::milliseconds(millis % 1000).tv_nsec(),
    );
    call(file, |path| {
        utimensat(
            AT_FDCWD,
            path,
            &TimeSpec::UTIME_OMIT,
            &time,
            UtimensatFlags::FollowSymlink,
        )
    })
    .is_some()
}

/// Implements `UnixFileSystem.getLength`. Returns the size of the file in bytes.
fn length(_: Env, _: Obj, file: Obj) -> i64 {
    call(file, os::path::status).map_or(0, |status| status.st_size)
}

/// Implements `UnixFileSystem.createFileExclusively`. Creates an empty file, or returns `false` if
/// the name is taken.
fn create_file(env: Env, _: Obj, path: String) -> Result<bool> {
    let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL;
    let create = || os::path::open(Path::new(&path), flags, os::NEW_FILE_MODE).map(drop);
    match os::call(env, create) {
        Err(Errno::EEXIST) => Ok(false),
        created => created.map(|()| true).or_io_exception(env),
    }
}

/// Implements `UnixFileSystem.createDirectory`, which creates one folder whose parent exists.
fn create_folder(_: Env, _: Obj, file: Obj) -> bool {
    call(file, |path| fs::create_dir(path).map_err(os::errno)).is_some()
}

/// Implements `UnixFileSystem.delete0`, which removes a file or an empty folder.
fn delete(_: Env, _: Obj, file: Obj) -> bool {
    call(file, |path| {
        fs::remove_file(path)
            .or_else(|_| fs::remove_dir(path))
            .map_err(os::errno)
    })
    .is_some()
}

/// Implements `UnixFileSystem.rename0`, which moves a file within one file system.
fn rename(_: Env, _: Obj, from: Obj, to: Obj) -> bool {
    let to = path_of(to);
    call(from, |from| fs::rename(from, &to).map_err(os::errno)).is_some()
}

/// Implements `UnixFileSystem.list`. Returns the names in a folder, or null if it cannot be read.
fn list<'e>(env: Env<'e>, _: Obj, folder: Obj) -> Result<Option<ObjArray<'e>>> {
    let Some(names) = call(folder, os::path::list) else {
        return Ok(None);
    };
    let strings = env.object_array_from(env.well_known().string, names, |env, name| {
        env.string(&name.to_string_lossy())
    })?;
    Ok(Some(strings))
}

/// Implements `UnixFileSystem.getSpace`. Returns the total, free or usable bytes of the file system
/// that holds the file.
fn space(_: Env, _: Obj, file: Obj, kind: i32) -> i64 {
    const TOTAL: i32 = 0;
    const FREE: i32 = 1;
    call(file, statvfs).map_or(0, |store| {
        let blocks = match kind {
            TOTAL => store.blocks(),
            FREE => store.blocks_free(),
            _ => store.blocks_available(),
        };
        blocks
            .saturating_mul(store.fragment_size())
            .try_into()
            .unwrap_or(i64::MAX)
    })
}

/// Implements `UnixFileSystem.getNameMax0`. Returns the greatest length of a file name in a folder.
fn longest_name(env: Env, _: Obj, folder: Option<String>) -> i64 {
    /// Linux's usual limit, which is used when the folder's own limit cannot be found.
    const NAME_MAX: i64 = 255;
    let ask =
        |folder: String| os::call(env, || pathconf(folder.as_str(), PathconfVar::NAME_MAX)).ok()?;
    folder.and_then(ask).unwrap_or(NAME_MAX)
}
