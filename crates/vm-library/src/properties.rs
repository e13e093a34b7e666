//! The system properties that the VM supplies. The library adds those that describe its own version.

use std::env;

use nix::sys::utsname::uname;
use nix::unistd::{Uid, User};
use vm_interp::{Env, Result, Value, Vm};

use crate::host;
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
    // Customising a method handle spins a class for it, which would then have to be converted.
    ("java.lang.invoke.MethodHandle.CUSTOMIZE_THRESHOLD", "-1"),
];

const SYSTEM_LIBRARY_PATH: &str = "/usr/local/lib:/usr/lib64:/lib64:/usr/lib:/lib";

/// A `-D` option, or else a fixed property: what can be had without asking the system.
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

fn options(vm: &Vm) -> &'static [(String, String)] {
    program(vm).map_or(&[], |program| &program.properties)
}

/// Makes the library forget what it read before there was a program.
pub(crate) fn reload(env: Env) -> Result<()> {
    env.set_static("jdk/internal/misc/VM", "savedProps", Value::NULL)?;
    env.set_static("java/lang/System", "props", Value::NULL)?;
    let separator = saved(env.vm(), "line.separator").expect("it is a fixed property");
    env.set_static("java/lang/System", "lineSeparator", env.string(separator)?)
}

/// The fixed properties, those that describe this machine, user and program, and last the `-D` options.
pub(crate) fn all(vm: &Vm) -> Vec<(&'static str, String)> {
    let mut properties: Vec<_> = FIXED
        .iter()
        .map(|&(key, value)| (key, value.to_owned()))
        .collect();
    let user = User::from_uid(Uid::current()).ok().flatten();
    let home = user
        .as_ref()
        .map(|user| user.dir.clone())
        .or_else(|| env::var_os("HOME").map(Into::into));
    let library_path = variable("LD_LIBRARY_PATH").map_or_else(String::new, |path| path + ":")
        + SYSTEM_LIBRARY_PATH;
    // The JDK's mark for what it cannot find out.
    let or_unknown = |value: Option<String>| value.unwrap_or_else(|| "?".to_owned());
    properties.extend([
        ("user.name", or_unknown(user.map(|user| user.name))),
        (
            "user.home",
            or_unknown(home.map(|home| home.display().to_string())),
        ),
        // The library insists on an absolute path, even when the working folder has been removed.
        (
            "user.dir",
            env::current_dir()
                .unwrap_or_else(|_| "/".into())
                .display()
                .to_string(),
        ),
        (
            "os.version",
            or_unknown(
                uname()
                    .ok()
                    .map(|system| system.release().display().to_string()),
            ),
        ),
        ("java.library.path", library_path),
    ]);
    properties.extend(host::locales().properties(|key| saved(vm, key).is_some()));
    let entries = program(vm)
        .into_iter()
        .flat_map(|program| &program.class_path);
    let class_path = entries
        .filter(|entry| !entry.is_dependency())
        .filter_map(|entry| entry.path());
    properties.push((
        "java.class.path",
        Vec::from_iter(class_path.map(|path| path.to_string_lossy())).join(":"),
    ));
    properties.extend(
        options(vm)
            .iter()
            .map(|(key, value)| (key.as_str(), value.clone())),
    );
    properties
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
