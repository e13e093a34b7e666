//! Makes a panic end the process.

/// Installs a panic hook that prints the panic's message and aborts, before anything unwinds.
///
/// If only the panicking thread died, the VM's other threads would wait for it for ever. There is
/// one exception: the JIT later wraps this hook, and catches a panic in the compiler instead of
/// aborting.
pub fn abort_on_panic() {
    let print_message = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_message(panic);
        std::process::abort();
    }));
}
