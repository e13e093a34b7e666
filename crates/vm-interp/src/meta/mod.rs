//! Metadata: the records of classes, methods and fields, and the algorithms that need nothing but
//! those records.
//!
//! This is the crate's lowest layer. Nothing in it loads a class, allocates an object or throws. A
//! failure is a value such as [`LinkError`], which the runtime turns into a Java error.
//!
//! | Part | Modules |
//! | --- | --- |
//! | Storage | `arena`, `ids`, `table`, `slice`, `offsets` |
//! | Records | `class`, `method`, `field`, `loader`, `unit`, `init`, `convention` |
//! | Building a class | `build`, `array`, `layout`, `vtable`, `subtype`, `error` |
//! | Queries | `lookup` (by name), `select` (by receiver), `access`, `constraints` |

mod access;
mod arena;
mod array;
mod build;
mod class;
mod constraints;
mod convention;
mod error;
mod field;
mod ids;
pub(crate) mod init;
mod layout;
mod loader;
mod lookup;
mod method;
pub(crate) mod offsets;
mod select;
mod slice;
mod subtype;
mod table;
mod unit;
mod vtable;

pub(crate) use self::arena::{ArenaOwner, Metadata};
pub(crate) use self::array::PRIMITIVE_LETTERS;
pub(crate) use self::build::ClassBuilder;
pub(crate) use self::class::Class;
pub use self::class::{ClassRef, Visibility};
pub(crate) use self::constraints::{
    ConstraintViolation, Constraints, Crossing, is_reserved, signature_types,
};
pub(crate) use self::error::LinkError;
pub use self::field::Field;
pub use self::ids::{ClassId, MethodId};
pub(crate) use self::init::{Initialization, Verdict};
pub(crate) use self::loader::Failure;
pub use self::loader::Loader;
pub use self::lookup::Selector;
pub use self::method::Method;
pub(crate) use self::method::MethodEntry;
pub(crate) use self::select::SelectionError;
pub(crate) use self::slice::Slice;
pub(crate) use self::table::{ClassSpace, Classes};
pub use self::unit::{DexFile, DexUnit};
