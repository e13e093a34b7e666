//! The VM's part of `java.lang.invoke`: call sites, method handles and `VarHandle`s.
//!
//! This layer works out what such a call runs. The interpreter and the compiler then make the call.

mod call_site;
mod handle;
mod var_handle;

pub(crate) use self::call_site::Linkage;
pub use self::handle::HandleCall;
pub use self::var_handle::{AccessMode, Variable, VariableSite};
