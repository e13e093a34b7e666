//! Selects the method that a call runs on a receiver, and throws if there is none. The algorithm
//! and its cache are described in `meta::select`.

use crate::meta::{ClassRef, Method, SelectionError};
use crate::runtime::{Env, Result, errors};

impl ClassRef {
    /// Returns the method that runs when a call names the method `declared` and its receiver is an
    /// instance of this class. That method may be abstract.
    pub fn select(self, env: Env, declared: &'static Method) -> Result<&'static Method> {
        if let Some(id) = self.cached_implementation(declared.id()) {
            // SAFETY: only the `insert` below fills the cache, with the ids of this VM's methods.
            return Ok(unsafe { Method::from_id(env.memory(), id) });
        }
        let selected = self.try_select(declared).map_err(|refusal| match refusal {
            SelectionError::NotImplemented => {
                let owner = declared.class();
                let relation = if owner.is_interface() {
                    "implement interface"
                } else {
                    "extend"
                };
                let message = format_args!(
                    "Class '{self}' does not {relation} '{owner}' in call to '{declared}'"
                );
                env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message)
            }
            SelectionError::NotPublic(method) => {
                let message = format_args!(
                    "Method '{method}' implementing interface method '{declared}' is not public"
                );
                env.throw(errors::ILLEGAL_ACCESS, message)
            }
            SelectionError::Conflict => {
                let message = format_args!("Conflicting default method implementations {declared}");
                env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message)
            }
        })?;
        if declared.class().is_interface() {
            self.implementations
                .insert(env.vm().metadata(), declared, selected);
        }
        Ok(selected)
    }
}
