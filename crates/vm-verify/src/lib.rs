//! The dex verifier, and the analyses of registers that the collector and the JIT rest on. Internal to minidvm.
//!
//! [`FlowGraph`] checks the shape of a method's code. Over it run [`Liveness`] and [`Kinds`], which load no class and
//! together give the [`RootMaps`]. [`verify_method`] adds the flow of types, against a [`Hierarchy`]: the VM's, or a
//! [`ClassPath`] of dex files.

#![forbid(unsafe_code)]

mod class_path;
mod constraints;
mod dataflow;
mod error;
mod graph;
mod hierarchy;
mod kinds;
mod links;
mod liveness;
mod members;
mod operands;
mod references;
mod reg_set;
mod reg_type;
mod root_maps;
mod strict;
mod verifier;

pub use class_path::{ClassPath, Definition};
pub use error::VerifyError;
pub use graph::{Block, FlowGraph, Node};
pub use hierarchy::Hierarchy;
pub use kinds::{Kinds, RegKind};
pub use links::{LinkChecker, Links};
pub use liveness::Liveness;
pub use operands::written;
pub use reg_set::RegSet;
pub use root_maps::RootMaps;
pub use strict::check_strictly;
pub use verifier::{Deferred, Verified, verify_method};
