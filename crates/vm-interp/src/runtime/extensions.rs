//! Storage in the VM for the state of other crates.
//!
//! A native method is a plain function, and a process may hold several VMs. A crate therefore keeps
//! its state in the VM, as an *extension* that is looked up by its Rust type.

use std::any::Any;

use parking_lot::RwLock;

use crate::runtime::Vm;

/// The extensions of a VM, at most one of each type. There are few, so a list is as quick as a map.
#[derive(Default)]
pub(crate) struct Extensions(RwLock<Vec<&'static (dyn Any + Sync)>>);

impl Vm {
    /// Returns this VM's value of the type `T`, which is created on first use.
    pub fn extension<T: Any + Default + Sync>(&self) -> &'static T {
        let find = |all: &[&'static (dyn Any + Sync)]| {
            all.iter().find_map(|&one| (one as &dyn Any).downcast_ref())
        };
        if let Some(found) = find(&self.extensions.0.read()) {
            return found;
        }

        // Look again, because another thread may have added the value since the first search.
        let mut all = self.extensions.0.write();
        if let Some(found) = find(&all) {
            return found;
        }
        let new: &'static T = Box::leak(Box::default());
        all.push(new);
        new
    }
}
