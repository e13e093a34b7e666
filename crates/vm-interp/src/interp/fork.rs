//! The VM's part in a fork server, which is a process that boots once and then forks a child for
//! each program. The server compacts the heap before its first fork, and each child then takes on
//! its own options.

use crate::meta::ClassRef;
use crate::runtime::Attached;

impl Attached {
    /// Collects garbage, and moves every live object into the zygote space, the part of the heap
    /// that the children share. The exclusive borrow proves that this thread has no frame and no
    /// handle.
    ///
    /// # Panics
    /// Panics if the VM has another thread, or a compiler.
    pub fn compact(&mut self) {
        let thread = self.thread();
        let vm = thread.vm();
        assert!(
            vm.threads.snapshot().len() == 1 && vm.compiler().is_none(),
            "something may hold an object's address"
        );
        // Translated code holds the addresses of string literals and of `java.lang.Class` objects,
        // which are about to move. It is dropped, and made again at the next call.
        for method in vm.loaded_classes().into_iter().flat_map(ClassRef::methods) {
            if method.code().is_some() {
                // SAFETY: this is the only thread, and it has no frame.
                unsafe { method.unprepare() };
            }
        }
        // SAFETY: there is no other thread, no handle and no translated code. Only root slots refer
        // to objects, and the heap updates those.
        unsafe { vm.heap.compact(thread) };
    }

    /// Sets up a forked child. The child switches to the options that `Embedder::forked_options`
    /// returns, but keeps the server's sizes for the heap and for this thread's stack. Any probes
    /// (the hooks that report events to tools) that the server had on are turned off.
    pub fn after_fork(&self) {
        let thread = self.thread();
        let vm = thread.vm();
        thread.note_system_id();
        vm.heap.after_fork(thread, vm.options().heap);
        if !vm.probes().is_empty() {
            self.with_env(|env| env.set_probes(vm.probes(), false));
        }
    }
}
