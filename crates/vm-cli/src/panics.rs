//! What a panic does to the process.

/// Makes a panic on any thread print its message and end the process, before anything unwinds. Otherwise the other
/// threads would wait for ever for the one that has died. The JIT later exempts its compiler, whose panics it catches.
pub fn abort_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::abort();
    }));
}
