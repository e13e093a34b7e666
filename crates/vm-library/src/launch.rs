//! Takes a VM through the life of a program: boot, the system class loader, `main`, and shutdown.

use std::io;

use vm_dex::AccessFlags;
use vm_interp::api::{
    ClassRef, Embedder, Env, Loader, Method, Result, Selector, Thrown, Vm, VmOptions, args,
};

use crate::class_path::{self, Image};
use crate::hooks::hooks;
use crate::program::{Program, program};

/// Creates a VM over the embedded class library and registers its natives. Call [`Vm::attach`] and
/// [`boot`] next.
pub fn new_vm(options: VmOptions, embedder: &'static dyn Embedder) -> io::Result<&'static Vm> {
    let vm = Vm::new(options, Image::open(), embedder)?;
    crate::register(&vm.natives);
    Ok(vm)
}

/// Starts the class library on the calling thread, which becomes the thread `main`, and then turns
/// the objects made so far into the *zygote space*: a part of the heap in which nothing more is
/// allocated, and which only full collections examine.
///
/// Boot knows nothing of the program, starts no thread and opens no file. The process may therefore
/// fork afterwards.
pub fn boot(env: Env) -> Result<()> {
    env.load_core()?;
    env.scope(|env| {
        env.well_known().string.initialize(env)?;
        describe_machine(env)?;
        make_main_thread(env)?;
        env.call_static("java/lang/System", "initPhase1", "()V", &[])
            .map(drop)
    })?;
    env.vm().heap.freeze(env.thread());
    Ok(())
}

/// Fills in `UnsafeConstants`. The initialiser of that class writes zeros and expects the VM to
/// replace them.
fn describe_machine(env: Env) -> Result<()> {
    let constants = "jdk/internal/misc/UnsafeConstants";
    let page_size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)
        .ok()
        .flatten();
    env.set_static(constants, "ADDRESS_SIZE0", size_of::<usize>() as i32)?;
    env.set_static(
        constants,
        "PAGE_SIZE",
        page_size.expect("every system has a page size") as i32,
    )?;
    env.set_static(constants, "UNALIGNED_ACCESS", true)
}

/// Creates the thread groups `system` and `main`, and the `Thread` object of the calling thread.
fn make_main_thread(env: Env) -> Result<()> {
    let group = env.boot_class("java/lang/ThreadGroup")?;
    let system = env.construct(group, "()V", &[])?;
    env.set_system_thread_group(system);

    let signature = "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    let main = env.construct(group, signature, args![None, system, env.string("main")?])?;
    env.create_peer("main", Some(main), false).map(drop)
}

/// Gives a booted VM its program, and returns the system class loader.
///
/// A child of a fork server calls this a second time. The child's class path and properties are
/// then appended to those of the server.
pub fn start_program(env: Env, mut new: Program) -> Result<&'static Loader> {
    let server = program(env.vm());
    if let Some(server) = server {
        new.class_path
            .splice(..0, server.class_path.iter().copied());
        new.properties
            .splice(..0, server.properties.iter().cloned());
        new.assertions |= server.assertions;
    }

    let program = new.make_current(env.vm());
    crate::properties::reload(env)?;

    let loader = class_path::system_loader(env, &program.class_path)?;
    env.current_thread()
        .expect("boot made the main thread")
        .set("contextClassLoader", loader);
    if server.is_some() {
        crate::fork::refresh_process_state(env)?;
    }
    Ok(Loader::of(env, Some(loader)))
}

/// Returns the `public static void main(String[])` of `class`, which may be inherited.
pub fn main_method(class: ClassRef) -> Option<&'static Method> {
    let main = class.resolve_method(Selector::text("main", "([Ljava/lang/String;)V"));
    main.filter(|main| {
        main.flags()
            .contains(AccessFlags::PUBLIC | AccessFlags::STATIC)
    })
}

/// Initialises `class` and calls `main`. If this fails, the caller should leave the exception
/// pending for [`shut_down`] to report.
pub fn run_main(
    env: Env,
    class: ClassRef,
    main: &'static Method,
    arguments: &[impl AsRef<str>],
) -> Result<()> {
    env.vm().heap.start_dropping_barriers();
    class.initialize(env)?;
    env.scope(|env| env.invoke(main, args![env.strings(arguments)?]).map(drop))
}

/// Ends the program after `main` has returned.
///
/// This passes a pending exception to the main thread's uncaught-exception handler, waits for all
/// non-daemon threads, and runs the shutdown hooks. The process then ends with `status`, unless the
/// program calls `System.exit` first.
pub fn shut_down(env: Env, status: i32) -> Thrown {
    env.retire_peer();
    env.await_non_daemon_threads();
    exit(env, status)
}

/// Ends the program like [`shut_down`], but without waiting for other threads.
pub fn exit(env: Env, status: i32) -> Thrown {
    env.retire_peer();

    // If `Shutdown` was never loaded, the program cannot have added a shutdown hook.
    let shutdown = vm_dex::Mutf8::new(b"Ljava/lang/Shutdown;");
    if env.vm().boot_loader().loaded(shutdown).is_some() {
        // As in Java, nothing that goes wrong this late is reported.
        let _ = env
            .create_peer("DestroyJavaVM", None, false)
            .and_then(|_| env.call_static("java/lang/Shutdown", "shutdown", "()V", &[]));
        env.take_exception();
    }
    halt(env, status)
}

/// Implements `Runtime.halt`. Runs the embedder's exit hook and then tells the embedder (the code
/// that hosts the VM) to end the process. It returns only if the embedder lets the process go on:
/// see [`Env::exit`].
pub fn halt(env: Env, status: i32) -> Thrown {
    let status = hooks(env.vm())
        .exit
        .get()
        .map_or(status, |hook| hook(env, status));
    if let Some(summary) = env.vm().heap.shut_down(env.thread()) {
        env.vm().log(&summary.to_string());
    }
    env.exit(status)
}
