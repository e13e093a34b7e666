//! The state of the crates that plug into the VM, which their natives reach through it.

use std::any::Any;

use parking_lot::RwLock;

use crate::runtime::Vm;

/// At most one value of each type. There are few, so a list is as quick as a map.
#[derive(Default)]
pub(crate) struct Extensions(RwLock<Vec<&'static (dyn Any + Sync)>>);

impl Vm {
    /// This VM's one `T`, made on first use.
    pub fn extension<T: Any + Default + Sync>(&self) -> &'static T {
        let find = |all: &[&'static (dyn Any + Sync)]| {
            all.iter().find_map(|&one| (one as &dyn Any).downcast_ref())
        };
        if let Some(found) = find(&self.extensions.0.read()) {
            return found;
        }
        let mut all = self.extensions.0.write();
        find(&all).unwrap_or_else(|| {
            let new: &'static T = Box::leak(Box::default());
            all.push(new);
            new
        })
    }
}
