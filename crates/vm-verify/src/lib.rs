//! The dex verifier, and the analyses of registers that the collector and the JIT rest on. Internal to minidvm.
//!
//! [`FlowGraph`] checks the shape of a method's code. Over it run [`Liveness`] and [`Kinds`], which load no class and
//! together give the [`RootMaps`]. [`verify_method`] adds the flow of types, against a [`Hierarchy`]: the VM's, or a
//! [`ClassPath`] of dex files. [`LinkChecker`] finds what would fail later, when a class or an instruction is linked.

#![forbid(unsafe_code)]

mod class_path;
mod constraints;
mod dataflow;
mod deferred;
mod error;
mod flags;
mod graph;
mod hierarchy;
mod kinds;
mod links;
mod liveness;
mod locks;
mod members;
mod operands;
mod references;
mod reg_set;
mod reg_type;
mod root_maps;
mod verifier;

pub use class_path::{ClassPath, Definition};
pub use deferred::{Check, Deferred};
pub use error::VerifyError;
pub use flags::class_fault;
pub use graph::{Block, FlowGraph, Node};
pub use hierarchy::{Hierarchy, Linkage};
pub use kinds::{Kinds, RegKind};
pub use links::{LinkChecker, Links};
pub use liveness::Liveness;
pub use operands::written;
pub use reg_set::RegSet;
pub use root_maps::RootMaps;
pub use verifier::{Rules, Verified, verify_method, verify_method_by};
