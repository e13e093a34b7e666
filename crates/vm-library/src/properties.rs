//! The system properties that the VM supplies. The class library adds those that describe its own
//! version.

use std::env;

use nix::sys::utsname::uname;
use nix::unistd::{Uid, User};
use vm_interp::api::{Env, Result, Value, Vm};

use crate::locale;
use crate::program::program;

/// The properties that are the same on every machine of one architecture.
const FIXED: &[(&str, &str)] = &[
    ("line.separator", "\n"),
    ("file.separator", "/"),
    ("path.separator", ":"),
    ("os.name", "Linux"),
    (
        "os.arch",
        if cfg!(target_arch = "x86_64") {
            "amd64"
        } else {
            env::consts::ARCH
        },
    ),
    // As on Android, text is UTF-8 whatever the locale.
    ("file.encoding", "UTF-8"),
    ("native.encoding", "UTF-8"),
    ("sun.jnu.encoding", "UTF-8"),
    ("java.home", vm_image::JAVA_HOME),
    ("java.io.tmpdir", "/tmp"),
    ("java.vm.name", "minidvm"),
    ("java.vm.vendor", "minidvm"),
    ("java.vm.version", env!("CARGO_PKG_VERSION")),
    ("java.vm.info", "Dalvik bytecode"),
    (
        "java.vm.specification.name",
        "Dalvik Virtual Machine Specification",
    ),
    ("java.vm.specification.vendor", "The Android Project"),
    ("java.vm.specification.version", "17"),
    ("jdk.debug", "release"),
    ("sun.arch.data.model", "64"),
    ("sun.cpu.endian", "little"),
    ("sun.io.unicode.encoding", "UnicodeLittle"),
    // Stops the class library from generating specialised code for a method handle that is called
    // often. That code is a class file, which would have to be converted to dex.
    ("java.lang.invoke.MethodHandle.CUSTOMIZE_THRESHOLD", "-1"),
];

/// The folders that are searched for native libraries, after those of `LD_LIBRARY_PATH`.
const SYSTEM_LIBRARY_PATH: &str = "/usr/local/lib:/usr/lib64:/lib64:/usr/lib:/lib";

/// Returns the value of a `-D` option, or else of a fixed property. Unlike [`all`], this makes no
/// system call.
pub(crate) fn saved(vm: &Vm, key: &str) -> Option<&'static str> {
    let option = options(vm)
        .iter()
        .rfind(|option| option.0 == key)
        .map(|option| option.1.as_str());
    option.or_else(|| {
        FIXED
            .iter()
            .find(|property| property.0 == key)
            .map(|property| property.1)
    })
}

/// Returns the program's `-D` options. There are none during boot.
fn options(vm: &Vm) -> &'static [(String, String)] {
    program(vm).map_or(&[], |program| &program.properties)
}

/// Makes the class library forget the properties that it read before there was a program.
pub(crate) fn reload(env: Env) -> Result<()> {
    env.set_static("jdk/internal/misc/VM", "savedProps", Value::NULL)?;
    env.set_static("java/lang/System", "props", Value::NULL)?;
    let separator = saved(env.vm(), "line.separator").expect("it is a fixed property");
    env.set_static("java/lang/System", "lineSeparator", env.string(separator)?)
}

/// Returns all the properties: the fixed ones, those that describe the host and the program, and
/// then the `-D` options. A later entry overrides an earlier one.
pub(crate) fn all(vm: &Vm) -> Vec<(&'static str, String)> {
    let mut properties = Vec::new();
    for &(key, value) in FIXED {
        properties.push((key, value.to_owned()));
    }

    properties.extend(of_host());
    properties.extend(locale::current().properties(|key| saved(vm, key).is_some()));
    properties.push(("java.class.path", class_path(vm)));

    for (key, value) in options(vm) {
        properties.push((key.as_str(), value.clone()));
    }
    properties
}

/// Returns the properties that describe the user, the process and the kernel.
fn of_host() -> [(&'static str, String); 5] {
    // The JDK uses a question mark for a value that it cannot find out.
    let or_unknown = |value: Option<String>| value.unwrap_or_else(|| "?".to_owned());

    let user = User::from_uid(Uid::current()).ok().flatten();
    let home = match &user {
        Some(user) => Some(user.dir.display().to_string()),
        None => env::var_os("HOME").map(|home| home.display().to_string()),
    };
    // The class library needs an absolute path, even when the working folder has been removed.
    let working_folder = env::current_dir().unwrap_or_else(|_| "/".into());
    let kernel_release = uname()
        .ok()
        .map(|system| system.release().display().to_string());
    let library_path = match variable("LD_LIBRARY_PATH") {
        Some(path) => format!("{path}:{SYSTEM_LIBRARY_PATH}"),
        None => SYSTEM_LIBRARY_PATH.to_owned(),
    };

    [
        ("user.name", or_unknown(user.map(|user| user.name))),
        ("user.home", or_unknown(home)),
        ("user.dir", working_folder.display().to_string()),
        ("os.version", or_unknown(kernel_release)),
        ("java.library.path", library_path),
    ]
}

/// Returns the value of `java.class.path`, which leaves out the entries that manifests add.
fn class_path(vm: &Vm) -> String {
    let Some(program) = program(vm) else {
        return String::new();
    };
    let given = program
        .class_path
        .iter()
        .filter(|entry| !entry.is_dependency());
    let paths = given.filter_map(|entry| Some(entry.path()?.to_string_lossy()));
    Vec::from_iter(paths).join(":")
}

/// Returns the value of an environment variable, unless it is unset or empty.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
