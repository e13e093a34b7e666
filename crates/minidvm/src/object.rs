//! Handles that keep Java objects alive from Rust.
//!
//! Each handle uses a *root*: a slot outside the heap whose object the collector keeps alive. The
//! VM never frees a root, so the roots of dropped handles are emptied and used again.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use vm_interp::api::{self, ClassRef, Obj, Root};

use crate::error::{Error, Result};

/// A handle to a Java object. It is never null; `Option<Object>` stands for a reference that may
/// be.
///
/// A handle may outlive [`Vm::with`](crate::Vm::with) and move between threads. It keeps its object
/// alive until the handle and all its clones have been dropped. Any VM other than the object's own
/// refuses it with [`Error::WrongVm`].
#[derive(Clone)]
pub struct Object(Arc<Handle>);

/// The state that an [`Object`] shares with its clones. Dropping it empties the root.
struct Handle {
    vm: &'static api::Vm,
    root: &'static Root,
    class: ClassRef,
}

/// The roots of one VM whose handles have been dropped, and which new handles can use.
#[derive(Default)]
struct FreeRoots(Mutex<Vec<&'static Root>>);

impl Object {
    pub(crate) fn new(object: Obj) -> Object {
        let vm = object.env().vm();
        let free_root = vm.extension::<FreeRoots>().0.lock().pop();
        let root = free_root.unwrap_or_else(|| vm.permanent_root(None));
        root.set(Some(object));

        let class = object.class();
        Object(Arc::new(Handle { vm, root, class }))
    }

    /// Returns the object for use in the scope of `env`, unless it belongs to another VM.
    pub(crate) fn get<'e>(&self, env: api::Env<'e>) -> Result<Obj<'e>> {
        if !std::ptr::eq(self.0.vm, env.vm()) {
            return Err(Error::WrongVm);
        }
        let object = self.0.root.get(env);
        Ok(object.expect("a root is emptied only when its handle is dropped"))
    }

    /// Returns the name of the object's class, as `Class.getName` gives it.
    pub fn class_name(&self) -> String {
        self.0.class.name()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Object({})", self.class_name())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // The thread need not be attached: the store is atomic, and the collector never writes to a
        // root, because objects do not move after boot.
        self.root.set(None);
        self.vm.extension::<FreeRoots>().0.lock().push(self.root);
    }
}
