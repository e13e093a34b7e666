//! The runtime support for compiled code: the Rust code that it calls, and the walk of its frames.
//!
//! Each module uses only those above it in this table.
//!
//! | Module | Job |
//! | --- | --- |
//! | `leaves` | Simple functions that compiled code calls directly |
//! | `frame` | Reading and walking compiled frames |
//! | `calls` | The runtime calls: allocation, locking, throwing and other slow paths |
//! | `deopt` | Deoptimisation |
//! | `entry` | The functions through which the stubs enter Rust |
//! | `stubs` | The machine code between compiled methods and Rust |

mod calls;
mod deopt;
mod entry;
mod frame;
pub mod leaves;
pub mod stubs;

pub use self::frame::walk;
