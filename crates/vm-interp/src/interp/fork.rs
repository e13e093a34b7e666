//! The VM's part in a fork server: moving every object before the first fork, and a child's fresh start.

use crate::meta::ClassRef;
use crate::runtime::Attached;

impl Attached {
    /// Collects, and packs every live object into the zygote space. The borrow proves that this thread has no frame and
    /// no handle.
    ///
    /// # Panics
    /// If the VM has another thread, or a compiler.
    pub fn compact(&mut self) {
        let (thread, vm) = (self.thread(), self.thread().vm());
        assert!(
            vm.threads.snapshot().len() == 1 && vm.compiler().is_none(),
            "something may hold an object's address"
        );
        // Linking writes the addresses of literals and mirrors into translated code.
        for method in vm.loaded_classes().into_iter().flat_map(ClassRef::methods) {
            if method.code().is_some() {
                // SAFETY: no thread has a frame.
                unsafe { method.unprepare() };
            }
        }
        // SAFETY: there is no other thread, and with handles and code gone only root slots hold references.
        unsafe { vm.heap.compact(thread) };
    }

    /// In a forked child: takes on the embedder's `forked_options`, except for the sizes of the heap
    /// and of this thread's stack, and turns off the server's probes.
    pub fn after_fork(&self) {
        let (thread, vm) = (self.thread(), self.thread().vm());
        thread.note_system_id();
        vm.heap.after_fork(thread, vm.options().heap);
        if !vm.probes().is_empty() {
            self.with_env(|env| env.set_probes(vm.probes(), false));
        }
    }
}
