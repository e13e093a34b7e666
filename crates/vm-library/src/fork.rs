//! Prepares the class library for use in a fork server.
//!
//! A fork server boots once, preloads classes, and then forks a child for each program. The class
//! library caches facts about its process, such as the environment and random seeds. Each child
//! must replace the server's values with its own.

use vm_dex::Mutf8;
use vm_interp::api::{ClassRef, Env, Loader, Result, Value, args};

use crate::class_path::PathEntry;

const FORK_SERVER: &str = "minidvm/zygote/ForkServer";

/// Classes whose initialisers capture the environment, the working folder, the process's id or a
/// random seed.
const PROCESS_STATE: &[&str] = &[
    "jdk/internal/util/StaticProperty",
    "java/lang/ProcessEnvironment",
    "java/lang/ProcessHandleImpl",
    "java/lang/Math$RandomNumberGeneratorHolder",
    "java/lang/StrictMath$RandomNumberGeneratorHolder",
    "java/util/concurrent/ThreadLocalRandom",
    "sun/security/provider/SecureRandom$SeederHolder",
    "sun/security/provider/AbstractDrbg$SeederHolder",
    "java/io/File$TempDirectory",
    "java/nio/file/TempFileHelper",
];

/// Warms up the class library, and then initialises every class of `entries`.
///
/// `failed` is called with the name of each class that throws, while the exception is pending. A
/// child that uses such a class gets a `NoClassDefFoundError`.
pub fn preload(
    env: Env,
    loader: &'static Loader,
    entries: &[&PathEntry],
    mut failed: impl FnMut(Env, &str),
) -> Result<()> {
    env.call_static(FORK_SERVER, "beforePreload", "()V", &[])?;
    for name in entries.iter().flat_map(|entry| entry.class_names()) {
        env.scope(|env| {
            let descriptor = format!("L{};", name.replace('.', "/"));
            let class = loader.load(env, &Mutf8::encode(&descriptor));
            if class.and_then(|class| class.initialize(env)).is_err() {
                failed(env, &name);
                env.take_exception();
            }
        });
    }
    env.call_static(FORK_SERVER, "afterPreload", "()V", &[])
        .map(drop)
}

/// Makes the class library in a forked child forget the server's process. The child's system
/// properties must already be in place.
///
/// This function overwrites final fields. The JIT treats such fields as constants, but it has not
/// compiled anything yet, so no code holds the old values.
pub(crate) fn refresh_process_state(env: Env) -> Result<()> {
    for name in PROCESS_STATE {
        if let Some(class) = initialized(env, name) {
            env.invoke(class.method(env, "<clinit>", "()V")?, &[])?;
        }
    }
    refresh_working_folder(env)?;

    // Drop the generator of `Collections.shuffle`, and make `ThreadLocalRandom` seed this thread
    // again.
    env.set_static("java/util/Collections", "r", Value::NULL)?;
    env.current_thread()
        .expect("boot made the main thread")
        .set("threadLocalRandomProbe", 0);

    env.call_static(FORK_SERVER, "inChild", "()V", &[])?;
    refresh_locales(env)
}

/// Gives the forked child its own default locales in place of the server's. A default that a
/// preloaded class has set explicitly is kept.
fn refresh_locales(env: Env) -> Result<()> {
    let locale = "java/util/Locale";
    if !env.get_static(FORK_SERVER, "hasOwnLocale")?.boolean() {
        let default = env.call_static(locale, "initDefault", "()Ljava/util/Locale;", &[])?;
        env.set_static(locale, "defaultLocale", default)?;
    }

    // The class library computes these two again when it finds them null.
    for (is_own, field) in [
        ("hasOwnDisplayLocale", "defaultDisplayLocale"),
        ("hasOwnFormatLocale", "defaultFormatLocale"),
    ] {
        if !env.get_static(FORK_SERVER, is_own)?.boolean() {
            env.set_static(locale, field, Value::NULL)?;
        }
    }
    Ok(())
}

/// Makes the file systems of `java.io` and `java.nio` read the working folder again. Existing
/// `File` and `Path` objects keep using the two file system objects, so these are not replaced.
/// Instead, their constructors are run on them again.
fn refresh_working_folder(env: Env) -> Result<()> {
    if initialized(env, "java/io/File").is_some() {
        let files = env
            .get_static("java/io/File", "fs")?
            .object()
            .expect("its initialiser set it");
        files.call("<init>", "()V", &[])?;
    }

    let default_provider = "sun/nio/fs/DefaultFileSystemProvider";
    if initialized(env, default_provider).is_some() {
        let provider = env
            .get_static(default_provider, "INSTANCE")?
            .object()
            .expect("its initialiser set it");
        let files = provider
            .get("theFileSystem")
            .object()
            .expect("its constructor set it");
        let folder = env.call_static(
            "jdk/internal/util/StaticProperty",
            "userDir",
            "()Ljava/lang/String;",
            &[],
        )?;
        files.call(
            "<init>",
            "(Lsun/nio/fs/UnixFileSystemProvider;Ljava/lang/String;)V",
            args![provider, folder],
        )?;
    }
    Ok(())
}

/// Returns the class of the class library with this name, if it has been initialised.
fn initialized(env: Env, name: &str) -> Option<ClassRef> {
    env.vm()
        .boot_loader()
        .loaded(&Mutf8::encode(&format!("L{name};")))
        .filter(|class| class.is_initialized())
}
